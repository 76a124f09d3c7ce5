/* The rules on what a backend may add to a plain compilation: extents, saved executables, and ops of its own. */
#include "cli/conform/conform.h"

#include <sys/mman.h>

enum { CAPACITY = 13 };

/* Rows that stay apart, and then with `is_summed` a sum over them behind its mask. Gives the last padded tensor. */
static int draw_padded(sketch *drawn, bool is_summed) {
  const int x = sketch_input(drawn, "f32[13,20]"), weights = sketch_input(drawn, "f32[20,37]c");
  const int rows = SKETCH_OP(drawn, "ReLU", SKETCH_OP(drawn, "MatMul", x, weights));
  if (!is_summed)
    return SKETCH_OP(drawn, "SoftMax axis=-1", rows);
  const int places = SKETCH_OP(drawn, "GenIndex axis=0 > s32", sketch_input(drawn, "f32[13,1]c"));
  const int is_used = SKETCH_OP(drawn, "GreaterEqual > boolean", sketch_input(drawn, "s32[]h"), places);
  const int masked = SKETCH_OP(drawn, "Select > f32", is_used, rows, sketch_input(drawn, "f32[]c=0"));
  SKETCH_OP(drawn, "ReduceSum axes=0", masked);
  return rows;
}

void check_extents(const subject *plugin) {
  graft_engine *engine = open_engine(plugin, NULL);
  bool has_run = false;
  for (int is_summed = 0; is_summed < 2; is_summed++) {
    sketch *drawn = case_allocate(sizeof *drawn);
    const uint64_t last_padded = (uint64_t)draw_padded(drawn, is_summed);
    trial graph = trial_of_sketch(plugin, engine, drawn, 0);
    graph.lengths[0] = 5;
    graph.lengths[1] = CAPACITY - 1;
    if (!trial_open(&graph, GRAFT_POLICY_FUSION))
      continue;
    graph.extents = case_allocate(graph.view->tensor_count * sizeof *graph.extents);
    for (uint32_t t = 0; t < graph.view->tensor_count; t++)
      graph.extents[t].of_axis[0] = graph.descs[t].id <= last_padded && graph.descs[t].dims[0] == CAPACITY;
    for (size_t i = 0; i < graph.partition_count; i++) {
      const graft_compiled *compiled = trial_claimed(&graph, i) ? rig_compile(&graph, i, UNBAKED) : NULL;
      rig each = compiled ? rig_open(&graph, i, compiled, false) : (rig){0};
      for (int world = 0; compiled && world < WORLDS; world++) {
        case_doing(world ? "where the extent is 12 of 13 rows, after a run with 5"
                         : "where the extent is 5 of 13 rows");
        rig_run(&each, world);
        has_run = true;
      }
    }
  }
  if (!has_run)
    case_skip();
}

static void note_saving(void *user, const graft_trace *record) {
  if (record->event == GRAFT_TRACE_COMPILE && record->save_error)
    case_fail("an executable cannot be saved: %s", record->save_error);
  if (record->event == GRAFT_TRACE_COMPILE && strcmp(record->backend, "reference") != 0)
    *(graft_trace *)user = *record;
}

static bool is_loaded_and_right(const subject *plugin) {
  graft_trace record = {0};
  graft_trace_listen(note_saving, &record);
  trial *graph = find_trial(plugin, open_engine(plugin, NULL), false);
  graft_cache_clear(GRAFT_CACHE_COMPILED);
  const graft_compiled *compiled = rig_compile(graph, 0, 0);
  graft_trace_listen(NULL, NULL);
  if (!record.is_on_disk)
    case_skip();
  rig each = rig_open(graph, 0, compiled, false);
  rig_run(&each, 0);
  return record.is_cache_hit;
}

/* What is mapped and allocated first moves the plugin and the heap, as they move from one process to the next. */
static void save_elsewhere(const void *context) {
  enum { PIECES = 256, PIECE_BYTES = 64 << 10 };
  for (int i = 0; i < PIECES; i++)
    if (mmap(NULL, PIECE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
      case_fail("the case is out of memory");
  case_allocate(PIECE_BYTES);
  is_loaded_and_right(context);
}

void check_saving(const subject *plugin) {
  const outcome first = case_run(save_elsewhere, plugin, plugin->seconds);
  if (first.verdict == CASE_DOES_NOT_APPLY)
    case_skip();
  if (first.verdict != CASE_PASSED)
    case_fail("%s", first.finding);
  case_doing("in an executable that another process has saved, whose pointers mean nothing here");
  if (!is_loaded_and_right(plugin))
    case_fail("it does not load what it has saved");
}

/* ---- Ops of its own. The reference lacks them, so each is held to its own first result. ---- */

static const char *type_of_port(const graft_op_schema *schema, uint32_t port) {
  const graft_dtype first = schema->types && schema->types[0] ? schema->types[0] : GRAFT_F32;
  return graft_dtype_name(schema->types && schema->types[port] ? schema->types[port] : first);
}

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

/* `example` is as in a schema. Its last shape repeats up to `least_inputs`. */
static bool draw_own_op(sketch *drawn, const graft_op_schema *schema, const char *example, uint32_t least_inputs,
                        uint32_t outputs, int style) {
  char op[1024] = "", shape[256] = "";
  int inputs[SKETCH_PORTS] = {0};
  uint32_t count = 0;
  APPEND(op, "%s", schema->kind);
  for (const char *word = example; (*word || count < least_inputs) && count < schema->input_count;
       word = next_word(word)) {
    char tensor[300] = "";
    if (*word && *word != '[') {
      APPEND(op, " %.*s", (int)strcspn(word, " "), word);
      continue;
    }
    if (*word)
      snprintf(shape, sizeof shape, "%.*s", (int)strcspn(word, " "), word);
    APPEND(tensor, "%s%s", type_of_port(schema, count), shape);
    inputs[count++] = sketch_input(drawn, tensor);
    if (style)
      restride(&drawn->descs[drawn->count], style);
  }
  for (const graft_attr_schema *attr = schema->attrs; attr < schema->attrs + schema->attr_count && !schema->example;
       attr++)
    if (attr->is_required)
      APPEND(op, " %s=%s", attr->name, attr->type == GRAFT_ATTR_STRING ? attr->choices[0] : "1");
  APPEND(op, " >");
  for (uint32_t i = 0; i < outputs; i++)
    APPEND(op, " %s", type_of_port(schema, schema->input_count + i));
  return sketch_op(drawn, op, inputs);
}

typedef struct own_case {
  const subject *plugin;
  size_t kind;
  bool is_full; /* with the optional ports */
  int style;
} own_case;

/* The backend's ops follow graft's own. */
static const graft_op_schema *own_schema(size_t number) {
  for (size_t i = 0; graft_op_kind_name(i); i++)
    if (strchr(graft_op_kind_name(i), '.') && number-- == 0)
      return graft_op_kind_schema(graft_op_kind_name(i));
  return NULL;
}

static void check_own_op(const void *context) {
  static const char *const guesses[] = {"[5,37]", "[7,7]", "[2,6,6]", "[2,4,6,6]", "[37]", "[]"};
  const own_case *self = context;
  graft_engine *engine = open_engine(self->plugin, NULL);
  const graft_op_schema *schema = own_schema(self->kind);
  if (!schema)
    case_skip();
  const uint32_t least = schema->input_count - schema->optional_inputs,
                 inputs = self->is_full && !schema->example ? schema->input_count : least,
                 outputs = schema->output_count - (self->is_full ? 0 : schema->optional_outputs);
  sketch *drawn = case_allocate(sizeof *drawn);
  bool is_drawn = schema->example && draw_own_op(drawn, schema, schema->example, inputs, outputs, self->style);
  for (size_t i = 0; !schema->example && !is_drawn && i < sizeof guesses / sizeof *guesses; i++) {
    sketch_cut(drawn, 0);
    is_drawn = draw_own_op(drawn, schema, guesses[i], inputs, outputs, self->style);
  }
  if (!is_drawn && schema->example)
    case_fail("its example is refused: %s", graft_last_error());
  if (!is_drawn && !self->is_full && !self->style)
    fprintf(stderr, "graft: %s is not tried, as it takes no usual shape; give its schema an example\n", schema->kind);
  trial graph = is_drawn ? trial_of_sketch(self->plugin, engine, drawn, self->style) : (trial){0};
  if (is_drawn && trial_open(&graph, GRAFT_POLICY_FUSION))
    check_partitions(&graph, GRAFT_POLICY_FUSION, true);
}

static void name_own_op(const void *context) {
  const own_case *self = context;
  open_engine(self->plugin, NULL);
  if (!own_schema(self->kind))
    case_skip();
  case_fail("%s", own_schema(self->kind)->kind);
}

void check_own_ops(const subject *plugin) {
  for (size_t kind = 0;; kind++) {
    const outcome name = case_run(name_own_op, &(own_case){plugin, .kind = kind}, plugin->seconds);
    if (name.verdict == CASE_DOES_NOT_APPLY && !kind)
      case_skip();
    if (name.verdict == CASE_DOES_NOT_APPLY)
      return;
    for (int i = 0; i < 3; i++) {
      const outcome result =
          case_run(check_own_op, &(own_case){plugin, kind, i > 0, i > 1 ? STYLE_GAPS : 0}, plugin->seconds);
      if (result.verdict >= CASE_FAILED)
        case_fail("in its own op %.200s%s: %.1400s", name.finding, i > 1 ? ", on tensors with gaps" : "",
                  result.finding);
    }
  }
}
