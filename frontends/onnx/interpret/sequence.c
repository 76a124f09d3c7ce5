/* The ops on sequences and optionals. */
#include "frontends/onnx/interpret/interpret.h"

static graft_status require_sequence(const datum *given) {
  return given && given->list ? GRAFT_OK : FAIL(GRAFT_INVALID_TYPE, "its first input must be a sequence");
}

static graft_status append(datum **sequence, datum *tensor) {
  GRAFT_TRY(require_tensor(tensor, "an item"));
  if ((*sequence)->count && datum_item(*sequence, 0)->desc.dtype != tensor->desc.dtype)
    return FAIL(GRAFT_INVALID_TYPE, "a sequence of %s cannot take %s",
                graft_dtype_name(datum_item(*sequence, 0)->desc.dtype), graft_dtype_name(tensor->desc.dtype));
  return datum_append(sequence, tensor);
}

static graft_status append_part(datum **sequence, const datum *from, size_t first, size_t end) {
  for (size_t i = first; i < end; i++)
    GRAFT_TRY(append(sequence, datum_item(from, i)));
  return GRAFT_OK;
}

static graft_status construct(host_call *c) {
  GRAFT_TRY(datum_create_sequence(&c->out[0]));
  for (size_t i = 0; i < c->input_count; i++)
    GRAFT_TRY(append(&c->out[0], c->in[i]));
  return GRAFT_OK;
}

/* By default it is the last, which with `allows_end` is past the items. */
static graft_status find_position(const host_call *c, size_t port, bool allows_end, size_t *out_position) {
  GRAFT_TRY(require_sequence(c->in[0]));
  const int64_t count = (int64_t)c->in[0]->count;
  int64_t position = count - !allows_end;
  GRAFT_TRY(read_integer(c->in[port], "the position", &position));
  if (position < -count || position >= count + allows_end)
    return FAIL(GRAFT_INVALID_ARGUMENT, "position %" PRId64 " is out of range for a sequence of %" PRId64, position,
                count);
  *out_position = (size_t)(position < 0 ? position + count : position);
  return GRAFT_OK;
}

static graft_status item_at(host_call *c) {
  size_t position;
  GRAFT_TRY(find_position(c, 1, false, &position));
  c->out[0] = datum_retain(datum_item(c->in[0], position));
  return GRAFT_OK;
}

static graft_status insert(host_call *c) {
  size_t position;
  GRAFT_TRY(find_position(c, 2, true, &position));
  if (position == c->in[0]->count) {
    c->out[0] = datum_retain(c->in[0]);
  } else {
    GRAFT_TRY(datum_create_sequence(&c->out[0]));
    GRAFT_TRY(append_part(&c->out[0], c->in[0], 0, position));
  }
  GRAFT_TRY(append(&c->out[0], c->in[1]));
  return append_part(&c->out[0], c->in[0], position, c->in[0]->count);
}

static graft_status erase(host_call *c) {
  size_t position;
  GRAFT_TRY(find_position(c, 1, false, &position));
  GRAFT_TRY(datum_create_sequence(&c->out[0]));
  GRAFT_TRY(append_part(&c->out[0], c->in[0], 0, position));
  return append_part(&c->out[0], c->in[0], position + 1, c->in[0]->count);
}

static graft_status length(host_call *c) {
  GRAFT_TRY(require_sequence(c->in[0]));
  return make_scalar(GRAFT_S64, (int64_t)c->in[0]->count, &c->out[0]);
}

static graft_status append_cut(host_call *c, int axis, int64_t first, int64_t count) {
  datum *part = NULL;
  GRAFT_TRY(source_check_cancelled(c->run->context));
  GRAFT_TRY(cut(c->in[0], axis, first, count, c->in[1] || node_integer(c->node, "keepdims", 1), &part));
  const graft_status status = datum_append(&c->out[0], part);
  datum_release(part);
  return status;
}

static graft_status split(host_call *c) {
  enum { MOST_PARTS = 1 << 24 };
  const datum *sizes = c->in[1] && c->in[1]->desc.rank ? c->in[1] : NULL;
  int64_t size = 1, first = 0;
  int axis;
  GRAFT_TRY(require_tensor(c->in[0], "the input"));
  GRAFT_TRY(find_axis(node_integer(c->node, "axis", 0), c->in[0]->desc.rank, &axis));
  GRAFT_TRY(read_integer(sizes ? NULL : c->in[1], "split", &size));
  GRAFT_TRY(datum_create_sequence(&c->out[0]));
  const int64_t whole = c->in[0]->desc.dims[axis];
  if (size < 1 || (sizes ? !sdk_is_integer(sizes->desc.dtype) : whole / size > MOST_PARTS))
    return FAIL(GRAFT_INVALID_ARGUMENT, "split must be positive integers, and give at most %d parts", MOST_PARTS);
  for (int64_t i = 0; sizes ? i < sdk_elements(&sizes->desc) : first < whole; i++, first += size) {
    size = sizes ? sdk_load_integer(sizes->desc.dtype, sizes->data, i) : sdk_min(size, whole - first);
    if (size < 0 || size > whole - first)
      break;
    GRAFT_TRY(append_cut(c, axis, first, size));
  }
  if (first != whole || (sizes && (int64_t)c->out[0]->count != sdk_elements(&sizes->desc)))
    return FAIL(GRAFT_INVALID_SHAPE, "the sizes do not add up to the %" PRId64 " of axis %d", whole, axis);
  return GRAFT_OK;
}

static graft_status concatenate(host_call *c) {
  GRAFT_TRY(require_sequence(c->in[0]));
  if (!c->in[0]->count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the sequence is empty");
  return join(c->in[0], node_integer(c->node, "axis", 0), node_integer(c->node, "new_axis", 0), false, &c->out[0]);
}

static graft_status pass_on(host_call *c) {
  c->out[0] = datum_retain(c->in[0]);
  return GRAFT_OK;
}

static graft_status has_element(host_call *c) {
  return make_scalar(GRAFT_BOOLEAN, c->in[0] != NULL, &c->out[0]);
}

static graft_status get_element(host_call *c) {
  return c->in[0] ? pass_on(c) : FAIL(GRAFT_INVALID_ARGUMENT, "the optional has no value");
}

const converter sequence_converters[] = {
    {"ConcatFromSequence", .least_inputs = 1, .attributes = "axis:i! new_axis#0|1", .interpret = concatenate},
    {"Identity", convert_identity, 1, .gives = "=0", .interpret = pass_on, .is_view = true, .takes_ranges = true,
     .computes_sizes = true},
    {"Optional", .attributes = "type:p", .gives = "?0|type", .interpret = pass_on},
    {"OptionalGetElement", .least_inputs = 1, .gives = "*0", .interpret = get_element},
    {"OptionalHasElement", .gives = "bool", .interpret = has_element},
    {"SequenceAt", .least_inputs = 2, .interpret = item_at},
    {"SequenceConstruct", .least_inputs = 1, .gives = "[0", .interpret = construct},
    {"SequenceEmpty", .attributes = "dtype:i", .gives = "[dtype|float", .interpret = construct},
    {"SequenceErase", .least_inputs = 1, .gives = "[0", .interpret = erase},
    {"SequenceInsert", .least_inputs = 2, .gives = "[1", .interpret = insert},
    {"SequenceLength", .least_inputs = 1, .gives = "int64", .interpret = length},
    {"SplitToSequence", .least_inputs = 1, .attributes = "axis:i keepdims:i", .gives = "[0", .interpret = split},
    {0},
};
