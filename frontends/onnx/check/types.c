/* The type of each value, from the converters' `gives`. */
#include "frontends/onnx/check/check.h"

#include <stdio.h>

static onnx_type type_in(const model *owner, int32_t slot) {
  return slot == NO_SLOT ? (onnx_type){0} : owner->slots[slot].type;
}

static onnx_type tensor_of(onnx_type type) {
  return (onnx_type){.element = type.element};
}

static onnx_type type_of_attribute(const Onnx__Attribute *given) {
  if (given->declared)
    return declared_type(given->declared);
  if (given->tensor)
    return (onnx_type){.element = given->tensor->type};
  return (onnx_type){.element = given->has_integer ? (int32_t)sdk_min(sdk_max(given->integer, -1), INT32_MAX)
                                                   : element_named("float")};
}

static onnx_type type_of_choice(const model *owner, const onnx_node *node, const char *word) {
  if (*word >= '0' && *word <= '9')
    return type_in(owner, node_input(node, strtoul(word, NULL, 10)));
  const Onnx__Attribute *given = node_attribute(node, word);
  return given ? type_of_attribute(given) : (onnx_type){.element = element_named(word)};
}

static onnx_type type_of_rule(const model *owner, const onnx_node *node, const char *rule) {
  const char *at = rule + strspn(rule, "[?*=");
  onnx_type found = {0};
  for (size_t length; !found.element && (length = strcspn(at, "| ")); at += length + (at[length] == '|')) {
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)length, at);
    found = type_of_choice(owner, node, word);
  }
  if (*rule == '?' || *rule == '*')
    found.is_optional = *rule == '?';
  else if (*rule != '=')
    found = (onnx_type){found.element, *rule == '[', false};
  return found;
}

/* A Loop's body starts with the number of the round, and both of its sides have the condition. */
static bool is_loop(const onnx_node *node) {
  return is(node->converter->type, "Loop");
}

void types_enter_graphs(model *owner, const onnx_node *node) {
  const onnx_graph *body = node->graphs[0];
  for (size_t i = 0; body && i < body->input_count; i++) {
    onnx_type *type = &owner->slots[body->inputs[i]].type;
    const onnx_type given = type_in(owner, node_input(node, i));
    if (is_loop(node) && i < 2)
      *type = (onnx_type){.element = element_named(i ? "bool" : "int64")};
    else
      *type = is_loop(node) ? (onnx_type){given.element, given.is_sequence, given.is_optional || type->is_optional}
                            : tensor_of(given);
  }
}

static onnx_type type_of_result(const model *owner, const onnx_node *node, size_t port) {
  const size_t number = port + is_loop(node);
  onnx_type type = {0};
  for (int i = 0; i < 2 && node->graphs[i] && number < node->graphs[i]->output_count; i++) {
    const onnx_type given = type_in(owner, node->graphs[i]->outputs[number]);
    type = (onnx_type){given.element, given.is_sequence, given.is_optional || type.is_optional};
  }
  type.is_sequence |= is(node->converter->type, "SequenceMap");
  return type;
}

static onnx_type type_of_custom(const model *owner, const onnx_node *node, size_t port) {
  const graft_dtype dtype = custom_result_type(node, port);
  int32_t element = 1;
  while (dtype && element_dtype(element) != dtype)
    element++;
  return dtype ? (onnx_type){.element = element} : type_in(owner, node_input(node, 0));
}

graft_status types_infer(model *owner, const onnx_node *node) {
  const bool has_old_mask = node->opset < 10 && is(node->converter->type, "Dropout");
  const char *rule = node->converter->gives && !has_old_mask ? node->converter->gives : "0";
  for (size_t i = 0; i < node->proto->n_outputs; i++, rule = strchr(rule, ' ') ? strchr(rule, ' ') + 1 : rule) {
    if (node->outputs[i] == NO_SLOT)
      continue;
    if (*rule == '-')
      return FAIL(GRAFT_UNSUPPORTED, "its output number %zu is not supported", i + 1);
    owner->slots[node->outputs[i]].type = node->graphs[0]                        ? type_of_result(owner, node, i)
                                          : node->converter == &custom_converter ? type_of_custom(owner, node, i)
                                                                                 : type_of_rule(owner, node, rule);
  }
  return GRAFT_OK;
}
