/* The ops that draw random numbers. ONNX gives their distributions, and leaves the numbers open. */
#include "base/random.h"

#include "base/array.h"
#include "frontends/onnx/interpret/interpret.h"

static uint64_t new_key(const host_call *c) {
  const Onnx__Attribute *seed = node_attribute(c->node, "seed");
  return source_random_key(c->run->context, seed ? &seed->real : NULL);
}

/* With the input's shape, or else the attribute's. */
static graft_status create_result(host_call *c) {
  const Onnx__Attribute *shape = node_attribute(c->node, "shape");
  if (shape)
    return datum_create(result_dtype(c, 0), (int64_t)shape->n_integers, shape->integers, &c->out[0]);
  GRAFT_TRY(require_tensor(c->in[0], "the input"));
  return datum_create(result_dtype(c, 0), c->in[0]->desc.rank, c->in[0]->desc.dims, &c->out[0]);
}

/* Marsaglia's polar method, which gives two at a time. */
static graft_status normal(host_call *c) {
  const double mean = node_real(c->node, "mean", 0), scale = node_real(c->node, "scale", 1);
  GRAFT_TRY(create_result(c));
  const datum *out = c->out[0];
  const int64_t count = sdk_elements(&out->desc);
  uint64_t key = new_key(c), drawn = 0;
  for (int64_t i = 0; i < count;) {
    const double x = 2 * random_fraction(key, drawn) - 1, y = 2 * random_fraction(key, drawn + 1) - 1,
                 square = x * x + y * y;
    drawn += 2;
    if (square >= 1 || square == 0)
      continue;
    const double factor = scale * sqrt(-2 * log(square) / square);
    sdk_store(out->desc.dtype, out->data, i++, mean + x * factor);
    if (i < count)
      sdk_store(out->desc.dtype, out->data, i++, mean + y * factor);
  }
  return GRAFT_OK;
}

/* A number that rounds up to `high` wraps around, as the interval is open there. */
static graft_status uniform(host_call *c) {
  const double low = node_real(c->node, "low", 0), high = node_real(c->node, "high", 1);
  GRAFT_TRY(create_result(c));
  const datum *out = c->out[0];
  const uint64_t key = new_key(c);
  for (int64_t i = 0, count = sdk_elements(&out->desc); i < count; i++) {
    sdk_store(out->desc.dtype, out->data, i, low + (high - low) * random_fraction(key, (uint64_t)i));
    if (sdk_load(out->desc.dtype, out->data, i) == high)
      sdk_store(out->desc.dtype, out->data, i, low);
  }
  return GRAFT_OK;
}

static graft_status bernoulli(host_call *c) {
  GRAFT_TRY(create_result(c));
  const datum *in = c->in[0], *out = c->out[0];
  const uint64_t key = new_key(c);
  for (int64_t i = 0, count = sdk_elements(&out->desc); i < count; i++)
    sdk_store(out->desc.dtype, out->data, i, random_fraction(key, (uint64_t)i) < sdk_load(in->desc.dtype, in->data, i));
  return GRAFT_OK;
}

/* Gives the last class that has a share. */
static int64_t cumulate_shares(const datum *logits, int64_t row, double *sums) {
  const int64_t classes = logits->desc.dims[1];
  double largest = -INFINITY, sum = 0;
  int64_t last = 0;
  for (int64_t i = 0; i < classes; i++)
    largest = fmax(largest, sums[i] = sdk_load(logits->desc.dtype, logits->data, row * classes + i));
  for (int64_t i = 0; i < classes; i++) {
    const double share = sums[i] == largest ? 1 : isnan(sums[i]) ? 0 : exp(sums[i] - largest);
    last = share > 0 ? i : last;
    sums[i] = sum += share;
  }
  return last;
}

static graft_status multinomial(host_call *c) {
  const int64_t samples = node_integer(c->node, "sample_size", 1);
  GRAFT_TRY(require_tensor(c->in[0], "the input"));
  const graft_desc *shape = &c->in[0]->desc;
  if (shape->rank != 2 || !shape->dims[1] || samples < 1)
    return FAIL(GRAFT_INVALID_SHAPE, "the input is %s, and must be [batch,classes], with a positive sample_size",
                graft_desc_format(shape).text);
  GRAFT_TRY(datum_create(result_dtype(c, 0), 2, (const int64_t[]){shape->dims[0], samples}, &c->out[0]));
  const uint64_t key = new_key(c);
  double *sums = array_create(shape->dims[0] ? (size_t)shape->dims[1] : 0, sizeof *sums);
  if (!sums)
    return FAIL_MEMORY();
  for (int64_t row = 0; row < shape->dims[0]; row++) {
    const int64_t last = cumulate_shares(c->in[0], row, sums);
    for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
      const double target = random_fraction(key, (uint64_t)i) * sums[last];
      int64_t low = 0;
      for (int64_t high = last, middle = last / 2; low < high; middle = (low + high) / 2)
        if (sums[middle] <= target)
          low = middle + 1;
        else
          high = middle;
      sdk_store(c->out[0]->desc.dtype, c->out[0]->data, i, (double)low);
    }
  }
  free(sums);
  return GRAFT_OK;
}

const converter random_converters[] = {
    {"Bernoulli", .least_inputs = 1, .attributes = "dtype:i seed:f", .gives = "dtype|0", .interpret = bernoulli},
    {"Multinomial", .least_inputs = 1, .attributes = "dtype:i sample_size:i seed:f", .gives = "dtype|int32",
     .interpret = multinomial},
    {"RandomNormal", .attributes = "dtype:i mean:f scale:f seed:f shape:I!", .gives = "dtype|float",
     .interpret = normal},
    {"RandomNormalLike", .least_inputs = 1, .attributes = "dtype:i mean:f scale:f seed:f", .gives = "dtype|0",
     .interpret = normal},
    {"RandomUniform", .attributes = "dtype:i high:f low:f seed:f shape:I!", .gives = "dtype|float",
     .interpret = uniform},
    {"RandomUniformLike", .least_inputs = 1, .attributes = "dtype:i high:f low:f seed:f", .gives = "dtype|0",
     .interpret = uniform},
    {0},
};
