/* Seeded random graphs. */
#include "base/shape.h"
#include "cli/conform/sketch.h"

#include <stdarg.h>
#include <stdio.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static uint64_t state;

static int pick(int count) {
  state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int)((state >> 33) % (uint64_t)count);
}

#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[pick(COUNT(((const char *[]){__VA_ARGS__})))])

#define TRY_OP(text, ...) SKETCH_OP(graph, text, __VA_ARGS__)

/* The text lasts for the next few calls. */
GRAFT_PRINTF(1, 2) static const char *format(const char *pattern, ...) {
  static char texts[32][512];
  static unsigned next;
  char *text = texts[next++ % COUNT(texts)];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof *texts, pattern, arguments);
  va_end(arguments);
  return text;
}

static int pick_size(void) {
  static const int sizes[] = {1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 16, 17, 33, 64, 70};
  return sizes[pick(COUNT(sizes))];
}

static const char *list_of(const int64_t *values, int count) {
  char text[256] = "";
  for (int i = 0, at = 0; i < count; i++)
    at += snprintf(text + at, sizeof text - (size_t)at, i ? ",%lld" : "%lld", (long long)values[i]);
  return format("%s", text);
}

static void shuffle(int64_t *order, int count) {
  for (int i = 0; i < count; i++) {
    int other = pick(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
}

/* Dense half of the time. Only an input may repeat elements. */
static const char *tensor_text(const char *type, graft_desc desc, bool is_input) {
  int64_t order[GRAFT_MAX_RANK] = {0}, stride = 1 + !pick(6);
  sdk_make_dense(&desc);
  shuffle(order, desc.rank);
  for (int i = pick(2) ? desc.rank : 0; i < desc.rank; i++) {
    desc.strides[order[i]] = is_input && !pick(12) ? 0 : stride;
    stride = stride * desc.dims[order[i]] + !pick(4);
  }
  return format("%s[%s]{%s}", type, list_of(desc.dims, desc.rank), list_of(desc.strides, desc.rank));
}

static int new_input(sketch *graph, graft_dtype dtype, graft_desc shape, bool is_constant) {
  return sketch_input(graph, format("%s%s", tensor_text(graft_dtype_name(dtype), shape, true), is_constant ? "c" : ""));
}

static graft_desc broadcastable(graft_desc shape) {
  for (int i = 0; i < shape.rank; i++)
    if (!pick(3))
      shape.dims[i] = 1;
  while (shape.rank && !pick(3))
    sdk_remove_axis(&shape, 0);
  return shape;
}

/* An earlier tensor of the same type and shape, which may be the same one, or else a new input. */
static int partner(sketch *graph, int x) {
  for (int tries = 0; tries < 6; tries++) {
    int other = 1 + pick(graph->count);
    if (graph->descs[other].dtype == graph->descs[x].dtype && sdk_same_shape(&graph->descs[other], &graph->descs[x]))
      return other;
  }
  return new_input(graph, graph->descs[x].dtype, broadcastable(graph->descs[x]), false);
}

static int weights_of(sketch *graph, graft_dtype dtype, graft_desc shape) {
  if (dtype != GRAFT_F32 || pick(3))
    return new_input(graph, dtype, shape, pick(4));
  return TRY_OP(format("Dequantize scales=0.001 zps=%d > f32", pick(2)), new_input(graph, GRAFT_S8, shape, pick(2)));
}

static int add_elementwise(sketch *graph, int x, graft_desc shape) {
  int other = pick(2) ? partner(graph, x) : 0;
  if (!other)
    return TRY_OP(ONE_OF("ReLU", "Tanh", "Sigmoid", "GELU", "Abs", "Clamp min=-0.5 max=1", "HardSwish", "Elu alpha=1",
                         "Reorder", "Sin", "Erf", "SoftPlus", "LeakyReLU alpha=0.1"),
                  x);
  if (!pick(6))
    return TRY_OP(format("Select > %s", graft_dtype_name(shape.dtype)),
                  new_input(graph, GRAFT_BOOLEAN, broadcastable(shape), false), x, other);
  const char *kind = ONE_OF("Add", "Add", "Subtract", "Multiply", "Maximum");
  return pick(2) ? TRY_OP(kind, x, other) : TRY_OP(kind, other, x);
}

static int add_view(sketch *graph, int x, graft_desc shape) {
  int64_t order[GRAFT_MAX_RANK] = {0};
  int axis = pick(shape.rank), parts = 1 + pick(4);
  shuffle(order, shape.rank);
  if (pick(2))
    return TRY_OP(format("StaticTranspose order=%s", list_of(order, shape.rank)), x);
  if (axis && pick(2)) {
    shape.dims[axis - 1] *= shape.dims[axis];
    sdk_remove_axis(&shape, axis);
  } else if (shape.rank < 5) {
    sdk_insert_axis(&shape, axis);
    shape.dims[axis] = parts;
    shape.dims[axis + 1] = -1;
  }
  return TRY_OP(format("StaticReshape special_zero=0 shape=%s", list_of(shape.dims, shape.rank)), x);
}

static int add_matmul(sketch *graph, int x, graft_desc shape) {
  if (shape.rank < 2)
    return 0;
  int last = shape.rank - 1, transposes_a = !pick(4), transposes_b = pick(2);
  if (!pick(4)) {
    int scores = TRY_OP("MatMul transpose_b=1", TRY_OP("Tanh", x), weights_of(graph, shape.dtype, shape));
    scores = pick(2) ? add_elementwise(graph, scores, graph->descs[scores]) : scores;
    return TRY_OP("MatMul", TRY_OP("SoftMax axis=-1", scores), x);
  }
  graft_desc other = shape;
  for (int i = 0; i < last - 1; i++)
    other.dims[i] = pick(2) ? 1 : other.dims[i];
  other.dims[last - !transposes_b] = shape.dims[last - transposes_a];
  other.dims[last - transposes_b] = pick_size();
  return TRY_OP(format("MatMul transpose_a=%d transpose_b=%d", transposes_a, transposes_b), x,
                weights_of(graph, shape.dtype, other));
}

static int add_window(sketch *graph, int x, graft_desc shape) {
  int64_t lists[5][3], spatial = shape.rank - 2;
  if (spatial < 1 || spatial > 3)
    return 0;
  for (int i = 0; i < 15; i++)
    lists[i / 3][i % 3] = i < 3 ? 1 + pick(3) : (i < 9) + pick(2);
  bool is_first = pick(2);
  int count = (int)spatial, kind = pick(6);
  int64_t channels = shape.dims[is_first ? 1 : shape.rank - 1],
          groups = pick(3) ? 1 + (channels % 2 == 0 && pick(2)) : channels;
  const char *form = is_first ? "NCX" : "NXC", *kernel = list_of(lists[0], count);
  const char *slide = format("data_format=%s strides=%s pads_begin=%s pads_end=%s auto_pad=%s", form,
                             list_of(lists[1], count), list_of(lists[3], count), list_of(lists[4], count),
                             ONE_OF("None", "None", "SAME_UPPER", "SAME_LOWER", "VALID"));
  if (kind == 0)
    return TRY_OP(format("AvgPool %s kernel=%s exclude_pad=%d", slide, kernel, pick(2)), x);
  if (kind == 1)
    return TRY_OP(
        pick(2) ? format("MaxPool %s kernel=%s auto_pad=SAME_UPPER", slide, kernel)
                : format("Interpolate data_format=%s mode=%s sizes=%s", form, ONE_OF("nearest", "linear"), kernel),
        x);
  int64_t results = groups > 2 ? 1 + !pick(3) : pick_size();
  graft_desc filter = {.rank = shape.rank,
                       .dims = {kind == 2 ? channels : results * groups, kind == 2 ? results : channels / groups}};
  memcpy(filter.dims + 2, lists[0], sizeof *lists);
  const char *text = format("%s %s groups=%lld dilations=%s",
                            kind == 2 ? "ConvTranspose weights_format=IOX" : "Convolution weights_format=OIX", slide,
                            (long long)groups, list_of(lists[2], count));
  char kept[512];
  snprintf(kept, sizeof kept, "%s", text);
  return TRY_OP(kept, x, weights_of(graph, shape.dtype, filter));
}

/* A large epsilon keeps rows of nearly equal values from magnifying their rounding. */
static int add_row_op(sketch *graph, int x, graft_desc shape) {
  int axis = pick(shape.rank);
  if (!pick(5))
    return TRY_OP(format("Concat axis=%d", axis), x, partner(graph, x));
  return TRY_OP(format("%s=%d",
                       ONE_OF("SoftMax axis", "LogSoftmax axis", "ReduceMean keep_dims=1 axes", "ReduceMax axes",
                              "LayerNorm epsilon=1 use_affine=0 keep_stats=0 begin_norm_axis",
                              "RMSNorm epsilon=1 begin_norm_axis"),
                       axis),
                x);
}

static int add_part(sketch *graph, int x, graft_desc shape) {
  int64_t starts[GRAFT_MAX_RANK] = {0};
  const int axis = pick(shape.rank), length = (int)shape.dims[axis];
  if (pick(2))
    return TRY_OP(format("Gather axis=%d", axis), x, sketch_input(graph, format("s32[%d]", 1 + pick(7))));
  starts[axis] = pick(length);
  shape.dims[axis] = 1 + pick(length - (int)starts[axis]);
  return TRY_OP(format("Slice starts=%s steps=%.*s shape=%s", list_of(starts, shape.rank), 2 * shape.rank - 1,
                       "1,1,1,1,1,1,1,1,1,1,1,1", list_of(shape.dims, shape.rank)),
                x);
}

static int add_conversion(sketch *graph, int x, graft_desc shape) {
  if (shape.dtype != GRAFT_F32 || pick(2))
    return TRY_OP(shape.dtype == GRAFT_F32 ? ONE_OF("TypeCast > bf16", "TypeCast > f16") : "TypeCast > f32", x);
  int is_signed = pick(2), zero = is_signed ? pick(3) : 128;
  x = TRY_OP(format("Quantize scales=0.0117 zps=%d > %s", zero, is_signed ? "s8" : "u8"), x);
  return TRY_OP(format("Dequantize scales=0.0117 zps=%d > f32", zero), x);
}

/* A pattern may need a further op before it matches, so one that is not admitted stays on trial for a step. */
static void grow(sketch *graph, int wanted, sketch_test *admits, void *user) {
  enum { TRIES_FOR_EACH = 12 };
  static int (*const makers[])(sketch *, int, graft_desc) = {
      add_elementwise, add_elementwise, add_elementwise, add_view, add_view,      add_matmul,
      add_window,      add_window,      add_row_op,      add_part, add_conversion};
  const int kinds = COUNT(makers) - pick(2);
  int x = graph->count, kept_x = x, kept_count = x, on_trial = 0;
  size_t kept_story = strlen(graph->story);
  for (int tries = wanted * (admits ? TRIES_FOR_EACH : 1); tries && wanted; tries--) {
    const int from = pick(5) || on_trial ? x : 1 + pick(graph->count);
    const graft_desc desc = graph->descs[from];
    const bool suits = desc.dtype <= GRAFT_F16 && desc.rank && sdk_elements(&desc) <= 20000 && sdk_elements(&desc) &&
                       graph->count < SKETCH_TENSORS - 16;
    const int made = suits ? makers[pick(kinds)](graph, from, desc) : 0;
    x = made ? made : x;
    if (made && (!admits || admits(user, graph))) {
      graph->is_marked[x] = !pick(8);
      kept_x = x;
      kept_count = graph->count;
      kept_story = strlen(graph->story);
      on_trial = 0;
      wanted--;
    } else if (!made || on_trial++ || pick(2) || tries == 1) {
      sketch_cut(graph, kept_count);
      graph->story[kept_story] = 0;
      x = kept_x;
      on_trial = 0;
    }
  }
  const graft_desc last = graph->descs[x];
  if (TRY_OP(format("Reorder > %s", tensor_text(graft_dtype_name(last.dtype), last, false)), x) && admits &&
      !admits(user, graph))
    sketch_cut(graph, kept_count);
}

void sketch_draw(sketch *self, uint64_t seed, sketch_test *admits, void *user) {
  state = seed * UINT64_C(0x9e3779b97f4a7c15);
  graft_desc shape = {.rank = 1 + pick(5)};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = sdk_count(&shape, 0, i) > 200 ? 1 + pick(3) : pick_size();
  new_input(self, pick(4) ? GRAFT_F32 : GRAFT_BF16, shape, false);
  grow(self, 1 + pick(14), admits, user);
}
