/* Making values: known ones, and the results of ops. */
#include "frontends/onnx/translate/dims.h"

value *value_create(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims) {
  int64_t count = 1;
  if (rank > GRAFT_MAX_RANK)
    refuse(t, GRAFT_UNSUPPORTED, "a result has %" PRId64 " dimensions, and the limit is %d", rank, GRAFT_MAX_RANK);
  for (int i = 0; i < rank; i++) {
    count = sdk_times(count, dims[i] ? dims[i] : 1);
    if (dims[i] < 0 || count > INT64_C(1) << 56)
      refuse(t, GRAFT_INVALID_SHAPE,
             "a result would have the size %" PRId64 " on axis %d, which is negative or too large", dims[i], i);
  }
  value *self = allocate(t, 1, sizeof *self);
  self->desc = graft_desc_dense(t->next_id++, dtype, (int32_t)rank, dims);
  self->count = sdk_elements(&self->desc);
  return self;
}

value *value_of_dims(translator *t, graft_dtype dtype, int64_t rank, const dim *dims) {
  int64_t capacities[GRAFT_MAX_RANK] = {0};
  for (int i = 0; i < rank && i < GRAFT_MAX_RANK; i++)
    capacities[i] = capacity_of(t, dims[i]);
  value *self = value_create(t, dtype, rank, capacities);
  for (int i = 0; i < rank; i++)
    if (dims[i].formula) {
      self->axes = self->axes ? self->axes : allocate(t, (size_t)rank, sizeof(formula *));
      self->axes[i] = dims[i].formula;
    }
  return self;
}

value *value_of_weight(translator *t, weight *source) {
  value *self = value_create(t, source->desc.dtype, source->desc.rank, source->desc.dims);
  self->data = source->data;
  self->base = source;
  self->is_fixed = true;
  return self;
}

value *value_to_fill(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims, void *out_pointer) {
  value *self = value_create(t, dtype, rank, dims);
  size_t bytes = ((size_t)self->count * sdk_bits(dtype) + 7) / 8;
  if (bytes > INT32_MAX)
    refuse(t, GRAFT_OUT_OF_MEMORY, "a constant of %s would take more than 2 GiB", graft_desc_format(&self->desc).text);
  self->data = allocate(t, bytes, 1);
  memcpy(out_pointer, &self->data, sizeof self->data);
  return self;
}

value *integers(translator *t, const int64_t *list, int64_t rank, int64_t count) {
  int64_t *data;
  value *self = value_to_fill(t, GRAFT_S64, rank, &count, &data);
  for (int64_t i = 0; i < self->count; i++)
    data[i] = list[i];
  return self;
}

value *scalar(translator *t, graft_dtype dtype, double number) {
  void *data;
  value *self = value_to_fill(t, dtype, 0, NULL, &data);
  sdk_store(dtype, data, 0, number);
  return self;
}

typedef union element {
  int64_t s64;
  int32_t s32;
  double f64;
  float f32;
  uint16_t half;
} element;

/* A weight in the file need not be aligned. Gives the element's index in the copy. */
static int64_t copy_element(const value *known, int64_t index, element *out) {
  unsigned bits = sdk_bits(known->desc.dtype);
  memcpy(out, (const char *)known->data + index * bits / 8, (bits + 7) / 8);
  return bits == 4 ? index % 2 : 0;
}

double real_at(const value *known, int64_t index) {
  element copy = {0};
  index = copy_element(known, index, &copy);
  return sdk_load(known->desc.dtype, &copy, index);
}

int64_t integer_at(const value *known, int64_t index) {
  element copy = {0};
  if (!sdk_is_integer(known->desc.dtype))
    return sdk_truncate(GRAFT_S64, real_at(known, index));
  index = copy_element(known, index, &copy);
  return sdk_load_integer(known->desc.dtype, &copy, index);
}

static bool holds_floats(const graft_attr *attr) {
  return attr->type == GRAFT_ATTR_FLOAT || attr->type == GRAFT_ATTR_FLOATS;
}

static void keep_attrs(translator *t, operation *self, const graft_attr *attrs) {
  uint32_t count = 0;
  while (attrs && attrs[count].name)
    count++;
  graft_attr *kept = count ? allocate(t, count + 1, sizeof *kept) : NULL;
  for (uint32_t i = 0; i < count; i++) {
    size_t bytes = attrs[i].count * (holds_floats(&attrs[i]) ? sizeof(float) : sizeof(int64_t));
    kept[i] = attrs[i];
    if (attrs[i].type == GRAFT_ATTR_STRING)
      bytes = strlen(attrs[i].data) + 1;
    if (bytes)
      kept[i].data = memcpy(allocate(t, bytes, 1), attrs[i].data, bytes);
  }
  self->attributes = (graft_node){.kind = self->kind, .attr_count = count, .attrs = kept};
}

static graft_desc actual_desc(const value *x) {
  graft_desc desc = x->desc;
  for (int i = 0; i < desc.rank; i++)
    desc.dims[i] = actual(dim_of(x, i));
  sdk_make_dense(&desc);
  return desc;
}

static graft_status fill_op(const operation *self, bool is_at_capacity, const graft_desc *results, graft_op *op) {
  for (uint32_t i = 0; i < self->input_count; i++) {
    const graft_desc desc =
        is_at_capacity || !self->inputs[i]->axes ? self->inputs[i]->desc : actual_desc(self->inputs[i]);
    GRAFT_TRY(graft_op_add_input(op, &desc));
  }
  for (uint32_t i = 0; i < self->attributes.attr_count; i++) {
    const graft_attr *attr = &self->attributes.attrs[i];
    if (attr->type == GRAFT_ATTR_STRING)
      GRAFT_TRY(graft_op_set_string(op, attr->name, attr->data));
    else
      GRAFT_TRY(holds_floats(attr) ? graft_op_set_floats(op, attr->name, attr->data, attr->count)
                                   : graft_op_set_ints(op, attr->name, attr->data, attr->count));
  }
  for (uint32_t i = 0; i <= self->more_count; i++)
    GRAFT_TRY(graft_op_add_output(op, &results[i]));
  return GRAFT_OK;
}

/* Adds the op to a graph or, without one, infers its results. Most ops never reach a graph, so none is kept. */
static graft_status use_op(const operation *self, bool is_at_capacity, graft_graph *graph, graft_desc *results) {
  graft_op *op;
  GRAFT_TRY(graft_op_create(self->number, self->kind, self->name, &op));
  graft_status status = fill_op(self, is_at_capacity, results, op);
  if (status == GRAFT_OK)
    status = graph ? graft_graph_add_op(graph, op) : graft_op_infer(op, results, 1 + self->more_count);
  graft_op_destroy(op);
  return status;
}

graft_status operation_add_to(const operation *self, graft_graph *graph) {
  graft_desc results[GRAFT_OP_MAX_PORTS];
  for (uint32_t i = 0; i <= self->more_count; i++)
    results[i] = (i ? self->more_results[i - 1] : self->result)->desc;
  return use_op(self, true, graph, results);
}

static operation *start_op(translator *t, const char *kind, value *const *inputs) {
  operation *self = allocate(t, 1, sizeof *self);
  *self =
      (operation){.kind = kind, .name = t->node ? t->node->name : NULL, .number = t->op_count++, .masked = t->masked};
  while (inputs[self->input_count])
    self->input_count++;
  self->inputs =
      memcpy(allocate(t, self->input_count + 1, sizeof(value *)), inputs, self->input_count * sizeof(value *));
  return self;
}

static graft_desc infer(translator *t, const operation *self, graft_dtype dtype, bool is_at_capacity) {
  graft_desc result = graft_desc_dense(t->next_id, dtype, GRAFT_UNKNOWN, NULL);
  graft_status status = use_op(self, is_at_capacity, NULL, &result);
  if (status == GRAFT_INVALID_TYPE)
    refuse(t, GRAFT_UNSUPPORTED, "these types are not supported: %s", graft_last_error());
  check(t, status);
  return result;
}

static value *finish_op(translator *t, operation *self, value *result) {
  bool reads_sizes = false;
  self->result = result;
  result->producer = self;
  for (uint32_t i = 0; i < self->input_count; i++)
    reads_sizes |= self->inputs[i]->sizes != NULL;
  value *folded = reads_sizes ? fold_sizes(t, self) : NULL;
  if (folded)
    return folded;
  for (uint32_t i = 0; reads_sizes && i < self->input_count; i++)
    self->inputs[i] = at_run_time(t, self->inputs[i]);
  fold_small(t, self);
  return result;
}

value *emit(translator *t, const char *kind, graft_dtype dtype, value *const *inputs, const graft_attr *attrs) {
  operation *self = start_op(t, kind, inputs);
  bool varies = false;
  keep_attrs(t, self, attrs);
  const graft_desc result = infer(t, self, dtype, false);
  for (uint32_t i = 0; i < self->input_count; i++)
    varies |= inputs[i]->axes != NULL;
  if (!varies)
    return finish_op(t, self, value_create(t, dtype, result.rank, result.dims));
  dim *dims = fixed_dims(t, result.dims, result.rank);
  apply_size_rule(t, self, result.rank, dims);
  return finish_op(t, self, value_of_dims(t, dtype, result.rank, dims));
}

value *emit_sized(translator *t, const char *kind, graft_dtype dtype, value *const *inputs, const graft_attr *attrs,
                  const dim *dims) {
  operation *self = start_op(t, kind, inputs);
  keep_attrs(t, self, attrs);
  return finish_op(t, self, value_of_dims(t, dtype, infer(t, self, dtype, true).rank, dims));
}

static operation *start_own_op(translator *t, const own_op_call *own, graft_desc *results) {
  operation *self = start_op(t, own->kind, own->inputs);
  keep_attrs(t, self, own->attrs);
  self->more_count = own->result_count - 1;
  for (uint32_t i = 0; i < own->result_count; i++)
    results[i] = graft_desc_dense(t->next_id + i, own->dtypes[i], GRAFT_UNKNOWN, NULL);
  return self;
}

bool engine_takes(translator *t, const own_op_call *own) {
  graft_desc results[GRAFT_OP_MAX_PORTS];
  const operation *self = start_own_op(t, own, results);
  graft_partition_info info = {.size = sizeof info};
  graft_partition *partition = NULL;
  graft_op *op = NULL;
  if (!t->owner->engine)
    check(t, open_host(t->owner));
  if (graft_op_create(0, own->kind, NULL, &op) == GRAFT_OK && fill_op(self, false, results, op) == GRAFT_OK &&
      graft_partition_create(op, t->owner->engine ? t->owner->engine : t->owner->host, &partition) == GRAFT_OK)
    graft_partition_describe(partition, &info);
  graft_partition_destroy(partition);
  graft_op_destroy(op);
  return info.is_supported;
}

void emit_several(translator *t, const own_op_call *own, value **out_results) {
  graft_desc results[GRAFT_OP_MAX_PORTS];
  unsigned symbols = 0;
  for (value *const *input = own->inputs; *input; input++)
    symbols |= symbols_of(*input);
  if (symbols)
    pin(t, symbols);
  operation *self = start_own_op(t, own, results);
  const graft_status status = use_op(self, false, NULL, results);
  check(t, status == GRAFT_INVALID_TYPE ? GRAFT_UNSUPPORTED : status);
  for (uint32_t i = 0; i < own->result_count; i++) {
    out_results[i] = value_create(t, results[i].dtype, results[i].rank, results[i].dims);
    out_results[i]->producer = self;
  }
  self->result = out_results[0];
  self->more_results =
      memcpy(allocate(t, own->result_count, sizeof(value *)), out_results + 1, self->more_count * sizeof(value *));
}

operation *emit_output(translator *t, value *result, uint64_t id) {
  if (result->axes && sdk_bits(result->desc.dtype) < 8)
    pin(t, symbols_of(result));
  operation *self = start_op(t, "Reorder", IN(at_run_time(t, result)));
  self->result = allocate(t, 1, sizeof *self->result);
  *self->result = (value){.desc = result->desc, .count = result->count, .axes = result->axes};
  self->result->desc.id = id;
  self->result->desc.property = GRAFT_VARIABLE;
  return self;
}
