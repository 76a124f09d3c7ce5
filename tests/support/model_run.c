/* Running models in guarded memory, and judging their results. */
#include "base/number.h"
#include "base/shape.h"
#include "cli/cost.h"
#include "cli/random_data.h"
#include "tests/support/compiled.h"

#include <float.h>
#include <inttypes.h>
#include <sys/mman.h>

enum { PAGE = 4096, PATTERN = 0xff }; /* as a float it is NaN, so reading it shows too */

static guarded guard(graft_desc desc) {
  guarded self = {.desc = desc};
  if (desc.rank > 0 && desc.strides[0] < 0)
    sdk_make_dense(&self.desc);
  OK(graft_desc_bytes(&self.desc, &self.bytes));
  self.mapping_bytes = (self.bytes / PAGE + 3) * PAGE;
  self.mapping = mmap(NULL, self.mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *end = self.mapping + self.mapping_bytes - PAGE;
  if (self.mapping == MAP_FAILED || mprotect(end, PAGE, PROT_NONE) != 0)
    ck_abort_msg("cannot map %zu bytes", self.mapping_bytes);
  memset(self.mapping, PATTERN, self.mapping_bytes - PAGE);
  self.data = end - self.bytes;
  return self;
}

void guarded_release(guarded *tensor) {
  if (tensor->mapping)
    munmap(tensor->mapping, tensor->mapping_bytes);
}

static int64_t offset_of(const guarded *tensor, int64_t number) {
  return sdk_offset(&tensor->desc, 0, tensor->desc.rank, number);
}

double element(const guarded *tensor, int64_t number) {
  return sdk_load(tensor->desc.dtype, tensor->data, offset_of(tensor, number));
}

void set_element(guarded *tensor, int64_t number, double value) {
  sdk_store(tensor->desc.dtype, tensor->data, offset_of(tensor, number), value);
}

static void check_untouched(const model *self, const guarded *tensor) {
  size_t bytes = tensor->mapping_bytes - PAGE, item_bytes = sdk_bits(tensor->desc.dtype) / 8;
  unsigned char *copy = malloc(bytes);
  ck_assert(copy);
  memcpy(copy, tensor->mapping, bytes);
  unsigned char *data = copy + (tensor->data - tensor->mapping);
  for (int64_t i = 0, count = sdk_elements(&tensor->desc); i < count; i++)
    memset(data + (size_t)offset_of(tensor, i) * item_bytes, PATTERN, item_bytes);
  size_t at = 0, end = item_bytes ? bytes : bytes - tensor->bytes;
  while (at < end && copy[at] == PATTERN)
    at++;
  free(copy);
  if (at < end)
    ck_abort_msg("a byte beside the elements of tensor %" PRIu64 " was written: %.1500s", tensor->desc.id,
                 self->drawn.story);
}

static double next_value(const char *values, const char **at) {
  char *end;
  double value = strtod(*at, &end);
  *at = *end ? end + 1 : values;
  return value;
}

static void make_input(model *self, const graft_view *view, uint32_t tensor) {
  uint64_t id = view->tensors[tensor].id;
  guarded *input = &self->inputs[id];
  if (input->mapping)
    return;
  *input = guard(self->drawn.descs[id]);
  random_fill(view, tensor, &input->desc, 1, input->data, input->bytes);
  if (self->drawn.values[id])
    fill_with_values(&input->desc, input->data, self->drawn.values[id]);
}

results *model_run(model *self, const char *engine_name, graft_policy policy) {
  results *made = calloc(1, sizeof *made);
  graft_graph *graph = model_graph(self);
  graft_engine *engine;
  graft_program *program;
  graft_context *context;
  graft_program_info info = {.size = sizeof info};
  ck_assert(made);
  engine = engine_of(engine_name);
  OK(graft_program_create(graph, engine, policy, &program));
  OK(graft_program_describe(program, &info));
  OK(graft_context_create(program, &context));
  for (uint32_t i = 0; i < info.view->input_count; i++) {
    make_input(self, info.view, info.view->inputs[i]);
    const guarded *input = &self->inputs[info.view->tensors[info.view->inputs[i]].id];
    OK(graft_context_bind(context, info.input_names[i], input->desc, input->data));
  }
  for (uint32_t i = 0; i < info.view->output_count; i++) {
    uint64_t id = info.view->tensors[info.view->outputs[i]].id;
    made->tensors[id] = guard(self->drawn.descs[id]);
    OK(graft_context_bind_output(context, info.output_names[i], made->tensors[id].desc, made->tensors[id].data));
  }
  graft_status status = graft_context_run(context);
  ck_assert_msg(status == GRAFT_OK, "%s: %.1500s", graft_last_error(), self->drawn.story);
  for (int i = 1; i <= self->drawn.count; i++)
    if (made->tensors[i].mapping)
      check_untouched(self, &made->tensors[i]);
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_engine_destroy(engine);
  graft_graph_destroy(graph);
  return made;
}

void results_destroy(results *self) {
  for (int i = 0; i < MODEL_TENSORS; i++)
    guarded_release(&self->tensors[i]);
  free(self);
}

static void expect_near(const model *self, const guarded *tensor, int64_t number, double expected, double allowed) {
  double found = element(tensor, number);
  if (found != expected && !(isnan(found) && isnan(expected)) &&
      !(isfinite(expected) && fabs(found - expected) <= allowed))
    ck_abort_msg("element %" PRId64 " of tensor %" PRIu64 " is %.9g, not %.9g within %.2g: %.1800s", number,
                 tensor->desc.id, found, expected, allowed, self->drawn.story);
}

void model_compare(model *self, const char *engine, graft_policy policy, double scale) {
  results *found = model_run(self, engine, policy), *expected = model_run(self, "reference", policy);
  graft_graph *graph = model_graph(self);
  const graft_view *view;
  error_bound bounds[MODEL_TENSORS];
  OK(graft_graph_view(graph, &view));
  cost_error_bounds(view, bounds);
  for (uint32_t i = 0; i < view->output_count; i++) {
    uint64_t id = view->tensors[view->outputs[i]].id;
    const guarded *right = &expected->tensors[id];
    int64_t count = sdk_elements(&right->desc);
    double largest = fmax(scale, bounds[view->outputs[i]].least_scale);
    for (int64_t at = 0; at < count; at++)
      if (isfinite(element(right, at)))
        largest = fmax(largest, fabs(element(right, at)));
    for (int64_t at = 0; at < count; at++)
      expect_near(self, &found->tensors[id], at, element(right, at), bounds[view->outputs[i]].relative * largest);
  }
  graft_graph_destroy(graph);
  results_destroy(found);
  results_destroy(expected);
}

void model_expect(model *self, const char *engine, int tensor, const char *values, double ulps) {
  results *found = model_run(self, engine, GRAFT_POLICY_FUSION);
  const char *at = values;
  ck_assert(found->tensors[tensor].mapping);
  for (int64_t i = 0; i < sdk_elements(&found->tensors[tensor].desc); i++) {
    double expected = next_value(values, &at);
    expect_near(self, &found->tensors[tensor], i, expected, ulps * FLT_EPSILON * fabs(expected));
  }
  ck_assert_msg(at == values, "the result has too few elements: %s", self->drawn.story);
  results_destroy(found);
}
