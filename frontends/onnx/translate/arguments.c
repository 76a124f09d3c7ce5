/* A node's attributes, and the inputs that only give it numbers. */
#include "frontends/onnx/translate/convert.h"

const Onnx__Attribute *attribute(const call *c, const char *name) {
  return node_attribute(c->node, name);
}

int64_t int_attribute(const call *c, const char *name, int64_t otherwise) {
  return node_integer(c->node, name, otherwise);
}

double real_attribute(const call *c, const char *name, double otherwise) {
  return node_real(c->node, name, otherwise);
}

const char *text_attribute(const call *c, const char *name, const char *otherwise) {
  const Onnx__Attribute *found = attribute(c, name);
  return found ? text_of(found->text) : otherwise;
}

list list_attribute(const call *c, const char *name) {
  const Onnx__Attribute *found = attribute(c, name);
  return found ? (list){found->integers, (int64_t)found->n_integers, true} : (list){0};
}

graft_dtype dtype_attribute(const call *c, const char *name, graft_dtype otherwise) {
  int64_t type = int_attribute(c, name, 0);
  if ((type || !otherwise) && !element_dtype(type))
    refuse(c->t, GRAFT_UNSUPPORTED, "the type %s is not supported", element_name(type));
  return type ? element_dtype(type) : otherwise;
}

list list_of(translator *t, value *source) {
  enum { LONGEST = 1 << 20 };
  if (!source)
    return (list){0};
  if (source->count > LONGEST)
    refuse(t, GRAFT_INVALID_SHAPE, "%s is too long for a list of sizes or axes", graft_desc_format(&source->desc).text);
  const value *known = evaluate(t, source);
  int64_t *numbers = allocate(t, (size_t)known->count, sizeof *numbers);
  for (int64_t i = 0; i < known->count; i++)
    numbers[i] = integer_at(known, i);
  return (list){numbers, known->count, true};
}

list list_argument(const call *c, const char *name, int port, int64_t since) {
  if (c->opset < since && c->in[port])
    refuse(c->t, GRAFT_INVALID_OP, "before opset %" PRId64 ", %s is an attribute and no input", since, name);
  return c->opset >= since ? list_of(c->t, c->in[port]) : list_attribute(c, name);
}

size_list sizes_of(translator *t, value *source) {
  if (source && source->sizes)
    return (size_list){source->sizes, source->count};
  const list numbers = list_of(t, source);
  return (size_list){fixed_dims(t, numbers.at, numbers.count), numbers.count};
}

size_list size_argument(const call *c, const char *name, int port, int64_t since) {
  if (c->opset >= since)
    return sizes_of(c->t, c->in[port]);
  const list numbers = list_argument(c, name, port, since);
  return (size_list){fixed_dims(c->t, numbers.at, numbers.count), numbers.count};
}

dim single_size(translator *t, value *source, const char *role) {
  return source && source->sizes && source->count == 1 ? source->sizes[0]
                                                       : FIXED(integer_at(single(t, source, role), 0));
}

const value *single(translator *t, value *source, const char *role) {
  if (!source || source->count != 1)
    refuse(t, GRAFT_INVALID_SHAPE, "%s must be one number, and is %s", role,
           source ? graft_desc_format(&source->desc).text : "missing");
  return evaluate(t, source);
}

int axis_in(translator *t, int64_t axis, int64_t rank) {
  if (rank > GRAFT_MAX_RANK)
    refuse(t, GRAFT_UNSUPPORTED, "a result has %" PRId64 " dimensions, and the limit is %d", rank, GRAFT_MAX_RANK);
  if (axis < -rank || axis >= rank)
    refuse(t, GRAFT_INVALID_SHAPE, "axis %" PRId64 " is out of range for rank %" PRId64, axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

unsigned axes_in(translator *t, list axes, int64_t rank) {
  unsigned bits = 0;
  for (int64_t i = 0; i < axes.count; i++) {
    unsigned bit = 1U << axis_in(t, axes.at[i], rank);
    if (bits & bit)
      refuse(t, GRAFT_INVALID_SHAPE, "axis %" PRId64 " is given twice", axes.at[i]);
    bits |= bit;
  }
  return bits;
}

void require_rank(translator *t, const value *x, int least, int most, const char *role) {
  if (x->desc.rank < least || x->desc.rank > most)
    refuse(t, GRAFT_INVALID_SHAPE, "%s is %s, and needs %d to %d dimensions", role, graft_desc_format(&x->desc).text,
           least, most);
}
