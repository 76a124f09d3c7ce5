/* Completes an embedded shader: its chains become straight code, and it asks for the modes that GLSL cannot ask for. */
#include "plugins/gpu_vulkan/vk.h"
#include "sdk/gpu/chains.h"

enum {
  OP_NAME = 5,
  OP_EXTENSION = 10,
  OP_ENTRY_POINT = 15,
  OP_EXECUTION_MODE = 16,
  OP_CAPABILITY = 17,
  OP_CONSTANT = 43,
  OP_FUNCTION = 54,
  OP_FUNCTION_END = 56,
  OP_FUNCTION_CALL = 57,
  OP_LABEL = 248,
  OP_RETURN_VALUE = 254
};
enum { DENORM_PRESERVE = 4459, INF_NAN_PRESERVE = 4461, CAPABILITY_OF_MODE = 5 };
enum { BOUND_WORD = 3, HEADER_WORDS = 5, MOST_ARGUMENTS = 7 };
#define OPCODE(at) (*(at)&0xffff)
#define NEXT(at) ((at) + (*(at) >> 16))

/* The new module is written in two parts at once, as all constants come before all functions. */
typedef struct module {
  const gpu_variant *variant;
  const uint32_t *first, *names, *functions, *end; /* in the given one */
  uint32_t *declared, *defined;                    /* where each part goes on */
  uint32_t bound;
} module;

static void put(uint32_t **at, uint32_t opcode, const uint32_t *operands, size_t count) {
  **at = (uint32_t)(count + 1) << 16 | opcode;
  *at = mempcpy(*at + 1, operands, count * sizeof *operands);
}
#define PUT(at, opcode, ...)                                                                                           \
  put(at, opcode, (uint32_t[]){__VA_ARGS__}, sizeof(uint32_t[]){__VA_ARGS__} / sizeof(uint32_t))

static void copy(uint32_t **at, const uint32_t *first, const uint32_t *end) {
  *at = mempcpy(*at, first, (size_t)(end - first) * sizeof *first);
}

static const uint32_t *find(const uint32_t *at, uint32_t opcode) {
  while (OPCODE(at) != opcode)
    at = NEXT(at);
  return at;
}

/* glslang names a function with its signature. */
static uint32_t function_named(const module *self, const char *stem) {
  char name[32];
  const int length = snprintf(name, sizeof name, "%s(", stem);
  for (const uint32_t *at = self->names; at < self->functions && OPCODE(at) <= OP_NAME + 1; at = NEXT(at))
    if (OPCODE(at) == OP_NAME && strncmp((const char *)(at + 2), name, (size_t)length) == 0)
      return at[1];
  return 0;
}

/* `function` is the stub's start, which its parameters follow with three words each. */
static void define_chain(module *self, const uint32_t *function, int chain, bool is_run) {
  const uint32_t *parameters = NEXT(function);
  uint32_t values[STEP_COUNT], result = parameters[3 * GPU_ANCHOR + 2];
  copy(&self->defined, function, NEXT(find(function, OP_LABEL)));
  for (int i = 0; i < gpu_chain_length(self->variant, chain); i++) {
    const gpu_call call = gpu_chain_call(self->variant, chain, i, is_run);
    uint32_t operands[3 + MOST_ARGUMENTS] = {function[1], self->bound++, function_named(self, call.name)};
    for (int n = 0; n < call.count; n++) {
      const gpu_call_argument arg = call.args[n];
      operands[3 + n] = arg.kind == GPU_NUMBER      ? self->bound++
                        : arg.kind == GPU_PARAMETER ? parameters[3 * arg.value + 2]
                                                    : values[arg.value];
      if (arg.kind == GPU_NUMBER)
        PUT(&self->declared, OP_CONSTANT, parameters[1], operands[3 + n], (uint32_t)arg.value);
    }
    put(&self->defined, OP_FUNCTION_CALL, operands, 3 + (size_t)call.count);
    values[i] = result = operands[1];
  }
  PUT(&self->defined, OP_RETURN_VALUE, result);
  *self->defined++ = 1 << 16 | OP_FUNCTION_END;
}

static void define_functions(module *self) {
  uint32_t stubs[2 * CHAIN_COUNT];
  for (int i = 0; i < 2 * CHAIN_COUNT; i++) {
    char name[16];
    snprintf(name, sizeof name, i % 2 ? "chain_run_%d" : "chain_%d", i / 2);
    stubs[i] = function_named(self, name);
  }
  for (const uint32_t *at = self->functions, *next; at < self->end; at = next) {
    int stub = 0;
    while (stub < 2 * CHAIN_COUNT && stubs[stub] != at[2])
      stub++;
    next = find(at, OP_FUNCTION_END) + 1;
    if (stub < 2 * CHAIN_COUNT)
      define_chain(self, at, stub / 2, stub % 2);
    else
      copy(&self->defined, at, next);
  }
}

/* Without these modes a compiler may assume that masks and NaNs do not occur, and may flush subnormal halves. A module
 * has its capabilities first, then extensions, and the modes of an entry point right after that. */
static void declare(module *self, const VkPhysicalDeviceFloatControlsProperties *controls) {
  static const union {
    char text[24];
    uint32_t words[6];
  } extension = {"SPV_KHR_float_controls"};
  const bool has_halves = strcmp(self->variant->family, "halves") == 0 || strcmp(self->variant->family, "heads") == 0;
  const bool is_independent = controls->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  const uint32_t modes[][3] = {
      {controls->shaderSignedZeroInfNanPreserveFloat32, INF_NAN_PRESERVE, 32},
      {has_halves && controls->shaderSignedZeroInfNanPreserveFloat16, INF_NAN_PRESERVE, 16},
      {has_halves && is_independent && controls->shaderDenormPreserveFloat16, DENORM_PRESERVE, 16}};
  const uint32_t *extensions = self->first + HEADER_WORDS, *entry = find(extensions, OP_ENTRY_POINT);
  while (OPCODE(extensions) == OP_CAPABILITY)
    extensions = NEXT(extensions);
  copy(&self->declared, self->first, extensions);
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
    if (modes[i][0])
      PUT(&self->declared, OP_CAPABILITY, modes[i][1] + CAPABILITY_OF_MODE);
  if (modes[0][0] || modes[1][0] || modes[2][0])
    put(&self->declared, OP_EXTENSION, extension.words, sizeof extension.words / sizeof *extension.words);
  copy(&self->declared, extensions, NEXT(entry));
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
    if (modes[i][0])
      PUT(&self->declared, OP_EXECUTION_MODE, entry[2], modes[i][1], modes[i][2]);
  copy(&self->declared, NEXT(entry), self->functions);
}

uint32_t *vk_write_module(const vk_device *device, const gpu_variant *variant, size_t *out_bytes) {
  enum { MOST_ADDED = 2 * STEP_COUNT * 4 * MOST_ARGUMENTS }; /* words, in either part */
  const sdk_file *file = sdk_file_named(variant->family, device->shader_suffix);
  const uint32_t *first = (const uint32_t *)file->data, *names = find(first + HEADER_WORDS, OP_NAME);
  uint32_t *words = malloc(file->bytes + sizeof *words * 2 * MOST_ADDED);
  if (!words)
    return NULL;
  module self = {
      variant,          first, names, find(names, OP_FUNCTION), first + file->bytes / sizeof *first, words, NULL,
      first[BOUND_WORD]};
  uint32_t *functions = self.defined = words + (self.functions - first) + MOST_ADDED;
  declare(&self, &device->controls);
  define_functions(&self);
  memmove(self.declared, functions, (size_t)(self.defined - functions) * sizeof *words);
  words[BOUND_WORD] = self.bound;
  *out_bytes = (size_t)(self.declared - words + (self.defined - functions)) * sizeof *words;
  return words;
}
