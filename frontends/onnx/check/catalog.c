/* Which converter takes which node. */
#include "frontends/onnx/check/check.h"
#include "frontends/onnx/interpret/interpret.h"

static const struct {
  const char *domain;
  const converter *table;
} tables[] = {
    {"", shape_converters},
    {"", pointwise_converters},
    {"", activation_converters},
    {"", transcendental_converters},
    {"", arithmetic_converters},
    {"", product_converters},
    {"", index_converters},
    {"", pad_converters},
    {"", reduction_converters},
    {"", norm_converters},
    {"", loss_converters},
    {"", window_converters},
    {"", pooling_converters},
    {"", resize_converters},
    {"", sampling_converters},
    {"", fourier_converters},
    {"", recurrent_converters},
    {"", quantize_converters},
    {"", attention_converters},
    {"", control_converters},
    {"", sequence_converters},
    {"", selection_converters},
    {"", random_converters},
    {"com.microsoft", microsoft_converters},
    {"com.microsoft", microsoft_weight_converters},
    {"com.microsoft", microsoft_quantized_converters},
    {"com.microsoft", microsoft_attention_converters},
    {"com.microsoft", microsoft_multi_head_converters},
};
enum { TABLE_COUNT = sizeof tables / sizeof *tables };

const converter *find_converter(const Onnx__Node *node) {
  const char *type = text_of(node->type), *domain = domain_of(node);
  for (size_t i = 0; i < TABLE_COUNT; i++)
    for (const converter *each = tables[i].table; each->type; each++)
      if (each->type[0] == type[0] && is(each->type, type) && is(tables[i].domain, domain))
        return each;
  return NULL;
}

const char *graft_onnx_op_name(size_t index, const char **out_domain) {
  for (size_t i = 0; i < TABLE_COUNT; i++)
    for (const converter *each = tables[i].table; each->type; each++)
      if (!index--) {
        if (out_domain)
          *out_domain = tables[i].domain;
        return each->type;
      }
  return NULL;
}
