/* What the attributes and the shapes of a Recurrent op say. */
#ifndef GRAFT_BASE_RECURRENCE_H
#define GRAFT_BASE_RECURRENCE_H

#include "base/shape.h"

typedef enum sdk_cell { SDK_RNN, SDK_LSTM, SDK_COUPLED_LSTM, SDK_GRU, SDK_LINEAR_GRU } sdk_cell;

/* The numbers in the attribute `activations`. */
typedef enum sdk_activation_kind {
  SDK_ACTIVATE_SIGMOID,
  SDK_ACTIVATE_TANH,
  SDK_ACTIVATE_RELU,
  SDK_ACTIVATE_AFFINE,
  SDK_ACTIVATE_LEAKY_RELU,
  SDK_ACTIVATE_THRESHOLDED_RELU,
  SDK_ACTIVATE_SCALED_TANH,
  SDK_ACTIVATE_HARD_SIGMOID,
  SDK_ACTIVATE_ELU,
  SDK_ACTIVATE_SOFTSIGN,
  SDK_ACTIVATE_SOFTPLUS
} sdk_activation_kind;
enum { SDK_ACTIVATION_COUNT = SDK_ACTIVATE_SOFTPLUS + 1 };

typedef struct sdk_activation {
  sdk_activation_kind kind;
  float alpha, beta;
} sdk_activation;

typedef struct sdk_recurrence {
  sdk_cell cell;
  int64_t length, batch, directions, size;
  int64_t gates, states, functions, extras; /* for a unit of one direction */
  bool reverses[2];
  float clip; /* perhaps infinite */
  sdk_activation activations[2][3];
} sdk_recurrence;

/* `inputs` is the op's first, of rank 4. */
sdk_recurrence sdk_recurrence_of(const graft_node *node, const graft_desc *inputs);

#endif
