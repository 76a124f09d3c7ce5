/* The converters of ONNX's ops, and what some of them share. */
#ifndef GRAFT_FRONTENDS_ONNX_OPS_OPS_H
#define GRAFT_FRONTENDS_ONNX_OPS_OPS_H

#include "frontends/onnx/translate/convert.h"

/* Each ends with an entry without a type. */
extern const converter shape_converters[], pointwise_converters[], activation_converters[], transcendental_converters[],
    arithmetic_converters[], product_converters[], index_converters[], pad_converters[], reduction_converters[],
    norm_converters[], loss_converters[], window_converters[], pooling_converters[], resize_converters[],
    sampling_converters[], fourier_converters[], recurrent_converters[], quantize_converters[], attention_converters[],
    microsoft_converters[], microsoft_weight_converters[], microsoft_quantized_converters[],
    microsoft_attention_converters[], microsoft_multi_head_converters[];

/* custom.c: for a node with an `own_op`. The second is for its `offered`. */
extern const converter custom_converter, offered_converter;
typedef struct op_kind {
  char text[512];
} op_kind;
op_kind custom_kind(const Onnx__Node *node);
/* NULL unless a backend has an op for the node. One that graft has too is looked for only on the model's engine. */
const graft_op_schema *custom_find(const model *owner, const onnx_node *node);
/* GRAFT_DTYPE_UNDEFINED for that of the first input. */
graft_dtype custom_result_type(const onnx_node *node, size_t port);

/* These are interpreted where values at run time decide their shapes. */
void convert_if(call *c);
void convert_identity(call *c);
void convert_nonzero(call *c);
void convert_compress(call *c);

/* These also serve ops of com.microsoft, with the same names for their attributes. */
void convert_activation(call *c);
void convert_average_pool(call *c);
void convert_dequantize(call *c);
void convert_gemm(call *c);
void convert_grid_sample(call *c);
void convert_max_pool(call *c);
void convert_quantize(call *c);
void convert_recurrent(call *c);
void convert_requantized_product(call *c);
void convert_softmax(call *c);
graft_status check_recurrent(const model *owner, const onnx_node *node);
graft_status check_window(const model *owner, const onnx_node *node);

#define WINDOW_ATTRIBUTES "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID| dilations:I pads:I strides:I "
#define CONV_ATTRIBUTES WINDOW_ATTRIBUTES "group:i kernel_shape:I"
#define POOL_ATTRIBUTES WINDOW_ATTRIBUTES "ceil_mode:i kernel_shape:I!"
#define GEMM_ATTRIBUTES "alpha:f beta:f transA:i transB:i"
#define GRID_ATTRIBUTES                                                                                                \
  "align_corners:i mode=linear|bilinear|nearest|cubic|bicubic padding_mode=zeros|border|reflection"
#define RECURRENT_ATTRIBUTES                                                                                           \
  "activation_alpha:F activation_beta:F activations:S clip:f direction=forward|reverse|bidirectional hidden_size:i "   \
  "layout#0|1"

/* activation.c: by the name of its op. A parameter that is NaN takes its default, and an empty name changes nothing. */
value *activated(translator *t, value *x, const char *name, double alpha, double beta);

/* window.c: with the call's attributes. `bias` may be NULL. */
value *convolve(const call *c, value *x, value *filter, value *bias);
/* As exact_byte_product(), to s32. */
value *convolve_exactly(const call *c, value *x, value *filter);

/* quantize.c. `zero` may be NULL. */
/* How scales and zero points lie over a tensor. */
typedef struct granularity {
  int64_t axis, block;
} granularity;
value *quantize(translator *t, value *x, value *scale, value *zero, granularity how, graft_dtype dtype, bool saturates);
value *dequantize(translator *t, value *x, value *scale, value *zero, granularity how);
/* The blocks divide the axis. */
value *dequantize_blocks(translator *t, value *x, value *scale, value *zero, int axis, int64_t block);
/* As DynamicQuantizeLinear and then DequantizeLinear. */
value *dynamically_rounded(translator *t, value *x);

#endif
