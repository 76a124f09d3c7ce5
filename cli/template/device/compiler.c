/* From a partition to the chip's program. The SDK lowers the ops to primitives, fuses element-wise work into chains and
 * plans the memory. What is left to do is to say what the chip has, and to write each step down. */
#include "chip.h"

static graft_status check_primitive(const ir_node *anchor) {
  const graft_node *op = anchor->indexing.origin;
  if (anchor->kind != IR_LINES || ir_is_placement(anchor) ||
      (sdk_is(op, "Cumulate") && graft_node_is(op, "operation", "add")))
    return GRAFT_OK;
  return host->fail(GRAFT_UNSUPPORTED, "it has no kernel for this %s", op->kind);
}

/* An op that needs anything else, such as a convolution or Dropout's SDK_KEEP, runs on the CPU. */
const sdk_support chip_support = {
    .dtypes = SDK_BIT(GRAFT_F32) | SDK_BIT(GRAFT_BF16) | SDK_BIT(GRAFT_F16) | SDK_BIT(GRAFT_S32) | SDK_BIT(GRAFT_S64) |
              SDK_BIT(GRAFT_S8) | SDK_BIT(GRAFT_U8) | SDK_BIT(GRAFT_BOOLEAN) | SDK_BIT(GRAFT_S4) | SDK_BIT(GRAFT_U4),
    .primitives = SDK_BIT(IR_MATMUL) | SDK_BIT(IR_SOFTMAX) | SDK_BIT(IR_NORM) | SDK_BIT(IR_REDUCE) |
                  SDK_BIT(IR_CONCAT) | SDK_BIT(IR_GATHER) | SDK_BIT(IR_LINES) | SDK_BIT(IR_INTEGER),
    .opcodes = SDK_BIT(SDK_ABS) | SDK_BIT(SDK_CLAMP) | SDK_BIT(SDK_COS) | SDK_BIT(SDK_ERF) | SDK_BIT(SDK_FLOOR) |
               SDK_BIT(SDK_SIN) | SDK_BIT(SDK_ELU) | SDK_BIT(SDK_EXP) | SDK_BIT(SDK_GELU_ERF) | SDK_BIT(SDK_GELU_TANH) |
               SDK_BIT(SDK_LOG) | SDK_BIT(SDK_NARROW) | SDK_BIT(SDK_NORMAL_CDF) | SDK_BIT(SDK_RINT) |
               SDK_BIT(SDK_SIGMOID) | SDK_BIT(SDK_SOFTPLUS) | SDK_BIT(SDK_SQRT) | SDK_BIT(SDK_TANH) |
               SDK_BIT(SDK_TO_FLOAT) | SDK_BIT(SDK_TO_INT) | SDK_BIT(SDK_ADD) | SDK_BIT(SDK_SUBTRACT) |
               SDK_BIT(SDK_MULTIPLY) | SDK_BIT(SDK_DIVIDE) | SDK_BIT(SDK_POWER) | SDK_BIT(SDK_REMAINDER) |
               SDK_BIT(SDK_MAXIMUM) | SDK_BIT(SDK_MINIMUM) | SDK_BIT(SDK_GREATER) | SDK_BIT(SDK_GREATER_EQUAL) |
               SDK_BIT(SDK_INT_ADD) | SDK_BIT(SDK_INT_SUBTRACT) | SDK_BIT(SDK_INT_GREATER_EQUAL) |
               SDK_BIT(SDK_MULTIPLY_ADD) | SDK_BIT(SDK_SELECT),
    .check = check_primitive};

typedef struct compiler {
  ir_graph ir;
  array *sections;
} compiler;

/* The room is the next power of two. */
graft_status array_append(array *self, const void *items, size_t bytes) {
  size_t room = 64;
  while (room < self->bytes + bytes)
    room *= 2;
  char *grown = realloc(self->items, room);
  if (!grown)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  if (bytes)
    memcpy(grown + self->bytes, items, bytes);
  *self = (array){grown, self->bytes + bytes};
  return GRAFT_OK;
}

static graft_status add_tensor(compiler *self, const sdk_ref *ref) {
  chip_tensor tensor = {ref->buffer ? (int64_t)ref->buffer->number : NO_BUFFER, ref->offset, {0}, ref->desc};
  memcpy(tensor.block, ref->block, sizeof tensor.block);
  return array_append(&self->sections[TENSORS], &tensor, sizeof tensor);
}

static graft_status add_step(compiler *self, chip_step step, const sdk_ref *arguments, const sdk_chain *chain) {
  if (!sdk_elements(&chain->target.desc))
    return GRAFT_OK;
  step.extents = chain->extents;
  step.first_tensor = (uint32_t)(self->sections[TENSORS].bytes / sizeof(chip_tensor));
  step.first_instruction = (uint32_t)(self->sections[INSTRUCTIONS].bytes / sizeof(sdk_instruction));
  step.instruction_count = (uint32_t)chain->length;
  GRAFT_TRY(add_tensor(self, &chain->target));
  for (uint32_t i = 0; i < step.argument_count; i++)
    GRAFT_TRY(add_tensor(self, &arguments[i]));
  for (int i = 0; i < chain->operand_count; i++)
    GRAFT_TRY(add_tensor(self, &chain->operands[i]));
  GRAFT_TRY(array_append(&self->sections[INSTRUCTIONS], chain->code, (size_t)chain->length * sizeof *chain->code));
  return array_append(&self->sections[STEPS], &step, sizeof step);
}

static graft_status add_chain(compiler *self, const sdk_chain *chain) {
  return add_step(self, (chip_step){.primitive = IR_MAP}, NULL, chain);
}

/* A primitive reads its arguments from memory, so one that is still a chain gets a step of its own. */
static graft_status store_argument(compiler *self, ir_node *argument, bool needs_f32, sdk_ref *out_ref) {
  sdk_chain chain;
  sdk_chain_of(&self->ir, argument, &chain);
  if (needs_f32)
    chain.target.desc.dtype = GRAFT_F32;
  if (sdk_chain_plain(&chain)) {
    *out_ref = *sdk_chain_plain(&chain);
    return GRAFT_OK;
  }
  GRAFT_TRY(sdk_spill(&self->ir, &chain, out_ref));
  return add_chain(self, &chain);
}

/* Each part goes through the chain that follows, into its slice of the target. */
static graft_status add_concat(compiler *self, const ir_node *anchor, const sdk_chain *out) {
  const int axis = anchor->indexing.axis;
  int64_t first = 0;
  for (uint32_t i = 0; i < anchor->arg_count; first += anchor->args[i++]->desc.dims[axis]) {
    sdk_chain part, slice = *out;
    sdk_ref stored;
    GRAFT_TRY(store_argument(self, anchor->args[i], false, &stored));
    sdk_chain_load(&part, &stored);
    sdk_chain_slice(&slice, axis, first, 1, stored.desc.dims[axis]);
    sdk_chain_continue(&part, &slice);
    GRAFT_TRY(add_chain(self, &part));
  }
  return GRAFT_OK;
}

static int form_of(const ir_node *anchor) {
  switch (anchor->kind) {
  case IR_SOFTMAX:
    return anchor->rows.softmax;
  case IR_NORM:
    return anchor->rows.is_centred;
  case IR_REDUCE:
    return anchor->fold;
  case IR_INTEGER:
    return anchor->indexing.operation;
  default:
    return anchor->kind == IR_MATMUL ? 0 : anchor->indexing.axis;
  }
}

/* The SDK calls this for each value that has to be stored. */
static graft_status emit(void *backend, const ir_node *anchor, sdk_chain *out) {
  compiler *self = backend;
  if (!anchor)
    return add_chain(self, out);
  if (anchor->kind == IR_CONCAT)
    return add_concat(self, anchor, out);
  const bool is_placement = ir_is_placement(anchor); /* its first argument is copied, and then updated */
  const chip_step step = {anchor->kind, form_of(anchor), anchor->kind == IR_NORM ? anchor->rows.epsilon : 0,
                          .argument_count = anchor->arg_count - is_placement};
  sdk_ref arguments[MOST_ARGUMENTS];
  sdk_chain copy;
  if (is_placement && sdk_placement_copy(&self->ir, anchor, &out->target, &copy))
    GRAFT_TRY(add_chain(self, &copy));
  for (uint32_t i = 0; i < step.argument_count; i++)
    GRAFT_TRY(store_argument(self, anchor->args[i + is_placement], anchor->kind == IR_MATMUL, &arguments[i]));
  return add_step(self, step, arguments, out);
}

static graft_status list_buffers(compiler *self) {
  const graft_view *view = self->ir.view;
  for (uint32_t i = 0; i < self->ir.buffer_count; i++)
    GRAFT_TRY(array_append(&self->sections[BUFFERS], &(chip_buffer){0}, sizeof(chip_buffer)));
  for (const sdk_buffer *buffer = self->ir.buffers; buffer; buffer = buffer->next) {
    chip_buffer *entry = (chip_buffer *)self->sections[BUFFERS].items + buffer->number;
    const graft_desc *input = buffer->kind == SDK_INPUT ? &view->tensors[view->inputs[buffer->port]] : NULL;
    *entry = (chip_buffer){buffer->kind, buffer->port, buffer->life.offset,
                           input && input->property == GRAFT_HOST_SCALAR ? (sdk_bits(input->dtype) + 7) / 8 : 0};
    if (buffer->kind == SDK_TABLE) {
      entry->offset = self->sections[TABLES].bytes;
      GRAFT_TRY(array_append(&self->sections[TABLES], buffer->table, buffer->life.bytes));
    }
  }
  return GRAFT_OK;
}

static graft_status write_program(compiler *self, const graft_compile_args *args, graft_executable *out_executable) {
  ir_graph *ir = &self->ir;
  const bool is_new_core = GRAFT_HAS(graft_compile_args, args, out_declined);
  ir->extents = is_new_core ? args->extents : NULL;
  GRAFT_TRY(sdk_lower(ir));
  for (uint32_t i = 0; i < args->view->output_count; i++)
    sdk_lower_output(ir, i, ir->values[args->view->outputs[i]], &args->outputs[i]->desc,
                     args->outputs[i]->freedom != GRAFT_FIXED);
  GRAFT_TRY(ir->status);
  sdk_fuse(ir);
  GRAFT_TRY(sdk_check_support(ir, &chip_support, is_new_core ? args->out_declined : NULL));
  GRAFT_TRY(sdk_emit(ir, emit, self));
  GRAFT_TRY(sdk_plan_memory(ir, args->outputs, out_executable));
  return list_buffers(self);
}

graft_status chip_compile(const graft_compile_args *args, chip_program *out_program, sdk_arena *arena,
                          graft_executable *out_executable) {
  compiler self = {.sections = out_program->sections};
  graft_status status = ir_start(&self.ir, host, args->view, arena);
  if (status == GRAFT_OK)
    status = write_program(&self, args, out_executable);
  ir_free(&self.ir);
  return status;
}
