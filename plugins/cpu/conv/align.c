/* RoiAlign, on an image whose channels are last. A task has one region. */
#include "plugins/cpu/conv/conv.h"
#include "plugins/cpu/move/move.h"

#include <math.h>

typedef struct align_step {
  step base;
  sdk_alignment how;
  sdk_ref image, regions, numbers, out;
  graft_extents extents;
  int64_t most_taps; /* of a bin along one axis */
  const graft_node *origin;
} align_step;

typedef struct bin_axis {
  axis_tap *taps;
  int64_t count;
  bool leaves_image;
} bin_axis;

/* Samples that share a pixel share a tap, unless they compete for the maximum. */
static void add_tap(const align_step *self, bin_axis *axis, axis_tap tap) {
  for (int64_t i = sdk_max(axis->count - 2, 0); i < axis->count && !self->how.takes_largest; i++)
    if (axis->taps[i].offset == tap.offset) {
      axis->taps[i].weight += tap.weight;
      return;
    }
  axis->taps[axis->count++] = tap;
}

static bin_axis find_taps(const align_step *self, const float *corners, int axis, int64_t number, axis_tap *room) {
  const int64_t size = self->image.desc.dims[2 + axis], stride = self->image.desc.strides[2 + axis];
  const sdk_bin bin = sdk_bin_of(&self->how, corners, axis, number, size);
  const double share = self->how.takes_largest ? 1 : 1 / bin.count;
  bin_axis found = {.taps = room};
  double inside = 0;
  sdk_sample sample;
  for (int64_t i = bin.first; i < bin.end && found.count + 2 <= self->most_taps; i++) {
    if (!sdk_bin_sample(&bin, i, size, &sample))
      continue;
    add_tap(self, &found, (axis_tap){sample.at[0] * stride, (float)((1 - sample.weight) * share)});
    add_tap(self, &found, (axis_tap){sample.at[1] * stride, (float)(sample.weight * share)});
    inside++;
  }
  found.leaves_image = inside < bin.count;
  return found;
}

static int64_t image_number(const align_step *self, char *const *buffers, int64_t region) {
  return index_at(self->numbers.desc.dtype, dense_address(&self->numbers, buffers, region));
}

static void align_task(const void *context, int64_t region, worker *thread) {
  const align_step *self = context;
  const int64_t channels = self->image.desc.dims[4], *bins = self->how.bins;
  axis_tap *room = (axis_tap *)thread->scratch;
  float corners[4];
  memcpy(corners, dense_address(&self->regions, thread->buffers, 4 * region), sizeof corners);
  align_args args = {
      .image = (const float *)dense_address(&self->image, thread->buffers,
                                            image_number(self, thread->buffers, region) * self->image.desc.strides[0]),
      .taps = {room, room + self->most_taps},
      .channels = channels,
      .takes_largest = self->how.takes_largest,
      .out = (float *)dense_address(&self->out, thread->buffers, region * bins[0] * bins[1] * channels)};
  for (int64_t y = 0; y < bins[0]; y++) {
    const bin_axis down = find_taps(self, corners, 0, y, room);
    for (int64_t x = 0; x < bins[1]; x++, args.out += channels) {
      const bin_axis across = find_taps(self, corners, 1, x, room + self->most_taps);
      args.counts[0] = down.count;
      args.counts[1] = across.count;
      args.start = args.takes_largest && !down.leaves_image && !across.leaves_image ? -INFINITY : 0;
      cpu.conv->align(&args);
    }
  }
}

static graft_status run_align(const step *base, execution *now) {
  const align_step *self = (const align_step *)base;
  graft_desc used = self->out.desc;
  shape_fit(&used, &self->extents, now);
  for (int64_t i = 0; i < used.dims[0]; i++)
    GRAFT_TRY(check_index(self->origin, image_number(self, now->buffers, i), 0, self->image.desc.dims[0]));
  run_tasks(now, used.dims[0], align_task, self);
  return GRAFT_OK;
}

/* Unless their number is given, samples are more than half a pixel apart. */
graft_status emit_align(builder *build, const ir_node *anchor, sdk_chain *out) {
  align_step self = {.base.run = run_align,
                     .how = sdk_alignment_of(anchor->indexing.origin),
                     .extents = extents_within(out->extents, 0, 1),
                     .origin = anchor->indexing.origin};
  sdk_chain image;
  sdk_chain_of(&build->ir, anchor->args[0], &image);
  GRAFT_TRY(chain_in_memory(build, &image, GRAFT_F32, 1, &self.image));
  GRAFT_TRY(dense_argument(build, anchor->args[1], &self.regions));
  GRAFT_TRY(dense_argument(build, anchor->args[2], &self.numbers));
  GRAFT_TRY(dense_result(build, &out->target, &self.out));
  const int64_t *sizes = self.image.desc.dims + 2;
  self.most_taps = 2 * (self.how.samples ? self.how.samples : 2 * sdk_max(sizes[0], sizes[1]) + 8);
  NAME_STEP(self, "align [%" PRId64 ",%" PRId64 "]", sdk_count(&self.out.desc, 0, 4), self.out.desc.dims[4]);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 2 * self.most_taps * (int64_t)sizeof(axis_tap)));
  sdk_chain copy = {.length = 1,
                    .operand_count = 1,
                    .code = {{.opcode = SDK_LOAD}},
                    .target = out->target,
                    .operands = {self.out},
                    .extents = self.extents};
  return self.out.buffer == out->target.buffer ? GRAFT_OK : emit_map(build, &copy);
}
