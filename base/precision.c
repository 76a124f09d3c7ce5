#include "base/precision.h"

#include "base/shape.h"
#include "base/traits.h"

#include <stdlib.h>

typedef struct usage {
  const graft_node *producer, *reader;
  uint32_t reader_count;
  bool is_output;
} usage;

/* Products multiply the declared type, and moves and walks along lines keep it. */
static bool takes_wide(const graft_node *reader) {
  return !sdk_has(reader, SDK_MULTIPLIES | SDK_ONLY_MOVES | SDK_WALKS_LINES | SDK_SEES_EVERY_BIT);
}

/* Quantized attention has such large scores that rounding them changes which key wins, and oneDNN does round them. */
static bool is_quantized_softmax(const usage *usages, const graft_node *node) {
  const graft_node *reader = sdk_is(node, "SoftMax") ? usages[node->outputs[0]].reader : NULL;
  if (reader && sdk_is(reader, "TypeCast"))
    reader = usages[reader->outputs[0]].reader;
  return reader && sdk_has(reader, SDK_QUANTIZES);
}

static sdk_precision precision_of(const graft_view *view, const usage *usages, uint32_t tensor) {
  const usage *use = &usages[tensor];
  if (!use->producer || use->is_output ||
      (view->tensors[tensor].dtype != GRAFT_BF16 && view->tensors[tensor].dtype != GRAFT_F16))
    return SDK_AS_DECLARED;
  bool may_be_wide = use->reader_count == 1 && takes_wide(use->reader) && !is_quantized_softmax(usages, use->reader);
  if (sdk_is(use->producer, "Cast"))
    return SDK_AS_DECLARED;
  if (!sdk_is(use->producer, "TypeCast"))
    return may_be_wide ? SDK_WIDE : SDK_AS_DECLARED;
  if (!sdk_dequantizes_bytes(view, usages[use->producer->inputs[0]].producer))
    return SDK_AS_DECLARED;
  return may_be_wide ? SDK_WIDE : SDK_DEQUANTIZED;
}

graft_status sdk_find_precisions(const graft_view *view, sdk_precision *out_precisions) {
  usage *usages = calloc(view->tensor_count + 1, sizeof *usages);
  if (!usages)
    return GRAFT_OUT_OF_MEMORY;
  for (uint32_t n = 0; n < view->node_count; n++) {
    const graft_node *node = view->nodes[n];
    for (uint32_t i = 0; i < node->output_count; i++)
      usages[node->outputs[i]].producer = node;
    for (uint32_t i = 0; i < node->input_count && !sdk_has(node, SDK_READS_ONLY_SHAPE); i++) {
      usages[node->inputs[i]].reader = node;
      usages[node->inputs[i]].reader_count++;
    }
  }
  for (uint32_t i = 0; i < view->output_count; i++)
    usages[view->outputs[i]].is_output = true;
  for (uint32_t t = 0; t < view->tensor_count; t++)
    out_precisions[t] = precision_of(view, usages, t);
  free(usages);
  return GRAFT_OK;
}
