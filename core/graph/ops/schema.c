#include "core/graph/ops/schema.h"

#include <inttypes.h>
#include <stdio.h>

#define BIT(dtype) (1U << (dtype))
#define FLOATS (BIT(GRAFT_F32) | BIT(GRAFT_BF16) | BIT(GRAFT_F16) | BIT(GRAFT_F64))
#define BYTES (BIT(GRAFT_S8) | BIT(GRAFT_U8))
#define MINIFLOATS (BIT(GRAFT_F8_E5M2) | BIT(GRAFT_F8_E4M3))
#define INDICES (BIT(GRAFT_S32) | BIT(GRAFT_S64))
#define OTHER_INTEGERS (BIT(GRAFT_S16) | BIT(GRAFT_U16) | BIT(GRAFT_U32) | BIT(GRAFT_U64))
#define NIBBLES (BIT(GRAFT_S4) | BIT(GRAFT_U4))

typedef struct port_class {
  char letter;
  bool is_shared; /* all of an op's ports with this letter have one type */
  unsigned dtypes;
} port_class;

static const port_class port_classes[] = {
    {'T', true, FLOATS},
    {'U', true, FLOATS},
    {'C', true, FLOATS | BIT(GRAFT_S32)},
    {'A', true, ~0U},
    {'I', true, BYTES | INDICES | OTHER_INTEGERS | BIT(GRAFT_BOOLEAN)},
    {'x', false, INDICES},
    {'F', false, FLOATS},
    {'N', false, FLOATS | BIT(GRAFT_S32)},
    {'f', false, BIT(GRAFT_F32)},
    {'i', false, BIT(GRAFT_S32)},
    {'l', false, BIT(GRAFT_S64)},
    {'b', false, BIT(GRAFT_BOOLEAN)},
    {'u', false, BIT(GRAFT_U8)},
    {'q', false, BYTES | MINIFLOATS},
    {'Q', false, BYTES | MINIFLOATS | NIBBLES},
    {'z', false, BYTES | NIBBLES | BIT(GRAFT_S32)},
    {'*', false, ~0U},
};
enum { CLASS_COUNT = sizeof port_classes / sizeof *port_classes };

static size_t class_of(char letter) {
  size_t c = 0;
  while (c + 1 < CLASS_COUNT && port_classes[c].letter != letter)
    c++;
  return c;
}

graft_dtype schema_port_type(char letter, graft_dtype dtype) {
  unsigned allowed = port_classes[class_of(letter)].dtypes;
  return allowed & BIT(dtype) ? dtype : (graft_dtype)__builtin_ctz(allowed);
}

static graft_status check_count(const char *ports, size_t count, const char *side) {
  size_t least = strcspn(ports, "|+");
  size_t most = strchr(ports, '+') ? SCHEMA_MAX_PORTS : strlen(ports) - (strchr(ports, '|') != NULL);
  if (count >= least && count <= most)
    return GRAFT_OK;
  if (least == most)
    return FAIL(GRAFT_INVALID_OP, "has %zu %ss, and needs %zu", count, side, least);
  return FAIL(GRAFT_INVALID_OP, "has %zu %ss, and needs %zu to %zu", count, side, least, most);
}

static graft_status refuse_type(const graft_desc *desc, const char *side, size_t port, unsigned allowed) {
  char names[128] = "";
  size_t at = 0;
  for (graft_dtype dtype = GRAFT_F32; graft_dtype_bits(dtype); dtype++)
    if (allowed & BIT(dtype))
      at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", at ? " or " : "", graft_dtype_name(dtype));
  return FAIL(GRAFT_INVALID_TYPE, "%s %zu (tensor %" PRIu64 ") is %s, and must be %s", side, port, desc->id,
              graft_dtype_name(desc->dtype), names);
}

/* `allowed` has a mask for each class, and narrows as shared classes meet their first port. */
static graft_status check_side(const char *ports, const graft_desc *descs, size_t count, const char *side,
                               unsigned *allowed) {
  GRAFT_TRY(check_count(ports, count, side));
  for (size_t i = 0; i < count; i++) {
    ports += *ports == '|';
    size_t c = class_of(*ports);
    if (!(allowed[c] & BIT(descs[i].dtype)))
      return refuse_type(&descs[i], side, i, allowed[c]);
    if (port_classes[c].is_shared)
      allowed[c] = BIT(descs[i].dtype);
    ports += ports[1] != '+';
  }
  return GRAFT_OK;
}

graft_status schema_check_ports(const op_schema *schema, const graft_desc *inputs, size_t input_count,
                                const graft_desc *outputs, size_t output_count) {
  unsigned allowed[CLASS_COUNT];
  for (size_t c = 0; c < CLASS_COUNT; c++)
    allowed[c] = port_classes[c].dtypes;
  GRAFT_TRY(check_side(schema->inputs, inputs, input_count, "input", allowed));
  GRAFT_TRY(check_side(schema->outputs, outputs, output_count, "output", allowed));
  for (size_t i = 0; !schema->infer && i < input_count + output_count; i++) {
    bool is_input = i < input_count;
    size_t port = is_input ? i : i - input_count;
    const graft_desc *desc = is_input ? &inputs[port] : &outputs[port];
    graft_dtype needed = custom_op_port_type(schema, !is_input, port, inputs->dtype);
    if (desc->dtype != needed)
      return refuse_type(desc, is_input ? "input" : "output", port, BIT(needed));
  }
  return GRAFT_OK;
}
