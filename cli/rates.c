/* Times a few plain graphs on an engine. */
#include "cli/floor.h"

#include <math.h>

enum { MOST_PORTS = 3, LEAST_RUNS = 4 };
static const double SECONDS = 0.25;

#define TENSOR(id, type, more) "{\"id\": " #id ", \"dtype\": \"" type "\"" more "}"
#define SHAPED(id, type) TENSOR(id, type, ", \"shape\": [%d, %d]")
#define WEIGHTS(id, type) TENSOR(id, type, ", \"shape\": [%d, %d], \"property_type\": \"constant\"")
#define OP(id, kind, attributes, inputs, output)                                                                       \
  "{\"id\": " #id ", \"kind\": \"" kind "\", \"attrs\": {" attributes "}, \"inputs\": [" inputs                        \
  "], \"outputs\": [" output "]}"
#define SCALES "\"scales\": {\"type\": \"f32[]\", \"value\": [1]}"
#define GRAPH(ops) "{\"graph\": [" ops "]}"

static const char float_product[] =
    GRAPH(OP(0, "MatMul", "", SHAPED(1, "f32") "," WEIGHTS(2, "f32"), TENSOR(3, "f32", "")));
static const char byte_product[] = GRAPH(OP(0, "Dequantize", SCALES, SHAPED(1, "u8"), TENSOR(4, "f32", "")) "," OP(
    1, "Dequantize", SCALES, WEIGHTS(2, "s8"),
    TENSOR(5, "f32", "")) "," OP(2, "MatMul", "", TENSOR(4, "f32", "") "," TENSOR(5, "f32", ""), TENSOR(3, "f32", "")));
static const char copy[] = GRAPH(OP(0, "ReLU", "", SHAPED(1, "f32"), TENSOR(3, "f32", "")));

typedef struct trial {
  graft_graph *graph;
  graft_program *program;
  graft_context *context;
  void *data[MOST_PORTS];
  double best;
} trial;

static void note_time(void *user, const graft_timing *timing) {
  trial *self = user;
  self->best = timing->kernel ? self->best : fmin(self->best, timing->seconds);
}

static graft_status run_trial(trial *self, graft_engine *engine, const char *text) {
  graft_program_info info = {.size = sizeof info};
  GRAFT_TRY(graft_graph_parse_json(text, strlen(text), &self->graph));
  GRAFT_TRY(graft_program_create(self->graph, engine, GRAFT_POLICY_FUSION, &self->program));
  GRAFT_TRY(graft_program_describe(self->program, &info));
  for (uint32_t i = 0; i < info.view->input_count && i < MOST_PORTS; i++) {
    const graft_desc *declared = &info.view->tensors[info.view->inputs[i]];
    const graft_desc desc = graft_desc_dense(0, declared->dtype, declared->rank, declared->dims);
    size_t bytes;
    GRAFT_TRY(graft_desc_bytes(&desc, &bytes));
    if (!(self->data[i] = malloc(bytes)))
      return FAIL_MEMORY();
    memset(self->data[i], 0x30, bytes); /* an ordinary number in every type */
    GRAFT_TRY(graft_program_bind(self->program, info.input_names[i], desc, self->data[i]));
  }
  GRAFT_TRY(graft_context_create(self->program, &self->context));
  GRAFT_TRY(graft_context_observe(self->context, note_time, self));
  const double began = clock_seconds();
  for (int runs = 0; clock_seconds() - began < (runs < LEAST_RUNS ? 4 * SECONDS : SECONDS); runs++)
    GRAFT_TRY(graft_context_run(self->context));
  return GRAFT_OK;
}

/* The graph has an input of [rows, depth], and may have weights of [depth, columns]. */
static graft_status best_seconds(graft_engine *engine, const char *form, int rows, int depth, int columns,
                                 double *out_seconds) {
  char text[1024];
  trial self = {.best = INFINITY};
  snprintf(text, sizeof text, form, rows, depth, depth, columns);
  const graft_status status = run_trial(&self, engine, text);
  *out_seconds = fmax(self.best, 1e-9);
  graft_context_destroy(self.context);
  graft_program_destroy(self.program);
  graft_graph_destroy(self.graph);
  for (int i = 0; i < MOST_PORTS; i++)
    free(self.data[i]);
  return status;
}

graft_status rates_measure(graft_engine *engine, double input_bytes, bool wants_bytes, rates *out_rates) {
  enum { ROWS = 384, SIDE = 1024, ROWS_IN_CACHE = 32, MOST_COLUMNS = 1 << 16 };
  graft_engine_info info = {.size = sizeof info};
  double seconds;
  GRAFT_TRY(graft_engine_describe(engine, &info));
  const int share = info.kind == GRAFT_ENGINE_CPU ? (int)info.thread_count : 16, rows = ROWS * ((share + 1) / 2);
  GRAFT_TRY(best_seconds(engine, float_product, rows, SIDE, SIDE, &seconds));
  out_rates->float_operations = 2.0 * rows * SIDE * SIDE / seconds;
  if (wants_bytes)
    GRAFT_TRY(best_seconds(engine, byte_product, rows, SIDE, SIDE, &seconds));
  out_rates->byte_operations = 2.0 * rows * SIDE * SIDE / seconds;
  const int columns = (int)fmin(ceil(input_bytes / sizeof(float) / SIDE / SIDE + 1e-9) * SIDE, MOST_COLUMNS);
  GRAFT_TRY(best_seconds(engine, float_product, 1, SIDE, columns, &seconds));
  out_rates->memory_bytes = (double)columns * SIDE * sizeof(float) / seconds;
  GRAFT_TRY(best_seconds(engine, copy, ROWS_IN_CACHE * share, SIDE, 0, &seconds));
  out_rates->cache_bytes = 2.0 * ROWS_IN_CACHE * share * SIDE * sizeof(float) / seconds;
  return GRAFT_OK;
}
