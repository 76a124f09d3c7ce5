/* The ops that select a number of elements that depends on their values. */
#include "base/array.h"
#include "frontends/onnx/interpret/interpret.h"

/* Their row-major numbers. The caller frees those. */
static graft_status find_nonzero(const datum *x, int64_t **out_places, int64_t *out_count) {
  GRAFT_TRY(require_tensor(x, "the input"));
  const int64_t total = sdk_elements(&x->desc);
  int64_t *places = *out_places = malloc(((size_t)total + 1) * sizeof *places), count = 0;
  if (!places)
    return FAIL_MEMORY();
  const bool is_bytes = sdk_is_integer(x->desc.dtype) && sdk_bits(x->desc.dtype) == 8;
  for (int64_t i = 0; i < total; i++) {
    places[count] = i;
    count += is_bytes ? ((const uint8_t *)x->data)[i] != 0 : sdk_load(x->desc.dtype, x->data, i) != 0;
  }
  *out_count = count;
  return GRAFT_OK;
}

static graft_status nonzero(host_call *c) {
  int64_t *places, count;
  GRAFT_TRY(find_nonzero(c->in[0], &places, &count));
  const graft_desc *shape = &c->in[0]->desc;
  const graft_status status = datum_create(GRAFT_S64, 2, (const int64_t[]){sdk_max(shape->rank, 1), count}, &c->out[0]);
  for (int64_t i = 0; i < count && status == GRAFT_OK; i++) {
    int64_t *indices = (int64_t *)c->out[0]->data + i, rest = places[i];
    for (int axis = shape->rank - 1; axis > 0; rest /= shape->dims[axis--])
      indices[axis * count] = rest % shape->dims[axis];
    *indices = rest;
  }
  free(places);
  return status;
}

/* -1 without the attribute. */
static graft_status find_optional_axis(const host_call *c, int *out_axis) {
  GRAFT_TRY(require_tensor(c->in[0], "the input"));
  *out_axis = -1;
  return node_attribute(c->node, "axis") ? find_axis(node_integer(c->node, "axis", 0), c->in[0]->desc.rank, out_axis)
                                         : GRAFT_OK;
}

static int64_t length_along(const datum *x, int axis) {
  return axis < 0 ? sdk_elements(&x->desc) : x->desc.dims[axis];
}

static graft_status compress(host_call *c) {
  int64_t *places, count;
  int axis;
  GRAFT_TRY(find_optional_axis(c, &axis));
  GRAFT_TRY(find_nonzero(c->in[1], &places, &count));
  while (count && places[count - 1] >= length_along(c->in[0], axis))
    count--;
  const graft_status status = pick(c->in[0], axis, places, count, &c->out[0]);
  free(places);
  return status;
}

/* ---- Unique ---- */

/* A tensor as [outer, length, inner], whose slices along the middle are compared. */
typedef struct slices {
  const datum *x;
  int64_t outer, length, inner;
} slices;

/* NaN is the largest, and equal to itself. */
static int compare_elements(const datum *x, int64_t i, int64_t j) {
  const graft_dtype dtype = x->desc.dtype;
  if (sdk_is_integer(dtype)) {
    const int64_t a = sdk_load_integer(dtype, x->data, i), b = sdk_load_integer(dtype, x->data, j);
    return a == b ? 0 : sdk_integer_apply_as(dtype, SDK_WHOLE_GREATER, a, b) ? 1 : -1;
  }
  const double a = sdk_load(dtype, x->data, i), b = sdk_load(dtype, x->data, j);
  return (a > b) - (a < b) + !!isnan(a) - !!isnan(b);
}

static int compare_slices(const slices *self, int64_t i, int64_t j) {
  int order = 0;
  for (int64_t n = 0; !order && n < self->outer * self->inner; n++) {
    const int64_t start = n / self->inner * self->length * self->inner + n % self->inner;
    order = compare_elements(self->x, start + i * self->inner, start + j * self->inner);
  }
  return order;
}

static int compare_places(const void *left, const void *right, void *context) {
  const int64_t i = *(const int64_t *)left, j = *(const int64_t *)right;
  const int order = compare_slices(context, i, j);
  return order ? order : (i > j) - (i < j);
}

/* `firsts` gets for each place the first one that is equal, and `kept` those in the order of the result. */
static int64_t find_distinct(const slices *all, bool is_sorted, int64_t *firsts, int64_t *kept) {
  int64_t count = 0;
  for (int64_t i = 0; i < all->length; i++)
    kept[i] = i;
  qsort_r(kept, (size_t)all->length, sizeof *kept, compare_places, (void *)all);
  for (int64_t i = 0; i < all->length; i++) {
    const int64_t place = kept[i];
    if (!count || compare_slices(all, kept[count - 1], place) != 0)
      kept[count++] = place;
    firsts[place] = kept[count - 1];
  }
  for (int64_t i = 0, found = 0; i < all->length && !is_sorted; i++)
    if (firsts[i] == i)
      kept[found++] = i;
  return count;
}

static graft_status give_distinct(host_call *c, const slices *all, int axis, int64_t *firsts, int64_t *kept) {
  const int64_t count = find_distinct(all, node_integer(c->node, "sorted", 1), firsts, kept);
  GRAFT_TRY(pick(all->x, axis, kept, count, &c->out[0]));
  for (int i = 1; i <= 3; i++)
    GRAFT_TRY(datum_create(GRAFT_S64, 1, i == 2 ? &all->length : &count, &c->out[i]));
  int64_t *inverse = c->out[2]->data, *counts = memset(c->out[3]->data, 0, c->out[3]->bytes);
  memcpy(c->out[1]->data, kept, c->out[1]->bytes);
  for (int64_t i = 0; i < count; i++)
    inverse[kept[i]] = i;
  for (int64_t i = 0; i < all->length; i++)
    counts[inverse[i] = inverse[firsts[i]]]++;
  return GRAFT_OK;
}

static graft_status unique(host_call *c) {
  int axis;
  datum *room = NULL;
  GRAFT_TRY(find_optional_axis(c, &axis));
  const graft_desc *shape = &c->in[0]->desc;
  const slices all = {c->in[0], axis < 0 ? 1 : sdk_count(shape, 0, axis), length_along(c->in[0], axis),
                      axis < 0 ? 1 : sdk_count(shape, axis + 1, shape->rank)};
  GRAFT_TRY(datum_create(GRAFT_S64, 2, (const int64_t[]){2, all.length}, &room));
  const graft_status status = give_distinct(c, &all, axis, room->data, (int64_t *)room->data + all.length);
  datum_release(room);
  return status;
}

/* ---- NonMaxSuppression ---- */

typedef struct box {
  float low[2], high[2], area;
} box;

typedef struct candidate {
  float score;
  int64_t number;
} candidate;

typedef struct suppression {
  bool is_centred, has_least_score;
  int64_t most, count; /* boxes to keep in a class, and those that there are */
  double overlap, least_score;
  candidate *candidates;
  box *kept;
  int64_t *selected; /* batch, class and box of each */
  size_t selected_count, capacity;
} suppression;

static box box_of(const float *given, bool is_centred) {
  box self;
  for (int i = 0; i < 2; i++) {
    self.low[i] = is_centred ? given[i] - given[2 + i] / 2 : fminf(given[i], given[2 + i]);
    self.high[i] = is_centred ? given[i] + given[2 + i] / 2 : fmaxf(given[i], given[2 + i]);
  }
  self.area = (self.high[0] - self.low[0]) * (self.high[1] - self.low[1]);
  return self;
}

static float shared_length(const box *a, const box *b, int axis) {
  return (a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis]) -
         (a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis]);
}

static bool overlaps(const box *a, const box *b, float limit) {
  const float height = shared_length(a, b, 0), width = shared_length(a, b, 1), shared = height * width;
  return height > 0 && width > 0 && shared / (a->area + b->area - shared) > limit;
}

/* The best first, and among equals the earlier. NaN is the worst. */
static int compare_candidates(const void *left, const void *right) {
  const candidate *a = left, *b = right;
  const int order = (a->score < b->score) - (a->score > b->score) + !!isnan(a->score) - !!isnan(b->score);
  return order ? order : a->number < b->number ? -1 : 1;
}

static graft_status suppress_class(suppression *self, const float *boxes, const float *scores, int64_t batch,
                                   int64_t class) {
  size_t count = 0;
  for (int64_t i = 0; i < self->count; i++)
    if (!self->has_least_score || scores[i] > self->least_score)
      self->candidates[count++] = (candidate){scores[i], i};
  qsort(self->candidates, count, sizeof *self->candidates, compare_candidates);
  for (int64_t i = 0, kept = 0; i < (int64_t)count && kept < self->most; i++) {
    const int64_t number = self->candidates[i].number;
    int64_t other = 0;
    self->kept[kept] = box_of(boxes + 4 * number, self->is_centred);
    while (other < kept && !overlaps(&self->kept[other], &self->kept[kept], (float)self->overlap))
      other++;
    if (other < kept)
      continue;
    if (!array_reserve(&self->selected, &self->capacity, self->selected_count + 1, 3 * sizeof *self->selected))
      return FAIL_MEMORY();
    memcpy(self->selected + 3 * self->selected_count++, (int64_t[]){batch, class, number}, 3 * sizeof *self->selected);
    kept++;
  }
  return GRAFT_OK;
}

static graft_status suppress_all(suppression *self, host_call *c) {
  const graft_desc *scores = &c->in[1]->desc;
  if (!self->candidates || !self->kept)
    return FAIL_MEMORY();
  for (int64_t i = 0; self->count && i < scores->dims[0] * scores->dims[1]; i++) {
    const int64_t batch = i / scores->dims[1];
    GRAFT_TRY(source_check_cancelled(c->run->context));
    GRAFT_TRY(suppress_class(self, (const float *)c->in[0]->data + 4 * batch * self->count,
                             (const float *)c->in[1]->data + i * self->count, batch, i % scores->dims[1]));
  }
  GRAFT_TRY(datum_create(GRAFT_S64, 2, (const int64_t[]){(int64_t)self->selected_count, 3}, &c->out[0]));
  if (self->selected)
    memcpy(c->out[0]->data, self->selected, c->out[0]->bytes);
  return GRAFT_OK;
}

static graft_status suppress(host_call *c) {
  suppression self = {node_integer(c->node, "center_point_box", 0), .has_least_score = c->in[4] != NULL};
  GRAFT_TRY(require_tensor(c->in[0], "boxes"));
  GRAFT_TRY(require_tensor(c->in[1], "scores"));
  GRAFT_TRY(read_integer(c->in[2], "max_output_boxes_per_class", &self.most));
  GRAFT_TRY(read_real(c->in[3], "iou_threshold", &self.overlap));
  GRAFT_TRY(read_real(c->in[4], "score_threshold", &self.least_score));
  const graft_desc *boxes = &c->in[0]->desc, *scores = &c->in[1]->desc;
  if (boxes->dtype != GRAFT_F32 || scores->dtype != GRAFT_F32 || boxes->rank != 3 || scores->rank != 3 ||
      boxes->dims[2] != 4 || boxes->dims[0] != scores->dims[0] || boxes->dims[1] != scores->dims[2])
    return FAIL(GRAFT_INVALID_SHAPE,
                "boxes and scores are %s and %s, and must be f32[batch,boxes,4] and f32[batch,classes,boxes]",
                graft_desc_format(boxes).text, graft_desc_format(scores).text);
  self.count = sdk_elements(scores) ? boxes->dims[1] : 0;
  self.candidates = array_create((size_t)self.count, sizeof *self.candidates);
  self.kept = array_create((size_t)self.count, sizeof *self.kept);
  const graft_status status = suppress_all(&self, c);
  free(self.candidates);
  free(self.kept);
  free(self.selected);
  return status;
}

const converter selection_converters[] = {
    {"Compress", convert_compress, 2, .attributes = "axis:i", .deciding_inputs = PORT(1), .interpret = compress},
    {"NonMaxSuppression", .least_inputs = 2, .attributes = "center_point_box#0|1", .gives = "int64",
     .interpret = suppress},
    {"NonZero", convert_nonzero, 1, .gives = "int64", .deciding_inputs = PORT(0), .interpret = nonzero},
    {"Unique", .least_inputs = 1, .attributes = "axis:i sorted:i", .gives = "0 int64", .interpret = unique},
    {0},
};
