/* The variants that a program keeps, and the choice between a range of shapes and exact ones. */
#include "base/array.h"
#include "core/support/settings.h"
#include "program/padding.h"

enum { DEFAULT_MIB = 128 };

typedef struct input_history {
  bool is_seen;
  int64_t first[MOST_INPUT_SIZES];
  unsigned varying_sizes;
} input_history;

static const graft_pass *slow_pass_of(const backend *owner) {
  for (size_t i = 0; owner && i < owner->offers.pass_count; i++)
    if (owner->offers.passes[i].flags & GRAFT_PASS_SLOW)
      return &owner->offers.passes[i];
  return NULL;
}

/* One of several backends of the host shows only once it has taken ops. */
graft_status store_start(graft_program *program) {
  program->slow_pass = slow_pass_of(program->engine->owner ? program->engine->owner : program->engine->only);
  size_t mib = DEFAULT_MIB;
  GRAFT_TRY(setting_count("GRAFT_PROGRAM_CAPACITY", 0, SIZE_MAX >> 20, &mib));
  program->capacity = mib << 20;
  program->history = array_create(program->input_count, sizeof *program->history);
  return program->history ? GRAFT_OK : FAIL_MEMORY();
}

/* A fork may have cut another thread off while it reordered the variants. They are given up then. */
static void lock(graft_program *program) {
  if (mutex_lock(&program->store_lock))
    memset(program->variants, 0, sizeof program->variants);
}

/* A part has no parts. NOLINTNEXTLINE(misc-no-recursion) */
graft_status graft_program_set_shape_policy(graft_program *program, graft_shape_policy policy) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  if (policy != GRAFT_SHAPES_AUTO && policy != GRAFT_SHAPES_EXACT && policy != GRAFT_SHAPES_RANGES)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%d is no policy for shapes", (int)policy);
  lock(program);
  for (size_t i = 0; i < PROGRAM_VARIANTS && policy != program->shape_policy; i++) {
    variant_release(program->variants[i]);
    program->variants[i] = NULL;
  }
  program->shape_policy = policy;
  mutex_unlock(&program->store_lock);
  for (uint32_t i = 0; program->source && i < program->source->part_count; i++)
    GRAFT_TRY(graft_program_set_shape_policy(program->source->parts[i], policy));
  return GRAFT_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): a part has no parts */
graft_status graft_program_set_math_mode(graft_program *program, graft_math_mode mode) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  if (!graft_math_mode_name(mode))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%d is no math mode", (int)mode);
  if (!program->source)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a graph has a math mode of its own, which is \"fpmath_mode\" in JSON");
  lock(program);
  const bool is_late = program->has_compiled && mode != program->math_mode;
  program->math_mode = is_late ? program->math_mode : mode;
  mutex_unlock(&program->store_lock);
  if (is_late)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the math mode cannot change once a model has been compiled");
  for (uint32_t i = 0; i < program->source->part_count; i++)
    GRAFT_TRY(graft_program_set_math_mode(program->source->parts[i], mode));
  return GRAFT_OK;
}

bool store_settles_shapes(graft_program *program) {
  lock(program);
  const bool settles = program->shape_policy == GRAFT_SHAPES_AUTO && !program->slow_pass;
  mutex_unlock(&program->store_lock);
  return settles;
}

/* The last falls out if it is not the one that moves. */
static variant *move_to_front(graft_program *program, size_t at, variant *found) {
  memmove(program->variants + 1, program->variants, at * sizeof(variant *));
  program->variants[0] = found;
  return object_retain(found);
}

static variant *find(graft_program *program, binding *const *bindings, bool is_exact) {
  int64_t sizes[MOST_SIZES];
  variant **kept = program->variants;
  for (size_t at = 0; at < PROGRAM_VARIANTS && kept[at]; at++)
    if (!(is_exact && variant_has_padding(kept[at])) && variant_suits(kept[at], bindings, sizes))
      return move_to_front(program, at, kept[at]);
  return NULL;
}

/* The newest stays in any case. Those that go are put into `dropped`, to be released outside the lock. */
static void insert(graft_program *program, variant *added, variant **dropped) {
  variant **kept = program->variants;
  size_t total = added->bytes;
  dropped[0] = kept[PROGRAM_VARIANTS - 1];
  move_to_front(program, PROGRAM_VARIANTS - 1, added);
  for (size_t at = 1; at < PROGRAM_VARIANTS && kept[at]; at++)
    if ((total += kept[at]->bytes) > program->capacity) {
      dropped[at] = kept[at];
      kept[at] = NULL;
    }
}

/* Gives a bit for each size that it has. */
static unsigned note_sizes(input_history *history, const binding *bound, bool decides_shapes) {
  unsigned present = 0;
  for (int i = 0; i < (decides_shapes ? MOST_INPUT_SIZES : FIRST_ELEMENT); i++) {
    const int64_t size = source_input_size(&bound->desc, bound->data, i);
    history->first[i] = history->is_seen ? history->first[i] : size;
    history->varying_sizes |= (unsigned)(size != history->first[i]) << i;
    present |= (unsigned)(size >= 0) << i;
  }
  history->is_seen = true;
  return present;
}

static void describe_inputs(graft_program *program, binding *const *bindings, bool is_exact, source_input *inputs) {
  for (uint32_t i = 0; i < program->input_count; i++) {
    if (!bindings[i])
      continue;
    const unsigned present = note_sizes(&program->history[i], bindings[i], port_has(program, i, PORT_DECIDES_SHAPES));
    inputs[i] = (source_input){true, bindings[i]->desc, bindings[i]->data, 0};
    if (!is_exact && program->shape_policy != GRAFT_SHAPES_EXACT)
      inputs[i].varying_sizes = present & (program->shape_policy == GRAFT_SHAPES_RANGES || program->slow_pass
                                               ? ~0U
                                               : program->history[i].varying_sizes);
  }
}

/* A range may fail where the shapes themselves do not: by its memory, or on a backend that declines its masks. */
static graft_status create(graft_program *program, binding *const *bindings, source_request *request,
                           source_input *inputs, variant **out_variant) {
  int64_t sizes[MOST_SIZES];
  bool has_range = false;
  for (uint32_t i = 0; i < program->input_count && program->source; i++)
    has_range |= inputs[i].varying_sizes != 0;
  graft_status status = variant_create(program, bindings, request, out_variant);
  if (!has_range ||
      (status == GRAFT_OK && (!variant_has_padding(*out_variant) || variant_suits(*out_variant, bindings, sizes))))
    return status;
  if (status == GRAFT_OK)
    variant_release(*out_variant);
  for (uint32_t i = 0; i < program->input_count; i++)
    inputs[i].varying_sizes = 0;
  return variant_create(program, bindings, request, out_variant);
}

static bool skips_padding(const plan *whole) {
  const plan_stage *largest = whole->stages;
  for (size_t i = 1; i < whole->stage_count; i++)
    if (whole->stages[i].graph->view.node_count > largest->graph->view.node_count)
      largest = &whole->stages[i];
  return largest && largest->pass->flags & GRAFT_PASS_EXTENTS;
}

/* Two threads that want the same both compile it, so that neither waits, and the first to finish has its kept. */
static void keep(graft_program *program, binding *const *bindings, bool is_exact, variant *made) {
  variant *dropped[PROGRAM_VARIANTS] = {0};
  lock(program);
  program->is_padding_cheap = skips_padding(made->whole);
  for (size_t i = 0; i < made->whole->stage_count && !program->slow_pass; i++)
    if (made->whole->stages[i].pass->flags & GRAFT_PASS_SLOW)
      program->slow_pass = made->whole->stages[i].pass;
  if (!(dropped[0] = find(program, bindings, is_exact)))
    insert(program, made, dropped);
  mutex_unlock(&program->store_lock);
  for (size_t i = 0; i < PROGRAM_VARIANTS; i++)
    variant_release(dropped[i]);
}

static graft_status add(graft_program *program, binding *const *bindings, bool is_exact, source_input *inputs,
                        bool *skips, variant **out_variant) {
  for (uint32_t i = 0; i < program->view.output_count; i++)
    skips[i] = binding_skips(bindings[program->input_count + i]);
  lock(program);
  describe_inputs(program, bindings, is_exact, inputs);
  source_request request = {inputs,
                            skips,
                            program->is_padding_cheap,
                            program->engine->devices != NULL,
                            program->math_mode,
                            program->slow_pass};
  program->has_compiled = true;
  mutex_unlock(&program->store_lock);
  variant *made;
  GRAFT_TRY(create(program, bindings, &request, inputs, &made));
  keep(program, bindings, is_exact, made);
  *out_variant = made;
  return GRAFT_OK;
}

graft_status store_get(graft_program *program, binding *const *bindings, bool is_exact, variant **out_variant) {
  lock(program);
  *out_variant = find(program, bindings, is_exact);
  mutex_unlock(&program->store_lock);
  if (*out_variant)
    return GRAFT_OK;
  source_input *inputs = array_create(program->input_count, sizeof *inputs);
  bool *skips = array_create(program->view.output_count, sizeof *skips);
  const graft_status status =
      inputs && skips ? add(program, bindings, is_exact, inputs, skips, out_variant) : FAIL_MEMORY();
  free(inputs);
  free(skips);
  return status;
}

void store_free(graft_program *program) {
  lock(program);
  for (size_t i = 0; i < PROGRAM_VARIANTS; i++)
    variant_release(program->variants[i]);
  mutex_unlock(&program->store_lock);
  free(program->history);
}
