/* One form on the backend, against the reference. */
#include "base/number.h"
#include "base/shape.h"
#include "cli/conform/conform.h"
#include "cli/random_data.h"

#include <inttypes.h>
#include <math.h>

enum { GUARD = 256, PATTERN = 0xff }; /* as a float that is NaN, so reading it shows too */

static size_t bytes_of(const graft_desc *desc) {
  size_t bytes;
  case_require(graft_desc_bytes(desc, &bytes), "asking for a layout's size");
  return bytes;
}

static graft_desc dense_like(graft_desc desc) {
  desc.layout = GRAFT_LAYOUT_STRIDED;
  sdk_make_dense(&desc);
  return desc;
}

/* With `shows_all`, every result is an output. `values` gets the text of each input's values, by id. */
static graft_graph *build_graph(int form, const variation *how, bool shows_all, char (*values)[128]) {
  graft_graph *graph;
  graft_desc inputs[8], results[8];
  uint64_t id = 0;
  case_require(graft_graph_create(&graph), "making a graph");
  for (int n = 0; n < FORM_OPS && forms[form][2 * n]; n++) {
    char text[512];
    int count = n > 0;
    graft_op *op;
    with_type(forms[form][2 * n + 1], how->type, text, sizeof text);
    for (const char *word = text; *word; word = next_word(word), count++) {
      size_t start = strcspn(word, "= "), end = strcspn(word, " ");
      snprintf(values[id], sizeof *values, "%.*s", start < end ? (int)(end - start - 1) : 0,
               word + start + (start < end));
      inputs[count] = desc_of(id++, word);
      if (how->input_style)
        restride(&inputs[count], how->input_style);
    }
    with_type(forms[form][2 * n], how->type, text, sizeof text);
    size_t result_count = !strchr(text, '>');
    for (const char *word = result_count ? "" : next_word(strchr(text, '>')); *word; word = next_word(word))
      result_count++;
    case_require(op_of(id, text, inputs, count, &op) || graft_op_infer(op, results, result_count) ||
                     graft_graph_add_op(graph, op),
                 "making an op");
    graft_op_destroy(op);
    if (shows_all)
      case_require(graft_graph_mark_output(graph, id), "marking an output");
    inputs[0] = dense_like(results[0]);
    id += result_count;
  }
  case_require(graft_graph_finalize(graph), "making a graph");
  return graph;
}

static void run_reference(trial *self, int form, const variation *how, uint64_t seed) {
  char values[TRIAL_TENSORS][128] = {""};
  graft_engine *engine;
  graft_program *program;
  graft_context *context;
  graft_program_info info = {.size = sizeof info};
  error_bound bounds[TRIAL_TENSORS];
  case_require(graft_engine_open("reference", &engine), "opening the reference");
  case_require(graft_program_create(build_graph(form, how, true, values), engine, GRAFT_POLICY_FUSION, &program),
               "the reference");
  case_require(graft_program_describe(program, &info), "the reference");
  case_require(graft_context_create(program, &context), "the reference");
  cost_error_bounds(self->view, bounds);
  for (uint32_t t = 0; t < self->view->tensor_count; t++)
    self->bounds[self->view->tensors[t].id] = bounds[t];
  for (uint32_t i = 0; i < info.view->input_count; i++) {
    const graft_desc *desc = &info.view->tensors[info.view->inputs[i]];
    void *data = self->values[desc->id] = case_allocate(bytes_of(desc));
    random_fill(info.view, info.view->inputs[i], desc, seed, data, bytes_of(desc));
    if (values[desc->id][0])
      fill_with_values(desc, data, values[desc->id]);
    case_require(graft_context_bind(context, info.input_names[i], *desc, data), "the reference");
  }
  case_require(graft_context_run(context), "the reference");
  for (uint32_t i = 0; i < info.view->output_count; i++)
    graft_context_output(context, info.output_names[i], NULL,
                         (const void **)&self->values[info.view->tensors[info.view->outputs[i]].id]);
}

const graft_view *trial_claimed(const trial *self, size_t partition) {
  graft_partition_info info = {.size = sizeof info};
  graft_partition_describe(self->partitions[partition], &info);
  return info.is_supported ? info.view : NULL;
}

bool trial_open(trial *self, graft_engine *engine, int form, const variation *how, uint64_t seed) {
  char values[TRIAL_TENSORS][128];
  bool is_claimed = false;
  *self = (trial){.graph = build_graph(form, how, false, values)};
  graft_graph_view(self->graph, &self->view);
  for (uint32_t t = 0; t < self->view->tensor_count; t++)
    self->descs[self->view->tensors[t].id] = dense_like(self->view->tensors[t]);
  for (uint32_t i = 0; i < self->view->input_count; i++)
    self->descs[self->view->tensors[self->view->inputs[i]].id] = self->view->tensors[self->view->inputs[i]];
  for (uint32_t i = 0; i < self->view->output_count && how->output_style; i++)
    restride(&self->descs[self->view->tensors[self->view->outputs[i]].id], how->output_style);
  case_require(graft_graph_partition(self->graph, engine, how->policy, &self->partitions, &self->partition_count),
               "partitioning");
  for (size_t i = 0; i < self->partition_count; i++)
    is_claimed |= trial_claimed(self, i) != NULL;
  if (is_claimed)
    run_reference(self, form, how, seed);
  return is_claimed;
}

static bool is_among(const trial *self, const uint32_t *ports, uint32_t count, uint64_t id) {
  for (uint32_t i = 0; i < count; i++)
    if (self->view->tensors[ports[i]].id == id)
      return true;
  return false;
}

graft_compiled *trial_compile(trial *self, graft_engine *engine, size_t partition, bool is_free) {
  const graft_view *view = trial_claimed(self, partition);
  graft_desc inputs[TRIAL_TENSORS], outputs[TRIAL_TENSORS];
  graft_compiled *compiled;
  for (uint32_t i = 0; i < view->input_count; i++)
    inputs[i] = self->descs[view->tensors[view->inputs[i]].id];
  for (uint32_t i = 0; i < view->output_count; i++) {
    outputs[i] = self->descs[view->tensors[view->outputs[i]].id];
    if (is_free && !is_among(self, self->view->outputs, self->view->output_count, outputs[i].id))
      outputs[i].layout = GRAFT_LAYOUT_ANY;
  }
  graft_status status = graft_partition_compile(self->partitions[partition], engine, inputs, view->input_count, outputs,
                                                view->output_count, &compiled);
  if (status == GRAFT_UNSUPPORTED)
    return NULL;
  if (status != GRAFT_OK)
    case_fail("it claims the ops, and then neither compiles nor declines them: %s", graft_last_error());
  for (uint32_t i = 0; i < view->output_count; i++)
    graft_compiled_query(compiled, outputs[i].id, &self->descs[outputs[i].id]);
  return compiled;
}

/* A tensor inside a larger one, whose other bytes must not change. On a device, a handle has no bytes before it. */
typedef struct guarded {
  graft_desc desc;
  graft_tensor *whole, *tensor;
  size_t before, bytes;
  unsigned char *initial;
  void *data;
} guarded;

static guarded guard(graft_engine *engine, graft_desc desc) {
  graft_engine_info info = {.size = sizeof info};
  graft_engine_describe(engine, &info);
  if (desc.property == GRAFT_HOST_SCALAR)
    case_require(graft_engine_open("reference", &engine), "opening the reference");
  guarded self = {.desc = desc, .before = info.backend && desc.property != GRAFT_HOST_SCALAR ? 0 : GUARD};
  self.bytes = self.before + bytes_of(&desc) + GUARD;
  self.initial = memset(case_allocate(self.bytes), PATTERN, self.bytes);
  graft_desc bytes = graft_desc_dense(desc.id, GRAFT_U8, 1, (int64_t[]){(int64_t)self.bytes});
  case_require(graft_tensor_create(engine, &bytes, &self.whole) ||
                   graft_tensor_write(self.whole, self.initial, self.bytes),
               "making a tensor");
  graft_tensor_data(self.whole, &self.data);
  self.data = graft_buffer_pointer((graft_buffer){self.data, self.before});
  case_require(graft_tensor_wrap(engine, &desc, self.data, &self.tensor), "making a tensor");
  return self;
}

static graft_desc host_form(const graft_desc *desc) {
  return desc->layout == GRAFT_LAYOUT_OPAQUE ? dense_like(*desc) : *desc;
}

/* An earlier partition's result is dense in the trial, and may have another layout here. */
static void fill_input(const trial *self, guarded *input, bool is_result) {
  graft_desc form = host_form(&input->desc);
  size_t bytes = bytes_of(&form);
  void *data = is_result ? case_allocate(bytes) : self->values[form.id], *back = case_allocate(bytes);
  for (int64_t i = 0; is_result && i < sdk_elements(&form); i++)
    sdk_store(form.dtype, data, sdk_offset(&form, 0, form.rank, i), sdk_load(form.dtype, self->values[form.id], i));
  case_require(graft_tensor_write(input->tensor, data, bytes) || graft_tensor_read(input->tensor, back, bytes),
               "a copy");
  if (memcmp(data, back, bytes) != 0)
    case_fail("a round trip through its %s changes tensor %" PRIu64,
              input->desc.layout == GRAFT_LAYOUT_OPAQUE ? "opaque layout" : "memory", form.id);
  case_require(graft_tensor_read(input->whole, input->initial, input->bytes), "a copy");
  free(back);
}

static void check_bytes(const guarded *tensor, bool is_written, const char *role) {
  const graft_desc *desc = &tensor->desc;
  size_t size = sdk_bits(desc->dtype) / 8;
  unsigned char *found = case_allocate(tensor->bytes);
  case_require(graft_tensor_read(tensor->whole, found, tensor->bytes), "a copy");
  if (is_written && (desc->layout == GRAFT_LAYOUT_OPAQUE || !size))
    memset(found + tensor->before, PATTERN, bytes_of(desc));
  for (int64_t i = 0; is_written && desc->layout != GRAFT_LAYOUT_OPAQUE && i < sdk_elements(desc); i++)
    memset(found + tensor->before + (size_t)sdk_offset(desc, 0, desc->rank, i) * size, PATTERN, size);
  for (size_t at = 0; at < tensor->bytes; at++)
    if (found[at] != tensor->initial[at])
      case_fail("it writes %s %s, at byte %td of %zu", is_written ? "outside" : "to", role,
                (ptrdiff_t)at - (ptrdiff_t)tensor->before, bytes_of(desc));
  free(found);
}

static void check_values(const trial *self, const guarded *output) {
  graft_desc form = host_form(&output->desc);
  void *found = case_allocate(bytes_of(&form));
  double largest =
      fmax(1, self->bounds[form.id].least_scale); /* the inputs are about that large, and sums may cancel */
  case_require(graft_tensor_read(output->tensor, found, bytes_of(&form)), "a copy");
  for (int64_t i = 0; i < sdk_elements(&form); i++)
    if (isfinite(sdk_load(form.dtype, self->values[form.id], i)))
      largest = fmax(largest, fabs(sdk_load(form.dtype, self->values[form.id], i)));
  for (int64_t i = 0; i < sdk_elements(&form); i++) {
    double got = sdk_load(form.dtype, found, sdk_offset(&form, 0, form.rank, i)),
           right = sdk_load(form.dtype, self->values[form.id], i);
    if (got != right && !(isnan(got) && isnan(right)) &&
        !(fabs(got - right) <= self->bounds[form.id].relative * largest))
      case_fail("a wrong result: element %" PRId64 " of %s is %.9g, and the reference has %.9g", i,
                graft_desc_format(&form).text, got, right);
  }
  free(found);
}

/* The second run meets the packed constants of the first. Host scalars are spoiled as soon as a run is submitted. */
static void check_partition(const trial *self, graft_engine *engine, const graft_view *view,
                            const graft_compiled *compiled) {
  const uint32_t inputs = view->input_count, count = inputs + view->output_count;
  graft_compiled_info info = {.size = sizeof info};
  graft_stream *stream;
  guarded ports[TRIAL_TENSORS] = {0};
  graft_tensor *tensors[TRIAL_TENSORS];
  graft_compiled_describe(compiled, &info);
  case_require(graft_stream_create(engine, &stream), "making a stream");
  for (int run = 0; run < 2; run++) {
    for (uint32_t i = run ? inputs : 0; i < count; i++) {
      uint64_t id = view->tensors[i < inputs ? view->inputs[i] : view->outputs[i - inputs]].id;
      ports[i] = guard(engine, self->descs[id]);
      tensors[i] = ports[i].tensor;
      if (i < inputs)
        fill_input(self, &ports[i], !is_among(self, self->view->inputs, self->view->input_count, id));
    }
    guarded scratch = guard(engine, graft_desc_dense(0, GRAFT_U8, 1, (int64_t[]){(int64_t)info.scratch_bytes}));
    graft_execute_options options = {
        .size = sizeof options, .scratch = scratch.data, .scratch_bytes = info.scratch_bytes};
    case_require(graft_execute_with(compiled, stream, tensors, inputs, tensors + inputs, view->output_count, &options),
                 "a run");
    for (uint32_t i = 0; i < inputs && run; i++)
      if (ports[i].desc.property == GRAFT_HOST_SCALAR)
        memcpy(ports[i].data, memset(ports[i].initial + GUARD, PATTERN, bytes_of(&ports[i].desc)),
               bytes_of(&ports[i].desc));
    case_require(graft_stream_wait(stream), "a run");
    check_bytes(&scratch, true, "its scratch memory");
    for (uint32_t i = 0; i < count; i++)
      check_bytes(&ports[i], i >= inputs, i < inputs ? "an input" : "an output's elements");
    for (uint32_t i = inputs; i < count; i++)
      check_values(self, &ports[i]);
  }
}

void trial_check(trial *self, graft_engine *engine, const variation *how) {
  bool has_run = false;
  for (size_t i = 0; i < self->partition_count; i++) {
    const graft_compiled *compiled =
        trial_claimed(self, i) ? trial_compile(self, engine, i, how->policy == GRAFT_POLICY_DEBUG) : NULL;
    if (compiled)
      check_partition(self, engine, trial_claimed(self, i), compiled);
    has_run |= compiled != NULL;
  }
  if (!has_run)
    case_skip();
}
