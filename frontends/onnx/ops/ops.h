/* The converters of ONNX's ops, and what some of them share. */
#ifndef GRAFT_FRONTENDS_ONNX_OPS_OPS_H
#define GRAFT_FRONTENDS_ONNX_OPS_OPS_H

#include "frontends/onnx/translate/convert.h"

/* Each ends with an entry without a type. */
extern const converter shape_converters[], pointwise_converters[], arithmetic_converters[], product_converters[],
    index_converters[], reduction_converters[], norm_converters[], window_converters[], resize_converters[],
    quantize_converters[], attention_converters[], microsoft_converters[], microsoft_attention_converters[];
/* NULL if there is none. */
const converter *find_converter(const Onnx__Node *node);
/* NULL unless a backend has registered the node's op. */
const converter *custom_converter(const Onnx__Node *node);

/* support.c */
/* Finds each node's converter, lists all that is missing, and checks the attributes. */
graft_status model_check_support(model *self);

/* attributes.c */
graft_status attributes_check(const onnx_node *node);

/* ONNX leaves such names to tools, for notes that have no bearing on results. */
static inline bool is_annotation(const Onnx__Attribute *given) {
  return strncmp(text_of(given->name), "__", 2) == 0;
}

#define WINDOW_ATTRIBUTES "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID| dilations:I pads:I strides:I "
#define CONV_ATTRIBUTES WINDOW_ATTRIBUTES "group:i kernel_shape:I"

/* window.c: with the call's attributes. `bias` may be NULL. */
value *convolve(const call *c, value *x, value *filter, value *bias);
/* As exact_byte_product(), to s32. */
value *convolve_exactly(const call *c, value *x, value *filter);
/* quantize.c: the blocks divide the axis. `zero` may be NULL. */
value *dequantize_blocks(translator *t, value *x, value *scale, value *zero, int axis, int64_t block);

#endif
