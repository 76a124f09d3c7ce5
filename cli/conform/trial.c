/* The right values of a graph's tensors, and the comparison with them. */
#include "base/integer.h"
#include "base/number.h"
#include "base/shape.h"
#include "cli/conform/conform.h"
#include "cli/graph_copy.h"
#include "cli/magnification.h"
#include "cli/random_data.h"

#include <inttypes.h>
#include <math.h>

size_t bytes_of(const graft_desc *desc) {
  size_t bytes;
  case_require(graft_desc_bytes(desc, &bytes), "asking for a layout's size");
  return bytes;
}

static graft_desc dense_like(graft_desc desc) {
  desc.layout = GRAFT_LAYOUT_STRIDED;
  sdk_make_dense(&desc);
  return desc;
}

graft_desc host_form(const graft_desc *desc) {
  return desc->layout == GRAFT_LAYOUT_OPAQUE ? dense_like(*desc) : *desc;
}

static void copy_element(graft_dtype dtype, const void *source, int64_t from, void *target, int64_t to) {
  const size_t size = sdk_bits(dtype) / 8;
  if (size)
    memcpy((char *)target + (size_t)to * size, (const char *)source + (size_t)from * size, size);
  else
    sdk_store(dtype, target, to, sdk_load(dtype, source, from));
}

uint32_t trial_tensor(const trial *self, uint64_t id) {
  uint32_t tensor = 0;
  while (self->view->tensors[tensor].id != id)
    tensor++;
  return tensor;
}

/* The leading elements that are no padding. */
static int64_t count_used(const trial *self, int world, uint32_t tensor) {
  const graft_desc *desc = &self->descs[tensor];
  return self->extents && self->extents[tensor].of_axis[0] ? self->lengths[world] * sdk_count(desc, 1, desc->rank)
                                                           : sdk_elements(desc);
}

void *trial_values(const trial *self, int world, const graft_desc *desc) {
  const graft_desc form = host_form(desc);
  const uint32_t tensor = trial_tensor(self, desc->id);
  void *data = memset(case_allocate(bytes_of(&form)), 0xff, bytes_of(&form));
  for (int64_t i = 0, count = count_used(self, world, tensor); i < count; i++)
    copy_element(form.dtype, self->values[world][tensor], i, data, sdk_offset(&form, 0, form.rank, i));
  return data;
}

const graft_view *trial_claimed(const trial *self, size_t partition) {
  graft_partition_info info = {.size = sizeof info};
  graft_partition_describe(self->partitions[partition], &info);
  return info.is_supported ? info.view : NULL;
}

/* The first world's are those of `graft check`. */
static void *draw_input(const trial *self, int world, uint32_t tensor) {
  const graft_desc *desc = &self->descs[tensor], dense = dense_like(*desc);
  void *laid_out = case_allocate(bytes_of(desc)), *values = case_allocate(bytes_of(&dense));
  random_fill(self->view, tensor, desc, self->plugin->seed + (uint64_t)world, laid_out, bytes_of(desc));
  if (self->given_values && self->given_values[desc->id])
    fill_with_values(desc, laid_out, self->given_values[desc->id]);
  if (self->lengths[world] && desc->property == GRAFT_HOST_SCALAR)
    sdk_store(desc->dtype, laid_out, 0, (double)self->lengths[world] - 1);
  for (int64_t i = 0; i < sdk_elements(desc); i++)
    copy_element(desc->dtype, laid_out, sdk_offset(desc, 0, desc->rank, i), values, i);
  free(laid_out);
  return values;
}

static void run_oracle(trial *self, graft_program *program, int world) {
  const graft_view *view = self->oracle.view;
  void **values = self->values[world] = case_allocate(self->view->tensor_count * sizeof(void *));
  case_require(graft_context_create(program, &self->contexts[world]), self->oracle_name);
  for (uint32_t i = 0; i < view->input_count; i++) {
    const uint32_t tensor = trial_tensor(self, view->tensors[view->inputs[i]].id);
    values[tensor] = draw_input(self, world, tensor);
    case_require(graft_context_bind(self->contexts[world], self->oracle.input_names[i], dense_like(self->descs[tensor]),
                                    values[tensor]),
                 self->oracle_name);
  }
  case_require(graft_context_run(self->contexts[world]), self->oracle_name);
  for (uint32_t i = 0; i < view->output_count; i++) {
    graft_desc desc;
    const void *data;
    case_require(graft_context_output(self->contexts[world], self->oracle.output_names[i], &desc, &data), "an output");
    void *copy = values[trial_tensor(self, desc.id)] = case_allocate(bytes_of(&desc));
    if (bytes_of(&desc))
      memcpy(copy, data, bytes_of(&desc));
  }
}

static void find_values(trial *self) {
  bool *marks = case_allocate(self->view->tensor_count);
  graft_engine *engine = self->engine;
  graft_graph *graph;
  graft_program *program;
  self->oracle_name = "reference";
  for (size_t i = 0; i < self->partition_count; i++) {
    graft_partition_info info = {.size = sizeof info};
    graft_partition_describe(self->partitions[i], &info);
    for (uint32_t port = 0; port < info.view->output_count; port++)
      marks[trial_tensor(self, info.view->tensors[info.view->outputs[port]].id)] = true;
  }
  for (uint32_t n = 0; n < self->view->node_count; n++)
    if (graft_op_kind_schema(self->view->nodes[n]->kind))
      self->oracle_name = self->plugin->name;
  if (self->oracle_name != self->plugin->name)
    case_require(graft_engine_open(self->oracle_name, &engine), "opening the reference");
  self->oracle.size = sizeof self->oracle;
  case_require(graph_copy(self->view, &(graph_edit){.marks = marks}, &graph) ||
                   graft_program_create(graph, engine, GRAFT_POLICY_FUSION, &program) ||
                   graft_program_describe(program, &self->oracle),
               self->oracle_name);
  for (int world = 0; world < WORLDS; world++)
    run_oracle(self, program, world);
}

static bool has_strides(const graft_desc *desc) {
  return desc->layout == GRAFT_LAYOUT_STRIDED && desc->rank > 0 && desc->strides[0] >= 0;
}

bool trial_open(trial *self, graft_policy policy) {
  bool is_claimed = false;
  case_require(graft_graph_view(self->graph, &self->view), "reading the graph");
  self->descs = case_allocate(self->view->tensor_count * sizeof *self->descs);
  self->bounds = case_allocate(self->view->tensor_count * sizeof *self->bounds);
  for (uint32_t t = 0; t < self->view->tensor_count; t++)
    self->descs[t] = has_strides(&self->view->tensors[t]) ? self->view->tensors[t] : dense_like(self->view->tensors[t]);
  cost_error_bounds(self->view, self->bounds);
  case_require(graft_graph_partition(self->graph, self->engine, policy, &self->partitions, &self->partition_count),
               "partitioning");
  for (size_t i = 0; i < self->partition_count; i++)
    is_claimed |= trial_claimed(self, i) != NULL;
  if (is_claimed)
    find_values(self);
  return is_claimed;
}

static double magnified_error(trial *self, int world, uint32_t tensor) {
  const graft_view *view = self->oracle.view;
  if (self->oracle_name == self->plugin->name)
    return 0;
  if (!self->magnified[world]) {
    double *of_outputs = case_allocate(view->output_count * sizeof(double));
    self->magnified[world] = case_allocate(self->view->tensor_count * sizeof(double));
    case_require(magnification_measure(self->contexts[world], &self->oracle, 0, of_outputs), "the reference");
    for (uint32_t i = 0; i < view->output_count; i++)
      self->magnified[world][trial_tensor(self, view->tensors[view->outputs[i]].id)] = of_outputs[i];
  }
  return self->magnified[world][tensor];
}

static bool is_pattern(graft_dtype dtype, const void *data, int64_t at) {
  const size_t size = sdk_bits(dtype) / 8;
  const unsigned char *bytes = (const unsigned char *)data + (size_t)at * size;
  return size > 1 && (*bytes == 0xff || *bytes == FRESH_BYTE) && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static _Noreturn void refuse_element(const trial *self, const graft_desc *form, const void *found, int64_t number,
                                     double right, double allowed) {
  const int64_t at = sdk_offset(form, 0, form->rank, number);
  const double got = sdk_load(form->dtype, found, at);
  const char *hint = is_pattern(form->dtype, found, at)
                         ? " (it is left unwritten, or comes from a guard, a gap or fresh scratch memory)"
                     : !isfinite(got) ? " (something overflows, or is read from a guard, a gap or fresh scratch memory)"
                     : fabs(got - right) < 0x1p-8 && form->dtype == GRAFT_F32
                         ? " (as by a lower precision or an approximation)"
                         : "";
  case_fail("a wrong result: element %" PRId64 " of %s is %.9g, and %s %.9g within %.1e%s", number,
            graft_desc_format(form).text, got,
            self->oracle_name == self->plugin->name ? "its own first run gave" : "the reference has", right, allowed,
            hint);
}

void trial_compare(trial *self, int world, const graft_desc *desc, const void *found) {
  const graft_desc form = host_form(desc);
  const uint32_t tensor = trial_tensor(self, desc->id);
  const void *expected = self->values[world][tensor];
  const int64_t count = count_used(self, world, tensor);
  double largest = fmax(1, self->bounds[tensor].least_scale); /* the inputs are about that large, and sums may cancel */
  for (int64_t i = 0; i < count; i++)
    if (isfinite(sdk_load(form.dtype, expected, i)))
      largest = fmax(largest, fabs(sdk_load(form.dtype, expected, i)));
  const double allowed = self->bounds[tensor].relative * largest;
  for (int64_t i = 0; i < count; i++) {
    const double got = sdk_load(form.dtype, found, sdk_offset(&form, 0, form.rank, i)),
                 right = sdk_load(form.dtype, expected, i), miss = fabs(got - right);
    if (got != right && !(isnan(got) && isnan(right)) && !(miss <= allowed) &&
        !(miss <= allowed + magnified_error(self, world, tensor)))
      refuse_element(self, &form, found, i, right, allowed + magnified_error(self, world, tensor));
  }
}

trial trial_of_sketch(const subject *plugin, graft_engine *engine, const sketch *drawn, int output_style) {
  graft_graph *graph;
  const graft_view *view;
  case_require(sketch_graph(drawn, &graph), "making a graph");
  case_require(graft_graph_view(graph, &view), "making a graph");
  graft_desc *descs =
      memcpy(case_allocate(view->tensor_count * sizeof *descs), view->tensors, view->tensor_count * sizeof *descs);
  for (uint32_t i = 0; i < view->output_count && output_style; i++)
    restride(&descs[view->outputs[i]], output_style);
  if (output_style)
    case_require(graph_copy(view, &(graph_edit){.tensors = descs}, &graph), "making a graph");
  return (trial){plugin, engine, graph, .given_values = drawn->values};
}

sketch *sketch_of_form(int form, const variation *how) {
  sketch *drawn = case_allocate(sizeof *drawn);
  for (int n = 0, result = 0; n < FORM_OPS && forms[form][2 * n]; n++) {
    char text[512];
    int inputs[SKETCH_PORTS] = {result}, count = n > 0;
    with_type(forms[form][2 * n + 1], how->type, text, sizeof text);
    for (const char *word = text; *word; word = next_word(word)) {
      inputs[count++] = sketch_input(drawn, word);
      if (how->input_style)
        restride(&drawn->descs[drawn->count], how->input_style);
    }
    with_type(forms[form][2 * n], how->type, text, sizeof text);
    if (!(result = sketch_op(drawn, text, inputs)))
      case_fail("making an op failed: %s", graft_last_error());
  }
  return drawn;
}
