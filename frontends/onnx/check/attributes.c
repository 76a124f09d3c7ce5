/* Holds a node's attributes to those that its converter knows, so that none is ignored or misread. */
#include "frontends/onnx/check/check.h"

#include <stdio.h>
#include <stdlib.h>

/* One word of a converter's `attributes`. */
typedef struct rule {
  const char *name, *choices, *next;
  size_t name_length, choices_length;
  char type;
  bool is_required;
  int64_t end_opset;
} rule;

/* By their numbers in the format. */
static const char type_letters[] = "?fistgFIS????p";
static const char *const type_names[] = {
    "",        "a float",          "an integer",         "a string",          "a tensor",
    "a graph", "a list of floats", "a list of integers", "a list of strings", [13] = "a type"};

static rule parse_rule(const char *text) {
  rule self = {.name = text, .name_length = strcspn(text, ":=#"), .end_opset = INT64_MAX};
  const char *rest = text + self.name_length + 1;
  if (text[self.name_length] != ':') {
    self.type = text[self.name_length] == '#' ? 'i' : 's';
    self.choices = rest;
    rest += self.choices_length = strcspn(rest, "!< ");
  } else {
    self.type = *rest++;
  }
  self.is_required = *rest == '!';
  if (rest[self.is_required] == '<')
    self.end_opset = strtol(rest + self.is_required + 1, NULL, 10);
  rest += strcspn(rest, " ");
  self.next = rest + (*rest == ' ');
  return self;
}

static bool equals(const char *text, const char *part, size_t length) {
  return strncmp(text, part, length) == 0 && !text[length];
}

static bool is_choice(const rule *self, const char *text) {
  for (size_t at = 0; at <= self->choices_length; at += strcspn(self->choices + at, "|!< ") + 1)
    if (equals(text, self->choices + at, strcspn(self->choices + at, "|!< ")))
      return true;
  return false;
}

static graft_status check_value(const rule *self, const Onnx__Attribute *given) {
  int32_t type = (int32_t)(strchr(type_letters, self->type) - type_letters);
  if (given->type && given->type != type)
    return FAIL(GRAFT_INVALID_OP, "its attribute \"%s\" must be %s", given->name, type_names[type]);
  char number[24];
  snprintf(number, sizeof number, "%" PRId64, given->integer);
  const char *text = self->type == 'i' ? number : text_of(given->text);
  if (self->choices && !is_choice(self, text))
    return FAIL(GRAFT_UNSUPPORTED, "its attribute \"%s\" is \"%.60s\", and graft knows %.*s", given->name, text,
                (int)self->choices_length, self->choices);
  return GRAFT_OK;
}

/* `seen` has a bit for each rule. */
static graft_status check_given(const onnx_node *node, const Onnx__Attribute *given, uint32_t *seen) {
  const char *name = text_of(given->name);
  uint32_t bit = 1;
  if (given->reference)
    return FAIL(GRAFT_INVALID_OP, "its attribute \"%.200s\" refers to a function's, outside any function", name);
  for (rule each = {.next = text_of(node->converter->attributes)}; *each.next; bit <<= 1) {
    each = parse_rule(each.next);
    if (!equals(name, each.name, each.name_length))
      continue;
    if (node->opset >= each.end_opset)
      return FAIL(GRAFT_INVALID_OP, "its attribute \"%s\" ended with opset %" PRId64 ", and the model has %" PRId64,
                  name, each.end_opset - 1, node->opset);
    if (*seen & bit)
      return FAIL(GRAFT_INVALID_OP, "its attribute \"%s\" stands twice", name);
    *seen |= bit;
    return check_value(&each, given);
  }
  return FAIL(GRAFT_UNSUPPORTED, "its attribute \"%.200s\" is not supported", name);
}

graft_status attributes_check(const onnx_node *node) {
  uint32_t seen = 0;
  if (node->converter == &custom_converter)
    return GRAFT_OK;
  for (size_t i = 0; i < node->proto->n_attributes; i++)
    if (!is_annotation(node->proto->attributes[i]))
      GRAFT_TRY(check_given(node, node->proto->attributes[i], &seen));
  for (rule each = {.next = text_of(node->converter->attributes)}; *each.next; seen >>= 1) {
    each = parse_rule(each.next);
    if (each.is_required && node->opset < each.end_opset && !(seen & 1))
      return FAIL(GRAFT_INVALID_OP, "it needs the attribute \"%.*s\"", (int)each.name_length, each.name);
  }
  return GRAFT_OK;
}
