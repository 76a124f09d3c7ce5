/* The reference's backward ops, against finite differences of its forward ones. */
#include "base/shape.h"
#include "tests/support/model.h"

#define X "f32[2,3]=-2.2,-0.7,0.3,0.9,1.6,3.4"
#define POSITIVE "f32[2,3]=2.2,0.7,0.8,0.9,1.6,3.4"
#define SLIDE " strides=2,1 pads_begin=1,0 pads_end=0,1"
#define CONV SLIDE " dilations=1,2 groups=2"
#define IMAGES "f32[2,4,5,4] "
#define DISTINCT "f32[1,4,3,1]=3,9,1,7,12,5,2,11,6,10,4,8"
#define RESAMPLE " mode=linear sizes=7,3"

/* `ports` has a letter for each input of the backward op: a digit for a forward input, "a" to "e" for a forward
 * output, and "g" for the gradient of the result. Its output `output` is the gradient of forward input `input`. */
static const struct {
  const char *forward, *inputs, *backward, *ports;
  int input, output;
} cases[] = {
    {"Abs", X, "AbsBackward", "0g", 0, 0},
    {"Clamp min=-1 max=1", X, "ClampBackward min=-1 max=1", "ag", 0, 0},
    {"Clamp min=-1 max=1", X, "ClampBackward min=-1 max=1 use_dst=0", "0g", 0, 0},
    {"Elu alpha=0.5", X, "EluBackward alpha=0.5", "ag", 0, 0},
    {"Elu alpha=0.5", X, "EluBackward alpha=0.5 use_dst=0", "0g", 0, 0},
    {"GELU", X, "GELUBackward", "0g", 0, 0},
    {"GELU mode=gelu_tanh", X, "GELUBackward mode=gelu_tanh", "0g", 0, 0},
    {"HardSigmoid alpha=0.25 beta=0.5", X, "HardSigmoidBackward alpha=0.25 beta=0.5", "0g", 0, 0},
    {"HardSwish", X, "HardSwishBackward", "0g", 0, 0},
    {"Mish", X, "MishBackward", "0g", 0, 0},
    {"ReLU", X, "ReLUBackward", "ag", 0, 0},
    {"Sigmoid", X, "SigmoidBackward", "ag", 0, 0},
    {"Sigmoid", X, "SigmoidBackward use_dst=0", "0g", 0, 0},
    {"SoftPlus beta=2", X, "SoftPlusBackward beta=2", "0g", 0, 0},
    {"Sqrt", POSITIVE, "SqrtBackward", "ag", 0, 0},
    {"Sqrt", POSITIVE, "SqrtBackward use_dst=0", "0g", 0, 0},
    {"Tanh", X, "TanhBackward", "ag", 0, 0},
    {"Tanh", X, "TanhBackward use_dst=0", "0g", 0, 0},
    {"PReLU", X " f32[3]", "PReLUBackward > f32 f32", "01g", 0, 0},
    {"PReLU", X " f32[3]", "PReLUBackward > f32 f32", "01g", 1, 1},
    {"BiasAdd data_format=NCX", "f32[2,3,2] f32[3]", "BiasAddBackward data_format=NCX", "g", 1, 0},
    {"SoftMax axis=0", X, "SoftMaxBackward axis=0", "ga", 0, 0},
    {"LogSoftmax", X, "LogSoftmaxBackward", "ga", 0, 0},
    {"LayerNorm > f32 f32 f32", X " f32[3] f32[3]", "LayerNormBackward > f32 f32 f32", "0gbc12", 0, 0},
    {"LayerNorm > f32 f32 f32", X " f32[3] f32[3]", "LayerNormBackward > f32 f32 f32", "0gbc12", 1, 1},
    {"LayerNorm > f32 f32 f32", X " f32[3] f32[3]", "LayerNormBackward > f32 f32 f32", "0gbc12", 2, 2},
#define BATCH_NORM                                                                                                     \
  "BatchNormForwardTraining epsilon=0.1 > f32 f32 f32 f32 f32", "f32[3,2,2] f32[2] f32[2] f32[2] f32[2]",              \
      "BatchNormTrainingBackward epsilon=0.1 > f32 f32 f32", "0gde3"
    {BATCH_NORM, 0, 0},
    {BATCH_NORM, 3, 1},
    {BATCH_NORM, 4, 2},
    {"Convolution" CONV, IMAGES "f32[3,2,2,6]", "ConvolutionBackwardData dst_shape=2,4,5,4" CONV, "g1", 0, 0},
    {"Convolution" CONV, IMAGES "f32[3,2,2,6]", "ConvolutionBackwardWeights weights_shape=3,2,2,6" CONV, "0g", 1, 0},
    {"ConvTranspose" CONV, IMAGES "f32[3,2,3,4]", "ConvTransposeBackwardData" CONV, "g1", 0, 0},
    {"ConvTranspose" CONV, IMAGES "f32[3,2,3,4]", "ConvTransposeBackwardWeights weights_shape=3,2,3,4" CONV, "0g", 1,
     0},
    {"MaxPool kernel=3,2" SLIDE, DISTINCT, "MaxPoolBackward kernel=3,2" SLIDE, "0g", 0, 0},
    {"AvgPool kernel=3,2 exclude_pad=1" SLIDE, DISTINCT,
     "AvgPoolBackward kernel=3,2 exclude_pad=1 src_shape=1,4,3,1" SLIDE, "g", 0, 0},
    {"AvgPool kernel=3,2 exclude_pad=0" SLIDE, DISTINCT,
     "AvgPoolBackward kernel=3,2 exclude_pad=0 src_shape=1,4,3,1" SLIDE, "g", 0, 0},
    {"Interpolate" RESAMPLE, "f32[1,4,5,2]", "InterpolateBackward" RESAMPLE, "0g", 0, 0},
};

/* The sum of the result times the given gradient, and the sum of the magnitudes of its terms. */
static double loss(model *graph, int result, int gradient, double *out_size) {
  results *ran = model_run(graph, "reference", GRAFT_POLICY_FUSION);
  double sum = 0;
  *out_size = 0;
  for (int64_t i = 0; i < sdk_elements(&graph->drawn.descs[result]); i++) {
    double term = element(&ran->tensors[result], i) * element(&graph->inputs[gradient], i);
    sum += term;
    *out_size += fabs(term);
  }
  results_destroy(ran);
  return sum;
}

TEST_EACH(gradient_matches_finite_differences, COUNT(cases)) {
  const double step = 1.0 / 128;
  model *graph = model_of(cases[_i].forward, cases[_i].inputs);
  int result = 1, ports[8] = {0};
  while (!graph->drawn.ops[result])
    result++;
  graph->drawn.is_marked[result] = true;
  int gradient = model_input(graph, graft_desc_format(&graph->drawn.descs[result]).text);
  for (int i = 0; cases[_i].ports[i]; i++) {
    char letter = cases[_i].ports[i];
    ports[i] = letter == 'g' ? gradient : letter >= 'a' ? result + letter - 'a' : 1 + letter - '0';
  }
  int answer = model_op(graph, cases[_i].backward, ports) + cases[_i].output;
  results *analytic = model_run(graph, "reference", GRAFT_POLICY_FUSION);
  guarded *varied = &graph->inputs[1 + cases[_i].input];
  for (int64_t i = 0; i < sdk_elements(&varied->desc); i++) {
    double centre = element(varied, i), size;
    set_element(varied, i, centre + step);
    double above = loss(graph, result, gradient, &size);
    set_element(varied, i, centre - step);
    double below = loss(graph, result, gradient, &size);
    set_element(varied, i, centre);
    /* The results' rounding to f32, and the third derivative, which is below 24 here. */
    double allowed = 0x1p-23 * size / step + 24 * step * step / 6;
    ck_assert_double_eq_tol(element(&analytic->tensors[answer], i), (above - below) / (2 * step), allowed);
  }
  results_destroy(analytic);
  model_destroy(graph);
}
