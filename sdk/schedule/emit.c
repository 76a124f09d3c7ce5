/* Builds the chain of each stored node, gives it a place, and hands it to the backend. */
#include "sdk/schedule/schedule.h"

void sdk_touch(ir_graph *ir, sdk_buffer *buffer) {
  if (!buffer)
    return;
  if (!buffer->is_used)
    buffer->life.first = ir->step;
  buffer->reads = buffer->is_used && buffer->life.last == ir->step ? buffer->reads + 1 : 1;
  buffer->life.last = ir->step;
  buffer->is_used = true;
}

graft_status sdk_temporary(ir_graph *ir, const graft_desc *desc, sdk_ref *out_ref) {
  sdk_buffer *buffer = ir_buffer(ir, SDK_TEMPORARY, 0);
  if (!buffer)
    return GRAFT_OUT_OF_MEMORY;
  int64_t span = 1;
  for (int i = 0; i < desc->rank; i++)
    if (desc->dims[i] > 1 && desc->strides[i] < 0)
      span = INT64_MAX;
    else if (desc->dims[i] > 1)
      span = sdk_max(span, sdk_times(desc->dims[i], desc->strides[i]));
  if (span >= INT64_C(1) << 57)
    return ir->host->fail(GRAFT_OUT_OF_MEMORY, "the size of a temporary buffer overflows");
  buffer->life.bytes = (size_t)span * ((sdk_bits(desc->dtype) + 7) / 8);
  sdk_touch(ir, buffer);
  *out_ref = sdk_ref_to(buffer, desc);
  return GRAFT_OK;
}

graft_status sdk_spill(ir_graph *ir, sdk_chain *chain, sdk_ref *out_ref) {
  const graft_desc whole = chain->target.desc;
  for (int axis = 0; axis < whole.rank; axis++)
    if (whole.dims[axis] && sdk_chain_ignores(chain, axis))
      sdk_chain_slice(chain, axis, 0, 1, 1);
  graft_desc dense = chain->target.desc;
  dense.dtype = sdk_bits(dense.dtype) < 8 ? GRAFT_S8 : dense.dtype;
  sdk_make_dense(&dense);
  GRAFT_TRY(sdk_temporary(ir, &dense, &chain->target));
  *out_ref = chain->target;
  sdk_broadcast(&out_ref->desc, &whole);
  return GRAFT_OK;
}

static bool is_in_memory(const ir_node *node) {
  return node->fusion.is_stored || node->kind == IR_MEMORY || node->kind == IR_RESHAPE || node->kind == IR_SLICE;
}

static int add_operand(ir_graph *ir, sdk_chain *chain, const ir_node *node, const sdk_axes *axes) {
  sdk_ref *ref = &chain->operands[chain->operand_count];
  *ref = (node->kind == IR_VIEW ? node->args[0] : node)->ref;
  if (node->kind == IR_VIEW)
    sdk_ref_view(ref, &node->axes);
  sdk_ref_view(ref, axes);
  sdk_touch(ir, ref->buffer);
  return chain->operand_count++;
}

/* What a node of rank 0 sees of any shape. */
static sdk_axes axes_for(const ir_node *node, const sdk_axes *axes) {
  sdk_axes seen = *axes;
  for (int i = 0; i < seen.rank && node->desc.rank == 0; i++)
    seen.from[i] = -1;
  return seen;
}

/* Gives the number of the instruction that has the node's value. `stamp` stands for the axes, so that a node with
 * two readers is computed once. The recursion is no deeper than a chain is long.
 * NOLINTNEXTLINE(misc-no-recursion) */
static int append(ir_graph *ir, sdk_chain *chain, ir_node *node, const sdk_axes *outer, uint32_t stamp, bool is_root) {
  if (node->visit.stamp == stamp)
    return node->visit.number;
  sdk_axes axes = axes_for(node, outer);
  sdk_instruction instruction = node->kind == IR_MAP ? node->instruction : (sdk_instruction){0};
  if (node->kind == IR_VIEW) {
    axes = sdk_axes_compose(&axes, &node->axes);
    node->visit.stamp = stamp;
    return node->visit.number = append(ir, chain, node->args[0], &axes, ++ir->stamp, false);
  }
  if (!is_root && is_in_memory(node)) {
    instruction = (sdk_instruction){.opcode = SDK_LOAD, .args = {add_operand(ir, chain, node, &axes)}};
  } else if (node->kind != IR_MAP) {
    instruction = (sdk_instruction){.opcode = SDK_ANCHOR};
  } else if (instruction.opcode == SDK_KEEP) {
    instruction.args[0] = chain->operand_count;
    for (uint32_t i = 0; i < node->arg_count; i++)
      add_operand(ir, chain, node->args[i], &axes);
  } else {
    for (uint32_t i = 0; i < node->arg_count; i++)
      instruction.args[i] = append(ir, chain, node->args[i], &axes, stamp, false);
  }
  node->visit.stamp = stamp;
  /* Widening is free, and the store rounds by itself. */
  if (instruction.opcode == SDK_NARROW && (instruction.dtype == GRAFT_F32 || is_root))
    return node->visit.number = instruction.args[0];
  chain->code[chain->length] = instruction;
  return node->visit.number = chain->length++;
}

static void build_chain(ir_graph *ir, ir_node *node, bool is_root, sdk_chain *chain) {
  graft_desc probe = sdk_probe(&node->desc), desc = node->desc;
  sdk_axes axes = sdk_axes_of(&probe);
  sdk_make_dense(&desc);
  chain->length = chain->operand_count = 0;
  chain->target = sdk_ref_to(NULL, &desc);
  chain->extents = node->extents;
  append(ir, chain, node, &axes, ++ir->stamp, is_root);
}

void sdk_chain_of(ir_graph *ir, ir_node *arg, sdk_chain *out_chain) {
  build_chain(ir, arg, false, out_chain);
}

const ir_node *sdk_nested_chain(ir_graph *ir, ir_node *node, sdk_chain *out_chain) {
  build_chain(ir, node, true, out_chain);
  return node->fusion.own_group.anchor;
}

bool sdk_placement_copy(ir_graph *ir, const ir_node *anchor, const sdk_ref *target, sdk_chain *out_chain) {
  sdk_chain_of(ir, anchor->args[0], out_chain);
  out_chain->target = *target;
  return !sdk_chain_is_plain_copy(out_chain) || out_chain->operands->buffer != target->buffer;
}

/* Whether the strides of all axes but the first tell their order. */
static bool is_whole(const graft_desc *desc) {
  for (int i = 1; i < desc->rank; i++)
    if (!desc->strides[i])
      return false;
  return true;
}

/* The layout in which the step reads or computes anyway. */
static graft_desc natural_layout(const ir_node *anchor, const sdk_chain *chain) {
  graft_desc desc = chain->target.desc, model = desc;
  if (!anchor) {
    model = sdk_chain_largest(chain)->desc;
    for (int i = 0; i < desc.rank; i++)
      if (!model.strides[i] && desc.dims[i] > 1)
        return desc;
  } else if (anchor->kind == IR_CONCAT) {
    for (uint32_t i = anchor->arg_count; i-- > 0;)
      if (is_in_memory(anchor->args[i]) && sdk_elements(&anchor->args[i]->desc) && is_whole(&anchor->args[i]->ref.desc))
        memcpy(model.strides, anchor->args[i]->ref.desc.strides, sizeof model.strides);
  } else if (anchor->kind == IR_CONV || anchor->kind == IR_POOLING || anchor->kind == IR_SPREAD) {
    for (int i = 0; i < anchor->frame.rank; i++)
      if (anchor->frame.strides[i])
        model.strides[anchor->frame.strides[i] - 1] = anchor->frame.rank - i;
  }
  sdk_make_dense_like(&desc, &model);
  return desc;
}

static graft_status choose_place(ir_graph *ir, const ir_node *node, const ir_node *anchor, sdk_chain *chain) {
  graft_desc desc = node->fusion.has_strides ? node->fusion.hint.desc : natural_layout(anchor, chain);
  desc.dtype = node->desc.dtype;
  if (!node->fusion.hint.buffer) {
    graft_desc model = desc; /* a hint that came from an output may have gaps */
    sdk_make_dense_like(&desc, &model);
    return sdk_temporary(ir, &desc, &chain->target);
  }
  chain->target = sdk_ref_to(node->fusion.hint.buffer, &desc);
  sdk_touch(ir, node->fusion.hint.buffer);
  return GRAFT_OK;
}

static bool could_be_at(const sdk_ref *source, const sdk_ref *target) {
  sdk_ref moved = *source;
  moved.buffer = target->buffer;
  return source->buffer && source->buffer != target->buffer && sdk_ref_same(&moved, target);
}

static sdk_buffer *find_replaceable(const ir_node *anchor, const sdk_chain *chain) {
  if (anchor && ir_is_placement(anchor) && is_in_memory(anchor->args[0]))
    return could_be_at(&anchor->args[0]->ref, &chain->target) ? anchor->args[0]->ref.buffer : NULL;
  for (int i = 0; i < chain->operand_count; i++)
    if (could_be_at(&chain->operands[i], &chain->target))
      return chain->operands[i].buffer;
  return NULL;
}

typedef struct emitter {
  ir_graph *ir;
  sdk_emit_fn *emit;
  void *backend;
  sdk_chain chain;
} emitter;

static graft_status store(emitter *self, const ir_node *anchor) {
  sdk_buffer *written = self->chain.target.buffer, *replaceable = find_replaceable(anchor, &self->chain);
  const bool is_first_write = written->life.first == self->ir->step;
  if (!sdk_elements(&self->chain.target.desc))
    return GRAFT_OK;
  if (anchor)
    sdk_chain_view(&self->chain, &anchor->frame);
  GRAFT_TRY(self->emit(self->backend, anchor, &self->chain));
  if (is_first_write)
    written->replaces = replaceable && replaceable->reads == 1 ? replaceable : NULL;
  return self->ir->status;
}

/* Where the strides do not allow the new shape, a copy goes to the output that wants it, or else to a dense buffer. */
static graft_status emit_reshape(emitter *self, ir_node *node) {
  sdk_chain *chain = &self->chain;
  sdk_chain_of(self->ir, node->args[0], chain);
  const sdk_ref *source = sdk_chain_plain(chain);
  graft_desc desc = source ? source->desc : node->desc;
  if (source && sdk_reshape(&desc, &node->desc)) {
    node->ref = sdk_ref_to(source->buffer, &desc);
    node->ref.offset = source->offset;
    return GRAFT_OK;
  }
  desc = node->fusion.hint.desc;
  if (node->fusion.hint.buffer && sdk_reshape(&desc, &chain->target.desc)) {
    node->ref = node->fusion.hint;
    chain->target = sdk_ref_to(node->fusion.hint.buffer, &desc);
    sdk_touch(self->ir, node->fusion.hint.buffer);
  } else {
    desc = chain->target.desc;
    GRAFT_TRY(sdk_temporary(self->ir, &desc, &chain->target));
    sdk_reshape(&desc, &node->desc);
    node->ref = sdk_ref_to(chain->target.buffer, &desc);
  }
  return store(self, NULL);
}

static graft_status emit_slice(emitter *self, ir_node *node) {
  sdk_chain *chain = &self->chain;
  sdk_chain_of(self->ir, node->args[0], chain);
  const sdk_ref *source = sdk_chain_plain(chain);
  graft_desc dense = chain->target.desc;
  if (!source)
    GRAFT_TRY(sdk_temporary(self->ir, &dense, &chain->target));
  node->ref = source ? *source : chain->target;
  for (int i = 0; i < dense.rank; i++)
    sdk_ref_slice(&node->ref, i, graft_node_int_at(node->indexing.origin, "starts", (size_t)i, 0),
                  graft_node_int_at(node->indexing.origin, "steps", (size_t)i, 1), node->desc.dims[i]);
  return source ? GRAFT_OK : store(self, NULL);
}

static graft_status emit_output(emitter *self, ir_node *node) {
  sdk_chain_of(self->ir, node->args[0], &self->chain);
  const sdk_ref *source = sdk_chain_plain(&self->chain);
  bool is_there = source && source->buffer == node->fusion.hint.buffer;
  node->ref = is_there ? *source : node->fusion.hint;
  if (is_there)
    return GRAFT_OK;
  self->chain.target = node->ref;
  sdk_touch(self->ir, node->ref.buffer);
  return store(self, NULL);
}

static graft_status emit_stored(emitter *self, ir_node *node) {
  build_chain(self->ir, node, true, &self->chain);
  GRAFT_TRY(choose_place(self->ir, node, node->fusion.own_group.anchor, &self->chain));
  node->ref = self->chain.target;
  return store(self, node->fusion.own_group.anchor);
}

graft_status sdk_emit(ir_graph *ir, sdk_emit_fn *emit, void *backend) {
  emitter self = {.ir = ir, .emit = emit, .backend = backend};
  for (ir_node *node = ir->first; node && ir->status == GRAFT_OK; node = node->next) {
    ir->step++;
    ir->op = node->op;
    if (node->kind == IR_OUTPUT)
      GRAFT_TRY(emit_output(&self, node));
    else if (node->kind == IR_RESHAPE && node->fusion.use_count)
      GRAFT_TRY(emit_reshape(&self, node));
    else if (node->kind == IR_SLICE && node->fusion.use_count)
      GRAFT_TRY(emit_slice(&self, node));
    else if (node->fusion.is_stored && !node->fusion.is_nested)
      GRAFT_TRY(emit_stored(&self, node));
  }
  return ir->status;
}
