/* Seeded random graphs: odd sizes, strides, types, branches and shared intermediates, held to the reference.
 * GRAFT_RANDOM_GRAPHS sets how many each instruction set gets, and GRAFT_RANDOM_SEED the first seed. */
#include "base/shape.h"
#include "tests/support/model.h"

static uint64_t state;

static int pick(int count) {
  state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int)((state >> 33) % (uint64_t)count);
}

#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[pick(COUNT(((const char *[]){__VA_ARGS__})))])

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

static int new_input(model *graph, graft_dtype dtype, graft_desc shape, bool is_constant) {
  return model_input(graph, format("%s%s", tensor_text(graft_dtype_name(dtype), shape, true), is_constant ? "c" : ""));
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
static int partner(model *graph, int x) {
  for (int tries = 0; tries < 6; tries++) {
    int other = 1 + pick(graph->count);
    if (graph->descs[other].dtype == graph->descs[x].dtype && sdk_same_shape(&graph->descs[other], &graph->descs[x]))
      return other;
  }
  return new_input(graph, graph->descs[x].dtype, broadcastable(graph->descs[x]), false);
}

static int weights_of(model *graph, graft_dtype dtype, graft_desc shape) {
  if (dtype != GRAFT_F32 || pick(3))
    return new_input(graph, dtype, shape, pick(4));
  return OP(graph, format("Dequantize scales=0.001 zps=%d > f32", pick(2)), new_input(graph, GRAFT_S8, shape, pick(2)));
}

#define TRY_OP(text, ...) model_try(graph, text, (const int[]){__VA_ARGS__, 0})

static int add_elementwise(model *graph, int x, graft_desc shape) {
  int other = pick(2) ? partner(graph, x) : 0;
  if (!other)
    return TRY_OP(
        ONE_OF("ReLU", "Tanh", "Sigmoid", "GELU", "Abs", "Clamp min=-0.5 max=1", "HardSwish", "Elu alpha=1", "Reorder"),
        x);
  if (!pick(6))
    return TRY_OP(format("Select > %s", graft_dtype_name(shape.dtype)),
                  new_input(graph, GRAFT_BOOLEAN, broadcastable(shape), false), x, other);
  const char *kind = ONE_OF("Add", "Add", "Subtract", "Multiply", "Maximum");
  return pick(2) ? TRY_OP(kind, x, other) : TRY_OP(kind, other, x);
}

static int add_view(model *graph, int x, graft_desc shape) {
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

static int add_matmul(model *graph, int x, graft_desc shape) {
  if (shape.rank < 2)
    return 0;
  int last = shape.rank - 1, transposes_a = !pick(4), transposes_b = pick(2);
  if (!pick(4)) {
    int scores = TRY_OP("MatMul transpose_b=1", OP(graph, "Tanh", x), weights_of(graph, shape.dtype, shape));
    scores = pick(2) ? add_elementwise(graph, scores, graph->descs[scores]) : scores;
    return TRY_OP("MatMul", OP(graph, "SoftMax axis=-1", scores), x);
  }
  graft_desc other = shape;
  for (int i = 0; i < last - 1; i++)
    other.dims[i] = pick(2) ? 1 : other.dims[i];
  other.dims[last - !transposes_b] = shape.dims[last - transposes_a];
  other.dims[last - transposes_b] = pick_size();
  return TRY_OP(format("MatMul transpose_a=%d transpose_b=%d", transposes_a, transposes_b), x,
                weights_of(graph, shape.dtype, other));
}

static int add_window(model *graph, int x, graft_desc shape) {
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
static int add_row_op(model *graph, int x, graft_desc shape) {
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

static int add_conversion(model *graph, int x, graft_desc shape) {
  if (shape.dtype != GRAFT_F32 || pick(2))
    return TRY_OP(shape.dtype == GRAFT_F32 ? ONE_OF("TypeCast > bf16", "TypeCast > f16") : "TypeCast > f32", x);
  int is_signed = pick(2), zero = is_signed ? pick(3) : 128;
  x = OP(graph, format("Quantize scales=0.0117 zps=%d > %s", zero, is_signed ? "s8" : "u8"), x);
  return TRY_OP(format("Dequantize scales=0.0117 zps=%d > f32", zero), x);
}

static model *random_model(void) {
  static int (*const makers[])(model *, int, graft_desc) = {
      add_elementwise, add_elementwise, add_elementwise, add_view,   add_view,
      add_matmul,      add_window,      add_window,      add_row_op, add_conversion};
  model *graph = model_create();
  graft_desc shape = {.rank = 1 + pick(5)};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = sdk_count(&shape, 0, i) > 200 ? 1 + pick(3) : pick_size();
  int x = new_input(graph, pick(4) ? GRAFT_F32 : GRAFT_BF16, shape, false), kinds = COUNT(makers) - pick(2);
  x = OP(graph, "Reorder", x);
  for (int ops = 1 + pick(14); ops; ops--) {
    int from = pick(5) ? x : 1 + pick(graph->count);
    graft_desc desc = graph->descs[from];
    if (desc.dtype > GRAFT_F16 || !desc.rank || sdk_elements(&desc) > 20000 || !sdk_elements(&desc))
      continue;
    int made = makers[pick(kinds)](graph, from, desc);
    x = made ? made : x;
    graph->is_marked[x] |= !pick(8);
  }
  OP(graph, format("Reorder > %s", tensor_text(graft_dtype_name(graph->descs[x].dtype), graph->descs[x], false)), x);
  return graph;
}

/* Errors are relative to the largest value anywhere, as a sum may cancel. */
static double largest_value(model *graph) {
  bool was_marked[MODEL_TENSORS];
  double largest = 1;
  memcpy(was_marked, graph->is_marked, sizeof was_marked);
  memset(graph->is_marked, true, sizeof was_marked);
  results *all = model_run(graph, "reference", GRAFT_POLICY_DEBUG);
  memcpy(graph->is_marked, was_marked, sizeof was_marked);
  for (int t = 1; t <= graph->count; t++)
    for (int64_t i = 0;
         all->tensors[t].mapping && graph->descs[t].dtype <= GRAFT_F16 && i < sdk_elements(&graph->descs[t]); i++)
      largest = fmax(largest, fabs(element(&all->tensors[t], i)));
  results_destroy(all);
  return largest;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 10) : otherwise;
}

TEST_EACH(random_graphs_match_the_reference, TARGET_COUNT - 1) {
  const char *engine = use_target(_i + 1);
  uint64_t count = setting("GRAFT_RANDOM_GRAPHS", 300), first = setting("GRAFT_RANDOM_SEED", (uint64_t)_i * count);
  for (uint64_t seed = first; engine && seed < first + count; seed++) {
    state = seed * UINT64_C(0x9e3779b97f4a7c15);
    model *graph = random_model();
    char story[sizeof graph->story];
    snprintf(story, sizeof story, "seed %llu: %.8000s", (unsigned long long)seed, graph->story);
    memcpy(graph->story, story, sizeof story);
    model_compare(graph, engine, seed % 4 ? GRAFT_POLICY_FUSION : GRAFT_POLICY_DEBUG, largest_value(graph));
    model_destroy(graph);
  }
}
