/* Attention in one kernel, where its weights are the plain softmax and its heads fit in shared memory. */
#include "sdk/gpu/steps/steps.h"

/* With fewer queries, the scores are small, and matrix-vector products spread better over the device. */
enum { LEAST_QUERIES = 5, MOST_SUMS = 32 };

typedef struct attention_tile {
  gpu_tile tile;
  int64_t shared_floats;
  bool fits;
} attention_tile;

/* kernels/attention.cl has the layout of the shared memory. */
static attention_tile fit_tile(const gpu_limits *limits, int64_t key_size, int64_t value_size) {
  attention_tile self = {.tile = tile_for_attention(limits)};
  gpu_tile *tile = &self.tile;
  int64_t keys = (int64_t)tile->across * tile->lanes;
  if (sdk_max(key_size, value_size) > 512 || tile->across * tile->along > limits->threads)
    return self;
  tile->depth = (int32_t)sdk_round_up(key_size, tile->lanes);
  tile->vectors = (int32_t)sdk_ceil_div(value_size, keys);
  for (; tile->rows; tile->rows /= 2) {
    self.shared_floats = keys * sdk_max(tile->depth, tile->vectors * keys) +
                         (int64_t)tile->along * tile->rows * (keys + tile->lanes + tile->depth + 4 + tile->across);
    self.fits = self.shared_floats * 4 <= limits->shared_bytes && tile->rows * tile->vectors <= MOST_SUMS;
    if (self.fits)
      break;
  }
  return self;
}

static int64_t last_size(const ir_node *node) {
  return node->desc.dims[node->desc.rank - 1];
}

bool gpu_attention_accepts(const void *backend, const ir_node *scores, const ir_node *softmax, const ir_node *values) {
  const gpu_builder *build = backend;
  const ir_node *weights = values->args[0], *queries = scores->args[0];
  bool is_rounded = weights->kind == IR_MAP && weights->instruction.opcode == SDK_NARROW &&
                    weights->args[0] == softmax && sdk_bits(weights->desc.dtype) >= 16;
  /* The queries, the keys and the values have up to three operands and eight steps each. */
  const ir_group *before = &softmax->args[0]->fusion.own_group, *after = values->fusion.group;
  if ((weights != softmax && !is_rounded) || softmax->rows.softmax == IR_LOGARITHMIC || !sdk_elements(&queries->desc) ||
      !sdk_elements(&weights->desc) || !sdk_elements(&values->desc) ||
      queries->desc.dims[queries->desc.rank - 2] < LEAST_QUERIES ||
      before->loads + after->loads - 2 > SLOT_COUNT - 1 - 9 || before->size + after->size > STEP_COUNT - 32)
    return false;
  attention_tile fit = fit_tile(&build->limits, last_size(queries), last_size(values->args[1]));
  const gpu_tile *tile = &fit.tile;
  if (!fit.fits)
    return false;
  int64_t keys = (int64_t)tile->across * tile->lanes;
  int64_t loops = 2 * keys * (tile->depth + tile->vectors * keys) / ((int64_t)tile->across * tile->along) +
                  tile->depth + keys + (int64_t)tile->rows * (tile->across + 3 * tile->lanes);
  return sdk_times(last_size(weights) / keys + 4, loops) <= build->limits.loop_count;
}

graft_status gpu_emit_attention(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  enum { KEYS, VALUES, QUERIES, SCORE_CHAIN, CHAINS };
  sdk_chain *chains = sdk_arena_allocate(&build->ir.nodes, CHAINS, sizeof *chains);
  if (!chains)
    return GPU_FAIL_MEMORY();
  const ir_node *softmax = anchor->args[0]->fusion.own_group.anchor;
  const ir_node *scores = sdk_nested_chain(&build->ir, softmax->args[0], &chains[SCORE_CHAIN]);
  GRAFT_TRY(gpu_cheap_argument(build, scores->args[0], true, &chains[QUERIES]));
  GRAFT_TRY(gpu_cheap_argument(build, scores->args[1], true, &chains[KEYS]));
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[1], true, &chains[VALUES]));
  sdk_chain_round(&chains[SCORE_CHAIN]);
  int rows = sdk_fold_batch(
      (sdk_chain *[]){&chains[KEYS], &chains[VALUES], &chains[QUERIES], &chains[SCORE_CHAIN], out}, 5, 2);
  int last = out->target.desc.rank - 1;
  gpu_operand result = {out, rows, last};
  int64_t batch = operand_size(result, 0), m = operand_size(result, 1), key_size = last_size(scores->args[0]);
  attention_tile fit = fit_tile(&build->limits, key_size, operand_size(result, 2));
  int64_t row_tiles = sdk_ceil_div(m, (int64_t)fit.tile.along * fit.tile.rows);

  gpu_launch_spec spec;
  spec_start(&spec, "attention", (int64_t)fit.tile.across * fit.tile.along, fit.tile.across);
  spec_tile(&spec, &fit.tile, fit.shared_floats);
  spec.variant.constants[C_KIND] = softmax->rows.softmax;
  spec_number(&spec, P_ROWS, m);
  spec_number(&spec, P_COLUMNS, operand_size(result, 2));
  spec_number(&spec, P_DEPTH, key_size);
  spec_number(&spec, P_EXTRA, last_size(softmax));
  spec_divisor(&spec, P_ROW_TILES, row_tiles);
  spec_fetch(&spec, LEFT, (gpu_operand){&chains[QUERIES], rows, last}, FETCH_ROWS);
  spec_fetch(&spec, RIGHT, (gpu_operand){&chains[KEYS], rows, last}, FETCH_ROWS);
  spec_fetch(&spec, THIRD, (gpu_operand){&chains[VALUES], rows, last}, FETCH_ROWS);
  spec_chain(&spec, SCORES, (gpu_operand){&chains[SCORE_CHAIN], rows, last});
  spec_chain(&spec, RESULT, result);
  NAME_LAUNCH(spec, "attention %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", batch, m, last_size(softmax),
              key_size);
  return spec_finish(build, &spec, batch * row_tiles);
}
