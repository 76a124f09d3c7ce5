#include "program/padding.h"

#include "base/integer.h"

bool port_is_padded(const variant *self, uint32_t port) {
  static const graft_extents none;
  return self->range && memcmp(&self->range->extents[port], &none, sizeof none) != 0;
}

graft_desc port_in_use(const variant *self, uint32_t port, const int64_t *sizes) {
  graft_desc desc = self->descs[port];
  for (int i = 0; self->range && i < desc.rank; i++)
    if (self->range->extents[port].of_axis[i])
      desc.dims[i] = sizes[self->range->extents[port].of_axis[i] - 1];
  return desc;
}

static bool find_sizes(const source_range *range, binding *const *bindings, int64_t *out_sizes) {
  int64_t symbols[MOST_SYMBOLS];
  for (uint32_t i = 0; i < range->symbol_count; i++) {
    const source_symbol *symbol = &range->symbols[i];
    const binding *bound = bindings[symbol->input];
    symbols[i] = bound ? source_input_size(&bound->desc, bound->data, symbol->number) : -1;
    if (symbols[i] < symbol->least || symbols[i] > symbol->most)
      return false;
  }
  for (uint32_t i = 0; i < range->guard_count; i++)
    if (symbolic_value(&range->guards[i], symbols) < 0)
      return false;
  for (uint32_t i = 0; i < range->size_count; i++)
    out_sizes[i] = symbolic_value(&range->sizes[i], symbols);
  return true;
}

/* A padded port is copied or is a cache, so its strides do not matter. */
static bool port_suits(const variant *self, uint32_t port, const binding *bound, const int64_t *sizes) {
  const graft_desc *compiled = &self->descs[port];
  if (!bound && port < self->input_count)
    return compiled->dtype == GRAFT_DTYPE_UNDEFINED;
  if (binding_skips(bound) || compiled->dtype == GRAFT_DTYPE_UNDEFINED)
    return binding_skips(bound) && compiled->dtype == GRAFT_DTYPE_UNDEFINED;
  if (port_is_padded(self, port)) {
    const uint8_t *extents = self->range->extents[port].of_axis;
    for (int i = 0; bound && i < compiled->rank && compiled->rank == bound->desc.rank; i++)
      if (bound->desc.dims[i] != (extents[i] ? sizes[extents[i] - 1] : compiled->dims[i]))
        return false;
    return !bound ||
           (compiled->rank == bound->desc.rank && (port < self->input_count || !desc_may_overlap(&bound->desc)));
  }
  graft_desc dense = *compiled;
  if (!bound)
    desc_make_dense(&dense);
  return graft_desc_same_layout(compiled, bound ? &bound->desc : &dense);
}

static bool has_needed_value(const variant *self, uint32_t input, const binding *bound, const int64_t *sizes) {
  static const graft_extents none;
  const graft_extents *varying = self->range ? &self->range->element_extents[input] : &none;
  if (!bound->data || memcmp(varying, &none, sizeof none) == 0)
    return bound->data && memcmp(self->values[input], bound->data, bound->bytes) == 0;
  for (int i = 0; i < desc_elements(&bound->desc); i++) {
    const int64_t at = bound->desc.rank ? i * bound->desc.strides[0] : 0;
    const uint8_t extent = varying->of_axis[i];
    if (sdk_load_integer(bound->desc.dtype, bound->data, at) !=
        (extent ? sizes[extent - 1] : sdk_load_integer(bound->desc.dtype, self->values[input], at)))
      return false;
  }
  return true;
}

bool variant_still_suits(const variant *self, binding *const *bindings, const int64_t *sizes) {
  for (uint32_t i = 0; i < self->input_count; i++)
    if ((self->values[i] && !has_needed_value(self, i, bindings[i], sizes)) ||
        (self->baked && self->baked[i] && self->baked[i] != bindings[i]))
      return false;
  return self->epoch == cache_epoch();
}

bool variant_suits(const variant *self, binding *const *bindings, int64_t *out_sizes) {
  if (variant_has_padding(self) && !find_sizes(self->range, bindings, out_sizes))
    return false;
  for (uint32_t i = 0; i < self->port_count; i++)
    if (!port_suits(self, i, bindings[i], out_sizes))
      return false;
  return variant_still_suits(self, bindings, out_sizes);
}
