/* Faults of an accelerator's compiler and driver. */
#include "tests/conform/faults.h"

enum { MOST_PORTS = 64 };

typedef struct wrapped {
  loaded_program *code;
  const graft_view *view;
  graft_constant lent[MOST_PORTS];
  int64_t first_scalars[MOST_PORTS], first_extent;
  graft_inplace_pair pair;
  bool has_run;
} wrapped;

static void spoil_step(chip_step *step, chip_tensor *tensors, sdk_instruction *code) {
  graft_desc *target = &tensors[step->first_tensor].desc;
  int64_t *length = target->rank ? &target->dims[target->rank - 1] : &(int64_t){0};
  const bool is_plain_chain = step->primitive == IR_MAP && *length > 16;
  if (has_fault("no-tail") && is_plain_chain)
    *length -= *length % 8;
  if (has_fault("whole-vectors") && is_plain_chain)
    *length = sdk_round_up(*length, 8);
  if (has_fault("fixed-epsilon"))
    step->epsilon = 1e-5F;
  for (sdk_instruction *each = code + step->first_instruction;
       each < code + step->first_instruction + step->instruction_count; each++) {
    if (has_fault("rough-gelu") && each->opcode == SDK_GELU_ERF)
      each->opcode = SDK_GELU_TANH;
    if (has_fault("swapped-epilogue") && step->primitive == IR_MATMUL && each->opcode == SDK_SUBTRACT)
      *each = (sdk_instruction){.opcode = SDK_SUBTRACT, .args = {each->args[1], each->args[0]}};
  }
}

static void forget_strides(const wrapped *self) {
  const array *sections = self->code->program.sections;
  for (size_t i = 0; i < sections[TENSORS].bytes / sizeof(chip_tensor); i++) {
    chip_tensor *tensor = (chip_tensor *)sections[TENSORS].items + i;
    const chip_buffer *buffer =
        tensor->buffer == NO_BUFFER ? NULL : (chip_buffer *)sections[BUFFERS].items + tensor->buffer;
    if (buffer && buffer->kind == SDK_INPUT &&
        sdk_same_shape(&tensor->desc, &self->view->tensors[self->view->inputs[buffer->port]]) &&
        graft_node_attr(self->view->nodes[0], "alpha").count)
      sdk_make_dense(&tensor->desc);
  }
}

/* Some faults of a run show only in what it is given. */
static void spoil_run(wrapped *self, graft_run *run, graft_buffer *inputs, int64_t *extents) {
  for (uint32_t i = 0; i < self->view->input_count; i++) {
    const graft_desc *desc = &self->view->tensors[self->view->inputs[i]];
    inputs[i] = run->inputs[i];
    if (has_fault("no-offsets"))
      inputs[i].offset = 0;
    if (has_fault("stale-scalars") && desc->property == GRAFT_HOST_SCALAR && !self->has_run)
      memcpy(&self->first_scalars[i], graft_buffer_pointer(inputs[i]), sdk_bits(desc->dtype) / 8);
    if (has_fault("stale-scalars") && desc->property == GRAFT_HOST_SCALAR)
      inputs[i] = (graft_buffer){&self->first_scalars[i], 0};
    if (has_fault("late-bake") && self->code->weights[i] && !self->has_run)
      driver_devices.write(run->device, (graft_buffer){self->code->weights[i], 0}, self->lent[i].data,
                           self->lent[i].bytes);
  }
  run->inputs = inputs;
  if (self->code->extent_count) {
    self->first_extent = self->has_run ? self->first_extent : run->extents[0];
    extents[0] = has_fault("first-extent") ? self->first_extent : run->extents[0] - has_fault("short-extent");
    run->extents = extents;
  }
  if (has_fault("no-waits"))
    run->wait_count = 0;
  self->has_run = true;
}

static graft_status execute(const void *state, const graft_run *given) {
  static loaded_program nothing = {.references = 1};
  wrapped *self = (wrapped *)state;
  graft_run run = *given;
  graft_buffer inputs[MOST_PORTS];
  int64_t extents[1];
  spoil_run(self, &run, inputs, extents);
  if (has_fault("early-event") && run.out_event) { /* from a queue that has nothing to do */
    static void *idle;
    graft_run empty = {sizeof empty, .out_event = run.out_event};
    if (!idle)
      GRAFT_TRY(driver_devices.stream_create(run.device, &idle));
    empty.stream = idle;
    run.out_event = NULL;
    GRAFT_TRY(driver_execute(&nothing, &empty));
  }
  return driver_execute(self->code, &run);
}

static void destroy(void *state) {
  wrapped *self = state;
  if (has_fault("early-free")) {
    array *steps = &self->code->program.sections[STEPS];
    memset(steps->items, 0, steps->bytes);
    steps->bytes = 0;
  }
  if (!has_fault("leak"))
    driver_unload(self->code);
  free(self);
}

static graft_status wrap(const graft_compile_args *args, graft_executable *executable) {
  const graft_view *view = args->view;
  wrapped *self = calloc(1, sizeof *self);
  if (!self && !has_fault("unchecked-malloc")) {
    driver_unload(executable->state);
    return core->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  }
  self->code = executable->state; /* NOLINT(clang-analyzer-core.NullDereference): that is the fault */
  self->view = view;
  memcpy(self->lent, args->constants, view->input_count * sizeof *self->lent);
  self->pair =
      (graft_inplace_pair){view->tensors[view->inputs[view->input_count - 1]].id, view->tensors[view->outputs[0]].id};
  executable->state = self;
  executable->execute = execute;
  executable->destroy = destroy;
  return GRAFT_OK;
}

static graft_status compile(void *state, const graft_compile_args *given, graft_executable *executable) {
  graft_compile_args args = *given;
  graft_constant constants[MOST_PORTS] = {0};
  for (uint32_t i = 0; i < args.view->input_count && !has_fault("no-bake"); i++) {
    constants[i] = given->constants[i];
    if (has_fault("bake-by-address"))
      memcpy(memset(constants[i].digest, 0, sizeof constants[i].digest), &constants[i].data, sizeof(void *));
  }
  args.constants = constants;
  GRAFT_TRY(sound_pass.compile(state, &args, executable));
  GRAFT_TRY(wrap(&args, executable));
  wrapped *self = executable->state;
  const array *sections = self->code->program.sections;
  for (size_t i = 0; i < sections[STEPS].bytes / sizeof(chip_step); i++)
    spoil_step((chip_step *)sections[STEPS].items + i, sections[TENSORS].items, sections[INSTRUCTIONS].items);
  if (has_fault("dense-only"))
    forget_strides(self);
  if (has_fault("small-scratch"))
    executable->scratch_bytes -= executable->scratch_bytes > 64 ? 64 : 0;
  if (has_fault("wrong-pair") && sdk_is(args.view->nodes[0], "MatMul")) {
    executable->inplace = &self->pair;
    executable->inplace_count = 1;
  }
  return GRAFT_OK;
}

static graft_status save(const void *state, graft_saver *saver) {
  const wrapped *self = state;
  loaded_program copy = *self->code;
  graft_status (*const entry)(const void *, const graft_run *) = execute;
  static const char zeros[4096];
  if (has_fault("unsaved-tables") && copy.program.sections[TABLES].bytes <= sizeof zeros)
    copy.program.sections[TABLES].items = (void *)zeros;
  GRAFT_TRY(core->save(saver, &entry, sizeof entry));
  return sound_pass.save(&copy, saver);
}

static graft_status load(void *state, const graft_compile_args *args, const void *saved, size_t bytes,
                         graft_executable *executable) {
  const size_t skipped = sizeof executable->execute;
  GRAFT_TRY(sound_pass.load(state, args, (const char *)saved + skipped, bytes - skipped, executable));
  GRAFT_TRY(wrap(args, executable));
  if (has_fault("saved-pointer"))
    memcpy(&executable->execute, saved, skipped);
  return GRAFT_OK;
}

void spoil_device_pass(graft_pass *pass) {
  pass->compile = compile;
  pass->save = save;
  pass->load = load;
}

static graft_status wait_badly(void *stream) {
  if (has_fault("silent-index"))
    driver_devices.stream_wait(stream);
  return GRAFT_OK;
}

static void destroy_stream(void *stream) {
  driver_devices.stream_wait(stream);
  driver_devices.stream_destroy(stream);
}

void spoil_devices(graft_devices *devices) {
  devices->stream_destroy = destroy_stream;
  if (has_fault("silent-index") || has_fault("early-wait"))
    devices->stream_wait = wait_badly;
}

static graft_status allocate(void *device, size_t bytes, graft_memory_use use, void **out_memory) {
  const graft_status status = driver_allocator.allocate(device, bytes, use, out_memory);
  return status != GRAFT_OK && has_fault("wrong-status") ? core->fail(GRAFT_BACKEND_ERROR, "error -12") : status;
}

void spoil_allocator(graft_allocator *allocator) {
  allocator->allocate = allocate;
}
