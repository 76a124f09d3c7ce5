/* protobuf-c copies every field, and recurses without a limit. So it gets a copy of the file that has only the fields
 * that it knows, has raw tensor data replaced by its place in the file, and keeps to the limits. */
#include "frontends/onnx/load/wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { RAW_DATA = 9, RAW_OFFSET = 1000, RAW_LENGTH = 1001, LENGTH_BYTES = 5 };

typedef struct span {
  const uint8_t *at, *end;
} span;

typedef struct copier {
  const uint8_t *file;
  uint8_t *out;
  size_t length, capacity, node_count;
} copier;

static graft_status refuse_memory(void) {
  graft_fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  return GRAFT_OUT_OF_MEMORY;
}

static graft_status put(copier *self, const void *bytes, size_t count) {
  if (self->length + count > INT32_MAX)
    return graft_fail(GRAFT_INVALID_FILE, "the model's structure is larger than 2 GiB");
  if (count > self->capacity - self->length || !self->out) {
    size_t capacity = 2 * self->length + count + 4096;
    uint8_t *grown = realloc(self->out, capacity);
    if (!grown)
      return refuse_memory();
    self->out = grown;
    self->capacity = capacity;
  }
  memcpy(self->out + self->length, bytes, count);
  self->length += count;
  return GRAFT_OK;
}

/* Two bytes hold any field's number here. */
static graft_status put_tag(copier *self, unsigned field, unsigned wire_type) {
  const uint8_t tag[] = {(uint8_t)(field << 3 | wire_type | 0x80), (uint8_t)(field >> 4)};
  return put(self, tag, sizeof tag);
}

static graft_status put_fixed(copier *self, unsigned field, uint64_t value) {
  GRAFT_TRY(put_tag(self, field, FIXED64));
  return put(self, &value, sizeof value);
}

static bool take_varint(span *text, uint64_t *out_value) {
  *out_value = 0;
  for (int shift = 0; shift < 64 && text->at < text->end; shift += 7) {
    *out_value |= (uint64_t)(*text->at & 0x7f) << shift;
    if (*text->at++ < 0x80)
      return true;
  }
  return false;
}

/* `out_content` is what follows the tag, and the length if there is one. */
static graft_status take_field(const copier *self, span *text, uint64_t *out_tag, span *out_content) {
  size_t position = (size_t)(text->at - self->file);
  uint64_t length = 0, ignored;
  bool is_valid = take_varint(text, out_tag) && *out_tag >> 3 && *out_tag <= UINT32_MAX;
  if (*out_tag % 8 == FIXED32 || *out_tag % 8 == FIXED64)
    length = *out_tag % 8 == FIXED32 ? 4 : 8;
  else if (*out_tag % 8 == VARINT || *out_tag % 8 == DELIMITED)
    is_valid = is_valid && take_varint(text, *out_tag % 8 == VARINT ? &ignored : &length);
  else
    is_valid = false;
  size_t left = (size_t)(text->end - text->at);
  *out_content = (span){text->at, text->at + (length < left ? length : left)};
  text->at = out_content->end;
  if (!is_valid)
    return graft_fail(GRAFT_INVALID_FILE, "not an ONNX model, or one that is damaged or cut short at byte %zu",
                      position);
  if (length > left)
    return graft_fail(GRAFT_INVALID_FILE,
                      "cut short, or no ONNX model: the field at byte %zu needs %" PRIu64 " bytes, and %zu are left",
                      position, length, left);
  return GRAFT_OK;
}

/* NOLINTBEGIN(misc-no-recursion) */
static graft_status copy_message(copier *self, span text, const ProtobufCMessageDescriptor *type, int nesting);

/* Its length is known only afterwards, so that is written in a fixed number of bytes. */
static graft_status copy_nested(copier *self, const ProtobufCFieldDescriptor *field, span text, int nesting) {
  const uint8_t no_length[LENGTH_BYTES] = {0};
  nesting += field->descriptor == &onnx__graph__descriptor;
  self->node_count += field->descriptor == &onnx__node__descriptor;
  if (nesting > MAX_NESTING)
    return graft_fail(GRAFT_UNSUPPORTED, "its graphs are nested more than %d deep, which is the limit", MAX_NESTING);
  if (self->node_count > MAX_NODES)
    return graft_fail(GRAFT_UNSUPPORTED, "it has more than %d nodes, which is the limit", MAX_NODES);
  GRAFT_TRY(put_tag(self, field->id, DELIMITED));
  GRAFT_TRY(put(self, no_length, sizeof no_length));
  size_t start = self->length;
  GRAFT_TRY(copy_message(self, text, field->descriptor, nesting));
  for (int i = 0; i < LENGTH_BYTES; i++)
    self->out[start - LENGTH_BYTES + i] =
        (uint8_t)(((self->length - start) >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES) << 7);
  return GRAFT_OK;
}

static graft_status copy_message(copier *self, span text, const ProtobufCMessageDescriptor *type, int nesting) {
  while (text.at < text.end) {
    const uint8_t *start = text.at;
    uint64_t tag;
    span content;
    GRAFT_TRY(take_field(self, &text, &tag, &content));
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
    if (type == &onnx__tensor__descriptor && tag == (RAW_DATA << 3 | DELIMITED)) {
      GRAFT_TRY(put_fixed(self, RAW_OFFSET, (uint64_t)(content.at - self->file)));
      GRAFT_TRY(put_fixed(self, RAW_LENGTH, (uint64_t)(content.end - content.at)));
    } else if (field && field->type == PROTOBUF_C_TYPE_MESSAGE && tag % 8 == DELIMITED) {
      GRAFT_TRY(copy_nested(self, field, content, nesting));
    } else if (field && field->id < RAW_OFFSET) {
      GRAFT_TRY(put(self, start, (size_t)(text.at - start)));
    }
  }
  return GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */

typedef struct supply {
  sdk_arena *memory;
  bool has_run_out;
} supply;

static void *allocate(void *context, size_t bytes) {
  supply *self = context;
  void *memory = sdk_arena_allocate(self->memory, bytes, 1);
  self->has_run_out |= !memory;
  return memory;
}

static void keep(void *context, void *memory) {
  (void)context;
  (void)memory;
}

graft_status wire_unpack(const whole_file *file, sdk_arena *memory, const Onnx__Model **out_model) {
  copier self = {.file = file->data};
  supply source = {memory, false};
  graft_status status = copy_message(&self, (span){file->data, file->data + file->bytes}, &onnx__model__descriptor, 0);
  *out_model = status == GRAFT_OK && self.out
                   ? onnx__model__unpack(&(ProtobufCAllocator){allocate, keep, &source}, self.length, self.out)
                   : NULL;
  free(self.out);
  GRAFT_TRY(source.has_run_out ? refuse_memory() : status);
  if (!*out_model || !(*out_model)->graph)
    return graft_fail(GRAFT_INVALID_FILE, "not an ONNX model, or one that is damaged or cut short: it has no graph");
  return GRAFT_OK;
}
