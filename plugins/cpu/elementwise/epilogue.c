/* The chain after a product or a window. The common ones are recognised, and done while the sums are at hand. */
#include "plugins/cpu/elementwise/elementwise.h"
#include "sdk/ir/dequantization.h"

#include <math.h>

/* Takes a chain apart from its result back to the anchor. */
typedef struct peeler {
  const sdk_chain *source;
  const chain_loop *chain;
  bool has_anchor[SDK_CHAIN_MAX];
  int at;
} peeler;

static const sdk_instruction *code_at(const peeler *self, int number) {
  return &self->source->code[number];
}

/* If the current instruction applies this opcode to the sum and one other value, that value's instruction. */
static const sdk_instruction *other_argument(const peeler *self, sdk_opcode opcode) {
  const int *args = code_at(self, self->at)->args;
  if (code_at(self, self->at)->opcode != opcode || self->has_anchor[args[0]] == self->has_anchor[args[1]] ||
      ((opcode == SDK_DIVIDE || opcode == SDK_SUBTRACT) && self->has_anchor[args[1]]))
    return NULL;
  return code_at(self, args[self->has_anchor[args[0]]]);
}

static void peel(peeler *self) {
  const int *args = code_at(self, self->at)->args;
  self->at = args[!self->has_anchor[args[0]]];
}

static void peel_scalar(peeler *self, sdk_opcode opcode, float *out_value) {
  const sdk_instruction *other = other_argument(self, opcode);
  if (other && other->opcode == SDK_SCALAR) {
    *out_value = other->parameters[0];
    peel(self);
  }
}

static bool is_simple_type(graft_dtype dtype) {
  return dtype == GRAFT_F32 || dtype == GRAFT_BF16 || dtype == GRAFT_F16 || dtype == GRAFT_S8 || dtype == GRAFT_U8;
}

static const operand_map *rows_of(const peeler *self, int operand) {
  const operand_map *map = &self->chain->operands[operand];
  return loop_has_rows(self->chain, map) && is_simple_type(map->dtype) ? map : NULL;
}

static const operand_map *peel_vector(peeler *self, sdk_opcode opcode) {
  const sdk_instruction *other = other_argument(self, opcode);
  const operand_map *map = other && other->opcode == SDK_LOAD ? rows_of(self, other->args[0]) : NULL;
  if (!map || loop_row_stride(self->chain, map))
    return NULL;
  peel(self);
  return map;
}

/* One that is known only at run time. */
static const operand_map *peel_number(peeler *self, sdk_opcode opcode) {
  const sdk_instruction *other = other_argument(self, opcode);
  if (!other || other->opcode != SDK_LOAD || !sdk_ref_is_uniform(&self->source->operands[other->args[0]]) ||
      self->chain->operands[other->args[0]].dtype != GRAFT_F32)
    return NULL;
  peel(self);
  return &self->chain->operands[other->args[0]];
}

static void peel_addend(peeler *self, epilogue *found) {
  const sdk_instruction *other = other_argument(self, SDK_ADD);
  if (!other)
    return;
  sdk_scaled_load addend = sdk_scaled_load_of(self->source, other);
  found->addend = addend.operand < 0 ? NULL : rows_of(self, addend.operand);
  if (!found->addend)
    return;
  found->form.addend_scale = addend.scale;
  found->form.addend_zero = addend.zero_point;
  found->form.addend_dtype = found->addend->dtype;
  peel(self);
}

static bool peel_unary(peeler *self, sdk_opcode opcode) {
  const bool is_there = code_at(self, self->at)->opcode == opcode;
  self->at = is_there ? code_at(self, self->at)->args[0] : self->at;
  return is_there;
}

/* Without a zero point, it does not matter when it rounds. */
static void peel_requantization(peeler *self, typed_post_ops *form) {
  peeler trial = *self;
  requantization found = {.step = 1, .scale = 1};
  float zero_points[2] = {0};
  peel_scalar(&trial, SDK_MULTIPLY, &found.scale);
  peel_scalar(&trial, SDK_SUBTRACT, &zero_points[0]);
  if (code_at(&trial, trial.at)->dtype != form->out_dtype || !peel_unary(&trial, SDK_NARROW))
    return;
  peel_scalar(&trial, SDK_ADD, &zero_points[1]);
  const bool rounds_first = peel_unary(&trial, SDK_RINT) || zero_points[1] == 0;
  peel_scalar(&trial, SDK_DIVIDE, &found.step);
  found.nan = -zero_points[0];
  found.low = (form->out_dtype == GRAFT_S8 ? INT8_MIN : 0) - zero_points[0];
  found.high = found.low + UINT8_MAX;
  if (!rounds_first || zero_points[0] != zero_points[1] || zero_points[0] != rintf(zero_points[0]) ||
      fabsf(found.low) > 1024 || !(found.step > 0x1p-60F && found.step < 0x1p60F))
    return;
  form->between = found;
  *self = trial;
}

static bool is_scalar(const peeler *self, int number) {
  return code_at(self, number)->opcode == SDK_SCALAR;
}

static void peel_leaky(peeler *self, cheap_activation *found) {
  const sdk_instruction *select = code_at(self, self->at), *test = code_at(self, select->args[0]);
  peeler below = *self;
  float slope = 1;
  below.at = select->args[2];
  peel_scalar(&below, SDK_MULTIPLY, &slope);
  if (test->opcode != SDK_GREATER_EQUAL || test->args[0] != below.at || select->args[1] != below.at ||
      !is_scalar(self, test->args[1]) || code_at(self, test->args[1])->parameters[0] != 0)
    return;
  *found = (cheap_activation){LEAKY, .slope = slope};
  *self = below;
}

/* `side` says which factor may be the gate. */
static bool peel_hard_gate(peeler *self, int side, cheap_activation *found) {
  const int *factors = code_at(self, self->at)->args;
  cheap_activation gate = {HARD_GATED, .slope = 1, .factor = 1};
  peeler trial = *self;
  trial.at = factors[side];
  peel_scalar(&trial, SDK_MULTIPLY, &gate.factor);
  const sdk_instruction *clamp = code_at(&trial, trial.at);
  if (clamp->parameters[0] != 0 || !peel_unary(&trial, SDK_CLAMP))
    return false;
  gate.limit = clamp->parameters[1];
  const sdk_instruction *line = code_at(&trial, trial.at);
  if (line->opcode == SDK_MULTIPLY_ADD && is_scalar(self, line->args[1]) && is_scalar(self, line->args[2])) {
    gate.slope = code_at(self, line->args[1])->parameters[0];
    gate.shift = code_at(self, line->args[2])->parameters[0];
    trial.at = line->args[0];
  } else {
    peel_scalar(&trial, SDK_ADD, &gate.shift);
  }
  if (trial.at != factors[!side])
    return false;
  *found = gate;
  *self = trial;
  return true;
}

static void peel_activation(peeler *self, cheap_activation *found) {
  const sdk_opcode opcode = code_at(self, self->at)->opcode;
  if (opcode == SDK_SELECT)
    peel_leaky(self, found);
  else if (opcode == SDK_MULTIPLY && !peel_hard_gate(self, 0, found))
    peel_hard_gate(self, 1, found);
}

/* Whether the chain is all within: anchor * scale + bias + (addend - zero) * scale, clamped, / divisor + zero point. */
static bool recognise(const sdk_chain *source, epilogue *found) {
  const chain_loop *chain = &found->chain;
  typed_post_ops *form = &found->form;
  peeler self = {.source = source, .chain = chain, .at = chain->length - 1};
  for (int i = 0; i < chain->length; i++) {
    self.has_anchor[i] = code_at(&self, i)->opcode == SDK_ANCHOR;
    for (int arg = 0; arg < sdk_arity(code_at(&self, i)->opcode); arg++)
      self.has_anchor[i] |= self.has_anchor[code_at(&self, i)->args[arg]];
  }
  *form = (typed_post_ops){.scale = 1,
                           .addend_scale = 1,
                           .low = -INFINITY,
                           .high = INFINITY,
                           .divisor = 1,
                           .out_dtype = chain->target->dtype};
  peel_activation(&self, &found->activation);
  if (sdk_bits(form->out_dtype) == 8) {
    peel_scalar(&self, SDK_ADD, &form->zero_point);
    form->rounds_first = peel_unary(&self, SDK_RINT);
    peel_scalar(&self, SDK_DIVIDE, &form->divisor);
  }
  if (code_at(&self, self.at)->opcode == SDK_CLAMP) {
    form->low = code_at(&self, self.at)->parameters[0];
    form->high = code_at(&self, self.at)->parameters[1];
    self.at = code_at(&self, self.at)->args[0];
  }
  found->bias = peel_vector(&self, SDK_ADD);
  peel_addend(&self, found);
  if (!found->bias && sdk_bits(form->out_dtype) == 8)
    peel_requantization(&self, form);
  if (!found->bias)
    found->bias = peel_vector(&self, SDK_ADD);
  found->scales = peel_vector(&self, SDK_MULTIPLY);
  for (int i = 0; i < 2; i++)
    found->factors[i] = peel_number(&self, SDK_MULTIPLY);
  if (!found->scales)
    peel_scalar(&self, SDK_MULTIPLY, &form->scale);
  form->bias_dtype = found->bias ? found->bias->dtype : GRAFT_F32;
  return code_at(&self, self.at)->opcode == SDK_ANCHOR && (!found->scales || found->scales->dtype == GRAFT_F32);
}

/* The kernel's division needs finite values, and its conversion ones within s32, so bytes are first clamped to a
 * little beyond their range. */
static bool bound_quantization(typed_post_ops *form) {
  float size = fabsf(form->divisor), reach = size * (fabsf(form->zero_point) + 256);
  if (sdk_bits(form->out_dtype) != 8)
    return true;
  form->low = fminf(fmaxf(form->low, -reach), reach);
  form->high = fmaxf(fminf(form->high, reach), -reach);
  return size > 0x1p-60F && reach < 0x1p60F && fabsf(form->zero_point) < 0x1p24F;
}

static bool needs_no_types(const epilogue *self) {
  const typed_post_ops *form = &self->form;
  const bool adds_plainly =
      !self->addend || (form->addend_dtype == GRAFT_F32 && form->addend_scale == 1 && form->addend_zero == 0);
  return form->out_dtype == GRAFT_F32 && form->bias_dtype == GRAFT_F32 && !self->scales && !self->factors[0] &&
         form->scale == 1 && adds_plainly;
}

static graft_status build_epilogue(builder *build, const sdk_chain *chain, int64_t run_rows, bool is_local,
                                   epilogue *out_epilogue) {
  epilogue self = {0};
  GRAFT_TRY(chain_loop_build(build, chain, chain->target.desc.rank - 1, &self.chain));
  const chain_loop *built = &self.chain;
  const bool writes_rows = (is_local || loop_has_rows(built, built->target)) && is_simple_type(built->target->dtype);
  const bool has_one_row_stride = built->rank <= 1 || built->dims[built->rank - 1] % run_rows == 0;
  if (writes_rows && has_one_row_stride && recognise(chain, &self)) {
    self.is_simple = needs_no_types(&self);
    self.is_typed =
        !self.is_simple && !self.activation.kind && built->columns % cpu.lanes == 0 && bound_quantization(&self.form);
  }
  *out_epilogue = self;
  return GRAFT_OK;
}

graft_status epilogue_build(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue) {
  return build_epilogue(build, chain, run_rows, false, out_epilogue);
}

graft_status epilogue_build_local(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue) {
  return build_epilogue(build, chain, run_rows, true, out_epilogue);
}

typed_post_ops epilogue_typed(const epilogue *self, const worker *thread, const region *part) {
  const chain_loop *chain = &self->chain;
  typed_post_ops end = self->form;
  bool is_local = chain->target->buffer < 0;
  end.out = is_local ? part->result : loop_address(chain, chain->target, thread, part->row, part->column);
  end.out_stride = is_local ? part->result_stride : loop_row_stride(chain, chain->target);
  if (self->scales)
    end.scales = loop_address(chain, self->scales, thread, part->row, part->column);
  for (int i = 0; i < 2 && self->factors[i]; i++)
    end.scale *= (float)sdk_load(GRAFT_F32, loop_address(chain, self->factors[i], thread, 0, 0), 0);
  if (self->bias)
    end.bias = loop_address(chain, self->bias, thread, part->row, part->column);
  if (self->addend) {
    end.addend = loop_address(chain, self->addend, thread, part->row, part->column);
    end.addend_stride = loop_row_stride(chain, self->addend);
  }
  return end;
}

post_ops epilogue_post_ops(const epilogue *self, const worker *thread, const region *part) {
  if (!self->is_simple)
    return (post_ops){.out = (float *)part->anchor, .out_stride = part->anchor_stride};
  typed_post_ops end = epilogue_typed(self, thread, part);
  return (post_ops){.bias = (const float *)end.bias,
                    .addend = (const float *)end.addend,
                    .out = (float *)end.out,
                    .addend_stride = end.addend_stride,
                    .out_stride = end.out_stride,
                    .clamps = end.low != -INFINITY || end.high != INFINITY,
                    .low = end.low,
                    .high = end.high,
                    .activation = self->activation};
}

void epilogue_finish(const epilogue *self, const worker *thread, const region *part) {
  if (self->is_typed) {
    typed_post_ops end = epilogue_typed(self, thread, part);
    cpu.elementwise->finish(&end, &(sums_tile){part->anchor, part->anchor_stride, 0, part->rows, 0, part->columns});
  } else if (!self->is_simple) {
    cpu.elementwise->run(&self->chain, thread, part);
  }
}

const char *epilogue_label(const epilogue *self) {
  return self->is_simple || self->is_typed ? "" : " + chain";
}
