#include "sdk/lower/support.h"

#include "sdk/schedule/schedule.h"

#define NAMED(name) [name] = #name

static const char *const opcode_names[] = {NAMED(SDK_KEEP),          NAMED(SDK_ABS),
                                           NAMED(SDK_CLAMP),         NAMED(SDK_COS),
                                           NAMED(SDK_ERF),           NAMED(SDK_FLOOR),
                                           NAMED(SDK_SIN),           NAMED(SDK_ELU),
                                           NAMED(SDK_EXP),           NAMED(SDK_GELU_ERF),
                                           NAMED(SDK_GELU_TANH),     NAMED(SDK_LOG),
                                           NAMED(SDK_NARROW),        NAMED(SDK_NORMAL_CDF),
                                           NAMED(SDK_RINT),          NAMED(SDK_SIGMOID),
                                           NAMED(SDK_SOFTPLUS),      NAMED(SDK_SQRT),
                                           NAMED(SDK_TANH),          NAMED(SDK_TO_FLOAT),
                                           NAMED(SDK_TO_INT),        NAMED(SDK_ADD),
                                           NAMED(SDK_SUBTRACT),      NAMED(SDK_MULTIPLY),
                                           NAMED(SDK_DIVIDE),        NAMED(SDK_POWER),
                                           NAMED(SDK_REMAINDER),     NAMED(SDK_MAXIMUM),
                                           NAMED(SDK_MINIMUM),       NAMED(SDK_GREATER),
                                           NAMED(SDK_GREATER_EQUAL), NAMED(SDK_INT_ADD),
                                           NAMED(SDK_INT_SUBTRACT),  NAMED(SDK_INT_GREATER_EQUAL),
                                           NAMED(SDK_MULTIPLY_ADD),  NAMED(SDK_SELECT)};
static const char *const primitive_names[] = {
    NAMED(IR_MATMUL),        NAMED(IR_CONV),      NAMED(IR_POOLING), NAMED(IR_SOFTMAX), NAMED(IR_NORM),
    NAMED(IR_NORM_GRADIENT), NAMED(IR_REDUCE),    NAMED(IR_CONCAT),  NAMED(IR_SPREAD),  NAMED(IR_GATHER),
    NAMED(IR_LINES),         NAMED(IR_RECURRENT), NAMED(IR_ALIGN),   NAMED(IR_INTEGER)};
_Static_assert(sizeof opcode_names / sizeof *opcode_names == SDK_SELECT + 1, "each opcode has a name");

static graft_status check_type(const graft_host *host, const sdk_support *support, graft_dtype dtype) {
  return support->dtypes & SDK_BIT(dtype)
             ? GRAFT_OK
             : host->fail(GRAFT_UNSUPPORTED, "it has no kernels for %s", host->dtype_name(dtype));
}

static graft_status check_node(const graft_host *host, const sdk_support *support, const ir_node *node) {
  const sdk_opcode opcode = node->kind == IR_MAP ? node->instruction.opcode : SDK_LOAD;
  if (opcode > SDK_ANCHOR && !(support->opcodes & SDK_BIT(opcode)))
    return host->fail(GRAFT_UNSUPPORTED, "it lacks the opcode %s", opcode_names[opcode]);
  if (node->kind >= IR_MATMUL && !(support->primitives & SDK_BIT(node->kind)))
    return host->fail(GRAFT_UNSUPPORTED, "it lacks the primitive %s", primitive_names[node->kind]);
  GRAFT_TRY(check_type(host, support, node->desc.dtype));
  return node->kind >= IR_MATMUL && support->check ? support->check(node) : GRAFT_OK;
}

graft_status sdk_check_support(const ir_graph *ir, const sdk_support *support, bool *out_declined) {
  graft_status found = GRAFT_OK;
  for (const ir_node *node = ir->last; node; node = node->previous) { /* the first one's message stays */
    const graft_status status = node->fusion.use_count ? check_node(ir->host, support, node) : GRAFT_OK;
    found = status == GRAFT_OK ? found : status;
    if (status != GRAFT_OK && out_declined && node->op)
      out_declined[node->op - 1] = true;
  }
  return found;
}

static bool has_shape(const graft_desc *desc) {
  for (int i = 0; i < desc->rank; i++)
    if (desc->dims[i] < 0)
      return false;
  return desc->rank >= 0;
}

static graft_status try_lowering(ir_graph *ir, const sdk_support *support) {
  const graft_view *view = ir->view;
  GRAFT_TRY(sdk_lower(ir));
  for (uint32_t i = 0; i < view->output_count; i++)
    sdk_lower_output(ir, i, ir->values[view->outputs[i]], &view->tensors[view->outputs[i]], true);
  GRAFT_TRY(ir->status);
  sdk_fuse(ir);
  return sdk_check_support(ir, support, NULL);
}

graft_status sdk_accept(const graft_host *host, const graft_view *match, const sdk_support *support) {
  bool has_shapes = true;
  for (uint32_t i = 0; i < match->node_count; i++)
    GRAFT_TRY(sdk_can_lower(host, match, match->nodes[i]));
  for (uint32_t t = 0; t < match->tensor_count; t++) {
    GRAFT_TRY(check_type(host, support, match->tensors[t].dtype));
    has_shapes &= has_shape(&match->tensors[t]);
  }
  if (!has_shapes)
    return GRAFT_OK;
  sdk_arena lasting = {0};
  ir_graph ir;
  graft_status status = ir_start(&ir, host, match, &lasting);
  if (status == GRAFT_OK)
    status = try_lowering(&ir, support);
  ir_free(&ir);
  sdk_arena_free(&lasting);
  return status;
}
