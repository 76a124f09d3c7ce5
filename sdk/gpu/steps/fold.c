/* The kernels whose threads share a line: reductions, matrix-vector products, softmax and normalisation. */
#include "sdk/gpu/steps/steps.h"

/* A thread's own sum is at most this long, which also keeps its rounding small. */
enum { LONGEST_SUM = 2048, WARP = 32 };

/* Starts a spec for lines of this length, and gives the threads that share one. */
static int64_t start_lines(const gpu_builder *build, gpu_launch_spec *spec, const char *family, int64_t length,
                           int64_t lines, bool is_along_fast) {
  int64_t threads = tile_threads(&build->limits), along = threads;
  if (length <= (build->limits.kind == GPU_CLASS_GPU ? 16 : LONGEST_SUM))
    along = 1;
  else if (is_along_fast ? length <= WARP * WARP : lines >= WARP)
    along = is_along_fast ? sdk_min(WARP, threads) : sdk_max(threads / WARP, 1);
  spec_start(spec, family, threads, threads / along);
  spec->variant.constants[C_SHARED_QUADS] = (int32_t)sdk_ceil_div(threads, 4);
  spec->variant.constants[C_FLAGS] = is_along_fast && along > 1 ? FLAG_ALONG_IS_FAST : 0;
  return along;
}

/* Only kernels with tiles store runs. */
static void add_result(gpu_launch_spec *spec, gpu_operand result) {
  if (spec->variant.constants[C_DEPTH])
    spec_runs(spec, RESULT, result, FETCH_ROWS);
  else
    spec_chain(spec, RESULT, result);
}

/* Each level has thousands of times fewer terms than the one before. NOLINTBEGIN(misc-no-recursion) */
graft_status gpu_finish_parts(gpu_builder *build, gpu_launch_spec *spec, const gpu_product *product, int64_t part_depth,
                              int64_t groups_per_plane) {
  const gpu_operand result = product->result;
  int64_t batch = operand_size(result, 0), m = operand_size(result, 1), n = operand_size(result, 2);
  int64_t parts = sdk_max(sdk_ceil_div(product->k, part_depth), 1), count = batch * m * n;
  if (product->window)
    spec_window(spec, product->window, product->channels);
  spec_number(spec, P_ROWS, m);
  spec_number(spec, P_COLUMNS, n);
  spec_number(spec, P_DEPTH, parts * part_depth); /* only as a check */
  spec_number(spec, P_DEPTH, product->k);
  spec_number(spec, P_SPLIT, part_depth);
  spec_divisor(spec, P_BATCH, batch);
  NAME_LAUNCH(*spec, "%s %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", product->name, batch, m, product->k, n);
  spec->variant.constants[C_FLAGS] |= product->is_exact ? FLAG_EXACT : 0;
  spec->work = sdk_times(sdk_ceil_div(m * n, groups_per_plane), sdk_min(product->k, part_depth) * (m > 4 ? 1 : 16));
  if (parts == 1) {
    add_result(spec, result);
    return spec_finish(build, spec, batch * groups_per_plane);
  }
  int64_t computed_planes = sdk_times(parts, batch);
  if (product->is_exact) {
    spec->variant.constants[C_FLAGS] |= FLAG_TWO_PLANES;
    spec_number(spec, P_EXTRA, computed_planes);
    parts *= 2;
  }
  sdk_chain sums;
  GRAFT_TRY(gpu_planes(build, sdk_times(parts, batch), m, n, &sums));
  add_result(spec, (gpu_operand){&sums, 1, 2});
  GRAFT_TRY(spec_finish(build, spec, sdk_times(computed_planes, groups_per_plane)));
  sdk_ref stored = sdk_ref_to(
      sums.target.buffer, &(graft_desc){.dtype = GRAFT_F32, .rank = 2, .dims = {parts, count}, .strides = {count, 1}});
  sdk_chain_load(&sums, &stored);
  return gpu_emit_fold(build, &(gpu_product){.right = {&sums, 0, 1},
                                             .result = {result.chain, 0, 0},
                                             .k = parts,
                                             .fold = product->fold,
                                             .is_exact = product->is_exact,
                                             .name = "parts"});
}

graft_status gpu_emit_fold(gpu_builder *build, const gpu_product *product) {
  int64_t batch = operand_size(product->result, 0), n = operand_size(product->result, 2);
  bool is_along_fast = n == 1 || (product->right_fetch == FETCH_ROWS && operand_goes_by_columns(product->right));
  gpu_launch_spec spec;
  int64_t along = start_lines(build, &spec, "fold", product->k, n, is_along_fast);
  int64_t tiles = sdk_ceil_div(n, spec.launch.threads / along);
  spec.variant.constants[C_KIND] = product->fold;
  spec.variant.constants[C_ROWS] = (int32_t)operand_size(product->result, 1);
  if (product->left.chain) {
    spec.variant.constants[C_FLAGS] |= FLAG_HAS_LEFT;
    spec_chain(&spec, LEFT, product->left);
  }
  spec_patches(&spec, RIGHT, product->right, product->right_fetch);
  spec_divisor(&spec, P_COLUMN_TILES, tiles);
  int64_t terms = sdk_max(sdk_ceil_div(product->k, along), 1);
  int64_t parts = sdk_max(sdk_min(build->limits.compute_units / (batch * tiles), terms / WARP), 1);
  return gpu_finish_parts(build, &spec, product, sdk_min(sdk_ceil_div(terms, parts), LONGEST_SUM) * along, tiles);
}
/* NOLINTEND(misc-no-recursion) */

/* A GPU's workgroup has one set of columns if the depth is in a row in memory. Else its neighbouring threads have
 * neighbouring runs. On a CPU a thread has its columns to itself. */
graft_status gpu_try_vectors(gpu_builder *build, const gpu_product *product, bool *out_is_done) {
  enum { RUN = 8, GROUPS_PER_UNIT = 4 };
  const gpu_limits *limits = &build->limits;
  const int64_t batch = operand_size(product->result, 0), m = operand_size(product->result, 1);
  const int64_t n = operand_size(product->result, 2), k = product->k, wanted = GROUPS_PER_UNIT * limits->compute_units;
  const bool is_gpu = limits->kind == GPU_CLASS_GPU, by_depth = n == 1 || operand_goes_by_columns(product->right);
  *out_is_done =
      product->right_fetch == FETCH_ROWS && k && (by_depth ? k : n) % RUN == 0 && limits->threads >= 4 * WARP;
  if (!*out_is_done)
    return GRAFT_OK;
  const int64_t step = by_depth ? RUN : 1, along = !is_gpu ? 1 : by_depth && k >= 4 * WARP * RUN ? 2 * WARP : WARP;
  const int64_t across = !is_gpu ? 32 : by_depth ? 1 : 4;
  const int64_t vectors = !by_depth ? RUN : n == 1 ? 1 : batch * n / 4 < wanted ? 2 : 4;
  const int64_t tiles = sdk_ceil_div(n, across * vectors), terms = sdk_ceil_div(k, along * step);
  gpu_launch_spec spec;
  spec_start(&spec, "vectors", across * along, across);
  spec_tile(&spec, limits, &(gpu_tile){.rows = (int32_t)m, .vectors = (int32_t)vectors, .lanes = RUN},
            m * vectors * (along + 1) * across);
  if (by_depth)
    spec_runs(&spec, LEFT, product->left, FETCH_ROWS);
  else
    spec_chain(&spec, LEFT, product->left);
  spec_runs(&spec, RIGHT, product->right, by_depth ? FETCH_COLUMNS : FETCH_ROWS);
  spec_divisor(&spec, P_COLUMN_TILES, tiles);
  const int64_t parts = sdk_max(sdk_min((is_gpu ? wanted : limits->compute_units) / (batch * tiles), terms / 8), 1);
  return gpu_finish_parts(build, &spec, product, sdk_min(sdk_ceil_div(terms, parts), LONGEST_SUM) * along * step,
                          tiles);
}

graft_status gpu_emit_reduce(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain in;
  GRAFT_TRY(gpu_argument(build, anchor->args[0], out, &in));
  int rank = in.target.desc.rank, reduced = rank - out->target.desc.rank;
  for (int i = 0; i < reduced; i++)
    sdk_chain_move_axis(&in, rank - 1, 0);
  gpu_product product = {.right = {&in, 0, reduced}, .result = {out, 0, 0}, .fold = anchor->fold, .name = "reduce"};
  product.k = operand_size(product.right, 1);
  return gpu_emit_fold(build, &product);
}

/* A GPU keeps in shared memory a row that fits, and gives one that is not short a workgroup, which folds by sub-group.
 */
static bool keep_rows(const gpu_limits *limits, gpu_launch_spec *spec, int64_t length, int64_t *along) {
  int64_t threads = spec->launch.threads, across = threads / *along, pitch = WARP;
  while (pitch < length)
    pitch += pitch < WARP * WARP ? pitch : WARP * WARP;
  if (across > 1 && length > 4 * WARP) {
    threads = sdk_min(length > 16 * WARP ? 4 * WARP : 2 * WARP, threads);
    across = 1;
  }
  if (limits->kind != GPU_CLASS_GPU || !(spec->variant.constants[C_FLAGS] & FLAG_ALONG_IS_FAST) ||
      (threads + across * pitch) * 4 > limits->shared_bytes)
    return false;
  spec_start(spec, "rows", threads, across);
  spec->variant.constants[C_SHARED_QUADS] = (int32_t)sdk_ceil_div(threads + across * pitch, 4);
  spec->variant.constants[C_DEPTH] = (int32_t)pitch;
  spec->variant.constants[C_FLAGS] = FLAG_ALONG_IS_FAST | FLAG_KEEPS_ROWS;
  *along = threads / across;
  return true;
}

graft_status gpu_emit_rows(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  enum { PASSES = 4 };
  sdk_chain chain;
  GRAFT_TRY(gpu_argument(build, anchor->args[0], out, &chain));
  int last = out->target.desc.rank - 1;
  gpu_operand in = {&chain, 0, last};
  int64_t rows = operand_size(in, 1), length = operand_size(in, 2);
  gpu_launch_spec spec;
  int64_t along =
      start_lines(build, &spec, "rows", length, rows, !operand_goes_by_columns(in) || length > WARP * LONGEST_SUM);
  const bool keeps_rows = keep_rows(&build->limits, &spec, length, &along);
  NAME_LAUNCH(spec, "%s %" PRId64 "x%" PRId64, anchor->kind == IR_NORM ? "norm" : "softmax", rows, length);
  GRAFT_TRY(gpu_check_loops(build, PASSES * (length / along), spec.launch.name));
  spec.variant.constants[C_KIND] = anchor->kind == IR_NORM ? ROWS_NORM : anchor->rows.softmax;
  spec.variant.constants[C_FLAGS] |= anchor->rows.is_centred ? FLAG_CENTRED : 0;
  spec_number(&spec, P_ROWS, rows);
  spec_number(&spec, P_COLUMNS, length);
  memcpy(&spec.parameters[P_EXTRA], &anchor->rows.epsilon, sizeof anchor->rows.epsilon);
  if (keeps_rows)
    spec_runs(&spec, LEFT, in, FETCH_ROWS);
  else
    spec_chain(&spec, LEFT, in);
  spec_chain(&spec, RESULT, (gpu_operand){out, 0, last});
  return spec_finish(build, &spec, sdk_ceil_div(rows, spec.launch.threads / along));
}
