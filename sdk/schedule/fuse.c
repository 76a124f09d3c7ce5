/* One sweep from the outputs back. A node joins the chain of its readers if they all see it the same way; else it is
 * stored, and starts a chain of its own. Hints for layouts travel back through views on the same sweep. */
#include "sdk/schedule/schedule.h"

static bool is_anchor(const ir_node *node) {
  return node->kind >= IR_MATMUL;
}

static bool takes_chain(const ir_node *node) {
  return is_anchor(node) && node->kind < IR_SPREAD;
}

/* Quantized values are stored, being the smallest form that the data takes, unless they only pass into a sum. */
static bool is_quantized(const ir_node *node) {
  return node->kind == IR_MAP && node->instruction.opcode == SDK_NARROW && sdk_bits(node->desc.dtype) <= 8 &&
         !node->fusion.only_passes;
}

/* What a value is dequantized from, if nothing else reads the steps between. */
static ir_node *before_scaling(ir_node *node) {
  while (node->kind == IR_MAP && node->fusion.reader_count == 1 &&
         (node->instruction.opcode == SDK_MULTIPLY || node->instruction.opcode == SDK_SUBTRACT) &&
         ir_is_scalar(node->args[1]))
    node = node->args[0];
  return node;
}

/* A quantized residual connection is done by the product that gives the later of its terms. */
static void mark_passing(const ir_node *sum) {
  ir_node *a = before_scaling(sum->args[0]), *b = before_scaling(sum->args[1]);
  ir_node *later = a->fusion.position > b->fusion.position ? a : b;
  later->fusion.only_passes =
      later->fusion.reader_count == 1 && sdk_is_integer(a->desc.dtype) && a->desc.dtype == b->desc.dtype;
}

static void mark_followers(ir_graph *ir) {
  uint32_t position = 0;
  for (ir_node *node = ir->first; node; node = node->next) {
    node->fusion.position = position++;
    for (uint32_t i = 0; i < node->arg_count; i++)
      node->args[i]->fusion.reader_count++;
  }
  for (ir_node *node = ir->first; node; node = node->next)
    if (node->kind == IR_MAP && node->instruction.opcode == SDK_ADD)
      mark_passing(node);
  for (ir_node *node = ir->first; node; node = node->next) {
    node->fusion.follows_anchor = takes_chain(node);
    node->fusion.leader = takes_chain(node) ? node : NULL;
    for (uint32_t i = 0; i < node->arg_count && node->kind == IR_MAP; i++) {
      const ir_node *leader = node->args[i]->fusion.reader_count == 1 ? node->args[i]->fusion.leader : NULL;
      node->fusion.follows_anchor |= node->args[i]->fusion.follows_anchor && !is_quantized(node);
      if (leader && !is_quantized(node->args[i]) &&
          (!node->fusion.leader || leader->fusion.position > node->fusion.leader->fusion.position))
        node->fusion.leader = leader;
    }
  }
}

/* Without a group, the reader needs the value in memory. An anchor's argument is its own context, shared with none. */
static void use(ir_node *node, const ir_node *context, ir_group *group) {
  if (!group || (node->fusion.use_count && (node->fusion.context != context || context == node)))
    node->fusion.is_stored = true;
  node->fusion.use_count++;
  node->fusion.context = context;
  node->fusion.group = group;
}

static void suggest(ir_node *node, const sdk_ref *place, bool has_strides) {
  if (node->fusion.hint.buffer || (node->fusion.has_strides && !place->buffer))
    return;
  node->fusion.hint = *place;
  node->fusion.has_strides = has_strides;
}

static bool repeats_elements(const ir_node *view) {
  return sdk_elements(&view->desc) != sdk_elements(&view->args[0]->desc) || !sdk_elements(&view->desc);
}

/* A sum or a comparison of an index costs no more than to load it, and shows a backend where a mask applies. */
static bool is_index_arithmetic(const ir_node *node) {
  const sdk_opcode opcode = node->kind == IR_MAP ? node->instruction.opcode : SDK_LOAD;
  for (int i = 0; i < 2 && (opcode == SDK_INT_ADD || opcode == SDK_INT_GREATER_EQUAL); i++) {
    const ir_node *arg = node->args[i]->kind == IR_VIEW ? node->args[i]->args[0] : node->args[i];
    if (arg->kind == IR_MEMORY && !arg->ref.buffer)
      return true;
  }
  return false;
}

static void pass_through_view(ir_node *view) {
  ir_node *source = view->args[0];
  /* An anchor loads what it is given once, also where that is broadcast. Anything else would compute it anew. */
  bool stays_lazy = !view->fusion.is_stored && !source->fusion.follows_anchor &&
                    (view->fusion.context == view || !repeats_elements(view) || is_index_arithmetic(source));
  use(source, view, stays_lazy ? view->fusion.group : NULL);
  view->fusion.is_stored = false;
  if (repeats_elements(view) || (!view->fusion.has_strides && !view->fusion.hint.buffer))
    return;
  view->fusion.has_strides = true; /* an output that is free stays dense */
  graft_desc desc = source->desc;
  for (int i = 0; i < view->axes.rank; i++)
    if (view->axes.from[i] >= 0)
      desc.strides[view->axes.from[i]] = view->fusion.hint.desc.strides[i];
  sdk_ref place = sdk_ref_to(view->fusion.hint.buffer, &desc);
  suggest(source, &place, true);
}

static void pass_through_reshape(ir_node *reshape) {
  ir_node *source = reshape->args[0];
  graft_desc desc = reshape->fusion.hint.desc;
  bool passes = (reshape->fusion.has_strides || reshape->fusion.hint.buffer) && sdk_reshape(&desc, &source->desc);
  if (!passes) {
    desc = source->desc;
    sdk_make_dense(&desc);
  }
  sdk_ref place = sdk_ref_to(passes ? reshape->fusion.hint.buffer : NULL, &desc);
  use(source, reshape, NULL);
  suggest(source, &place, true);
}

static bool has_blocks(const ir_node *node) {
  for (int i = 0; node->kind == IR_VIEW && i < node->axes.rank; i++)
    if (node->axes.block[i] > 1)
      return true;
  return false;
}

/* Anchors slice the operands of their chains, which blocks would not survive. */
static bool reads_blocks(const ir_node *node) {
  for (uint32_t arg = 0; arg < node->arg_count; arg++)
    if (has_blocks(node->args[arg]))
      return true;
  return false;
}

static void start_chain(ir_node *node) {
  node->fusion.is_stored = true;
  node->fusion.context = node;
  node->fusion.group = &node->fusion.own_group;
  node->fusion.own_group = (ir_group){.size = 1, .loads = 1, .takes_anchor = true};
}

/* A chain follows one anchor. What follows another is best done while that one's results are at hand. */
static bool follows_another(const ir_node *node) {
  return node->fusion.leader && node->fusion.context->fusion.leader &&
         node->fusion.leader != node->fusion.context->fusion.leader;
}

/* Each argument adds at most one instruction and one operand. */
static bool has_room(const ir_graph *ir, const ir_group *group, const ir_node *node, int more_loads) {
  return group->loads + more_loads <= ir->most_operands &&
         group->size + (int)node->arg_count <= SDK_CHAIN_MAX - SDK_CHAIN_SPARE;
}

static bool suits_anchor(const ir_group *group, const ir_node *node) {
  return (group->takes_anchor || !node->fusion.follows_anchor) && !(group->anchor && reads_blocks(node));
}

static void visit_map(const ir_graph *ir, ir_node *node) {
  int more_loads = -1;
  for (uint32_t i = 0; i < node->arg_count; i++)
    more_loads += !ir_is_scalar(node->args[i]);
  if (node->fusion.is_stored || is_quantized(node) || follows_another(node) ||
      !has_room(ir, node->fusion.group, node, more_loads) || !suits_anchor(node->fusion.group, node))
    start_chain(node);
  node->fusion.group->size += (int)node->arg_count;
  node->fusion.group->loads += more_loads;
  node->fusion.group->takes_anchor &= !reads_blocks(node);
  for (uint32_t i = 0; i < node->arg_count; i++)
    use(node->args[i], node->fusion.context, node->instruction.opcode == SDK_KEEP ? NULL : node->fusion.group);
}

/* Whether the chain of an anchor's readers can run on its results as they come. */
static bool can_lead(const ir_node *node) {
  const ir_group *group = node->fusion.group;
  const ir_node *context = node->fusion.context;
  return takes_chain(node) && group->takes_anchor && !group->anchor && context->kind != IR_VIEW &&
         sdk_same_shape(&node->desc, &context->desc);
}

/* A reduction's masks and the factor of a mean stay with it, where no anchor's chain would take them for free. */
static void keep_with_reduction(ir_node *node) {
  for (node = node->kind == IR_VIEW ? node->args[0] : node;
       node->kind == IR_MAP && node->fusion.reader_count == 1 && !node->fusion.leader;) {
    const bool is_mask = node->instruction.opcode == SDK_SELECT;
    if (!is_mask && (node->instruction.opcode != SDK_MULTIPLY || !ir_is_scalar(node->args[1])))
      return;
    node->fusion.follows_anchor = false;
    node = node->args[is_mask];
  }
}

static void visit_anchor(ir_node *node) {
  if (node->fusion.is_stored || !can_lead(node))
    start_chain(node);
  node->fusion.group->anchor = node;
  if (node->kind == IR_REDUCE)
    keep_with_reduction(node->args[0]);
  for (uint32_t i = 0; i < node->arg_count; i++) {
    ir_node *arg = node->args[i];
    arg->fusion.own_group = (ir_group){.size = 1, .loads = 1};
    use(arg, arg, &arg->fusion.own_group);
  }
  const bool owns_data = ir_is_placement(node) && is_anchor(node->args[0]) && node->args[0]->fusion.reader_count == 1;
  if (owns_data && node->fusion.hint.buffer) {
    node->fusion.has_strides = true; /* an output that is free stays dense */
    suggest(node->args[0], &node->fusion.hint, true);
  }
}

void sdk_fuse(ir_graph *ir) {
  mark_followers(ir);
  for (ir_node *node = ir->last; node; node = node->previous) {
    if (node->kind == IR_OUTPUT) {
      node->fusion.use_count = 1;
      use(node->args[0], node, NULL);
      suggest(node->args[0], &node->fusion.hint, node->fusion.has_strides);
    } else if (!node->fusion.use_count || node->kind == IR_MEMORY || ir_is_scalar(node)) {
      node->fusion.is_stored = false;
    } else if (node->kind == IR_VIEW) {
      pass_through_view(node);
    } else if (node->kind == IR_RESHAPE) {
      pass_through_reshape(node);
    } else if (node->kind == IR_SLICE) {
      use(node->args[0], node, NULL);
    } else if (node->kind == IR_MAP) {
      visit_map(ir, node);
    } else {
      visit_anchor(node);
    }
  }
}

/* The anchor of a stored node that has one reader, if that anchor is of this kind and keeps the node's axes. */
static ir_node *private_anchor(const ir_node *node, ir_kind kind) {
  ir_node *anchor =
      node->fusion.is_stored && node->fusion.use_count == 1 && node->kind != IR_RESHAPE && node->kind != IR_SLICE
          ? node->fusion.own_group.anchor
          : NULL;
  if (!anchor || anchor->kind != kind || anchor->frame.rank != node->desc.rank)
    return NULL;
  for (int i = 0; i < node->desc.rank; i++)
    if (anchor->frame.strides[i] != i + 1)
      return NULL;
  return anchor;
}

void sdk_nest_attention(ir_graph *ir, sdk_attention_fn *accepts, const void *backend) {
  for (ir_node *values = ir->first; values; values = values->next) {
    ir_node *softmax =
        values->kind == IR_MATMUL && values->fusion.use_count ? private_anchor(values->args[0], IR_SOFTMAX) : NULL;
    ir_node *scores = softmax ? private_anchor(softmax->args[0], IR_MATMUL) : NULL;
    if (scores && !scores->args[0]->fusion.is_nested && accepts(backend, scores, softmax, values))
      values->args[0]->fusion.is_nested = softmax->args[0]->fusion.is_nested = true;
  }
}
