/* Finds products with quantized weights, and plans their steps. */
#include "plugins/cpu/gemm/weight_only.h"
#include "sdk/ir/dequantization.h"

#include <math.h>
#include <string.h>

enum { LONGEST_GROUP = 128 };

/* The instructions of (weights - zero points) * scales, perhaps rounded. */
typedef struct grouped_weights {
  const sdk_instruction *weights, *zero_points, *scales;
  int64_t group;
} grouped_weights;

/* Narrows the group to the rows over which a parameter stays the same. */
static bool take_parameter(const sdk_chain *b, const sdk_instruction *parameter, int64_t *group) {
  int axis = b->target.desc.rank - 2;
  if (parameter->opcode != SDK_LOAD)
    return parameter->opcode == SDK_SCALAR;
  const sdk_ref *ref = &b->operands[parameter->args[0]];
  if (!ref->desc.strides[axis])
    return true;
  if (*group && *group != ref->block[axis])
    return false;
  *group = ref->block[axis];
  return true;
}

static bool take_apart(const sdk_chain *b, grouped_weights *out) {
  static const sdk_instruction no_shift = {.opcode = SDK_SCALAR};
  const sdk_instruction *last = &b->code[b->length - 1];
  if (last->opcode == SDK_NARROW && sdk_bits(last->dtype) == 16)
    last = &b->code[last->args[0]];
  sdk_dequantization parts = sdk_dequantization_of(b, last);
  *out = (grouped_weights){parts.load, parts.zero_point ? parts.zero_point : &no_shift, parts.scale, 0};
  if (!out->weights || !out->scales || !take_parameter(b, out->scales, &out->group) ||
      !take_parameter(b, out->zero_points, &out->group))
    return false;
  out->group = out->group ? out->group : LONGEST_GROUP;
  return true;
}

/* The kernel takes zero points as bf16. */
static bool fits_bf16(const sdk_chain *b, const sdk_instruction *zero_points) {
  const float value = zero_points->parameters[0];
  if (zero_points->opcode == SDK_SCALAR)
    return fabsf(value) <= 256 && floorf(value) == value;
  return sdk_bits(b->operands[zero_points->args[0]].desc.dtype) <= 8;
}

/* The weights' bits, or 0 if the kernels cannot take them. */
static int suitable_bits(const builder *build, const gemm *product, const sdk_chain *b, grouped_weights *parts) {
  if (product->batch != 1 || !product->k || product->k % 2 || !take_apart(b, parts))
    return 0;
  const sdk_ref *weights = &b->operands[parts->weights->args[0]];
  const graft_dtype dtype = weights->desc.dtype;
  const bool suits = is_constant_input(build, weights) && fits_bf16(b, parts->zero_points) && parts->group >= 8 &&
                     parts->group % 2 == 0 && sdk_is_integer(dtype) && sdk_bits(dtype) <= 8 && dtype != GRAFT_BOOLEAN;
  return suits ? (int)sdk_bits(dtype) : 0;
}

bool weight_only_pays(const builder *build, const gemm *product, const sdk_chain *b) {
  grouped_weights parts;
  return product->types.kind < BF16_PAIRS && suitable_bits(build, product, b, &parts);
}

bool may_quantize_rows(const builder *build, const ir_node *anchor, const gemm *product, const sdk_chain *b) {
  grouped_weights parts;
  const bool is_allowed = anchor->product.may_quantize || build->ir.view->full_math_mode == GRAFT_MATH_INT8;
  return is_allowed && !anchor->product.is_integer && suitable_bits(build, product, b, &parts) == 4 &&
         parts.group % QUANTIZED_BLOCK == 0 && product->k % QUANTIZED_BLOCK == 0;
}

/* One load or scalar of the chain as a loop of its own, with a row for each `group` rows. */
static graft_status isolate(builder *build, const sdk_chain *b, const sdk_instruction *part, int64_t group,
                            sdk_chain *chain, chain_loop *out) {
  int axis = b->target.desc.rank - 2;
  *chain = (sdk_chain){.length = 1, .operand_count = part->opcode == SDK_LOAD, .code = {*part}, .target = b->target};
  chain->operands[0] = b->operands[chain->operand_count ? part->args[0] : 0];
  chain->code[0].args[0] = 0;
  chain->operands[0].block[axis] = 1;
  chain->target.desc.dims[axis] = chain->operands[0].desc.dims[axis] = sdk_ceil_div(b->target.desc.dims[axis], group);
  return chain_loop_build(build, chain, axis + 1, out);
}

static bool is_one_number(const sdk_chain *chain) {
  for (int axis = 0; axis < chain->target.desc.rank; axis++)
    if (!sdk_chain_ignores(chain, axis))
      return false;
  return true;
}

static graft_status plan_parameters(builder *build, weight_only_step *self, const sdk_chain *b,
                                    const sdk_instruction *part, bool are_zero_points) {
  group_parameters *each = &self->parameters[are_zero_points];
  sdk_chain chain;
  each->dtype = are_zero_points ? GRAFT_BF16 : GRAFT_F32;
  each->width = self->width;
  each->copy.pack_tasks = self->base.tasks;
  GRAFT_TRY(isolate(build, b, part, self->group, &chain, &each->chain));
  self->has_one_zero_point = are_zero_points && is_one_number(&chain);
  if (self->has_one_zero_point || !chain.operand_count || !is_constant_input(build, chain.operands))
    return GRAFT_OK;
  repacking_identify(&each->copy, PACKED_PARAMETERS, &chain, &each->chain);
  each->copy.key.details[0] = each->dtype;
  each->copy.key.details[1] = each->width;
  each->copy.bytes = self->base.tasks * each->chain.rows * each->width * (sdk_bits(each->dtype) / 8);
  build->constant_bytes += each->copy.bytes;
  return GRAFT_OK;
}

static bool has_same_rows(const weight_only_step *a, const weight_only_step *b) {
  return sdk_ref_same(&a->product.a, &b->product.a) && a->is_blockwise == b->is_blockwise && a->group == b->group &&
         a->product.out.chain.has_extents == b->product.out.chain.has_extents &&
         memcmp(&a->product.extents, &b->product.extents, sizeof a->product.extents) == 0;
}

/* Gives the last product of the step that `self` can be merged into, or NULL. That moves it to an earlier time, when
 * its target has to be free and its operands ready. */
static weight_only_step *find_merge(const builder *build, weight_only_step *self, const sdk_chain *out) {
  weight_only_step *last = build->open_merge;
  const sdk_buffer *target = out->target.buffer;
  int count = 1;
  if (!last || !has_same_rows(last, self) || target->kind != SDK_TEMPORARY || target->life.first != build->ir.step)
    return NULL;
  for (; last->merged; last = last->merged)
    count++;
  for (int i = 0; i < out->operand_count; i++) {
    const sdk_buffer *read = out->operands[i].buffer;
    if (!read || read->kind == SDK_INPUT || read->kind == SDK_TABLE)
      continue;
    if (!sdk_ref_same(&out->operands[i], &last->target) || last->width != self->width)
      return NULL;
    self->follows = true;
  }
  return count < MOST_MERGED ? last : NULL;
}

static graft_status add_or_merge(builder *build, weight_only_step *self, const sdk_chain *b, const sdk_chain *out) {
  const int64_t scratch_bytes = weight_only_prepare(self);
  weight_only_step *last = find_merge(build, self, out);
  for (int i = 0; i < b->operand_count && last; i++)
    last = b->operands[i].buffer && b->operands[i].buffer->kind == SDK_INPUT ? last : NULL;
  self->target = out->target;
  self->first_step = build->ir.step;
  self->follows &= last != NULL;
  if (!last) {
    step **place = build->link;
    GRAFT_TRY(add_repacking_step(build, &self->base, sizeof *self, scratch_bytes));
    build->open_merge = (weight_only_step *)*place;
    return GRAFT_OK;
  }
  step *head = &build->open_merge->base.base, *kept;
  const size_t named = strlen(head->name) - 1;
  snprintf(head->name + named, sizeof head->name - named, "+%" PRId64 "]", self->product.n);
  credit_step(build, head);
  out->target.buffer->life.first = build->open_merge->first_step;
  build->constant_bytes += self->base.bytes;
  GRAFT_TRY(keep_step(build, &self->base.base, sizeof *self, scratch_bytes, &kept));
  last->merged = (weight_only_step *)kept;
  return GRAFT_OK;
}

graft_status emit_weight_only(builder *build, const gemm_step *expanding, const sdk_chain *b, const sdk_chain *out,
                              bool is_blockwise) {
  const gemm *product = &expanding->product;
  grouped_weights parts = {0};
  sdk_chain chain;
  if (!take_apart(b, &parts))
    return host->fail(GRAFT_BACKEND_ERROR, "these weights are not quantized");
  graft_dtype dtype = b->operands[parts.weights->args[0]].desc.dtype;
  weight_only_step self = {
      .product = *product, .is_blockwise = is_blockwise, .bits = (int)sdk_bits(dtype), .group = parts.group};
  GRAFT_TRY(gemm_step_keep(build, expanding, &self.base.otherwise));
  self.offset = dtype == GRAFT_S4 || dtype == GRAFT_S8 ? (float)(1 << (self.bits - 1)) : 0;
  self.width = (int64_t)cpu.lanes * 32 / self.bits;
  self.base.tasks = self.base.pack_tasks = sdk_ceil_div(product->n, self.width);
  self.base.bytes = sdk_times(self.base.tasks * cpu.lanes * 4, product->k) + 64;
  GRAFT_TRY(plan_parameters(build, &self, b, parts.scales, false));
  GRAFT_TRY(plan_parameters(build, &self, b, parts.zero_points, true));
  GRAFT_TRY(isolate(build, b, parts.weights, 1, &chain, &self.weights));
  repacking_identify(&self.base, is_blockwise ? PACKED_BLOCKWISE : PACKED_WEIGHT_ONLY, &chain, &self.weights);
  NAME_STEP(self.base, "matmul %s*%s [%" PRId64 ",%" PRId64 ",%" PRId64 "]", is_blockwise ? "s8" : "f32",
            host->dtype_name(dtype), product->m, product->k, product->n);
  return add_or_merge(build, &self, b, out);
}
