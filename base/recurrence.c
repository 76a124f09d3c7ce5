#include "base/recurrence.h"

#include <math.h>

static float float_at(const graft_node *node, const char *name, size_t index) {
  const graft_attr list = graft_node_attr(node, name);
  return index < list.count ? ((const float *)list.data)[index] : 0;
}

sdk_recurrence sdk_recurrence_of(const graft_node *node, const graft_desc *inputs) {
  static const struct {
    const char *name;
    int64_t gates, states, functions, extras;
  } cells[] = {{"rnn", 1, 1, 1, 0},
               {"lstm", 4, 2, 3, 3},
               {"coupled_lstm", 4, 2, 3, 3},
               {"gru", 3, 1, 2, 0},
               {"linear_gru", 3, 1, 2, 1}};
  sdk_cell cell = SDK_LINEAR_GRU;
  while (cell != SDK_RNN && !graft_node_is(node, "cell", cells[cell].name))
    cell--;
  const float clip = graft_node_float(node, "clip");
  sdk_recurrence self = {cell,
                         inputs->dims[0],
                         inputs->dims[1],
                         1 + graft_node_is(node, "direction", "bidirectional"),
                         inputs->dims[3] / cells[cell].gates,
                         cells[cell].gates,
                         cells[cell].states,
                         cells[cell].functions,
                         cells[cell].extras,
                         {graft_node_is(node, "direction", "reverse"), true},
                         .clip = clip > 0 ? clip : INFINITY};
  for (size_t i = 0, count = (size_t)self.functions; i < (size_t)self.directions * count; i++) {
    const int64_t usual = i % count || cell == SDK_RNN ? SDK_ACTIVATE_TANH : SDK_ACTIVATE_SIGMOID;
    self.activations[i / count][i % count] =
        (sdk_activation){(sdk_activation_kind)graft_node_int_at(node, "activations", i, usual),
                         float_at(node, "alphas", i), float_at(node, "betas", i)};
  }
  return self;
}
