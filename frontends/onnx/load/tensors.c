/* Types, and the data of initializers and constants. */
#include "base/shape.h"
#include "frontends/onnx/load/model.h"

#include <errno.h>
#include <inttypes.h>

/* Smaller tensors are copied, which aligns them. */
enum { LEAST_MAPPED = 64 << 10, EXTERNAL = 1 };

graft_status dtype_from_onnx(int64_t type, graft_dtype *out_dtype) {
  static const struct {
    const char *name;
    graft_dtype dtype;
  } types[] = {{"undefined", 0},
               {"float", GRAFT_F32},
               {"uint8", GRAFT_U8},
               {"int8", GRAFT_S8},
               {"uint16", 0},
               {"int16", 0},
               {"int32", GRAFT_S32},
               {"int64", GRAFT_S64},
               {"string", 0},
               {"bool", GRAFT_BOOLEAN},
               {"float16", GRAFT_F16},
               {"double", 0},
               {"uint32", 0},
               {"uint64", 0},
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
  if ((uint64_t)type >= sizeof types / sizeof *types)
    return FAIL(GRAFT_UNSUPPORTED, "the type number %" PRId64 " is not supported", type);
  *out_dtype = types[type].dtype;
  return *out_dtype ? GRAFT_OK : FAIL(GRAFT_UNSUPPORTED, "the type %s is not supported", types[type].name);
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

static graft_status take_raw(model *self, const Onnx__Tensor *tensor, size_t bytes, weight *out) {
  const whole_file *file = &self->file;
  uint64_t offset = tensor->raw_offset, length = tensor->raw_length;
  if (tensor->location == EXTERNAL) {
    offset = 0;
    length = bytes;
    GRAFT_TRY(read_size(tensor, "offset", &offset));
    GRAFT_TRY(read_size(tensor, "length", &length));
    GRAFT_TRY(external_open(self, entry_of(tensor, "location"), &file));
  }
  if (length != bytes)
    return FAIL(GRAFT_INVALID_FILE, "it has %" PRIu64 " bytes, and %s needs %zu", length,
                graft_desc_format(&out->desc).text, bytes);
  if (offset > file->bytes || length > file->bytes - offset)
    return FAIL(GRAFT_INVALID_FILE, "it needs %zu bytes from offset %" PRIu64 " of %.200s, which has only %zu%s", bytes,
                offset, entry_of(tensor, "location"), file->bytes,
                file_is_pointer(file) ? ": that is a Git LFS pointer, not the file itself" : "");
  out->is_in_file = bytes >= LEAST_MAPPED;
  void *copy = out->is_in_file ? NULL : sdk_arena_allocate(&self->memory, bytes, 1);
  if (!out->is_in_file && !copy)
    return FAIL_MEMORY();
  if (copy && bytes)
    memcpy(copy, file->data + offset, bytes);
  out->data = copy ? copy : file->data + offset;
  return GRAFT_OK;
}

/* Every type below 32 bits is listed as int32: an element each, or for 4 bits a byte. */
static graft_status take_listed(model *self, const Onnx__Tensor *tensor, size_t bytes, weight *out) {
  graft_dtype dtype = out->desc.dtype;
  size_t item_bytes = (graft_dtype_bits(dtype) + 7) / 8;
  size_t count = dtype == GRAFT_F32 ? tensor->n_floats : dtype == GRAFT_S64 ? tensor->n_int64s : tensor->n_int32s;
  if (count != bytes / item_bytes)
    return FAIL(GRAFT_INVALID_FILE, "it has %zu values, and %s needs %zu", count, graft_desc_format(&out->desc).text,
                bytes / item_bytes);
  if (item_bytes >= 4 && count) {
    out->data = dtype == GRAFT_F32   ? (void *)tensor->floats
                : dtype == GRAFT_S64 ? (void *)tensor->int64s
                                     : tensor->int32s;
    return GRAFT_OK;
  }
  char *narrow;
  if (!ALLOCATE(self, narrow, bytes))
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++)
    memcpy(narrow + i * item_bytes, &tensor->int32s[i], item_bytes);
  out->data = narrow;
  return GRAFT_OK;
}

static graft_status load(model *self, const Onnx__Tensor *tensor, weight *out) {
  graft_dtype dtype;
  size_t bytes;
  GRAFT_TRY(dtype_from_onnx(tensor->type, &dtype));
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
  graft_status status = load(self, tensor, &loaded);
  if (status != GRAFT_OK)
    return FAIL(status, "tensor \"%.200s\": %s", text_of(tensor->name), graft_last_error());
  if (!ALLOCATE(self, *out_weight, 1))
    return FAIL_MEMORY();
  **out_weight = loaded;
  return GRAFT_OK;
}
