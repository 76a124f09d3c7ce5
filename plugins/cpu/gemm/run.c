/* One thread's part of a product. */
#include "plugins/cpu/gemm/gemm.h"

static int32_t zero_point_of(const gemm *self, const worker *thread) {
  const sdk_buffer *varying = self->types.varying_zero;
  return varying ? (uint8_t)thread->buffers[varying->number][self->types.zero_offset] : self->types.zero_point;
}

void gemm_find_rows(const gemm *self, worker *thread, int64_t batch, int64_t first, int64_t rows) {
  const graft_desc *a = &self->a.desc;
  char **table = (char **)(thread->scratch + self->table_at);
  int64_t bytes = sdk_bits(a->dtype) / 8, stride;
  if (!self->taps)
    return;
  char *base = thread->buffers[self->a.buffer->number] + sdk_offset(a, 0, self->batch_rank, batch) * bytes;
  if (self->has_window) {
    char *padding = memset(thread->scratch + self->padding_at, zero_point_of(self, thread), (size_t)self->depth * 4);
    taps_of_window(&self->window, &self->image, base, first, rows, padding, table);
    return;
  }
  bool is_flat = sdk_flattens(a, self->batch_rank, a->rank - 1, &stride);
  for (int64_t i = 0; i < rows; i++)
    table[i] = base + (self->a.offset +
                       (is_flat ? (first + i) * stride : sdk_offset(a, self->batch_rank, a->rank - 1, first + i))) *
                          bytes;
}

typedef struct block {
  int64_t first_tap, taps, first_unit, depth;
  int64_t columns, panel_bytes, limits_at, bytes;
} block;

static block block_of(const gemm *self, int64_t strip, int64_t number) {
  block at = {.first_tap = number / self->blocks_per_tap * self->block_taps,
              .first_unit = number % self->blocks_per_tap * self->block_depth,
              .columns = sdk_min(cpu.tile.strip, self->n - strip * cpu.tile.strip)};
  at.taps = sdk_min(self->block_taps, self->taps - at.first_tap);
  at.depth = sdk_min(self->block_depth, self->depth - at.first_unit);
  at.panel_bytes = at.taps * at.depth * sdk_round_up(at.columns, cpu.lanes) * gemm_lane_bytes(self->types.kind);
  at.limits_at = at.panel_bytes + gemm_sums_bytes(self);
  at.bytes = at.taps * at.depth * gemm_unit_bytes(self, at.columns) + gemm_sums_bytes(self);
  return at;
}

/* The chain brings a few rows of any type, layout and quantization to f32, and the kernel interleaves those. */
static void pack_block(const gemm *self, const worker *thread, int64_t batch, int64_t strip, const block *at,
                       char *packed) {
  const int64_t unit = gemm_unit(self->types.kind), width = sdk_round_up(at->columns, cpu.lanes);
  float *staging = (float *)(thread->scratch + self->staging_at);
  bool is_direct = self->types.kind == F32_F32 && at->columns <= cpu.tile.panel;
  pack_args args = {self->types.kind,       staging,         .block_depth = at->taps * at->depth,
                    .columns = at->columns, .block = packed, .has_dots = gemm_has_dots()};
  if (gemm_sums_bytes(self))
    args.column_sums = memset(packed + at->panel_bytes, 0, (size_t)gemm_sums_bytes(self));
  for (int64_t tap = 0; tap < at->taps; tap++)
    for (int64_t done = 0; done < at->depth; done += args.units) {
      int64_t k = (at->first_unit + done) * unit;
      args.first_unit = tap * at->depth + done;
      args.units = is_direct ? at->depth : sdk_min(at->depth - done, cpu.tile.strip / unit);
      region part = {.row = (batch * self->taps + at->first_tap + tap) * self->k + k,
                     .rows = sdk_min(args.units * unit, self->k - k),
                     .column = strip * cpu.tile.strip,
                     .columns = at->columns,
                     .result = is_direct ? (float *)packed + args.first_unit * width : staging,
                     .result_stride = is_direct ? width : cpu.tile.strip,
                     .result_dtype = GRAFT_F32};
      cpu.elementwise->run(&self->b, thread, &part);
      if (is_direct)
        continue;
      memset(staging + part.rows * cpu.tile.strip, 0,
             (size_t)(args.units * unit - part.rows) * cpu.tile.strip * sizeof(float));
      cpu.gemm->pack(&args);
    }
  if (self->types.kind == U8_S8_NARROW)
    cpu.gemm->find_limits(packed, at->taps, at->depth, at->columns, gemm_sums_bytes(self), packed + at->limits_at);
  if (cpu.tile.arrange[self->types.kind])
    cpu.tile.arrange[self->types.kind](packed, at->taps * at->depth, at->columns);
}

void gemm_pack_strip(const gemm *self, const worker *thread, int64_t batch, int64_t strip, char *packed_batch) {
  char *packed = packed_batch + strip * self->strip_bytes;
  for (int64_t number = 0; number < self->blocks; number++) {
    block at = block_of(self, strip, number);
    pack_block(self, thread, batch, strip, &at, packed);
    packed += at.bytes;
  }
}

/* The thread's own block keeps what it was last given, which helps where a strip is one block. */
static const char *pack_on_the_way(const gemm *self, worker *thread, const gemm_part *part, int64_t number,
                                   const block *at) {
  char *packed = thread->scratch + self->block_at;
  int64_t name = (part->batch * self->strips + part->strip) * self->blocks + number;
  if (!part->is_nested && thread->holds.packed_block == name)
    return packed;
  for (int64_t column = 0; self->expand && column < at->columns; column += cpu.tile.panel)
    self->expand(self->expander, thread, at->first_unit, at->depth, part->strip * cpu.tile.strip + column,
                 (float *)packed + column * at->depth);
  if (!self->expand)
    pack_block(self, thread, part->batch, part->strip, at, packed);
  thread->holds.packed_block = name;
  return packed;
}

static void multiply_in_place(const gemm *self, const worker *thread, const gemm_part *part, const region *whole) {
  const operand_map *b = self->b.operands;
  const int64_t length = self->split_blocks * self->block_depth, first = part->split * length;
  const float *a[SKINNY_ROWS];
  for (int64_t r = 0; r < part->rows; r++)
    a[r] = ((const float *const *)(thread->scratch + self->table_at))[r] + first;
  skinny_args args = {.a = a,
                      .b = loop_address(&self->b, b, thread, part->batch * self->k + first, whole->column),
                      .dtype = b->dtype,
                      .depth_stride = loop_row_stride(&self->b, b),
                      .column_stride = b->strides[self->b.rank],
                      .rows = part->rows,
                      .depth = sdk_min(length, self->k - first),
                      .columns = whole->columns,
                      .out = (float *)whole->anchor};
  cpu.gemm->skinny(&args);
  if (!part->is_raw)
    cpu.elementwise->run(&self->out.chain, thread, whole);
  for (int64_t r = 0; r < part->rows && part->is_raw; r++)
    memcpy(part->result + r * part->result_stride, args.out + r * cpu.tile.strip,
           (size_t)whole->columns * sizeof(float));
}

void gemm_multiply(const gemm *self, worker *thread, const gemm_part *part) {
  float *tile = (float *)(thread->scratch + self->tile_at);
  const char *const *table = (const char *const *)(thread->scratch + self->table_at);
  const char *packed = part->packed_batch ? part->packed_batch + part->strip * self->strip_bytes : NULL;
  region whole = {.row = part->batch * self->m + part->first,
                  .rows = part->rows,
                  .column = part->strip * cpu.tile.strip,
                  .columns = sdk_min(cpu.tile.strip, self->n - part->strip * cpu.tile.strip),
                  .anchor = tile,
                  .anchor_stride = cpu.tile.strip,
                  .result = part->result,
                  .result_stride = part->result_stride,
                  .result_dtype = self->has_local_result ? self->out.chain.target->dtype : GRAFT_F32};
  if (!packed && self->is_skinny) {
    multiply_in_place(self, thread, part, &whole);
    return;
  }
  if (part->last_row)
    cpu.gemm->outer_product(part->last_column, part->rows, part->last_row + whole.column, tile);
  bool is_typed = self->out.is_typed && !part->is_raw;
  post_ops end = part->is_raw ? (post_ops){.out = part->result, .out_stride = part->result_stride}
                              : epilogue_post_ops(&self->out, thread, &whole);
  typed_post_ops typed = is_typed ? epilogue_typed(&self->out, thread, &whole) : (typed_post_ops){0};
  int64_t depth = part->depth ? sdk_ceil_div(part->depth, gemm_unit(self->types.kind)) : self->depth;
  int64_t first_block = part->split * self->split_blocks;
  int64_t blocks =
      part->depth ? sdk_ceil_div(depth, self->block_depth) : sdk_min(first_block + self->split_blocks, self->blocks);
  for (int64_t number = 0; packed && number < first_block; number++)
    packed += block_of(self, part->strip, number).bytes;
  for (int64_t number = first_block; number < blocks; number++) {
    block at = block_of(self, part->strip, number);
    gemm_args args = {.kind = self->types.kind,
                      .a = table + at.first_tap * part->rows,
                      .a_tap_stride = part->rows,
                      .a_offset = at.first_unit * gemm_left_bytes(self->types.kind),
                      .has_dots = gemm_has_dots(),
                      .rows = part->rows,
                      .columns = at.columns,
                      .taps = at.taps,
                      .depth = sdk_min(at.depth, depth - at.first_unit),
                      .panel_depth = at.taps * at.depth,
                      .b = packed ? packed : pack_on_the_way(self, thread, part, number, &at),
                      .partial = number > first_block || part->last_row ? tile : NULL,
                      .is_last = number + 1 == blocks};
    args.typed = args.is_last && is_typed ? &typed : NULL;
    args.zero_point = zero_point_of(self, thread) - gemm_left_offset(self);
    args.is_arranged = cpu.tile.arrange[args.kind] && !self->panels;
    args.column_sums = args.zero_point ? (const int32_t *)(args.b + at.panel_bytes) : NULL;
    args.limits = args.b + at.limits_at;
    args.end = args.is_last ? end : (post_ops){.out = tile, .out_stride = cpu.tile.strip};
    args.next = args.b;
    if (packed) {
      packed += at.bytes;
      args.next = args.is_last ? part->upcoming : packed;
      args.next_bytes = args.is_last ? block_of(self, 0, 0).bytes : at.bytes;
    }
    if (gemm_widens(self)) {
      cpu.gemm->widen(args.kind, args.b, at.panel_bytes / 2, (float *)(thread->scratch + self->widened_at));
      args.kind = gemm_widened(args.kind);
      args.b = thread->scratch + self->widened_at;
    }
    cpu.tile.multiply[args.kind](&args);
  }
  if (!is_typed && !part->is_raw)
    epilogue_finish(&self->out, thread, &whole);
}
