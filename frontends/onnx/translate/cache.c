/* Writing rows into a tensor. If that is an input and the result an output, as with a KV cache, the program can keep
 * both in one place. The op is a plain scatter, which a backend may do in place. */
#include "frontends/onnx/translate/convert.h"

typedef struct cache_write {
  struct cache_write *next;
  const value *input, *result;
  int axis;
  bool grows;
  value *starts; /* unless NULL, rows that are not in use may change from there on */
} cache_write;

static void note_write(translator *t, cache_write write) {
  write.next = t->cache_writes;
  if (is_input(t, write.input))
    t->cache_writes = memcpy(allocate(t, 1, sizeof write), &write, sizeof write);
}

static void require_fit(translator *t, const value *x, const value *rows, int axis) {
  bool fits = x->desc.rank == rows->desc.rank && x->desc.dtype == rows->desc.dtype;
  for (int i = 0; fits && i < x->desc.rank; i++)
    fits = i == axis || is_same(t, dim_of(x, i), dim_of(rows, i));
  if (!fits)
    refuse(t, GRAFT_INVALID_SHAPE, "%s does not fit into %s", graft_desc_format(&rows->desc).text,
           graft_desc_format(&x->desc).text);
}

/* `places` is [rows] or [batch, rows], at capacity and within x's. The padding of the rows goes to that of x. */
static value *scatter_rows(translator *t, value *x, value *rows, value *places, int axis, dim length) {
  dim *dims = dims_of(t, x);
  int64_t spread[GRAFT_MAX_RANK];
  dims[axis] = length;
  for (int i = 0; i < x->desc.rank; i++)
    spread[i] = i == axis ? rows->desc.dims[axis] : !i && places->desc.rank == 2 ? places->desc.dims[0] : 1;
  value *indices = expand(t, reshape(t, places, x->desc.rank, spread), x->desc.rank, rows->desc.dims);
  return emit_sized(t, "ScatterElements", x->desc.dtype, IN(x, indices, rows), ATTRS(INT("axis", axis)), dims);
}

/* The tensor with a longer axis, whose further rows may hold anything. An input is simply given that way, and what it
 * was becomes a slice of that. */
static value *with_room(translator *t, value *x, int axis, int64_t capacity) {
  dim *dims = dims_of(t, x), *more = dims_of(t, x);
  dims[axis] = FIXED(capacity);
  more[axis] = FIXED(capacity - x->desc.dims[axis]);
  if (!is_input(t, x))
    return emit_sized(t, "Concat", x->desc.dtype, IN(x, expand_to(t, LIKE(x, 0), x->desc.rank, more)),
                      ATTRS(INT("axis", axis)), dims);
  value *room = value_of_dims(t, x->desc.dtype, x->desc.rank, dims);
  room->desc.id = x->desc.id;
  *x = *slice_from(t, room, axis, FIXED(0), dim_of(x, axis));
  x->producer->result = x;
  return room;
}

value *append_rows(translator *t, value *x, value *rows, int axis) {
  require_fit(t, x, rows, axis);
  const dim used = dim_of(x, axis), count = dim_of(rows, axis), length = dim_plus(t, used, count);
  if (dim_is(count, 0))
    return x;
  if (is_input(t, x))
    settle_cache_capacity(t, used, count);
  value *room = with_room(t, x, axis, capacity_of(t, length));
  value **places = remembered(t, (memo_key){"places", .sizes = {used, count}});
  if (!*places)
    *places = counting_from(t, size_value(t, used, GRAFT_S32), FIXED(rows->desc.dims[axis]));
  value *result = scatter_rows(t, room, rows, *places, axis, length);
  note_write(t, (cache_write){.input = room, .result = result, .axis = axis, .grows = true});
  return result;
}

/* A start from which the rows would not fit gives places that no cache has, and so fails the run. */
static value *places_from(translator *t, value *starts, dim last_start, int64_t count) {
  value **places = remembered(t, (memo_key){"places from", {starts}, {last_start, FIXED(count)}});
  if (*places)
    return *places;
  value *beyond = LIKE(starts, INT32_MAX), *last = size_value(t, last_start, GRAFT_S32);
  value *checked = choose(t, compare(t, "greater_equal", starts, LIKE(starts, 0)),
                          choose(t, compare(t, "greater_equal", last, starts), starts, beyond), beyond);
  return *places = counting_from(t, filled(t, SHAPED(t, checked, starts->count, 1), 0, 0), FIXED(count));
}

value *append_rows_at(translator *t, value *x, value *rows, value *starts, int axis) {
  value *places = places_from(t, starts, dim_of(x, axis), rows->desc.dims[axis]);
  void *unused;
  value *zeros = value_to_fill(t, rows->desc.dtype, 1, &rows->desc.dims[rows->desc.rank - 1], &unused); /* as a row */
  value *longer = append_rows(t, x, expand_like(t, zeros, rows), axis);
  value *result = scatter_rows(t, longer, rows, places, axis, dim_of(longer, axis));
  if (t->cache_writes && t->cache_writes->result == longer) {
    t->cache_writes->result = result;
    t->cache_writes->starts = starts;
  }
  return result;
}

/* There is no room for the padding of the rows, so their number is pinned. */
value *overwrite_rows(translator *t, value *x, value *rows, value *starts, int axis, bool wraps) {
  require_fit(t, x, rows, axis);
  const dim length = dim_of(x, axis);
  const int64_t count = pinned(t, dim_of(rows, axis));
  if (!is_at_least(t, length, FIXED(count)))
    refuse(t, GRAFT_INVALID_SHAPE, "%" PRId64 " rows do not fit into %" PRId64, count, actual(length));
  value *places = places_from(t, starts, wraps ? length : dim_minus(t, length, FIXED(count)), count);
  if (wraps)
    places = combine(t, "modulo", places, size_value(t, length, GRAFT_S32));
  value *result = scatter_rows(t, x, rows, places, axis, length);
  note_write(t, (cache_write){.input = x, .result = result, .axis = axis});
  return result;
}

static value *earliest_row(translator *t, value *so_far, value *starts) {
  value *own = without_axes(t, reduce(t, "ReduceMin", cast(t, starts, GRAFT_F32), ~0U), ~0U);
  return so_far ? combine(t, "minimum", so_far, own) : own;
}

value *list_caches(translator *t, value *const *results) {
  const graph_source *source = &t->region->source;
  source_range *range = &t->range;
  bool *is_taken = allocate(t, source->input_count, sizeof *is_taken);
  value *first_row = NULL, *last_starts = NULL;
  range->caches = allocate(t, source->output_count, sizeof *range->caches);
  for (const cache_write *each = t->cache_writes; each; each = each->next)
    for (uint32_t i = 0; i < source->output_count && is_input(t, each->input); i++) {
      const uint32_t input = (uint32_t)each->input->desc.id;
      if (results[i] != each->result || is_taken[input] || sdk_bits(each->input->desc.dtype) < 8)
        continue;
      is_taken[input] = true;
      range->caches[range->cache_count++] = (source_cache){input, source->input_count + i, each->axis, each->grows};
      if (each->starts && each->starts != last_starts && t->request->is_for_device)
        first_row = earliest_row(t, first_row, last_starts = each->starts);
    }
  return first_row;
}
