#include "cli/conform/notation.h"

#include "base/number.h"
#include "base/shape.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct word {
  char text[1024];
} word;

static word word_of(const char *text, const char *ends) {
  word found;
  snprintf(found.text, sizeof found.text, "%.*s", (int)strcspn(text, ends), text);
  return found;
}

static int parse_list(const char **text, int64_t *values) {
  int count = 0;
  for (++*text; **text != ']' && **text != '}'; *text += **text == ',') {
    char *end = (char *)*text + 1;
    values[count++] = **text == '?' ? GRAFT_UNKNOWN : strtoll(*text, &end, 10);
    *text = end;
  }
  ++*text;
  return count;
}

graft_desc desc_of(uint64_t id, const char *text) {
  size_t length = strcspn(text, "[ ");
  graft_dtype dtype = graft_dtype_from_name(word_of(text, "[ ").text);
  int64_t dims[GRAFT_MAX_RANK];
  text += length;
  int rank = *text == '[' ? parse_list(&text, dims) : GRAFT_UNKNOWN;
  graft_desc desc = graft_desc_dense(id, dtype, rank, dims);
  if (*text == '{')
    parse_list(&text, desc.strides);
  if (*text == 'c' || *text == 'h')
    desc.property = *text == 'c' ? GRAFT_CONSTANT : GRAFT_HOST_SCALAR;
  return desc;
}

static graft_status set_attr(graft_op *op, const char *text) {
  const char *value = strchr(text, '=') + 1;
  const word key = word_of(text, "="), given = word_of(value, " ");
  const char *name = key.text, *whole = given.text;
  size_t count = 0;
  int64_t ints[256];
  float floats[256];
  if (*value >= 'A')
    return graft_op_set_string(op, name, whole);
  for (char *at = (char *)whole; *at; at += *at == ',', count++) {
    ints[count] = strtoll(at, NULL, 10);
    floats[count] = strtof(at, &at);
  }
  return strchr(whole, '.') ? graft_op_set_floats(op, name, floats, count) : graft_op_set_ints(op, name, ints, count);
}

const char *next_word(const char *text) {
  text += strcspn(text, " ");
  return text + strspn(text, " ");
}

graft_status op_of(uint64_t id, const char *text, const graft_desc *inputs, int input_count, graft_op **out_op) {
  *out_op = NULL;
  graft_status status = graft_op_create(id, word_of(text, " ").text, NULL, out_op);
  for (int i = 0; i < input_count && status == GRAFT_OK; i++)
    status = graft_op_add_input(*out_op, &inputs[i]);
  for (text = next_word(text); *text && *text != '>' && status == GRAFT_OK; text = next_word(text))
    status = set_attr(*out_op, text);
  for (text = *text ? next_word(text) : graft_dtype_name(inputs->dtype); *text && status == GRAFT_OK;
       text = next_word(text)) {
    graft_desc result = desc_of(id++, text);
    status = graft_op_add_output(*out_op, &result);
  }
  return status;
}

void fill_with_values(const graft_desc *desc, void *data, const char *values) {
  const char *at = values;
  for (int64_t i = 0, count = sdk_elements(desc); i < count; i++) {
    char *end;
    sdk_store(desc->dtype, data, sdk_offset(desc, 0, desc->rank, i), strtod(at, &end));
    at = *end == ',' ? end + 1 : values;
  }
}

void with_type(const char *text, const char *type, char *out, size_t capacity) {
  *out = 0;
  for (size_t at = 0; *text && at + 8 < capacity; text++) {
    bool is_placeholder = *text == 'T' && (text[1] == '[' || text[1] == ' ' || !text[1]);
    at += (size_t)snprintf(out + at, capacity - at, "%.*s", is_placeholder ? 4 : 1, is_placeholder ? type : text);
  }
}

void restride(graft_desc *desc, int style) {
  int64_t stride = style;
  for (int i = 0; i < desc->rank; i++) {
    int axis = style == STYLE_REVERSED ? i : desc->rank - 1 - i;
    desc->strides[axis] = stride;
    stride = stride * sdk_max(desc->dims[axis], 1) + style - 1;
  }
}
