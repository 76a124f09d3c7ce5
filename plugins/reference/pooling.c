/* Pooling and its gradients, on planes of one image and one channel. */
#include "plugins/reference/reference.h"

static void arrange_pooling(ref_op *op) {
  int rank = op->out->rank;
  bool is_max_gradient = sdk_is(op->node, "MaxPoolBackward"), is_gradient = sdk_has(op->node, SDK_IS_GRADIENT);
  graft_desc *all[] = {op->out, &op->in[0], &op->in[1]};
  for (int i = 0; i < 2 + is_max_gradient; i++)
    *all[i] = sdk_image(op->node, *all[i]);
  op->window = sdk_window_of(op->node, rank, all[!is_gradient], all[is_gradient + is_max_gradient], NULL);
  for (int i = 0; i < 2 + is_max_gradient; i++)
    sdk_move_axis(all[i], 4, 1);
}

static int64_t size_of(const int64_t *dims) {
  return dims[0] * dims[1] * dims[2];
}

/* The first of the largest, or -1 if the window covers padding alone. NaN counts as the largest. */
static int64_t largest_source(const sdk_window *window, const double *plane, int64_t position) {
  int64_t best = -1;
  for (int64_t tap = 0; tap < window->taps; tap++) {
    int64_t source = ref_window_source(window, position, tap);
    if (source >= 0 && (best < 0 || plane[source] > plane[best] || (isnan(plane[source]) && !isnan(plane[best]))))
      best = source;
  }
  return best;
}

static void max_plane(const ref_call *call, int64_t plane) {
  const sdk_window *window = &call->op->window;
  int64_t large = plane * size_of(window->large), small = plane * size_of(window->small);
  for (int64_t position = 0; position < size_of(window->small); position++) {
    int64_t best = largest_source(window, call->in[0] + large, position);
    if (call->op->node->input_count == 1)
      call->out[0][small + position] = best < 0 ? -INFINITY : call->in[0][large + best];
    else if (best >= 0)
      call->out[0][large + best] += call->in[1][small + position];
  }
}

static void average_plane(const ref_call *call, int64_t plane) {
  const sdk_window *window = &call->op->window;
  bool excludes_padding = graft_node_int(call->op->node, "exclude_pad"), is_forward = sdk_is(call->op->node, "AvgPool");
  int64_t large = plane * size_of(window->large), small = plane * size_of(window->small);
  for (int64_t position = 0; position < size_of(window->small); position++) {
    double count = 0;
    for (int64_t tap = 0; tap < window->taps; tap++)
      count += !excludes_padding || ref_window_source(window, position, tap) >= 0;
    for (int64_t tap = 0; tap < window->taps; tap++) {
      int64_t source = ref_window_source(window, position, tap);
      if (source >= 0 && is_forward)
        call->out[0][small + position] += call->in[0][large + source] / count;
      else if (source >= 0)
        call->out[0][large + source] += call->in[0][small + position] / count;
    }
  }
}

static graft_status max_pooling(ref_call *call) {
  ref_each(call, sdk_count(call->op->out, 0, 2), max_plane);
  return GRAFT_OK;
}

static graft_status average_pooling(ref_call *call) {
  ref_each(call, sdk_count(call->op->out, 0, 2), average_plane);
  return GRAFT_OK;
}

const ref_kind pooling_kinds[] = {
    {"AvgPool", .arrange = arrange_pooling, .compute = average_pooling},
    {"AvgPoolBackward", .arrange = arrange_pooling, .compute = average_pooling},
    {"MaxPool", .arrange = arrange_pooling, .compute = max_pooling},
    {"MaxPoolBackward", .arrange = arrange_pooling, .compute = max_pooling},
    {0},
};
