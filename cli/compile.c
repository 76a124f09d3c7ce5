/* graft compile: prepares a model for all sizes in some ranges, so that backends save their executables. It halves the
 * ranges until one compilation serves both ends. */
#include "base/random.h"
#include "base/shape.h"
#include "cli/job.h"
#include "cli/rewrite.h"

#include <inttypes.h>

enum { MOST_SIZES = 32, MOST_COMPILATIONS = 4096 };

typedef struct sizes {
  int64_t at[MOST_SIZES];
} sizes;

typedef struct sweep {
  const options *given;
  options current; /* with the sizes of the moment as its shapes */
  job work;
  runner ready;
  int size_count;
  size_t compiled, loaded, unsaved;
  char save_error[512];
  json_t *seen; /* what tells each compilation from the others */
} sweep;

static void count_compilation(void *user, const graft_trace *record) {
  sweep *self = user;
  if (record->event != GRAFT_TRACE_COMPILE)
    return;
  self->compiled += record->is_on_disk && !record->is_cache_hit;
  self->loaded += record->is_on_disk && record->is_cache_hit;
  self->unsaved += !record->is_on_disk;
  if (record->save_error)
    snprintf(self->save_error, sizeof self->save_error, "%s", record->save_error);
}

static graft_status read_ranges(sweep *self, sizes *least, sizes *most) {
  for (size_t i = 0; i < self->given->shape_count; i++) {
    graft_desc low, high;
    parse_shapes(strrchr(self->given->shapes[i], '=') + 1, &low, &high);
    if (self->size_count + low.rank > MOST_SIZES)
      return FAIL(GRAFT_INVALID_ARGUMENT, "--shape gives more than %d sizes in all", MOST_SIZES);
    for (int axis = 0; axis < low.rank; axis++, self->size_count++) {
      least->at[self->size_count] = low.dims[axis];
      most->at[self->size_count] = high.dims[axis];
    }
  }
  return GRAFT_OK;
}

static graft_status spell_shapes(sweep *self, const sizes *point) {
  enum { DIGITS = 24 };
  const int64_t *size = point->at;
  for (size_t i = 0; i < self->given->shape_count; i++) {
    const char *given = self->given->shapes[i];
    size_t length = (size_t)(strrchr(given, '=') + 1 - given);
    graft_desc shape;
    parse_shape(given + length, GRAFT_F32, &shape);
    char *text = realloc(self->current.shapes[i], length + (size_t)shape.rank * DIGITS + 1);
    if (!text)
      return FAIL_MEMORY();
    *(char *)mempcpy(self->current.shapes[i] = text, given, length) = 0;
    for (int axis = 0; axis < shape.rank; axis++)
      length += (size_t)snprintf(text + length, DIGITS, "%s%" PRId64, axis ? "x" : "", *size++);
  }
  return GRAFT_OK;
}

/* A graph has its shapes from the start, so it is loaded anew. */
static graft_status prepare(sweep *self) {
  if (self->ready.context && !self->work.graph) {
    GRAFT_TRY(inputs_settle_shapes(&self->work, &self->ready, GUESS_USUAL));
    return runner_prepare(&self->ready, &self->work);
  }
  runner_close(&self->ready);
  job_close(&self->work);
  self->ready = (runner){0};
  GRAFT_TRY(job_open(&self->work, &self->current, self->given->files[0]));
  GRAFT_TRY(runner_open(&self->ready, &self->work, self->current.engine, GRAFT_POLICY_FUSION));
  if (!json_object_size(self->seen))
    sizes_report(&self->work, NULL);
  return GRAFT_OK;
}

/* The shapes that the partitions have stand for the compilation. */
static uint64_t identity_of(const graft_context_info *prepared) {
  uint64_t hash = prepared->partition_count;
  for (size_t i = 0; i < prepared->partition_count; i++) {
    graft_partition_info info = {.size = sizeof info};
    graft_partition_describe(prepared->partitions[i], &info);
    for (const graft_desc *desc = info.view->tensors; desc < info.view->tensors + info.view->tensor_count; desc++)
      for (int axis = 0; axis < desc->rank; axis++)
        hash = random_bits(hash, (uint64_t)desc->dims[axis]);
  }
  for (uint32_t i = 0; i < prepared->view->input_count; i++)
    hash = random_bits(hash, (uint64_t)sdk_elements(&prepared->view->tensors[prepared->view->inputs[i]]));
  return hash;
}

static graft_status visit(sweep *self, const sizes *point, uint64_t *out_identity) {
  char name[24];
  GRAFT_TRY(spell_shapes(self, point));
  GRAFT_TRY(prepare(self));
  snprintf(name, sizeof name, "%" PRIx64, *out_identity = identity_of(&self->ready.prepared));
  json_object_set_new(self->seen, name, json_null());
  if (*self->save_error)
    return FAIL(GRAFT_INVALID_FILE, "an executable cannot be saved: %s", self->save_error);
  if (json_object_size(self->seen) > MOST_COMPILATIONS)
    return FAIL(GRAFT_INVALID_ARGUMENT, "these ranges take more than %d compilations; `graft explain` tells why",
                MOST_COMPILATIONS);
  return GRAFT_OK;
}

/* Each call halves a range. NOLINTNEXTLINE(misc-no-recursion) */
static graft_status cover(sweep *self, sizes least, sizes most) {
  uint64_t first, last;
  sizes corner = least;
  GRAFT_TRY(visit(self, &least, &first));
  for (int i = 0; i < self->size_count; i++) {
    if (least.at[i] == most.at[i])
      continue;
    corner.at[i] = most.at[i];
    GRAFT_TRY(visit(self, &corner, &last));
    if (last == first)
      continue;
    sizes lower = most, upper = least;
    lower.at[i] = least.at[i] + (most.at[i] - least.at[i]) / 2;
    upper.at[i] = lower.at[i] + 1;
    GRAFT_TRY(cover(self, least, lower));
    return cover(self, upper, most);
  }
  return GRAFT_OK;
}

static const char *first_accelerator(void) {
  size_t count = 0;
  if (graft_engine_count(GRAFT_ENGINE_NPU, &count) == GRAFT_OK && count)
    return "npu";
  return "cpu";
}

static void report(const sweep *self) {
  if (self->given->as_json)
    report_json(json_pack("{s:s, s:I, s:I, s:I, s:I}", "engine", self->current.engine, "ranges",
                          (json_int_t)json_object_size(self->seen), "compiled", (json_int_t)self->compiled,
                          "already_saved", (json_int_t)self->loaded, "not_saved", (json_int_t)self->unsaved));
  else if (self->compiled || self->loaded)
    printf("%zu ranges of sizes on %s: %zu executables compiled and saved, %zu there already\n",
           json_object_size(self->seen), self->current.engine, self->compiled, self->loaded);
  else
    printf("%zu ranges of sizes on %s, whose backends save no executables; a GPU's keep their kernels\n",
           json_object_size(self->seen), self->current.engine);
}

int command_compile(const options *given) {
  sweep self = {given, *given, .seen = json_object()};
  sizes least = {{0}}, most = {{0}};
  self.current.engine = given->engine ? given->engine : first_accelerator();
  self.current.shapes = calloc(given->shape_count + 1, sizeof(char *));
  graft_status status = self.current.shapes ? read_ranges(&self, &least, &most) : FAIL_MEMORY();
  graft_trace_listen(count_compilation, &self);
  if (status == GRAFT_OK)
    status = cover(&self, least, most);
  graft_trace_listen(NULL, NULL);
  if (status == GRAFT_OK)
    report(&self);
  const int code = report_status(given, status);
  runner_close(&self.ready);
  job_close(&self.work);
  for (size_t i = 0; self.current.shapes && i < given->shape_count; i++)
    free(self.current.shapes[i]);
  free(self.current.shapes);
  json_decref(self.seen);
  return code;
}
