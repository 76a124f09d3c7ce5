/* Types, and the data of initializers and constants. */
#include "base/shape.h"
#include "frontends/onnx/load/model.h"

#include <errno.h>
#include <inttypes.h>

/* Smaller tensors are copied, which aligns them. */
enum { LEAST_MAPPED = 64 << 10, EXTERNAL = 1 };

static const struct {
  const char *name;
  graft_dtype dtype;
} types[] = {{"undefined", 0},
             {"float", GRAFT_F32},
             {"uint8", GRAFT_U8},
             {"int8", GRAFT_S8},
             {"uint16", GRAFT_U16},
             {"int16", GRAFT_S16},
             {"int32", GRAFT_S32},
             {"int64", GRAFT_S64},
             {"string", 0},
             {"bool", GRAFT_BOOLEAN},
             {"float16", GRAFT_F16},
             {"double", GRAFT_F64},
             {"uint32", GRAFT_U32},
             {"uint64", GRAFT_U64},
             {"complex64", 0},
             {"complex128", 0},
             {"bfloat16", GRAFT_BF16},
             {"float8e4m3fn", GRAFT_F8_E4M3},
             {"float8e4m3fnuz", 0},
             {"float8e5m2", GRAFT_F8_E5M2},
             {"float8e5m2fnuz", 0},
             {"uint4", GRAFT_U4},
             {"int4", GRAFT_S4},
             {"float4e2m1", 0},
             {"float8e8m0", 0},
             {"uint2", 0},
             {"int2", 0},
             {"float6e2m3", 0},
             {"float6e3m2", 0}};
enum { TYPE_COUNT = sizeof types / sizeof *types };

graft_dtype element_dtype(int64_t element) {
  return (uint64_t)element < TYPE_COUNT ? types[element].dtype : GRAFT_DTYPE_UNDEFINED;
}

const char *element_name(int64_t element) {
  return (uint64_t)element < TYPE_COUNT ? types[element].name : "unknown";
}

int32_t element_named(const char *name) {
  int32_t element = TYPE_COUNT - 1;
  while (element && !is(types[element].name, name))
    element--;
  return element;
}

static const char *entry_of(const Onnx__Tensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external; i++)
    if (strcmp(text_of(tensor->external[i]->key), key) == 0)
      return text_of(tensor->external[i]->value);
  return "";
}

static graft_status read_size(const Onnx__Tensor *tensor, const char *key, uint64_t *size) {
  const char *text = entry_of(tensor, key);
  char *end;
  if (!*text)
    return GRAFT_OK;
  errno = 0;
  *size = strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end && !errno
             ? GRAFT_OK
             : FAIL(GRAFT_INVALID_FILE, "the %s of its external data is \"%.40s\"", key, text);
}

/* Like a file's weights, a large one is mostly not read again once it is packed. */
bool weight_copy(model *self, weight *kept, size_t bytes) {
  enum { LEAST_SPILLED = 1 << 19 };
  spilled_file *file;
  if (bytes >= LEAST_SPILLED && ALLOCATE(self, file, 1) && file_spill(kept->data, bytes, &file->content)) {
    file->next = self->spilled;
    self->spilled = file;
    kept->data = file->content.data;
    return kept->is_in_file = true;
  }
  void *copy = sdk_arena_allocate(&self->memory, bytes, 1);
  return copy && (kept->data = bytes ? memcpy(copy, kept->data, bytes) : copy);
}

static graft_status take_raw(model *self, const Onnx__Tensor *tensor, size_t bytes, weight *out) {
  const whole_file *file = &self->file;
  uint64_t offset = tensor->raw_offset, length = tensor->raw_length;
  const graft_external_data *given =
      tensor->location == EXTERNAL ? external_given(self, entry_of(tensor, "location")) : NULL;
  const whole_file in_memory = {given ? given->data : NULL, given ? given->bytes : 0, false};
  if (tensor->location == EXTERNAL) {
    file = &in_memory;
    offset = 0;
    length = bytes;
    GRAFT_TRY(read_size(tensor, "offset", &offset));
    GRAFT_TRY(read_size(tensor, "length", &length));
    if (!given)
      GRAFT_TRY(external_open(self, entry_of(tensor, "location"), &file));
  }
  if (length != bytes)
    return FAIL(GRAFT_INVALID_FILE, "it has %" PRIu64 " bytes, and %s needs %zu", length,
                graft_desc_format(&out->desc).text, bytes);
  if (offset > file->bytes || length > file->bytes - offset)
    return FAIL(GRAFT_INVALID_FILE, "it needs %zu bytes from offset %" PRIu64 " of %.200s, which has only %zu%s", bytes,
                offset, entry_of(tensor, "location"), file->bytes,
                file_is_pointer(file) ? ": that is a Git LFS pointer, not the file itself" : "");
  out->data = bytes ? file->data + offset : NULL;
  out->is_in_file = !given && bytes >= LEAST_MAPPED;
  const bool is_borrowed = given && self->borrows_given && bytes && (uintptr_t)out->data % sizeof(int64_t) == 0;
  return out->is_in_file || is_borrowed || weight_copy(self, out, bytes) ? GRAFT_OK : FAIL_MEMORY();
}

typedef struct listing {
  const void *items;
  size_t count, item_bytes;
} listing;

/* Every type below 32 bits is listed as int32: an element each, or for 4 bits a byte. */
static listing listing_of(const Onnx__Tensor *tensor, graft_dtype dtype) {
  switch (dtype) {
  case GRAFT_F32:
    return (listing){tensor->floats, tensor->n_floats, sizeof *tensor->floats};
  case GRAFT_F64:
    return (listing){tensor->doubles, tensor->n_doubles, sizeof *tensor->doubles};
  case GRAFT_S64:
    return (listing){tensor->int64s, tensor->n_int64s, sizeof *tensor->int64s};
  case GRAFT_U32:
  case GRAFT_U64:
    return (listing){tensor->uint64s, tensor->n_uint64s, sizeof *tensor->uint64s};
  default:
    return (listing){tensor->int32s, tensor->n_int32s, sizeof *tensor->int32s};
  }
}

static graft_status take_listed(model *self, const Onnx__Tensor *tensor, size_t bytes, weight *out) {
  const listing given = listing_of(tensor, out->desc.dtype);
  const size_t item_bytes = (graft_dtype_bits(out->desc.dtype) + 7) / 8;
  if (given.count != bytes / item_bytes)
    return FAIL(GRAFT_INVALID_FILE, "it has %zu values, and %s needs %zu", given.count,
                graft_desc_format(&out->desc).text, bytes / item_bytes);
  out->data = given.items;
  if (item_bytes == given.item_bytes && given.count)
    return GRAFT_OK;
  char *narrow;
  if (!ALLOCATE(self, narrow, bytes))
    return FAIL_MEMORY();
  for (size_t i = 0; i < given.count; i++)
    memcpy(narrow + i * item_bytes, (const char *)given.items + i * given.item_bytes, item_bytes);
  out->data = narrow;
  return GRAFT_OK;
}

static graft_status load(model *self, const Onnx__Tensor *tensor, weight *out) {
  const graft_dtype dtype = element_dtype(tensor->type);
  size_t bytes;
  if (tensor->n_dims > GRAFT_MAX_RANK)
    return FAIL(GRAFT_UNSUPPORTED, "it has %zu dimensions, and the limit is %d", tensor->n_dims, GRAFT_MAX_RANK);
  out->desc = graft_desc_dense(0, dtype, (int32_t)tensor->n_dims, tensor->dims);
  if (graft_desc_bytes(&out->desc, &bytes) != GRAFT_OK)
    return FAIL(GRAFT_INVALID_FILE, "its shape, %s, is negative or too large", graft_desc_format(&out->desc).text);
  return tensor->has_raw_length || tensor->location == EXTERNAL ? take_raw(self, tensor, bytes, out)
                                                                : take_listed(self, tensor, bytes, out);
}

graft_status weight_load(model *self, const Onnx__Tensor *tensor, weight **out_weight) {
  weight loaded = {0};
  *out_weight = NULL;
  if (!element_dtype(tensor->type))
    return GRAFT_OK;
  graft_status status = load(self, tensor, &loaded);
  if (status != GRAFT_OK)
    return FAIL(status, "tensor \"%.200s\": %s", text_of(tensor->name), graft_last_error());
  if (!ALLOCATE(self, *out_weight, 1))
    return FAIL_MEMORY();
  **out_weight = loaded;
  return GRAFT_OK;
}
