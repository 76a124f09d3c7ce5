/* Between oneDNN's numbers and structs, and graft's. */
#include "frontends/dnnl/bridge.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const op_kinds[] = {"Abs",
                                       "AbsBackward",
                                       "Add",
                                       "AvgPool",
                                       "AvgPoolBackward",
                                       "BatchNormTrainingBackward",
                                       "BatchNormForwardTraining",
                                       "BatchNormInference",
                                       "BiasAdd",
                                       "BiasAddBackward",
                                       "Clamp",
                                       "ClampBackward",
                                       "Concat",
                                       "Convolution",
                                       "ConvolutionBackwardData",
                                       "ConvolutionBackwardWeights",
                                       "ConvTranspose",
                                       "ConvTransposeBackwardData",
                                       "ConvTransposeBackwardWeights",
                                       "Dequantize",
                                       "Divide",
                                       "DynamicDequantize",
                                       "DynamicQuantize",
                                       "Elu",
                                       "EluBackward",
                                       "End",
                                       "Exp",
                                       "GELU",
                                       "GELUBackward",
                                       "HardSwish",
                                       "HardSwishBackward",
                                       "Interpolate",
                                       "InterpolateBackward",
                                       "LayerNorm",
                                       "LayerNormBackward",
                                       "LeakyReLU",
                                       "Log",
                                       "LogSoftmax",
                                       "LogSoftmaxBackward",
                                       "MatMul",
                                       "Maximum",
                                       "MaxPool",
                                       "MaxPoolBackward",
                                       "Minimum",
                                       "Mish",
                                       "MishBackward",
                                       "Multiply",
                                       "PReLU",
                                       "PReLUBackward",
                                       "Quantize",
                                       "Reciprocal",
                                       "ReduceL1",
                                       "ReduceL2",
                                       "ReduceMax",
                                       "ReduceMean",
                                       "ReduceMin",
                                       "ReduceProd",
                                       "ReduceSum",
                                       "ReLU",
                                       "ReLUBackward",
                                       "Reorder",
                                       "Round",
                                       "Sigmoid",
                                       "SigmoidBackward",
                                       "SoftMax",
                                       "SoftMaxBackward",
                                       "SoftPlus",
                                       "SoftPlusBackward",
                                       "Sqrt",
                                       "SqrtBackward",
                                       "Square",
                                       "SquaredDifference",
                                       "StaticReshape",
                                       "StaticTranspose",
                                       "Subtract",
                                       "Tanh",
                                       "TanhBackward",
                                       "TypeCast",
                                       "Wildcard",
                                       "HardSigmoid",
                                       "HardSigmoidBackward",
                                       "Select",
                                       "Pow",
                                       "GroupNorm",
                                       "GenIndex",
                                       "GreaterEqual",
                                       "RMSNorm",
                                       "Dropout"};

static const char *const attrs[] = {[0x1] = "alpha",
                                    "beta",
                                    "epsilon",
                                    "max",
                                    "min",
                                    "momentum",
                                    [0x20] = "scales",
                                    [0x30] = "axis",
                                    "begin_norm_axis",
                                    "groups",
                                    [0x40] = "axes",
                                    "dilations",
                                    "dst_shape",
                                    "kernel",
                                    "order",
                                    "output_padding",
                                    "pads_begin",
                                    "pads_end",
                                    "shape",
                                    "sizes",
                                    "src_shape",
                                    "strides",
                                    "weights_shape",
                                    "zps",
                                    "group_shape",
                                    [0x60] = "exclude_pad",
                                    "keep_dims",
                                    "keep_stats",
                                    "per_channel_broadcast",
                                    "special_zero",
                                    "transpose_a",
                                    "transpose_b",
                                    "use_affine",
                                    "use_dst",
                                    [0x80] = "auto_broadcast",
                                    "auto_pad",
                                    "coordinate_transformation_mode",
                                    "data_format",
                                    "mode",
                                    "qtype",
                                    "rounding_type",
                                    "weights_format",
                                    "accumulation_mode"};

static const graft_dtype dtypes[] = {
    [1] = GRAFT_F16,     [2] = GRAFT_BF16,    [3] = GRAFT_F32,      [4] = GRAFT_S32, [5] = GRAFT_S8,  [6] = GRAFT_U8,
    [8] = GRAFT_BOOLEAN, [9] = GRAFT_F8_E5M2, [10] = GRAFT_F8_E4M3, [11] = GRAFT_S4, [12] = GRAFT_U4, [16] = GRAFT_S64};

const char *op_kind_name(int kind) {
  return (size_t)kind < COUNT(op_kinds) ? op_kinds[kind] : NULL;
}

const char *attr_name(int attr) {
  return (size_t)attr < COUNT(attrs) ? attrs[attr] : NULL;
}

graft_status desc_from_dnnl(const dnnl_desc *desc, graft_desc *out_desc) {
  /* "Any" leaves the strides to the backend: on the CPU, callers count on strided outputs. */
  static const graft_layout layouts[] = {GRAFT_LAYOUT_UNDEFINED, GRAFT_LAYOUT_UNDEFINED, GRAFT_LAYOUT_STRIDED,
                                         GRAFT_LAYOUT_OPAQUE};
  static const graft_property properties[] = {GRAFT_VARIABLE, GRAFT_VARIABLE, GRAFT_CONSTANT, GRAFT_HOST_SCALAR};
  if (!desc || (size_t)desc->layout_type >= COUNT(layouts) || (size_t)desc->property >= COUNT(properties))
    return graft_fail(GRAFT_INVALID_ARGUMENT, "a logical tensor is NULL, or has no valid layout type or property");
  *out_desc = graft_desc_dense(desc->id, GRAFT_DTYPE_UNDEFINED, GRAFT_UNKNOWN, NULL);
  if ((size_t)desc->data_type < COUNT(dtypes))
    out_desc->dtype = dtypes[desc->data_type];
  out_desc->rank = desc->ndims;
  out_desc->layout = layouts[desc->layout_type];
  out_desc->property = properties[desc->property];
  for (int i = 0; i < desc->ndims && i < GRAFT_MAX_RANK; i++) {
    if (desc->dims[i] != DNNL_UNKNOWN_DIM)
      out_desc->dims[i] = desc->dims[i];
    if (desc->layout_type == DNNL_LAYOUT_STRIDED && desc->layout.strides[i] != DNNL_UNKNOWN_DIM)
      out_desc->strides[i] = desc->layout.strides[i];
  }
  if (desc->layout_type == DNNL_LAYOUT_OPAQUE)
    out_desc->layout_id = desc->layout.layout_id;
  return GRAFT_OK;
}

dnnl_desc desc_to_dnnl(const graft_desc *desc) {
  static const int layouts[] = {DNNL_LAYOUT_UNDEF, DNNL_LAYOUT_ANY, DNNL_LAYOUT_STRIDED, DNNL_LAYOUT_OPAQUE};
  static const int properties[] = {DNNL_VARIABLE, DNNL_CONSTANT, DNNL_HOST_SCALAR};
  dnnl_desc out = {.id = desc->id,
                   .ndims = desc->rank,
                   .property = properties[desc->property],
                   .layout_type = layouts[desc->layout]};
  while (dtypes[out.data_type] != desc->dtype)
    out.data_type++;
  for (int i = 0; i < desc->rank; i++) {
    out.dims[i] = desc->dims[i] < 0 ? DNNL_UNKNOWN_DIM : desc->dims[i];
    out.layout.strides[i] = desc->strides[i] < 0 ? DNNL_UNKNOWN_DIM : desc->strides[i];
  }
  if (desc->layout == GRAFT_LAYOUT_OPAQUE)
    out.layout.layout_id = desc->layout_id;
  return out;
}
