#include "sdk/ir/ir.h"

static void *allocate(ir_graph *ir, sdk_arena *arena, size_t count, size_t item_bytes) {
  void *memory = sdk_arena_allocate(arena, count, item_bytes);
  if (!memory)
    ir->status = ir->host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  return memory;
}

graft_status ir_start(ir_graph *ir, const graft_host *host, const graft_view *view, sdk_arena *lasting) {
  *ir = (ir_graph){.host = host, .view = view, .lasting = lasting, .most_operands = SDK_CHAIN_MAX};
  ir->values = allocate(ir, &ir->nodes, view->tensor_count, sizeof(ir_node *));
  ir->producers = allocate(ir, &ir->nodes, view->tensor_count, sizeof(graft_node *));
  return ir->status;
}

void ir_free(ir_graph *ir) {
  sdk_arena_free(&ir->nodes);
}

sdk_buffer *ir_buffer(ir_graph *ir, sdk_buffer_kind kind, uint32_t port) {
  sdk_buffer *buffer = allocate(ir, ir->lasting, 1, sizeof *buffer);
  if (buffer) {
    *buffer = (sdk_buffer){.next = ir->buffers, .number = ir->buffer_count++, .kind = kind, .port = port};
    ir->buffers = buffer;
  }
  return buffer;
}

ir_node *ir_add(ir_graph *ir, ir_kind kind, const graft_desc *desc, uint32_t arg_count, ir_node *const *args) {
  ir_node *node = allocate(ir, &ir->nodes, 1, sizeof *node + arg_count * sizeof(ir_node *));
  if (!node) {
    ir->spare.desc = *desc;
    return &ir->spare;
  }
  node->kind = kind;
  node->op = ir->op;
  node->desc = *desc;
  node->arg_count = arg_count;
  node->args = (ir_node **)(node + 1);
  for (uint32_t i = 0; i < arg_count; i++)
    node->args[i] = args[i];
  node->previous = ir->last;
  *(ir->last ? &ir->last->next : &ir->first) = node;
  return ir->last = node;
}

void ir_move_last_after(ir_graph *ir, ir_node *earlier) {
  ir_node *node = ir->last;
  if (node->previous == earlier)
    return;
  ir->last = node->previous;
  ir->last->next = NULL;
  node->previous = earlier;
  node->next = earlier->next;
  earlier->next = node->next->previous = node;
}

ir_node *ir_memory(ir_graph *ir, sdk_buffer *buffer, const graft_desc *desc) {
  ir_node *node = ir_add(ir, IR_MEMORY, desc, 0, NULL);
  node->ref = sdk_ref_to(buffer, desc);
  return node;
}

ir_node *ir_scalar(ir_graph *ir, float value) {
  ir_node *node = ir_add(ir, IR_MAP, &(graft_desc){.dtype = GRAFT_F32}, 0, NULL);
  node->instruction = (sdk_instruction){.opcode = SDK_SCALAR, .parameters = {value}};
  return node;
}

ir_node *ir_table(ir_graph *ir, graft_attr attr, float factor) {
  float *values = allocate(ir, ir->lasting, attr.count + 1, sizeof *values);
  sdk_buffer *buffer = ir_buffer(ir, SDK_TABLE, 0);
  bool is_uniform = true;
  if (!values || !buffer)
    return &ir->spare;
  for (size_t i = 0; i < attr.count; i++) {
    values[i] = attr.type == GRAFT_ATTR_FLOATS ? ((const float *)attr.data)[i] : (float)((const int64_t *)attr.data)[i];
    values[i] *= factor;
    is_uniform &= values[i] == values[0];
  }
  buffer->table = values;
  buffer->life.bytes = attr.count * sizeof *values;
  graft_desc desc = {.dtype = GRAFT_F32, .rank = 1, .dims = {(int64_t)attr.count}, .strides = {1}};
  return is_uniform ? ir_scalar(ir, values[0]) : ir_memory(ir, buffer, &desc);
}

static bool is_identity(sdk_opcode opcode, const ir_node *b) {
  if (!b || !ir_is_scalar(b))
    return false;
  float value = b->instruction.parameters[0];
  return opcode == SDK_ADD || opcode == SDK_SUBTRACT ? value == 0
                                                     : (opcode == SDK_MULTIPLY || opcode == SDK_DIVIDE) && value == 1;
}

ir_node *ir_map(ir_graph *ir, sdk_opcode opcode, ir_node *a, ir_node *b, ir_node *c) {
  if (is_identity(opcode, b))
    return a;
  ir_node *args[] = {a, b, c};
  graft_desc desc = a->desc;
  for (int i = 1; i < 3; i++)
    if (args[i] && args[i]->desc.rank > desc.rank)
      desc = args[i]->desc;
  desc.dtype = opcode == SDK_INT_ADD || opcode == SDK_INT_SUBTRACT || opcode == SDK_TO_INT ? GRAFT_S32 : GRAFT_F32;
  if (opcode == SDK_GREATER || opcode == SDK_GREATER_EQUAL || opcode == SDK_INT_GREATER_EQUAL)
    desc.dtype = GRAFT_BOOLEAN;
  ir_node *node = ir_add(ir, IR_MAP, &desc, (uint32_t)sdk_arity(opcode), args);
  node->instruction.opcode = opcode;
  return node;
}

ir_node *ir_unary(ir_graph *ir, sdk_opcode opcode, ir_node *a, float first, float second) {
  ir_node *node = ir_map(ir, opcode, a, NULL, NULL);
  node->instruction.parameters[0] = first;
  node->instruction.parameters[1] = second;
  return node;
}

ir_node *ir_cast(ir_graph *ir, ir_node *a, graft_dtype dtype) {
  if (a->desc.dtype == GRAFT_S32 && dtype != GRAFT_S32)
    a = ir_map(ir, SDK_TO_FLOAT, a, NULL, NULL);
  if (a->desc.dtype == dtype)
    return a;
  ir_node *node = ir_map(ir, dtype == GRAFT_S32 ? SDK_TO_INT : SDK_NARROW, a, NULL, NULL);
  node->desc.dtype = node->instruction.dtype = dtype;
  return node;
}

ir_node *ir_view_axes(ir_graph *ir, ir_node *a, const sdk_axes *axes) {
  sdk_axes whole = a->kind == IR_VIEW ? sdk_axes_compose(axes, &a->axes) : *axes;
  if (a->kind == IR_VIEW)
    a = a->args[0];
  graft_desc desc = {.dtype = a->desc.dtype, .rank = whole.rank};
  memcpy(desc.dims, whole.dims, sizeof desc.dims);
  bool is_same = sdk_same_shape(&desc, &a->desc);
  for (int i = 0; i < whole.rank; i++)
    is_same &= whole.dims[i] == 1 || (whole.from[i] == i && whole.block[i] == 1);
  if (is_same)
    return a;
  ir_node *node = ir_add(ir, IR_VIEW, &desc, 1, &a);
  node->axes = whole;
  return node;
}

ir_node *ir_view(ir_graph *ir, ir_node *a, graft_desc probe) {
  sdk_axes axes = sdk_axes_of(&probe);
  return ir_view_axes(ir, a, &axes);
}

ir_node *ir_broadcast(ir_graph *ir, ir_node *a, const graft_desc *to) {
  graft_desc probe = sdk_probe(&a->desc);
  sdk_broadcast(&probe, to);
  return ir_view(ir, a, probe);
}

ir_node *ir_broadcast_along(ir_graph *ir, ir_node *vector, const graft_desc *to, int axis) {
  graft_desc probe = sdk_probe(&vector->desc);
  sdk_broadcast_along(&probe, to, axis);
  return ir_view(ir, vector, probe);
}

/* One that only adds or drops axes of size 1 is a view, through which chains can reach. */
ir_node *ir_reshape(ir_graph *ir, ir_node *a, const graft_desc *to) {
  graft_desc desc = *to;
  int from = 0;
  bool is_view = true;
  desc.dtype = a->desc.dtype;
  for (int i = 0; i < desc.rank && is_view; i++) {
    desc.strides[i] = 0;
    if (desc.dims[i] == 1)
      continue;
    while (from < a->desc.rank && a->desc.dims[from] == 1)
      from++;
    is_view = from < a->desc.rank && a->desc.dims[from] == desc.dims[i];
    desc.strides[i] = ++from;
  }
  return is_view ? ir_view(ir, a, desc) : ir_add(ir, IR_RESHAPE, &desc, 1, &a);
}

ir_node *ir_anchor(ir_graph *ir, ir_kind kind, const graft_desc *shape, ir_node *a, ir_node *b) {
  ir_node *node = ir_add(ir, kind, shape, b ? 2 : 1, (ir_node *[]){a, b});
  node->desc.dtype = GRAFT_F32;
  node->frame = sdk_probe(shape);
  return node;
}

ir_node *ir_reduce(ir_graph *ir, ir_fold fold, ir_node *a, unsigned axes) {
  graft_desc shape = a->desc, probe = sdk_probe(&a->desc);
  int kept = 0;
  for (int i = 0; i < shape.rank; i++)
    if (axes & (1U << i))
      shape.dims[i] = 1;
    else
      sdk_move_axis(&probe, i, kept++);
  if (kept == shape.rank)
    return a;
  ir_node *node = ir_anchor(ir, IR_REDUCE, &shape, ir_view(ir, a, probe), NULL);
  node->fold = fold;
  node->frame = probe;
  node->frame.rank = kept;
  return node;
}

ir_node *ir_mean(ir_graph *ir, ir_node *a, unsigned axes) {
  int64_t count = 1;
  for (int i = 0; i < a->desc.rank; i++)
    count *= axes & (1U << i) ? a->desc.dims[i] : 1;
  return ir_map(ir, SDK_DIVIDE, ir_reduce(ir, IR_SUM, a, axes), ir_scalar(ir, (float)count), NULL);
}
