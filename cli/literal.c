#include "cli/literal.h"

#include "base/number.h"
#include "base/shape.h"
#include "cli/npy.h"

/* Python's spelling of the booleans counts too. */
static json_t *parse(const char *text, json_error_t *error) {
  if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
    return json_boolean(strlen(text) == strlen("true"));
  return json_loads(text, JSON_DECODE_ANY, error);
}

bool literal_is(const char *text) {
  json_t *parsed = parse(text, NULL);
  const bool is_value = json_is_number(parsed) || json_is_boolean(parsed);
  json_decref(parsed);
  return is_value || *text == '[';
}

/* NOLINTNEXTLINE(misc-no-recursion): to the rank */
static graft_status fill(const json_t *given, const graft_desc *desc, int axis, int64_t *count, void *data) {
  if (axis < desc->rank) {
    if (!json_is_array(given) || (int64_t)json_array_size(given) != desc->dims[axis])
      return FAIL(GRAFT_INVALID_SHAPE, "its lists differ in length or in depth");
    for (size_t i = 0; i < json_array_size(given); i++)
      GRAFT_TRY(fill(json_array_get(given, i), desc, axis + 1, count, data));
    return GRAFT_OK;
  }
  if (!json_is_number(given) && !json_is_boolean(given))
    return FAIL(GRAFT_INVALID_TYPE, "its lists must have numbers or booleans, at a depth of %d or less",
                GRAFT_MAX_RANK);
  const long double value = json_is_integer(given) ? (long double)json_integer_value(given)
                            : json_is_real(given)  ? (long double)json_real_value(given)
                                                   : json_is_true(given);
  if (data && !npy_store_exactly(desc->dtype, data, (*count)++, value) &&
      (sdk_is_integer(desc->dtype) || desc->dtype == GRAFT_BOOLEAN))
    return FAIL(GRAFT_INVALID_TYPE, "it is %s, which cannot hold %.19Lg", graft_dtype_name(desc->dtype), value);
  return GRAFT_OK;
}

static graft_status read_values(const json_t *parsed, graft_desc *desc, void **out_data) {
  int64_t dims[GRAFT_MAX_RANK], count = 0;
  int rank = 0;
  for (const json_t *list = parsed; json_is_array(list) && rank < GRAFT_MAX_RANK; list = json_array_get(list, 0))
    dims[rank++] = (int64_t)json_array_size(list);
  const graft_desc shape = graft_desc_dense(0, desc->dtype, rank, dims);
  GRAFT_TRY(fill(parsed, &shape, 0, &count, NULL));
  if (!(*out_data = calloc((size_t)sdk_elements(&shape) + 1, sizeof(int64_t))))
    return FAIL_MEMORY();
  while (!shape.rank && rank < desc->rank)
    dims[rank++] = 1;
  *desc = graft_desc_dense(0, desc->dtype, rank, dims);
  return fill(parsed, &shape, 0, &count, *out_data);
}

graft_status literal_read(const char *text, graft_desc *desc, void **out_data) {
  json_error_t error;
  json_t *parsed = parse(text, &error);
  const graft_status status = parsed ? read_values(parsed, desc, out_data)
                                     : FAIL(GRAFT_INVALID_ARGUMENT, "it is no file, and no list: %s", error.text);
  json_decref(parsed);
  return status;
}
