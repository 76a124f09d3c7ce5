/* Goes through a model, and reports all that graft lacks for it. */
#include "frontends/onnx/check/check.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_LISTED = 100, MOST_PORTS_SHOWN = 8, REASON_BYTES = 200 };

/* Nodes of one op that fail for one reason. That is empty if graft lacks the op. */
typedef struct finding {
  const onnx_node *first;
  size_t count;
  char reason[REASON_BYTES];
} finding;

typedef struct survey {
  model *owner;
  finding findings[MOST_LISTED];
  size_t count;
  const onnx_node *of_other_opset;
  char text[1400];
} survey;

static void note(survey *self, const onnx_node *node, const char *reason) {
  finding *at = self->findings;
  for (; at < self->findings + self->count; at++)
    if (is(text_of(at->first->proto->type), text_of(node->proto->type)) &&
        is(domain_of(at->first->proto), domain_of(node->proto)) && strncmp(at->reason, reason, REASON_BYTES - 1) == 0)
      break;
  if (at == self->findings + MOST_LISTED)
    return;
  if (!at->count++) {
    self->count++;
    at->first = node;
    snprintf(at->reason, sizeof at->reason, "%s", reason);
  }
}

static graft_status check_inputs(const model *owner, const onnx_node *node) {
  const converter *chosen = node->converter;
  for (int i = 0; i < chosen->least_inputs; i++)
    if (node_input(node, (size_t)i) == NO_SLOT)
      return FAIL(GRAFT_INVALID_OP, "needs %d inputs, and lacks number %d", chosen->least_inputs, i + 1);
  for (size_t i = 0; i < node->proto->n_inputs; i++) {
    if (node->inputs[i] == NO_SLOT)
      continue;
    const onnx_slot *given = &owner->slots[node->inputs[i]];
    if (i < 32 && chosen->lacking_inputs & PORT(i))
      return FAIL(GRAFT_UNSUPPORTED, "its input number %zu is not supported", i + 1);
    if (given->origin == FROM_WEIGHTS && !element_dtype(given->type.element))
      return FAIL(GRAFT_UNSUPPORTED, "the type %s is not supported", element_name(given->type.element));
    if (given->type.is_sequence && !chosen->interpret)
      return FAIL(GRAFT_INVALID_TYPE, "its input number %zu is a sequence, and must be a tensor", i + 1);
  }
  return GRAFT_OK;
}

/* A type that graft lacks is reported where it arises, and not at each node that passes it on. */
static graft_status check_outputs(const model *owner, const onnx_node *node) {
  for (size_t i = 0; i < node->proto->n_inputs; i++)
    if (node->inputs[i] != NO_SLOT && !element_dtype(owner->slots[node->inputs[i]].type.element))
      return GRAFT_OK;
  for (size_t i = 0; i < node->proto->n_outputs; i++)
    if (node->outputs[i] != NO_SLOT && !node->graphs[0] && !element_dtype(owner->slots[node->outputs[i]].type.element))
      return FAIL(GRAFT_UNSUPPORTED, "the type %s is not supported",
                  element_name(owner->slots[node->outputs[i]].type.element));
  return GRAFT_OK;
}

static graft_status check_node(model *owner, onnx_node *node) {
  const Onnx__Attribute *given = node_attribute(node, "value");
  GRAFT_TRY(types_infer(owner, node));
  GRAFT_TRY(attributes_check(node));
  GRAFT_TRY(check_inputs(owner, node));
  if (node->converter->check)
    GRAFT_TRY(node->converter->check(owner, node));
  if (given && given->tensor)
    GRAFT_TRY(weight_load(owner, given->tensor, &node->tensor));
  return check_outputs(owner, node);
}

/* A backend's op comes first. Where graft has the node too, its own converter stays, for what that backend declines. */
static graft_status choose_converter(model *owner, onnx_node *node) {
  char reason[REASON_BYTES];
  const graft_status status = node->converter ? check_node(owner, node) : GRAFT_UNSUPPORTED;
  snprintf(reason, sizeof reason, "%s", status == GRAFT_UNSUPPORTED && node->converter ? graft_last_error() : "");
  if (status != GRAFT_OK && status != GRAFT_UNSUPPORTED)
    return status;
  node->own_op = custom_find(owner, node);
  if (status == GRAFT_OK) {
    node->offered = node->own_op && custom_converter.check(owner, node) == GRAFT_OK ? &offered_converter : NULL;
    return GRAFT_OK;
  }
  if (!node->own_op)
    return FAIL(status, "%s", reason);
  node->converter = &custom_converter;
  return check_node(owner, node);
}

/* The file's nesting is limited. NOLINTNEXTLINE(misc-no-recursion) */
static graft_status check_graph(survey *self, const onnx_graph *graph) {
  for (size_t i = 0; graph && i < graph->node_count; i++) {
    onnx_node *node = graph->nodes[i];
    if (!*domain_of(node->proto) && (node->opset < FIRST_OPSET || node->opset > LAST_OPSET))
      self->of_other_opset = node;
    if ((node->converter = find_converter(node->proto)))
      types_enter_graphs(self->owner, node);
    GRAFT_TRY(check_graph(self, node->graphs[0]));
    GRAFT_TRY(check_graph(self, node->graphs[1]));
    node->number = self->owner->node_count++;
    const graft_status status = choose_converter(self->owner, node);
    if (status == GRAFT_UNSUPPORTED)
      note(self, node, graft_last_error());
    else if (status != GRAFT_OK && !self->of_other_opset)
      return FAIL(status, "node \"%.200s\" (%.200s): %s", node->name, node->proto->type, graft_last_error());
  }
  return GRAFT_OK;
}

GRAFT_PRINTF(2, 3) static void say(survey *self, const char *format, ...) {
  const size_t used = strlen(self->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(self->text + used, sizeof self->text - used, format, arguments);
  va_end(arguments);
}

static void say_findings(survey *self) {
  for (const finding *each = self->findings; each < self->findings + self->count; each++) {
    const Onnx__Node *node = each->first->proto;
    if (!*each->reason)
      say(self, "%s %.60s%s%.60s (%zu node%s \"%.60s\")",
          *self->text ? "," : "these ops are not supported:", domain_of(node), *domain_of(node) ? "." : "",
          text_of(node->type), each->count, each->count > 1 ? "s, as" : ",", each->first->name);
  }
  for (const finding *each = self->findings; each < self->findings + self->count; each++) {
    if (*each->reason)
      say(self, "%snode \"%.100s\" (%.60s): %s", *self->text ? "; " : "", each->first->name, each->first->proto->type,
          each->reason);
    if (*each->reason && each->count > 1)
      say(self, ", and so in %zu more", each->count - 1);
  }
}

static void say_port(survey *self, const char *side, const Onnx__Port *port) {
  const int32_t element = declared_type(port->type).element;
  if (port_is_supported(port))
    return;
  say(self, "%s%s \"%.100s\": ", *self->text ? "; " : "", side, text_of(port->name));
  if (!element)
    say(self, "it has no type, or one such as a map, which is not supported");
  else if (!element_dtype(element))
    say(self, "the type %s is not supported", element_name(element));
  else
    say(self, "it has %zu dimensions, and the limit is %d", declared_shape(port->type)->n_dims, GRAFT_MAX_RANK);
}

static bool is_out_of_scope(const char *text) {
  static const char *const signs[] = {"type string", "String", "ai.onnx.ml", "training"};
  for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
    if (strstr(text, signs[i]))
      return true;
  return false;
}

static void show_ports(const char *verb, const Onnx__Port *const *ports, size_t count) {
  graft_fail(GRAFT_UNSUPPORTED, "%s. %s%s", graft_last_error(), verb, count ? "" : " nothing");
  for (size_t i = 0; i < count && i < MOST_PORTS_SHOWN; i++) {
    char form[FORM_BYTES];
    format_form(ports[i]->type, element_name(declared_type(ports[i]->type).element), form);
    graft_fail(GRAFT_UNSUPPORTED, "%s%s %.60s: %.80s", graft_last_error(), i ? "," : "", text_of(ports[i]->name), form);
  }
  if (count > MOST_PORTS_SHOWN)
    graft_fail(GRAFT_UNSUPPORTED, "%s, and %zu more", graft_last_error(), count - MOST_PORTS_SHOWN);
}

static graft_status report(survey *self, const Onnx__Graph *graph) {
  const graph_source *source = &self->owner->whole.source;
  if (self->of_other_opset)
    say(self, "it has opset %" PRId64 ", and opsets %d to %d are supported", self->of_other_opset->opset, FIRST_OPSET,
        LAST_OPSET);
  else
    say_findings(self);
  for (uint32_t i = 0; i < source->input_count; i++)
    say_port(self, "input", self->owner->inputs[i]);
  for (size_t i = 0; i < graph->n_outputs; i++)
    say_port(self, "output", graph->outputs[i]);
  if (!*self->text)
    return GRAFT_OK;
  graft_fail(GRAFT_UNSUPPORTED, "%s%s", self->text,
             is_out_of_scope(self->text) ? ". Strings, ai.onnx.ml and training are out of graft's scope" : "");
  show_ports("The model takes", self->owner->inputs, source->input_count - source->optional_count);
  show_ports("It gives", (const Onnx__Port *const *)graph->outputs, graph->n_outputs);
  return GRAFT_UNSUPPORTED;
}

graft_status model_check_support(model *self, const Onnx__Graph *graph) {
  survey *found = calloc(1, sizeof *found);
  if (!found)
    return FAIL_MEMORY();
  found->owner = self;
  graft_status status = check_graph(found, &self->whole.graph);
  if (status == GRAFT_OK)
    status = report(found, graph);
  free(found);
  return status;
}
