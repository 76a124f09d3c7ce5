/* Which converter takes which node. */
#include "frontends/onnx/ops/ops.h"

#include <stdio.h>

enum { MOST_LISTED = 100 };

typedef struct missing_ops {
  const onnx_node *first[MOST_LISTED];
  size_t counts[MOST_LISTED], count;
  const onnx_node *of_other_opset;
} missing_ops;

static const char *domain_of(const Onnx__Node *node) {
  return strcmp(text_of(node->domain), "ai.onnx") == 0 ? "" : text_of(node->domain);
}

const converter *find_converter(const Onnx__Node *node) {
  static const converter *const standard[] = {shape_converters,    pointwise_converters, arithmetic_converters,
                                              product_converters,  index_converters,     reduction_converters,
                                              norm_converters,     window_converters,    resize_converters,
                                              quantize_converters, attention_converters, NULL};
  static const converter *const microsoft[] = {microsoft_converters, microsoft_attention_converters, NULL};
  const char *type = text_of(node->type), *domain = domain_of(node);
  if (*domain && strcmp(domain, "com.microsoft") != 0)
    return custom_converter(node);
  for (const converter *const *table = *domain ? microsoft : standard; *table; table++)
    for (const converter *each = *table; each->type; each++)
      if (each->type[0] == type[0] && strcmp(each->type, type) == 0)
        return each;
  return *domain ? custom_converter(node) : NULL;
}

static void note_missing(missing_ops *missing, const onnx_node *node) {
  size_t at = 0;
  while (at < missing->count && (strcmp(text_of(missing->first[at]->proto->type), text_of(node->proto->type)) != 0 ||
                                 strcmp(domain_of(missing->first[at]->proto), domain_of(node->proto)) != 0))
    at++;
  if (at == MOST_LISTED)
    return;
  if (at == missing->count)
    missing->first[missing->count++] = node;
  missing->counts[at]++;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void find_converters(const onnx_graph *graph, missing_ops *missing) {
  for (size_t i = 0; graph && i < graph->node_count; i++) {
    onnx_node *node = graph->nodes[i];
    node->converter = find_converter(node->proto);
    if (!*domain_of(node->proto) && (node->opset < FIRST_OPSET || node->opset > LAST_OPSET))
      missing->of_other_opset = node;
    if (!node->converter)
      note_missing(missing, node);
    find_converters(node->branches[0], missing);
    find_converters(node->branches[1], missing);
  }
}

/* A type that graft lacks is reported only by a translation that meets it, as a branch may never be taken. */
static graft_status load_tensor(model *self, onnx_node *node) {
  for (size_t i = 0; i < node->proto->n_attributes; i++) {
    const Onnx__Attribute *given = node->proto->attributes[i];
    graft_status status =
        given->tensor && is(text_of(given->name), "value") ? weight_load(self, given->tensor, &node->tensor) : GRAFT_OK;
    GRAFT_TRY(status == GRAFT_UNSUPPORTED ? GRAFT_OK : status);
  }
  return GRAFT_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static graft_status take_attributes(model *self, const onnx_graph *graph) {
  for (size_t i = 0; graph && i < graph->node_count; i++) {
    onnx_node *node = graph->nodes[i];
    graft_status status = attributes_check(node);
    if (status == GRAFT_OK)
      status = load_tensor(self, node);
    if (status != GRAFT_OK)
      return FAIL(status, "node \"%.200s\" (%.200s): %s", node->name, node->proto->type, graft_last_error());
    GRAFT_TRY(take_attributes(self, node->branches[0]));
    GRAFT_TRY(take_attributes(self, node->branches[1]));
  }
  return GRAFT_OK;
}

graft_status model_check_support(model *self) {
  missing_ops missing = {0};
  find_converters(&self->main, &missing);
  if (missing.of_other_opset)
    return FAIL(GRAFT_UNSUPPORTED, "it has opset %" PRId64 ", and opsets %d to %d are supported",
                missing.of_other_opset->opset, FIRST_OPSET, LAST_OPSET);
  for (size_t i = 0; i < missing.count; i++) {
    const Onnx__Node *node = missing.first[i]->proto;
    graft_fail(GRAFT_UNSUPPORTED, "%s %.60s%s%.60s (%zu node%s)",
               i ? graft_last_error() : "these ops are not supported:", domain_of(node), *domain_of(node) ? "." : "",
               text_of(node->type), missing.counts[i], missing.counts[i] > 1 ? "s" : "");
    if (i + 1 < missing.count)
      graft_fail(GRAFT_UNSUPPORTED, "%s,", graft_last_error());
  }
  return missing.count ? GRAFT_UNSUPPORTED : take_attributes(self, &self->main);
}
