#include "cli/npy.h"

#include "base/number.h"
#include "base/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#define MALFORMED(...) FAIL(GRAFT_INVALID_FILE, __VA_ARGS__)

enum { MAX_HEADER = 4096, CHUNK = 4096 };

static const struct {
  const char *code, *name;
  graft_dtype dtype;
} types[] = {{"<f4", "float32", GRAFT_F32},  {"<f2", "float16", GRAFT_F16}, {"<i4", "int32", GRAFT_S32},
             {"<i8", "int64", GRAFT_S64},    {"|i1", "int8", GRAFT_S8},     {"|u1", "uint8", GRAFT_U8},
             {"|b1", "bool", GRAFT_BOOLEAN}, {"<f8", "float64", GRAFT_F64}, {"<i2", "int16", GRAFT_S16},
             {"<u2", "uint16", GRAFT_U16},   {"<u4", "uint32", GRAFT_U32},  {"<u8", "uint64", GRAFT_U64}};

/* The entry of `types` as which a tensor travels. */
static size_t carrier_of(graft_dtype dtype) {
  size_t index = sizeof types / sizeof *types - 1;
  while (index && types[index].dtype != (sdk_bits(dtype) == 4 ? GRAFT_S8 : dtype))
    index--;
  return index;
}

static graft_status read_header(FILE *file, char *header) {
  unsigned char start[12] = {0};
  if (fread(start, 1, 10, file) != 10 || memcmp(start, "\x93NUMPY", 6) != 0)
    return ferror(file) ? MALFORMED("%s", strerror(errno)) : MALFORMED("not a .npy file");
  if (start[6] < 1 || start[6] > 3 || (start[6] > 1 && fread(start + 10, 1, 2, file) != 2))
    return MALFORMED("unknown .npy version %d", start[6]);
  size_t length = start[8] | (size_t)start[9] << 8 | (size_t)start[10] << 16 | (size_t)start[11] << 24;
  if (length >= MAX_HEADER || fread(header, 1, length, file) != length)
    return MALFORMED("the header is cut short or too long");
  header[length] = 0;
  return GRAFT_OK;
}

/* The text after `'key':`, or "". */
static const char *header_value(const char *header, const char *key) {
  const char *at = strstr(header, key);
  at = at ? strchr(at, ':') : NULL;
  return at ? at + 1 + strspn(at + 1, " ") : "";
}

static graft_status parse_dims(const char *header, graft_desc *desc) {
  const char *at = header_value(header, "shape"), *order = header_value(header, "fortran_order");
  int64_t dims[GRAFT_MAX_RANK];
  int rank = 0;
  bool is_fortran = strncmp(order, "True", 4) == 0;
  if (*at++ != '(' || (!is_fortran && strncmp(order, "False", 5) != 0))
    return MALFORMED("the header has no shape or no order");
  for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
    char *end;
    if (*at < '0' || *at > '9' || rank == GRAFT_MAX_RANK)
      return MALFORMED("the shape is malformed, or has more than %d dimensions", GRAFT_MAX_RANK);
    dims[rank++] = strtoll(at, &end, 10);
    at = end;
  }
  size_t bytes;
  *desc = graft_desc_dense(0, desc->dtype, rank, dims);
  if (graft_desc_bytes(desc, &bytes) != GRAFT_OK)
    return MALFORMED("the size of %s overflows", graft_desc_format(desc).text);
  for (int i = 0; i < rank && is_fortran; i++)
    desc->strides[i] = sdk_count(desc, 0, i);
  return GRAFT_OK;
}

/* A file's element type: its kind is one of "biuf". */
typedef struct file_type {
  char kind;
  size_t bytes;
  bool is_swapped;
} file_type;

static graft_status parse_type(const char *header, file_type *out) {
  const char *code = header_value(header, "descr");
  if (strlen(code) < 5 || code[4] != code[0] || !strchr("<>|=", code[1]) || !strchr("biuf", code[2]) ||
      !strchr(code[2] == 'b'   ? "1"
              : code[2] == 'f' ? "248"
                               : "1248",
              code[3]))
    return FAIL(GRAFT_INVALID_TYPE, "holds the type %.*s, and not booleans, integers or floats of up to 64 bits",
                (int)strcspn(code, ","), code);
  *out = (file_type){code[2], (size_t)(code[3] - '0'), code[1] == '>' && code[3] != '1'};
  return GRAFT_OK;
}

/* A long double holds every value of every such type. */
static long double value_of(file_type type, const unsigned char *item) {
  uint64_t bits = 0;
  double wide;
  for (size_t i = 0; i < type.bytes; i++)
    bits |= (uint64_t)item[type.is_swapped ? type.bytes - 1 - i : i] << 8 * i;
  if (type.kind == 'i' && bits >> (8 * type.bytes - 1))
    return -(long double)((~bits & UINT64_MAX >> (64 - 8 * type.bytes)) + 1);
  if (type.kind != 'f')
    return type.kind == 'b' ? bits != 0 : (long double)bits;
  float narrow;
  uint16_t half = (uint16_t)bits;
  memcpy(&wide, &bits, sizeof wide);
  memcpy(&narrow, &bits, sizeof narrow);
  return type.bytes == 8 ? wide : type.bytes == 4 ? narrow : sdk_load(GRAFT_F16, &half, 0);
}

bool npy_store_exactly(graft_dtype dtype, void *data, int64_t index, long double value) {
  if (dtype == GRAFT_S64) {
    ((int64_t *)data)[index] = value >= (long double)INT64_MIN && value <= (long double)INT64_MAX ? (int64_t)value : 0;
    return (long double)((int64_t *)data)[index] == value;
  }
  if (dtype == GRAFT_U64) {
    ((uint64_t *)data)[index] = value >= 0 && value <= (long double)UINT64_MAX ? (uint64_t)value : 0;
    return (long double)((uint64_t *)data)[index] == value;
  }
  sdk_store(dtype, data, index, (double)value);
  return sdk_load(dtype, data, index) == value || (isnan(value) && !sdk_is_integer(dtype));
}

static graft_status refuse_value(file_type type, graft_dtype dtype, int64_t index, long double value) {
  const char *family = type.kind == 'f' ? "float" : type.kind == 'u' ? "uint" : "int";
  return FAIL(GRAFT_INVALID_TYPE,
              "holds %s%zu, and converting that to %s would change element %" PRId64 ", which is %.19Lg; save it as %s",
              family, 8 * type.bytes, graft_dtype_name(dtype), index, value, types[carrier_of(dtype)].name);
}

static graft_status read_elements(FILE *file, file_type type, graft_dtype dtype, int64_t count, void *data) {
  const char *carrier = types[carrier_of(dtype)].code;
  bool is_carrier = type.kind == carrier[1] && type.bytes == (size_t)(carrier[2] - '0');
  bool is_direct = is_carrier && !type.is_swapped && types[carrier_of(dtype)].dtype == dtype;
  bool may_round = is_carrier && !sdk_is_integer(dtype); /* the format has no bf16 and no f8 */
  unsigned char chunk[CHUNK * sizeof(double)];
  for (int64_t done = 0; done < count; done += CHUNK) {
    size_t length = (size_t)sdk_min(CHUNK, count - done);
    if (fread(is_direct ? (unsigned char *)data + (size_t)done * type.bytes : chunk, type.bytes, length, file) !=
        length)
      return MALFORMED("the data is cut short");
    for (int64_t i = 0; i < (int64_t)length && !is_direct; i++) {
      long double value = value_of(type, chunk + (size_t)i * type.bytes);
      if (!npy_store_exactly(dtype, data, done + i, value) && !may_round)
        return refuse_value(type, dtype, done + i, value);
    }
  }
  return fgetc(file) == EOF ? GRAFT_OK : MALFORMED("there is more data than the shape holds");
}

graft_status npy_read_stream(FILE *file, size_t most_bytes, graft_desc *desc, void **out_data) {
  char header[MAX_HEADER];
  file_type type;
  size_t bytes;
  GRAFT_TRY(read_header(file, header));
  GRAFT_TRY(parse_type(header, &type));
  GRAFT_TRY(parse_dims(header, desc));
  GRAFT_TRY(graft_desc_bytes(desc, &bytes));
  if ((size_t)sdk_elements(desc) > most_bytes / type.bytes)
    return MALFORMED("the data is cut short");
  *out_data = calloc(bytes + 1, 1);
  return *out_data ? read_elements(file, type, desc->dtype, sdk_elements(desc), *out_data) : FAIL_MEMORY();
}

graft_status npy_read(const char *path, graft_dtype dtype, graft_desc *out_desc, void **out_data) {
  FILE *file = fopen(path, "rbe");
  if (!file)
    return MALFORMED("%s: %s", path, strerror(errno));
  *out_data = NULL;
  out_desc->dtype = dtype;
  struct stat info;
  bool has_size = fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode);
  graft_status status = npy_read_stream(file, has_size ? (size_t)info.st_size : SIZE_MAX, out_desc, out_data);
  fclose(file);
  if (status == GRAFT_OK)
    return status;
  free(*out_data);
  *out_data = NULL;
  return FAIL(status, "%s: %s", path, graft_last_error());
}

void npy_write(FILE *file, const graft_desc *desc, const void *data) {
  char header[512];
  size_t carrier = carrier_of(desc->dtype), item_bytes = sdk_bits(types[carrier].dtype) / 8;
  int length = snprintf(header, 64, "{'descr': '%s', 'fortran_order': False, 'shape': (", types[carrier].code);
  for (int i = 0; i < desc->rank; i++)
    length += snprintf(header + length, 24, "%" PRId64 ", ", desc->dims[i]);
  length += snprintf(header + length, 8, "), }");
  int padded = (int)sdk_round_up(10 + length + 1, 64) - 10;
  fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded & 255, padded >> 8, padded - 1, header);
  int64_t count = sdk_elements(desc);
  if (types[carrier].dtype == desc->dtype) {
    fwrite(data, item_bytes, (size_t)count, file);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    float item;
    sdk_store(types[carrier].dtype, &item, 0, sdk_load(desc->dtype, data, i));
    fwrite_unlocked(&item, item_bytes, 1, file);
  }
}
