/* Attention in one kernel, where its weights are the plain softmax and its heads fit in shared memory. */
#include "sdk/gpu/steps/steps.h"

/* With fewer queries, a CPU is quicker with matrix-vector products. */
enum { LEAST_QUERIES = 5, MOST_SUMS = 32, MOST_PARTS = 64, GROUPS_PER_UNIT = 4 };

typedef struct attention_tile {
  gpu_tile tile;
  int64_t shared_floats, keys;
  bool fits, has_matrices;
} attention_tile;

/* kernels/attention.cl has the layout of the shared memory. */
static attention_tile fit_tile(const gpu_limits *limits, int64_t queries, int64_t key_size, int64_t value_size) {
  attention_tile self = {.tile = tile_for_attention(limits, queries)};
  gpu_tile *tile = &self.tile;
  const int64_t keys = self.keys = (int64_t)tile->across * tile->lanes;
  if (sdk_max(key_size, value_size) > 512 || tile->across * tile->along > limits->threads)
    return self;
  tile->depth = (int32_t)sdk_round_up(key_size, tile->lanes);
  tile->vectors = (int32_t)sdk_ceil_div(value_size, keys);
  for (; tile->rows; tile->rows /= 2) {
    self.shared_floats = (keys + tile->lanes) * sdk_max(tile->depth, tile->vectors * keys) +
                         (int64_t)tile->along * tile->rows * (keys + tile->lanes + tile->depth + 4 + tile->across);
    self.fits = self.shared_floats * 4 <= limits->shared_bytes && tile->rows * tile->vectors <= MOST_SUMS;
    if (self.fits)
      break;
  }
  return self;
}

/* The same for gpu_vulkan's heads.glsl. Larger heads would not stay in registers. */
static attention_tile fit_matrices(const gpu_limits *limits, int64_t queries, int64_t key_size, int64_t value_size) {
  enum { SUBGROUPS = 4, KEYS = 32, RUN = 8, LARGEST_HEAD = 128 };
  const gpu_matrix matrix = limits->halves;
  if (limits->kind != GPU_CLASS_GPU || !matrix.rows || queries < matrix.rows ||
      sdk_max(key_size, value_size) > LARGEST_HEAD)
    return (attention_tile){0};
  const int32_t across = limits->matrix_threads / matrix.rows, height = SUBGROUPS * matrix.rows;
  const int32_t depth = (int32_t)sdk_round_up(key_size, matrix.depth),
                vectors = (int32_t)sdk_ceil_div(value_size, matrix.columns);
  const int64_t longer = sdk_max(depth, (int64_t)vectors * matrix.columns);
  const int64_t floats =
      sdk_max((int64_t)height * (KEYS + 4 + KEYS / 2 + 4 + matrix.columns + across) + (longer + RUN) * (KEYS + RUN) / 2,
              (int64_t)(height + RUN) * (depth + RUN) / 2);
  const bool fits =
      across >= 1 && across <= KEYS / RUN && height * across <= limits->threads && 4 * floats <= limits->shared_bytes;
  return (attention_tile){{across, height, 1, vectors, depth, RUN}, floats, KEYS, fits, true};
}

static int64_t last_size(const ir_node *node) {
  return node->desc.dims[node->desc.rank - 1];
}

bool gpu_attention_accepts(const void *backend, const ir_node *scores, const ir_node *softmax, const ir_node *values) {
  const gpu_builder *build = backend;
  const ir_node *weights = values->args[0], *queries = scores->args[0];
  bool is_rounded = weights->kind == IR_MAP && weights->instruction.opcode == SDK_NARROW &&
                    weights->args[0] == softmax && sdk_bits(weights->desc.dtype) >= 16;
  /* The queries, the keys and the values take a slot each at least, and up to 28 steps together. */
  const ir_group *before = &softmax->args[0]->fusion.own_group, *after = values->fusion.group;
  if ((weights != softmax && !is_rounded) || softmax->rows.softmax == IR_LOGARITHMIC || !sdk_elements(&queries->desc) ||
      !sdk_elements(&weights->desc) || !sdk_elements(&values->desc) ||
      (queries->desc.dims[queries->desc.rank - 2] < LEAST_QUERIES && build->limits.kind != GPU_CLASS_GPU) ||
      before->loads + after->loads - 2 > SLOT_COUNT - 1 - 3 || before->size + after->size > STEP_COUNT - 32)
    return false;
  return fit_tile(&build->limits, INT64_MAX, last_size(queries), last_size(values->args[1])).fits;
}

/* Whether the chain has a choice, and carries a product of NaN to its result wherever that is not chosen away. */
static bool shows_masks(const sdk_chain *chain) {
  bool has_product[SDK_CHAIN_MAX] = {false}, has_choice = false;
  for (int i = 0; i < chain->length; i++) {
    const sdk_instruction *step = &chain->code[i];
    const bool carries = (step->opcode >= SDK_ADD && step->opcode <= SDK_DIVIDE) || step->opcode == SDK_MULTIPLY_ADD ||
                         step->opcode == SDK_TANH || (step->opcode == SDK_NARROW && sdk_bits(step->dtype) == 16);
    has_product[i] = step->opcode == SDK_ANCHOR;
    has_choice |= step->opcode == SDK_SELECT;
    for (int arg = 0; arg < sdk_arity(step->opcode); arg++) {
      if (has_product[step->args[arg]] && !carries && (step->opcode != SDK_SELECT || !arg))
        return false;
      has_product[i] |= has_product[step->args[arg]];
    }
  }
  return has_choice;
}

/* The keys are split where the queries alone would leave compute units idle, or where a thread would loop too long. */
static int64_t keys_of_parts(const gpu_limits *limits, const attention_tile *fit, int64_t count, int64_t groups) {
  const gpu_tile *tile = &fit->tile;
  const int64_t keys = fit->keys, tiles = sdk_ceil_div(count, keys);
  const int64_t loops = 2 * keys * (tile->depth + tile->vectors * keys) / ((int64_t)tile->across * tile->along) +
                        tile->depth + keys + (int64_t)tile->rows * (tile->across + 4 * tile->lanes);
  const int64_t wanted = limits->compute_units *
                         (limits->kind == GPU_CLASS_GPU && tile->rows == 1 && !fit->has_matrices ? GROUPS_PER_UNIT : 1);
  const int64_t parts = sdk_max(sdk_min(sdk_min(wanted / groups, MOST_PARTS), tiles / 2), 1);
  return sdk_min(sdk_ceil_div(tiles, parts), sdk_max(limits->loop_count / loops - 4, 1)) * keys;
}

/* `partial` has stored [parts and batch, m, more than the result's columns]. */
static graft_status add_merge(gpu_builder *build, sdk_chain *partial, int64_t parts, ir_softmax kind, sdk_chain *out) {
  const gpu_operand result = {out, 0, out->target.desc.rank - 1};
  const int64_t rows = operand_size(result, 1), pitch = partial->target.desc.dims[2];
  const sdk_ref stored = sdk_ref_to(
      partial->target.buffer,
      &(graft_desc){.dtype = GRAFT_F32, .rank = 3, .dims = {parts, rows, pitch}, .strides = {rows * pitch, pitch, 1}});
  gpu_launch_spec spec;
  spec_start(&spec, "merge", sdk_min(tile_threads(&build->limits), 64), 1);
  NAME_LAUNCH(spec, "merge %" PRId64 "x%" PRId64, parts, rows);
  GRAFT_TRY(gpu_check_loops(build, 2 * parts, spec.launch.name));
  spec.variant.constants[C_KIND] = kind;
  spec_number(&spec, P_ROWS, rows);
  spec_divisor(&spec, P_COLUMNS, operand_size(result, 2));
  spec_number(&spec, P_DEPTH, parts);
  sdk_chain_load(partial, &stored);
  spec_chain(&spec, LEFT, (gpu_operand){partial, 1, 2});
  spec_chain(&spec, RESULT, result);
  return spec_finish(build, &spec, sdk_ceil_div(rows * operand_size(result, 2), spec.launch.threads));
}

graft_status gpu_emit_attention(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  enum { KEYS, VALUES, QUERIES, SCORE_CHAIN, PARTIAL, CHAINS };
  sdk_chain *chains = sdk_arena_allocate(&build->ir.nodes, CHAINS, sizeof *chains);
  if (!chains)
    return GPU_FAIL_MEMORY();
  const ir_node *softmax = anchor->args[0]->fusion.own_group.anchor;
  const ir_node *scores = sdk_nested_chain(&build->ir, softmax->args[0], &chains[SCORE_CHAIN]);
  ir_node *const args[] = {[KEYS] = scores->args[1], [VALUES] = anchor->args[1], [QUERIES] = scores->args[0]};
  int spare = SLOT_COUNT - 1 - gpu_count_tensors(&chains[SCORE_CHAIN]) - gpu_count_tensors(out);
  for (int i = KEYS; i <= QUERIES; i++) {
    GRAFT_TRY(gpu_product_argument(build, args[i], (int)sdk_min(spare - (QUERIES - i), i == VALUES ? 5 : CHEAP_SLOTS),
                                   &chains[i]));
    spare -= gpu_count_tensors(&chains[i]);
  }
  sdk_chain_round(&chains[SCORE_CHAIN]);
  int rows = sdk_fold_batch(
      (sdk_chain *[]){&chains[KEYS], &chains[VALUES], &chains[QUERIES], &chains[SCORE_CHAIN], out}, 5, 2);
  int last = out->target.desc.rank - 1;
  gpu_operand result = {out, rows, last};
  int64_t batch = operand_size(result, 0), m = operand_size(result, 1), key_size = last_size(scores->args[0]);
  attention_tile fit = fit_matrices(&build->limits, m, key_size, operand_size(result, 2));
  for (int i = 0; i < 2; i++)
    fit.fits &=
        gpu_may_be_halves(build, scores->args[i]->desc.dtype) && gpu_may_be_halves(build, anchor->args[i]->desc.dtype);
  if (!fit.fits)
    fit = fit_tile(&build->limits, m, key_size, operand_size(result, 2));
  int64_t row_tiles = sdk_ceil_div(m, (int64_t)fit.tile.along * fit.tile.rows);
  const int64_t split = keys_of_parts(&build->limits, &fit, last_size(softmax), batch * row_tiles);
  const int64_t parts = sdk_ceil_div(last_size(softmax), split);

  gpu_launch_spec spec;
  spec_start(&spec, fit.has_matrices ? "heads" : "attention", (int64_t)fit.tile.across * fit.tile.along,
             fit.tile.across);
  spec_tile(&spec, &build->limits, &fit.tile, fit.shared_floats);
  spec.variant.constants[C_KIND] = softmax->rows.softmax;
  spec.variant.constants[C_MATRIX] = fit.has_matrices ? gpu_matrix_constant(build->limits.halves) : 0;
  spec.variant.constants[C_FLAGS] |=
      (shows_masks(&chains[SCORE_CHAIN]) ? FLAG_MASKED : 0) | (parts > 1 ? FLAG_PARTIAL : 0);
  spec.work = sdk_ceil_div(m, row_tiles) * split * (key_size + operand_size(result, 2) + 32);
  spec_number(&spec, P_SPLIT, split);
  spec_divisor(&spec, P_BATCH, batch);
  spec_number(&spec, P_ROWS, m);
  spec_number(&spec, P_COLUMNS, operand_size(result, 2));
  spec_number(&spec, P_DEPTH, key_size);
  spec_number(&spec, P_EXTRA, last_size(softmax));
  spec_divisor(&spec, P_ROW_TILES, row_tiles);
  spec_fetch(&spec, LEFT, (gpu_operand){&chains[QUERIES], rows, last}, FETCH_ROWS);
  spec_fetch(&spec, RIGHT, (gpu_operand){&chains[KEYS], rows, last}, FETCH_ROWS);
  spec_fetch(&spec, THIRD, (gpu_operand){&chains[VALUES], rows, last}, FETCH_ROWS);
  spec_chain(&spec, SCORES, (gpu_operand){&chains[SCORE_CHAIN], rows, last});
  if (parts > 1)
    GRAFT_TRY(gpu_planes(build, parts * batch, m, operand_size(result, 2) + fit.tile.lanes, &chains[PARTIAL]));
  spec_runs(&spec, RESULT, parts > 1 ? (gpu_operand){&chains[PARTIAL], 1, 2} : result, FETCH_ROWS);
  NAME_LAUNCH(spec, "attention%s %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", fit.has_matrices ? "/halves" : "",
              batch, m, last_size(softmax), key_size);
  GRAFT_TRY(spec_finish(build, &spec, parts * batch * row_tiles));
  return parts > 1 ? add_merge(build, &chains[PARTIAL], parts, softmax->rows.softmax, out) : GRAFT_OK;
}
