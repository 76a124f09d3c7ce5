/* Views of strided tensors: the same elements under other axes. */
#ifndef GRAFT_BASE_SHAPE_H
#define GRAFT_BASE_SHAPE_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

static inline int64_t sdk_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t sdk_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t sdk_ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static inline int64_t sdk_round_up(int64_t a, int64_t b) {
  return sdk_ceil_div(a, b) * b;
}

/* A product of sizes that stops at 2^60, which no engine can hold. */
static inline int64_t sdk_times(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) || product > INT64_C(1) << 60 ? INT64_C(1) << 60 : product;
}

static inline bool sdk_is(const graft_node *node, const char *kind) {
  return strcmp(node->kind, kind) == 0;
}

/* The product of the dimensions `first` to `end` - 1. */
int64_t sdk_count(const graft_desc *desc, int first, int end);
int64_t sdk_elements(const graft_desc *desc);
bool sdk_same_shape(const graft_desc *a, const graft_desc *b);
/* The offset of the element with this row-major number among the axes `first` to `end` - 1. */
int64_t sdk_offset(const graft_desc *desc, int first, int end, int64_t number);
/* Whether those axes step through memory like one, and if so with which stride. */
bool sdk_flattens(const graft_desc *desc, int first, int end, int64_t *out_stride);
void sdk_make_dense(graft_desc *desc);
/* Dense, with the axes in the order that they have in memory in `model`, which has the same rank. */
void sdk_make_dense_like(graft_desc *desc, const graft_desc *model);
/* The axes from the slowest to the fastest in memory. */
void sdk_memory_order(const graft_desc *desc, int *out_order);

void sdk_permute(graft_desc *desc, const int *order);
void sdk_move_axis(graft_desc *desc, int from, int to);
/* Adds an axis of size 1. The rank must be below the limit. */
void sdk_insert_axis(graft_desc *desc, int at);
void sdk_remove_axis(graft_desc *desc, int at);
/* Gives `desc` the shape of `to` by zero strides, as NumPy does. */
void sdk_broadcast(graft_desc *desc, const graft_desc *to);
/* Likewise for a vector that runs along one axis of `to`. */
void sdk_broadcast_along(graft_desc *vector, const graft_desc *to, int axis);
/* Gives `desc` the shape of `to` and keeps its row-major order, if strides can express that. */
bool sdk_reshape(graft_desc *desc, const graft_desc *to);

#ifdef __cplusplus
}
#endif

#endif
