/* 3x3 convolutions by Winograd's F(4x4, 3x3): 36 products for a tile of 16 positions, where the direct way has 144.
 * A task transforms a block of tiles, multiplies it by a strip of the transformed filter, and transforms it back.
 * Tiles whose pixels are too uneven for that are left out, and a second round of tasks computes them directly. */
#include "plugins/cpu/conv/winograd.h"

#include <math.h>

typedef struct winograd_step {
  repacking_step base;
  sdk_window patches; /* 6x6 at a stride of 4 */
  image_map image;
  graft_dtype dtype;
  chain_loop filter;
  epilogue out;
  gemm_step direct;
  const sdk_buffer *uneven;                 /* a flag for each tile */
  int64_t height, width, channels, columns; /* of the result, but the input's channels */
  int64_t tiles, task_tiles, strips;
  int64_t row_floats, inputs_plane, sums_plane;
  int64_t table_at, rows_at, padding_at, inputs_at, sums_at, lines_at, energies_at,
      uneven_at; /* in a thread's scratch memory */
} winograd_step;

static int64_t columns_of(const winograd_step *self, int64_t strip) {
  return sdk_min(cpu.tile.strip, self->columns - strip * cpu.tile.strip);
}

/* A strip is a packed block for each point. */
static char *strip_of(const winograd_step *self, char *packed, int64_t strip) {
  return packed + strip * WINOGRAD_POINTS * self->channels * cpu.tile.strip * (int64_t)sizeof(float);
}

static void pack_task(const void *context, int64_t strip, worker *thread) {
  const repacking_call *call = context;
  const winograd_step *self = (const winograd_step *)call->self;
  float *taps = (float *)(thread->scratch + self->sums_at);
  region part = {
      .rows = 1, .column = strip * cpu.tile.strip, .columns = columns_of(self, strip), .result_dtype = GRAFT_F32};
  for (int64_t channel = 0; channel < self->channels; channel++) {
    for (int64_t tap = 0; tap < 9; tap++) {
      part.row = tap * self->channels + channel;
      part.result = taps + tap * cpu.tile.strip;
      cpu.elementwise->run(&self->filter, thread, &part);
    }
    cpu.conv->winograd_filter(taps, channel, self->channels, part.columns,
                              (float *)strip_of(self, call->packed, strip));
  }
}

/* Where a tile's results are. */
typedef struct tile_place {
  int64_t row;                            /* of its first result, among all positions */
  int64_t height, width_left, tiles_left; /* the last two are up to the end of its line */
} tile_place;

static tile_place place_of(const winograd_step *self, int64_t tile) {
  int64_t across = self->patches.small[2], down = self->patches.small[1];
  int64_t x = tile % across * 4, y = tile / across % down * 4, plane = tile / across / down;
  return (tile_place){(plane * self->height + y) * self->width + x, sdk_min(4, self->height - y), self->width - x,
                      across - tile % across};
}

/* How many tiles from the first on have the first one's flag. */
static int64_t run_of(const bool *flags, int64_t most) {
  const bool *other = memchr(flags, !*flags, (size_t)most);
  return other ? other - flags : most;
}

static void find_uneven(const winograd_step *self, const worker *thread, int64_t first, int64_t tiles) {
  const char *const *table = (const char *const *)(thread->scratch + self->table_at);
  const patch_energy *energies = (const patch_energy *)(thread->scratch + self->energies_at);
  bool *uneven = (bool *)(thread->scratch + self->uneven_at);
  for (int64_t done = 0; done < tiles;) {
    tile_place place = place_of(self, first + done);
    for (int64_t left = place.width_left; left > 0 && done < tiles; left -= 4, done++) {
      patch pixels = {self->dtype, table + done, tiles, self->channels, place.height, sdk_min(left, 4)};
      uneven[done] = !patch_is_even(&pixels, &energies[done]);
    }
  }
}

static void transform_inputs(const winograd_step *self, const worker *thread, int64_t first, int64_t tiles) {
  char **table = (char **)(thread->scratch + self->table_at), **rows = (char **)(thread->scratch + self->rows_at);
  char *padding = memset(thread->scratch + self->padding_at, 0, (size_t)self->channels * sizeof(float));
  float *inputs = (float *)(thread->scratch + self->inputs_at);
  taps_of_window(&self->patches, &self->image, thread->buffers[self->image.buffer], first, tiles, padding, table);
  cpu.conv->winograd_input(self->dtype, (const char *const *)table, tiles, self->channels, inputs, self->row_floats,
                           self->inputs_plane, (patch_energy *)(thread->scratch + self->energies_at));
  find_uneven(self, thread, first, tiles);
  for (int64_t tile = 0; tile < tiles; tile++)
    rows[tile] = (char *)(inputs + tile * self->row_floats);
}

/* Goes through the tiles by runs along the width, each of which gives up to four lines of the result. */
static void transform_results(const winograd_step *self, const worker *thread, int64_t first, int64_t tiles,
                              int64_t strip) {
  const bool *uneven = (const bool *)(thread->scratch + self->uneven_at);
  for (int64_t done = 0, run; done < tiles; done += run) {
    tile_place place = place_of(self, first + done);
    region lines[4];
    post_ops ends[4];
    run = run_of(uneven + done, sdk_min(tiles - done, place.tiles_left));
    if (uneven[done])
      continue;
    int64_t pixels = sdk_min(4 * run, place.width_left);
    for (int64_t i = 0; i < place.height; i++) {
      lines[i] = (region){.row = place.row + i * self->width,
                          .rows = pixels,
                          .column = strip * cpu.tile.strip,
                          .columns = columns_of(self, strip),
                          .anchor = (float *)(thread->scratch + self->lines_at) + i * 4 * run * cpu.tile.strip,
                          .anchor_stride = cpu.tile.strip};
      ends[i] = epilogue_post_ops(&self->out, thread, &lines[i]);
    }
    cpu.conv->winograd_output((const float *)(thread->scratch + self->sums_at) + done * cpu.tile.strip,
                              self->sums_plane, columns_of(self, strip), ends, place.height, pixels);
    for (int64_t i = 0; i < place.height; i++)
      epilogue_finish(&self->out, thread, &lines[i]);
  }
}

static void convolve_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const winograd_step *self = (const winograd_step *)call->self;
  int64_t block = task / self->strips, strip = task % self->strips, first = block * self->task_tiles;
  gemm_args args = {.kind = F32_F32,
                    .a = (const char *const *)(thread->scratch + self->rows_at),
                    .rows = sdk_min(self->task_tiles, self->tiles - first),
                    .columns = columns_of(self, strip),
                    .taps = 1,
                    .depth = self->channels,
                    .panel_depth = self->channels,
                    .b = strip_of(self, call->packed, strip),
                    .is_last = true};
  args.next_bytes = self->channels * sdk_round_up(args.columns, cpu.lanes) * (int64_t)sizeof(float);
  if (thread->holds.operand != block)
    transform_inputs(self, thread, first, args.rows);
  thread->holds.operand = block;
  const bool *uneven = (const bool *)(thread->scratch + self->uneven_at);
  if (strip == 0)
    memcpy(thread->buffers[self->uneven->number] + first, uneven, (size_t)args.rows);
  if (!memchr(uneven, false, (size_t)args.rows))
    return;
  for (int64_t point = 0; point < WINOGRAD_POINTS; point++, args.b = args.next) {
    args.a_offset = point * self->inputs_plane * (int64_t)sizeof(float);
    args.end = (post_ops){.out = (float *)(thread->scratch + self->sums_at) + point * self->sums_plane,
                          .out_stride = cpu.tile.strip};
    args.next = point + 1 == WINOGRAD_POINTS && strip + 1 == self->strips ? call->packed : args.b + args.next_bytes;
    cpu.tile.multiply[args.kind](&args);
  }
  transform_results(self, thread, first, args.rows, strip);
}

typedef struct direct_call {
  const winograd_step *self;
  const char *packed;
} direct_call;

static void multiply_directly(const direct_call *call, worker *thread, int64_t first, int64_t count, int64_t strip) {
  const gemm *product = &call->self->direct.product;
  for (int64_t done = 0; done < count; done += product->task_rows) {
    gemm_part part = {.first = first + done,
                      .rows = sdk_min(product->task_rows, count - done),
                      .strip = strip,
                      .packed_batch = call->packed,
                      .upcoming = call->packed ? call->packed + strip * product->strip_bytes : NULL};
    gemm_find_rows(product, thread, 0, part.first, part.rows);
    gemm_multiply(product, thread, &part);
  }
}

/* The uneven ones of a line of tiles, for one strip. Where that is all of them, their positions follow each other. */
static void direct_task(const void *context, int64_t task, worker *thread) {
  const direct_call *call = context;
  const winograd_step *self = call->self;
  const bool *uneven = (const bool *)thread->buffers[self->uneven->number];
  int64_t across = self->patches.small[2], lines = self->tiles / across, first = task % lines * across;
  for (int64_t tile = first, run; tile < first + across; tile += run) {
    tile_place place = place_of(self, tile);
    run = run_of(uneven + tile, place.tiles_left);
    if (uneven[tile] && run == across)
      multiply_directly(call, thread, place.row, place.height * self->width, task / lines);
    for (int64_t i = 0; uneven[tile] && run < across && i < place.height; i++)
      multiply_directly(call, thread, place.row + i * self->width, sdk_min(4 * run, place.width_left), task / lines);
  }
}

/* The filter is packed for the direct sum only once a tile needs that. */
static graft_status run_winograd(const step *base, execution *now) {
  const winograd_step *self = (const winograd_step *)base;
  repacking_call call;
  GRAFT_TRY(repacking_fetch(&self->base, now, &call));
  if (!call.packed)
    return self->base.otherwise->run(self->base.otherwise, now);
  run_tasks(now, self->base.tasks, convolve_task, &call);
  if (!memchr(now->buffers[self->uneven->number], true, (size_t)self->tiles))
    return GRAFT_OK;
  GRAFT_TRY(repacking_fetch(&self->direct.base, now, &call));
  run_tasks(now, self->tiles / self->patches.small[2] * self->strips, direct_task, &(direct_call){self, call.packed});
  return GRAFT_OK;
}

static int64_t count_tiles(const gemm *product) {
  const int64_t *size = product->window.small;
  return product->m / (size[1] * size[2]) * sdk_ceil_div(size[1], 4) * sdk_ceil_div(size[2], 4);
}

/* Costs are in multiply-adds. Fetching a transformed weight from memory takes as long as about 16 of them.
 * The transformed product is always in f32, so the direct way costs half where it multiplies pairs of bf16. */
bool winograd_pays(const gemm_step *direct) {
  const gemm *product = &direct->product;
  enum { FETCH_COST = 16, TRANSFORM_COST = 250, MOST_CHANNELS = 1024 };
  const sdk_window *window = &product->window;
  const bool has_pairs = product->types.kind == BF16_PAIRS;
  for (int i = 1; i < 3; i++)
    if (window->kernel[i] != 3 || window->stride[i] != 1 || window->dilation[i] != 1)
      return false;
  if (!cpu.uses_winograd || !direct->base.constant || product->taps != 9 || product->batch != 1 ||
      product->types.kind > BF16_PAIRS || (has_pairs && product->k % cpu.lanes) || product->k > MOST_CHANNELS)
    return false;
  double tiles = (double)count_tiles(product), weights = (double)product->k * (double)product->n;
  double cost = 1.1 * WINOGRAD_POINTS * weights * fmax(tiles, FETCH_COST) +
                TRANSFORM_COST * tiles * (double)(sdk_round_up(product->k, MAX_LANES) + product->n);
  return cost < (has_pairs ? 0.37 : 0.8) * 9 * weights * (double)product->m;
}

/* The transformed inputs and sums of a block stay in the cache if that leaves enough rows for each weight. */
static int64_t cut_tiles(const builder *build, winograd_step *self) {
  const int64_t least_tiles = 5 * cpu.tile.rows;
  int64_t total = 0, tile_bytes = WINOGRAD_POINTS * (self->row_floats + cpu.tile.strip) * (int64_t)sizeof(float);
  int64_t filter_bytes = WINOGRAD_POINTS * self->channels * self->columns * (int64_t)sizeof(float);
  int64_t most =
      sdk_max(cpu.cache_bytes / 2 / tile_bytes, filter_bytes > 4 * cpu.cache_bytes ? 2 * least_tiles : least_tiles);
  int64_t blocks = sdk_ceil_div(self->tiles, most);
  while (blocks * self->strips % build->threads && blocks < 4 * build->threads &&
         self->tiles / (blocks + 1) >= 2 * cpu.tile.rows)
    blocks++;
  self->task_tiles = sdk_ceil_div(self->tiles, blocks);
  /* An odd number of cache lines keeps the 36 planes out of each other's sets. */
  self->inputs_plane = (self->task_tiles * self->row_floats / MAX_LANES | 1) * MAX_LANES;
  self->sums_plane = self->task_tiles * cpu.tile.strip + MAX_LANES;
  self->table_at = carve(&total, WINOGRAD_POINTS * self->task_tiles, sizeof(char *));
  self->rows_at = carve(&total, self->task_tiles, sizeof(char *));
  self->padding_at = carve(&total, self->channels, sizeof(float));
  self->inputs_at = carve(&total, WINOGRAD_POINTS * self->inputs_plane, sizeof(float));
  self->sums_at = carve(&total, WINOGRAD_POINTS * self->sums_plane, sizeof(float));
  self->lines_at = carve(&total, 16 * self->task_tiles * cpu.tile.strip, sizeof(float));
  self->energies_at = carve(&total, self->task_tiles, sizeof(patch_energy));
  self->uneven_at = carve(&total, self->task_tiles, sizeof(bool));
  return total;
}

graft_status emit_winograd(builder *build, const gemm_step *direct, const sdk_chain *filter, const sdk_chain *out) {
  const gemm *product = &direct->product;
  sdk_ref flags;
  step *unpacked;
  GRAFT_TRY(gemm_step_keep(build, direct, &unpacked));
  winograd_step self = {.direct = *direct,
                        .patches = product->window,
                        .image = product->image,
                        .dtype = gemm_left_type(product->types.kind),
                        .filter = product->b,
                        .height = product->window.small[1],
                        .width = product->window.small[2],
                        .channels = product->k,
                        .columns = product->n,
                        .tiles = count_tiles(product),
                        .strips = product->strips,
                        .row_floats = sdk_round_up(product->k, MAX_LANES)};
  for (int i = 1; i < 3; i++) {
    self.patches.small[i] = sdk_ceil_div(self.patches.small[i], 4);
    self.patches.kernel[i] = 6;
    self.patches.stride[i] = 4;
  }
  GRAFT_TRY(epilogue_build(build, out, self.width, &self.out));
  GRAFT_TRY(sdk_temporary(
      &build->ir, &(graft_desc){.dtype = GRAFT_BOOLEAN, .rank = 1, .dims = {self.tiles}, .strides = {1}}, &flags));
  self.uneven = flags.buffer;
  int64_t scratch_bytes = cut_tiles(build, &self);
  self.base = (repacking_step){.base.run = run_winograd,
                               .otherwise = unpacked,
                               .bytes = sdk_times(WINOGRAD_POINTS * self.channels * (int64_t)sizeof(float),
                                                  sdk_round_up(self.columns, MAX_LANES)),
                               .pack = pack_task,
                               .pack_tasks = self.strips,
                               .tasks = sdk_ceil_div(self.tiles, self.task_tiles) * self.strips};
  repacking_identify(&self.base, PACKED_WINOGRAD, filter, &self.filter);
  NAME_STEP(self.base, "winograd [%" PRId64 ",%" PRId64 ",%" PRId64 "]%s", product->m, self.channels, self.columns,
            epilogue_label(&self.out));
  return add_repacking_step(build, &self.base, sizeof self, scratch_bytes);
}
