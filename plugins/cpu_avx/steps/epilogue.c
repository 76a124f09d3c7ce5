/* The chain after a product or a window. The common ones are recognised, and done while the sums are at hand. */
#include "plugins/cpu_avx/steps/steps.h"

#include <math.h>

/* Takes a chain apart from its result back to the anchor. */
typedef struct peeler {
  const program *chain;
  bool has_anchor[SDK_CHAIN_MAX];
  int at;
} peeler;

static const sdk_instruction *code_at(const peeler *self, int number) {
  return &self->chain->code[number].instruction;
}

/* If the current instruction applies this opcode to the sum and one other value, that value's instruction. */
static const sdk_instruction *other_argument(const peeler *self, sdk_opcode opcode) {
  const int *args = code_at(self, self->at)->args;
  if (code_at(self, self->at)->opcode != opcode || self->has_anchor[args[0]] == self->has_anchor[args[1]] ||
      (opcode == SDK_DIVIDE && self->has_anchor[args[1]]))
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

static const operand_map *loaded_rows(const peeler *self, const sdk_instruction *load) {
  const operand_map *map = load && load->opcode == SDK_LOAD ? &self->chain->operands[load->args[0]] : NULL;
  return map && program_has_rows(self->chain, map) && is_simple_type(map->dtype) ? map : NULL;
}

static const operand_map *peel_vector(peeler *self, sdk_opcode opcode) {
  const operand_map *map = loaded_rows(self, other_argument(self, opcode));
  if (!map || program_row_stride(self->chain, map))
    return NULL;
  peel(self);
  return map;
}

/* Looks through "value OPCODE scalar". */
static const sdk_instruction *before_scalar(const peeler *self, const sdk_instruction *value, sdk_opcode opcode,
                                            float *out_scalar) {
  if (!value || value->opcode != opcode || code_at(self, value->args[1])->opcode != SDK_SCALAR)
    return value;
  *out_scalar = code_at(self, value->args[1])->parameters[0];
  return code_at(self, value->args[0]);
}

static void peel_addend(peeler *self, epilogue *found) {
  float scale = 1, zero = 0;
  const sdk_instruction *value = before_scalar(self, other_argument(self, SDK_ADD), SDK_MULTIPLY, &scale);
  found->addend = loaded_rows(self, before_scalar(self, value, SDK_SUBTRACT, &zero));
  if (!found->addend)
    return;
  found->form.addend_scale = scale;
  found->form.addend_zero = zero;
  found->form.addend_dtype = found->addend->dtype;
  peel(self);
}

/* Whether the chain is all within: anchor * scale + bias + (addend - zero) * scale, clamped, / divisor + zero point. */
static bool recognise(epilogue *found) {
  const program *chain = &found->chain;
  typed_tail *form = &found->form;
  peeler self = {.chain = chain, .at = chain->length - 1};
  for (int i = 0; i < chain->length; i++) {
    self.has_anchor[i] = code_at(&self, i)->opcode == SDK_ANCHOR;
    for (int arg = 0; arg < sdk_arity(code_at(&self, i)->opcode); arg++)
      self.has_anchor[i] |= self.has_anchor[code_at(&self, i)->args[arg]];
  }
  *form = (typed_tail){.scale = 1,
                       .addend_scale = 1,
                       .low = -INFINITY,
                       .high = INFINITY,
                       .divisor = 1,
                       .out_dtype = chain->target->dtype};
  if (sdk_bits(form->out_dtype) == 8) {
    peel_scalar(&self, SDK_ADD, &form->zero_point);
    peel_scalar(&self, SDK_DIVIDE, &form->divisor);
  }
  if (code_at(&self, self.at)->opcode == SDK_CLAMP) {
    form->low = code_at(&self, self.at)->parameters[0];
    form->high = code_at(&self, self.at)->parameters[1];
    self.at = code_at(&self, self.at)->args[0];
  }
  found->bias = peel_vector(&self, SDK_ADD);
  peel_addend(&self, found);
  if (!found->bias)
    found->bias = peel_vector(&self, SDK_ADD);
  found->scales = peel_vector(&self, SDK_MULTIPLY);
  if (!found->scales)
    peel_scalar(&self, SDK_MULTIPLY, &form->scale);
  form->bias_dtype = found->bias ? found->bias->dtype : GRAFT_F32;
  return code_at(&self, self.at)->opcode == SDK_ANCHOR && (!found->scales || found->scales->dtype == GRAFT_F32);
}

/* The kernel's division needs finite values, and its conversion ones within s32, so bytes are first clamped to a
 * little beyond their range. */
static bool bound_quantization(typed_tail *form) {
  float size = fabsf(form->divisor), reach = size * (fabsf(form->zero_point) + 256);
  if (sdk_bits(form->out_dtype) != 8)
    return true;
  form->low = fminf(fmaxf(form->low, -reach), reach);
  form->high = fmaxf(fminf(form->high, reach), -reach);
  return size > 0x1p-60F && reach < 0x1p60F && fabsf(form->zero_point) < 0x1p24F;
}

static graft_status build_epilogue(builder *build, const sdk_chain *chain, int64_t run_rows, bool is_local,
                                   epilogue *out_epilogue) {
  epilogue self = {0};
  GRAFT_TRY(program_build(build, chain, chain->target.desc.rank - 1, &self.chain));
  const program *built = &self.chain;
  const typed_tail *form = &self.form;
  if ((is_local || program_has_rows(built, built->target)) && is_simple_type(built->target->dtype) &&
      (built->rank <= 1 || built->dims[built->rank - 1] % run_rows == 0) && recognise(&self)) {
    self.is_tail =
        form->out_dtype == GRAFT_F32 && form->bias_dtype == GRAFT_F32 && !self.scales && form->scale == 1 &&
        (!self.addend || (form->addend_dtype == GRAFT_F32 && form->addend_scale == 1 && form->addend_zero == 0));
    self.is_typed = !self.is_tail && built->columns % cpu.kernels->lanes == 0 && bound_quantization(&self.form);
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

typed_tail epilogue_typed(const epilogue *self, const worker *thread, const region *part) {
  const program *chain = &self->chain;
  typed_tail end = self->form;
  bool is_local = chain->target->buffer < 0;
  end.out = is_local ? part->result : program_address(chain, chain->target, thread, part->row, part->column);
  end.out_stride = is_local ? part->result_stride : program_row_stride(chain, chain->target);
  if (self->scales)
    end.scales = program_address(chain, self->scales, thread, part->row, part->column);
  if (self->bias)
    end.bias = program_address(chain, self->bias, thread, part->row, part->column);
  if (self->addend) {
    end.addend = program_address(chain, self->addend, thread, part->row, part->column);
    end.addend_stride = program_row_stride(chain, self->addend);
  }
  return end;
}

tail epilogue_tail(const epilogue *self, const worker *thread, const region *part) {
  if (!self->is_tail)
    return (tail){.out = (float *)part->anchor, .out_stride = part->anchor_stride};
  typed_tail end = epilogue_typed(self, thread, part);
  return (tail){.bias = (const float *)end.bias,
                .addend = (const float *)end.addend,
                .out = (float *)end.out,
                .addend_stride = end.addend_stride,
                .out_stride = end.out_stride,
                .clamps = end.low != -INFINITY || end.high != INFINITY,
                .low = end.low,
                .high = end.high};
}

void epilogue_finish(const epilogue *self, const worker *thread, const region *part) {
  if (self->is_typed) {
    typed_tail end = epilogue_typed(self, thread, part);
    cpu.kernels->finish(&end, &(sums_tile){part->anchor, part->anchor_stride, 0, part->rows, 0, part->columns});
  } else if (!self->is_tail) {
    cpu.kernels->run(&self->chain, thread, part);
  }
}

const char *epilogue_label(const epilogue *self) {
  return self->is_tail || self->is_typed ? "" : " + chain";
}
