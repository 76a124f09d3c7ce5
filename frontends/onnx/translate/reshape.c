/* Reshaping. Where that would leave padding between the elements in use, they are gathered to the front. */
#include "frontends/onnx/translate/convert.h"

static bool has_dims(const value *x, int64_t rank, const dim *dims) {
  for (int i = 0; i < rank && rank == x->desc.rank; i++)
    if (!is_identical(dim_of(x, i), dims[i]))
      return false;
  return rank == x->desc.rank;
}

/* Exporters flatten the leading axes around a Gemm. Multiplying with them in place lets what follows fuse. */
static value *unflatten_product(translator *t, const value *x, const value *wanted) {
  if (!is_made_by(x, "MatMul") || x->desc.rank != 2 || !x->producer->inputs[0]->reshaped)
    return NULL;
  const operation *product = x->producer;
  value *const *in = product->inputs, *whole = in[0]->reshaped;
  const int last = whole->desc.rank - 1;
  dim *dims = dims_of(t, whole);
  if (last < 1 || in[0]->desc.rank != 2 || in[1]->desc.rank != 2 || (in[2] && in[2]->desc.rank > 1) ||
      !is_identical(dims[last], dim_of(in[0], 1)))
    return NULL;
  dims[last] = dim_of(x, 1);
  return has_dims(wanted, last + 1, dims)
             ? emit(t, "MatMul", x->desc.dtype, IN(whole, in[1], in[2]), product->attributes.attrs)
             : NULL;
}

/* They do the same around the transposition of keys. */
static value *unflatten_transposition(translator *t, const value *x, const value *wanted) {
  const value *flat = is_made_by(x, "StaticTranspose") && x->desc.rank == 3 ? x->producer->inputs[0] : NULL;
  const int last = wanted->desc.rank - 1;
  if (!flat || !flat->reshaped || flat->reshaped->desc.rank != last + 1 || last < 1)
    return NULL;
  for (int i = 0; i < 3; i++)
    if (graft_node_int_at(&x->producer->attributes, "order", (size_t)i, -1) != (3 - i) % 3)
      return NULL;
  const dim *old = dims_of(t, flat->reshaped);
  value *swapped = swap_last_axes(t, flat->reshaped);
  return is_identical(old[last], dim_of(flat, 2)) && is_identical(old[last - 1], dim_of(flat, 1)) &&
                 have_same_dims(swapped, wanted)
             ? swapped
             : NULL;
}

static value *emit_reshape(translator *t, value *x, const value *wanted) {
  if (have_same_dims(x, wanted))
    return x;
  return emit_sized(t, "StaticReshape", x->desc.dtype, IN(x),
                    ATTRS(INTS("shape", wanted->desc.dims, wanted->desc.rank), INT("special_zero", false)),
                    dims_of(t, wanted));
}

/* Axes of the old shape, and those of the new one that have the same elements. */
typedef struct span {
  int first[2], end[2];
} span;

/* The next span is the shortest whose sizes have equal products for all inputs. */
static span next_span(translator *t, const value *const *sides, const int *first, bool *out_has_holes) {
  span found = {{first[0], first[1]}, {first[0], first[1]}};
  dim products[] = {FIXED(1), FIXED(1)};
  do {
    const bool takes_new = found.end[1] < sides[1]->desc.rank &&
                           (found.end[0] == sides[0]->desc.rank || actual(products[1]) < actual(products[0]));
    if (!takes_new && found.end[0] == sides[0]->desc.rank)
      pin(t, symbols_of(sides[0]) | symbols_of(sides[1]));
    const dim size = dim_of(sides[takes_new], found.end[takes_new]++);
    *out_has_holes |= size.formula && !dim_is(products[takes_new], 1);
    products[takes_new] = dim_times(t, products[takes_new], size);
  } while (!is_identical(products[0], products[1]));
  return found;
}

/* From the first span in which an axis with padding follows another, to the last. It is empty if there is none. */
static span find_holes(translator *t, const value *x, const value *wanted) {
  span all = {{0, 0}, {0, 0}}, last = all;
  while (last.end[0] < x->desc.rank || last.end[1] < wanted->desc.rank) {
    bool has_holes = false;
    last = next_span(t, (const value *[]){x, wanted}, last.end, &has_holes);
    if (has_holes && !all.end[0])
      all = last;
    if (has_holes)
      memcpy(all.end, last.end, sizeof all.end);
  }
  return all;
}

/* For each place in the span's new axes, the place of that element in the old ones, at their capacity. */
static value *old_places(translator *t, const value *x, const value *wanted, span holes) {
  const dim *dims = dims_of(t, wanted) + holes.first[1];
  const int rank = holes.end[1] - holes.first[1];
  value *number = positions(t, rank, dims, 0), *place = scalar(t, GRAFT_S32, 0);
  for (int i = 1; i < rank; i++)
    number = PLUS(TIMES(number, size_value(t, dims[i], GRAFT_S32)), positions(t, rank, dims, i));
  for (int i = holes.end[0] - 1; i >= holes.first[0]; i--) {
    value *size = size_value(t, dim_of(x, i), GRAFT_S32);
    value *step = size_value(t, FIXED(sdk_count(&x->desc, i + 1, holes.end[0])), GRAFT_S32);
    place = PLUS(place, TIMES(combine(t, "modulo", number, size), step));
    number = OVER(number, size);
  }
  return place;
}

static value *close_holes(translator *t, value *x, const value *wanted, span holes) {
  dim dims[2 * GRAFT_MAX_RANK];
  const int axis = holes.first[0], after = x->desc.rank - holes.end[0];
  if (sdk_count(&x->desc, axis, holes.end[0]) > INT32_MAX)
    pin(t, symbols_of(x));
  memcpy(dims, dims_of(t, x), (size_t)axis * sizeof *dims);
  dims[axis] = FIXED(sdk_count(&x->desc, axis, holes.end[0]));
  memcpy(dims + axis + 1, dims_of(t, x) + holes.end[0], (size_t)after * sizeof *dims);
  value *flat = emit_reshape(t, x, value_of_dims(t, x->desc.dtype, axis + 1 + after, dims));
  return gather(t, flat, old_places(t, x, wanted, holes), axis);
}

static void require_same_count(translator *t, const value *x, const value *wanted) {
  dim old[GRAFT_MAX_RANK], fresh[GRAFT_MAX_RANK];
  if (x->count != wanted->count && !x->axes && !wanted->axes)
    refuse(t, GRAFT_INVALID_SHAPE, "cannot reshape %s to %s", graft_desc_format(&x->desc).text,
           graft_desc_format(&wanted->desc).text);
  if (!x->axes && !wanted->axes)
    return;
  memcpy(old, dims_of(t, x), (size_t)x->desc.rank * sizeof *old);
  memcpy(fresh, dims_of(t, wanted), (size_t)wanted->desc.rank * sizeof *fresh);
  cancel_factors(old, x->desc.rank, fresh, wanted->desc.rank);
  if (!is_same(t, dim_product(t, old, 0, x->desc.rank), dim_product(t, fresh, 0, wanted->desc.rank)) &&
      (x->count || wanted->count))
    pin(t, symbols_of(x) | symbols_of(wanted));
}

void cancel_factors(dim *a, int64_t a_count, dim *b, int64_t b_count) {
  for (int64_t i = 0; i < a_count; i++)
    for (int64_t j = 0; j < b_count && actual(a[i]) > 1; j++)
      if (is_identical(a[i], b[j]))
        a[i] = b[j] = FIXED(1);
}

value *reshape_to(translator *t, value *x, int64_t rank, const dim *dims) {
  value *wanted = value_of_dims(t, x->desc.dtype, rank, dims);
  require_same_count(t, x, wanted);
  if (have_same_dims(x, wanted))
    return x;
  x = x->reshaped ? x->reshaped : x;
  if (have_same_dims(x, wanted))
    return x;
  if ((x->data || x->sizes) && !wanted->axes) {
    wanted->data = x->data;
    wanted->sizes = x->sizes;
    wanted->base = x->base;
    return wanted;
  }
  value *result = unflatten_product(t, x, wanted);
  if (result || (result = unflatten_transposition(t, x, wanted)))
    return result;
  const span holes = x->axes && x->count ? find_holes(t, x, wanted) : (span){{0}, {0}};
  result = emit_reshape(t, holes.end[0] ? close_holes(t, x, wanted, holes) : x, wanted);
  result->reshaped = x;
  return result;
}

/* An axis that varies has to stay whole: the new one with its capacity and as many elements before it. */
value *reshape(translator *t, value *x, int64_t rank, const int64_t *dims) {
  dim *sizes = fixed_dims(t, dims, rank);
  for (int axis = 0; x->axes && axis < x->desc.rank; axis++) {
    int64_t at = 0, before = 1;
    for (; at < rank && (before != sdk_count(&x->desc, 0, axis) || dims[at] != x->desc.dims[axis]); at++)
      before = sdk_times(before, dims[at]);
    if (at == rank || !before)
      pinned(t, dim_of(x, axis));
    else if (x->axes[axis])
      sizes[at] = dim_of(x, axis);
  }
  return reshape_to(t, x, rank, sizes);
}

value *along(translator *t, value *vector, int axis, int rank) {
  int64_t dims[GRAFT_MAX_RANK] = {0};
  for (int i = axis; i < rank; i++)
    dims[i - axis] = i == axis ? vector->count : 1;
  return reshape(t, vector, rank - axis, dims);
}

value *without_axes(translator *t, value *x, unsigned axes) {
  dim dims[GRAFT_MAX_RANK];
  int rank = 0;
  for (int i = 0; i < x->desc.rank; i++)
    if (!(axes & 1U << i))
      dims[rank++] = dim_of(x, i);
  return reshape_to(t, x, rank, dims);
}
