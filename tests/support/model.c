/* Building models. */
#include "tests/support/model.h"

static int parse_list(const char **text, int64_t *values) {
  int count = 0;
  for (++*text; **text != ']' && **text != '}'; *text += **text == ',') {
    char *end = (char *)*text + 1;
    values[count++] = **text == '?' ? GRAFT_UNKNOWN : strtoll(*text, &end, 10);
    *text = end;
  }
  ++*text;
  return count;
}

graft_desc desc_of(uint64_t id, const char *text) {
  size_t length = strcspn(text, "[ ");
  graft_dtype dtype = graft_dtype_from_name(format("%.*s", (int)length, text));
  int64_t dims[GRAFT_MAX_RANK];
  text += length;
  int rank = *text == '[' ? parse_list(&text, dims) : GRAFT_UNKNOWN;
  graft_desc desc = graft_desc_dense(id, dtype, rank, dims);
  if (*text == '{')
    parse_list(&text, desc.strides);
  if (*text == 'c' || *text == 'h')
    desc.property = *text == 'c' ? GRAFT_CONSTANT : GRAFT_HOST_SCALAR;
  return desc;
}

model *model_create(void) {
  model *self = calloc(1, sizeof *self);
  ck_assert(self);
  return self;
}

void model_destroy(model *self) {
  for (int i = 1; i <= self->count; i++) {
    graft_op_destroy(self->ops[i]);
    free(self->values[i]);
    guarded_release(&self->inputs[i]);
  }
  free(self);
}

static void tell(model *self, const char *text) {
  size_t length = strlen(self->story);
  snprintf(self->story + length, sizeof self->story - length, "%s", text);
}

int model_input(model *self, const char *text) {
  int id = ++self->count;
  size_t length = strcspn(text, " "), start = strcspn(text, "= ");
  ck_assert_int_lt(id, MODEL_TENSORS);
  self->descs[id] = desc_of((uint64_t)id, text);
  if (start < length)
    self->values[id] = strndup(text + start + 1, length - start - 1);
  tell(self, format("%d: %.*s; ", id, (int)start, text));
  return id;
}

static graft_status set_attr(graft_op *op, const char *text) {
  size_t name_length = strcspn(text, "="), count = 0;
  const char *name = format("%.*s", (int)name_length, text), *value = text + name_length + 1;
  const char *whole = format("%.*s", (int)strcspn(value, " "), value);
  int64_t ints[256];
  float floats[256];
  if (*value >= 'A')
    return graft_op_set_string(op, name, whole);
  for (char *at = (char *)whole; *at; at += *at == ',', count++) {
    ints[count] = strtoll(at, NULL, 10);
    floats[count] = strtof(at, &at);
  }
  return strchr(whole, '.') ? graft_op_set_floats(op, name, floats, count) : graft_op_set_ints(op, name, ints, count);
}

static const char *next_word(const char *text) {
  text += strcspn(text, " ");
  return text + strspn(text, " ");
}

graft_status op_of(uint64_t id, const char *text, const graft_desc *inputs, int input_count, graft_op **out_op) {
  *out_op = NULL;
  graft_status status = graft_op_create(id, format("%.*s", (int)strcspn(text, " "), text), NULL, out_op);
  for (int i = 0; i < input_count && status == GRAFT_OK; i++)
    status = graft_op_add_input(*out_op, &inputs[i]);
  for (text = next_word(text); *text && *text != '>' && status == GRAFT_OK; text = next_word(text))
    status = set_attr(*out_op, text);
  for (text = *text ? next_word(text) : graft_dtype_name(inputs->dtype); *text && status == GRAFT_OK;
       text = next_word(text)) {
    graft_desc result = desc_of(id++, text);
    status = graft_op_add_output(*out_op, &result);
  }
  return status;
}

int model_try(model *self, const char *text, const int *inputs) {
  graft_desc descs[64] = {0};
  graft_graph *graph;
  graft_op *op;
  const graft_view *view;
  int count = 0, id = self->count + 1;
  for (; inputs[count]; count++)
    descs[count] = self->descs[inputs[count]];
  OK(graft_graph_create(&graph));
  if (op_of((uint64_t)id, text, descs, count, &op) != GRAFT_OK || graft_graph_add_op(graph, op) != GRAFT_OK ||
      graft_graph_finalize(graph) != GRAFT_OK) {
    graft_op_destroy(op);
    graft_graph_destroy(graph);
    return 0;
  }
  OK(graft_graph_view(graph, &view));
  ck_assert_int_lt(self->count + (int)view->output_count, MODEL_TENSORS);
  for (uint32_t i = 0; i < view->output_count; i++)
    self->descs[++self->count] = view->tensors[view->outputs[i]];
  self->ops[id] = op;
  tell(self, format("%d: %s of", id, text));
  for (int i = 0; i < count; i++)
    tell(self, format(" %d", inputs[i]));
  tell(self, "; ");
  graft_graph_destroy(graph);
  return id;
}

int model_op(model *self, const char *text, const int *inputs) {
  int id = model_try(self, text, inputs);
  ck_assert_msg(id, "%s: %s", text, graft_last_error());
  return id;
}

model *model_of(const char *op, const char *inputs) {
  model *self = model_create();
  int ids[64] = {0};
  for (int i = 0; *inputs; inputs = next_word(inputs))
    ids[i++] = model_input(self, inputs);
  model_op(self, op, ids);
  return self;
}

graft_graph *model_graph(const model *self) {
  graft_graph *graph;
  OK(graft_graph_create(&graph));
  OK(graft_graph_set_math_mode(graph, self->math_mode, false));
  for (int i = 1; i <= self->count; i++) {
    if (self->ops[i])
      OK(graft_graph_add_op(graph, self->ops[i]));
    if (self->is_marked[i])
      OK(graft_graph_mark_output(graph, (uint64_t)i));
  }
  OK(graft_graph_finalize(graph));
  return graph;
}
