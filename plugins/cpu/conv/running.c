/* Pooling with a large kernel: an axis at a time, at a cost that does not depend on the kernel's size. */
#include "plugins/cpu/conv/conv.h"

enum { TASK_CHANNELS = 64 };

/* A line is what one axis's windows slide along. Dilated windows that share their taps' positions form a phase. */
typedef struct running_step {
  step base;
  running_args form;
  sdk_ref in, out;
  int axis;
  int64_t stride, dilation, padding, phases, across, lines, task_lines;
} running_step;

static float *address_of(const sdk_ref *ref, const worker *thread, int axis, int64_t line, int64_t channel) {
  int64_t offset = ref->offset + channel;
  for (int i = 3; i >= 0; i--)
    if (i != axis) {
      offset += line % ref->desc.dims[i] * ref->desc.strides[i];
      line /= ref->desc.dims[i];
    }
  return (float *)thread->buffers[ref->buffer->number] + offset;
}

static void fold_line(const running_step *self, const worker *thread, int64_t line, int64_t channel) {
  const int axis = self->axis;
  running_args args = self->form;
  args.channels = sdk_min(TASK_CHANNELS, self->in.desc.dims[4] - channel);
  for (int64_t phase = 0; phase < sdk_min(self->phases, self->out.desc.dims[axis]); phase++) {
    const int64_t start = phase * self->stride - self->padding;
    const int64_t first = (start % self->dilation + self->dilation) % self->dilation;
    args.length = sdk_ceil_div(sdk_max(self->in.desc.dims[axis] - first, 0), self->dilation);
    args.start = (start - first) / self->dilation;
    args.windows = sdk_ceil_div(self->out.desc.dims[axis] - phase, self->phases);
    args.in =
        address_of(&self->in, thread, axis, line, channel) + (args.length ? first : 0) * self->in.desc.strides[axis];
    args.out = address_of(&self->out, thread, axis, line, channel) + phase * self->out.desc.strides[axis];
    cpu.conv->running(&args);
  }
}

static void running_task(const void *context, int64_t task, worker *thread) {
  const running_step *self = context;
  for (int64_t i = task * self->task_lines; i < sdk_min((task + 1) * self->task_lines, self->lines); i++)
    fold_line(self, thread, i / self->across, i % self->across * TASK_CHANNELS);
}

static graft_status run_running(const step *base, execution *now) {
  const running_step *self = (const running_step *)base;
  run_tasks(now, sdk_ceil_div(self->lines, self->task_lines), running_task, self);
  return GRAFT_OK;
}

static graft_status add_axis(builder *build, const ir_node *anchor, int i, sdk_ref *image) {
  const sdk_window *window = &anchor->pooling.window;
  const int64_t divisor = greatest_divisor(window->stride[i], window->dilation[i]);
  running_step self = {.base.run = run_running,
                       .in = *image,
                       .axis = i + 1,
                       .stride = window->stride[i],
                       .dilation = window->dilation[i],
                       .padding = window->padding[i],
                       .phases = window->dilation[i] / divisor,
                       .across = sdk_ceil_div(image->desc.dims[4], TASK_CHANNELS)};
  graft_desc desc = image->desc;
  desc.dims[self.axis] = window->small[i];
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, image));
  self.out = *image;
  self.form = (running_args){.kind = anchor->pooling.kind,
                             .kernel = window->kernel[i],
                             .stride = self.stride / divisor,
                             .in_step = self.in.desc.strides[self.axis] * self.dilation,
                             .out_step = desc.strides[self.axis] * self.phases};
  self.lines = sdk_count(&desc, 0, 4) / window->small[i] * self.across;
  self.task_lines = sdk_ceil_div(TASK_ELEMENTS, window->large[i] * sdk_min(desc.dims[4], TASK_CHANNELS));
  NAME_STEP(self, "running pool [%" PRId64 ",%" PRId64 ",%" PRId64 "]", sdk_count(&desc, 0, 4), window->kernel[i],
            desc.dims[4]);
  return add_step(build, &self.base, sizeof self, 0);
}

static bool is_pooled(const sdk_window *window, int i) {
  return window->kernel[i] > 1 || window->stride[i] > 1 || window->padding[i] || window->small[i] != window->large[i];
}

/* A pass reads each element twice, writes each result twice, and goes through memory. */
bool running_pays(const ir_node *anchor) {
  enum { PASS_COST = 5, LAST_COST = 2 };
  const sdk_window *window = &anchor->pooling.window;
  double positions = 1, cost = 0;
  for (int i = 0; i < 3; i++)
    positions *= (double)window->large[i];
  if (anchor->pooling.kind == IR_RESAMPLE || positions == 0 || !sdk_elements(&anchor->desc))
    return false;
  for (int i = 0; i < 3; i++) {
    const double after = positions / (double)window->large[i] * (double)window->small[i];
    cost += is_pooled(window, i) * PASS_COST * (positions + after) / 2;
    positions = after;
  }
  return cost + LAST_COST * positions < positions * (double)window->taps;
}

graft_status emit_running(builder *build, const ir_node *anchor, sdk_ref *image) {
  for (int i = 0; i < 3; i++)
    if (is_pooled(&anchor->pooling.window, i))
      GRAFT_TRY(add_axis(build, anchor, i, image));
  return GRAFT_OK;
}
