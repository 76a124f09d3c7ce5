/* TopK and Cumulate. Each launch works on pieces of a line, and leaves a shorter or a better sorted one to the next. */
#include "sdk/gpu/steps/steps.h"

/* In elements: a line that is not cut, and the share of one thread in a longer one, at least and at most. */
enum { SHORT_LINE = 64, SHORT_SHARE = 16, LONG_SHARE = 2048, WARP = 32 };
/* Of a scan. The roundings of all pieces add up, and those of a long one are larger. */
enum { LONGEST_PIECE = 128 };

/* What all launches of an op have in common. */
typedef struct line_job {
  gpu_builder *build;
  const graft_node *origin;
  int64_t outer, inner;
  int32_t flags, operation;
} line_job;

/* `tasks` are on each line, and `along` threads share one. `earlier` may have no chain. */
typedef struct line_pass {
  int kind;
  gpu_operand data, earlier, result;
  int64_t length, piece, tasks, along, run, kept;
} line_pass;

static graft_status start_job(gpu_builder *build, const ir_node *anchor, sdk_chain *data, line_job *out_job) {
  const graft_desc *shape = &anchor->args[0]->desc;
  const int axis = anchor->indexing.axis;
  *out_job = (line_job){.build = build,
                        .origin = anchor->indexing.origin,
                        .outer = sdk_count(shape, 0, axis),
                        .inner = sdk_count(shape, axis + 1, shape->rank)};
  return gpu_cheap_argument(build, anchor->args[0], false, data);
}

static gpu_operand along_axis(sdk_chain *chain, int axis) {
  return (gpu_operand){chain, axis, axis + 1};
}

/* A temporary with lines of this length. Its chain serves both to store it and to load it. */
static graft_status make_lines(const line_job *job, graft_dtype dtype, int64_t length, sdk_chain *chain,
                               gpu_operand *out_operand) {
  graft_desc desc = {.dtype = dtype, .rank = 3, .dims = {job->outer, length, job->inner}};
  sdk_ref ref;
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&job->build->ir, &desc, &ref));
  sdk_chain_load(chain, &ref);
  chain->target = ref;
  *out_operand = along_axis(chain, 1);
  return GRAFT_OK;
}

static graft_status add_pass(const line_job *job, const line_pass *pass) {
  const int64_t threads = tile_threads(&job->build->limits), along = sdk_max(pass->along, 1);
  sdk_chain result;
  gpu_store_to(&result, &pass->result.chain->target);
  gpu_launch_spec spec;
  spec_start(&spec, "lines", threads, threads / along);
  NAME_LAUNCH(spec, "%s %" PRId64 "x%" PRId64, job->origin->kind, job->outer * job->inner, pass->length);
  int32_t *constants = spec.variant.constants;
  constants[C_KIND] = pass->kind;
  constants[C_OPERATION] = job->operation;
  constants[C_FLAGS] = job->flags | (along > 1 && job->inner == 1 ? FLAG_ALONG_IS_FAST : 0);
  constants[C_SHARED_QUADS] = (int32_t)sdk_ceil_div(threads, 4);
  spec_number(&spec, P_BATCH, job->outer);
  spec_divisor(&spec, P_ROW_TILES, pass->tasks);
  spec_divisor(&spec, P_COLUMNS, job->inner);
  spec_number(&spec, P_DEPTH, pass->length);
  spec_number(&spec, P_SPLIT, sdk_min(pass->piece, pass->length));
  spec_number(&spec, P_ROWS, pass->run);
  spec_number(&spec, P_EXTRA, pass->kept);
  spec_chain(&spec, LEFT, pass->data);
  if (pass->earlier.chain)
    spec_chain(&spec, RIGHT, pass->earlier);
  spec_chain(&spec, RESULT, (gpu_operand){&result, pass->result.rows, pass->result.columns});
  return spec_finish(job->build, &spec, sdk_ceil_div(sdk_times(job->outer * job->inner, pass->tasks), threads / along));
}

/* The elements for one thread: as many as still leave all compute units several workgroups. */
static int64_t share_of(const line_job *job, int64_t length) {
  enum { GROUPS_PER_UNIT = 4 };
  const gpu_limits *limits = &job->build->limits;
  const int64_t threads = GROUPS_PER_UNIT * limits->compute_units * tile_threads(limits);
  return sdk_min(sdk_max(sdk_times(job->outer * job->inner, length) / threads, SHORT_SHARE), LONG_SHARE);
}

/* ---- TopK ---- */

/* Gives the number of candidates that remain. */
static int64_t plan_pick(const line_job *job, line_pass *pass) {
  const int64_t threads = tile_threads(&job->build->limits);
  const int64_t share = sdk_max(share_of(job, pass->length), pass->length <= SHORT_LINE ? SHORT_LINE : 0);
  const bool is_gpu = job->build->limits.kind == GPU_CLASS_GPU;
  pass->kind = INDEX_GATHER;
  if (job->inner >= WARP || pass->length <= (is_gpu ? WARP : share))
    pass->along = 1;
  else
    pass->along = pass->length <= WARP * SHORT_SHARE ? sdk_min(WARP, threads) : threads;
  pass->piece = share * pass->along;
  return pass->tasks = sdk_ceil_div(pass->length, pass->piece);
}

/* Likewise. Only the last run of a line may be shorter than the others. */
static int64_t plan_merge(const line_job *job, line_pass *pass, int64_t k) {
  const int64_t ways = job->build->limits.kind == GPU_CLASS_GPU ? 8 : 4;
  pass->kind = INDEX_TOP;
  pass->run = sdk_max(pass->kept, 1);
  pass->piece = pass->earlier.chain ? ways * pass->run : pass->length <= 2 * SHORT_LINE ? pass->length : WARP;
  pass->kept = sdk_min(k, pass->piece);
  pass->tasks = pass->length;
  return pass->length / pass->piece * pass->kept + sdk_min(pass->length % pass->piece, pass->kept);
}

graft_status gpu_emit_top(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  const int axis = anchor->indexing.axis;
  const int64_t k = out->target.desc.dims[axis];
  sdk_chain data, candidates[2];
  line_job job;
  GRAFT_TRY(start_job(build, anchor, &data, &job));
  job.flags = graft_node_int(job.origin, "largest") ? FLAG_LARGEST : 0;
  line_pass pass = {.data = along_axis(&data, axis), .length = data.target.desc.dims[axis]};
  for (int level = 0;; level++) {
    const int64_t remaining = k == 1 ? plan_pick(&job, &pass) : plan_merge(&job, &pass, k);
    if (pass.piece >= pass.length)
      break;
    GRAFT_TRY(make_lines(&job, GRAFT_S32, remaining, &candidates[level % 2], &pass.result));
    GRAFT_TRY(add_pass(&job, &pass));
    pass.earlier = pass.result;
    pass.length = remaining;
  }
  pass.result = along_axis(out, axis);
  return add_pass(&job, &pass);
}

/* ---- Cumulate ---- */

/* The totals of the pieces are a line that is many times shorter. NOLINTNEXTLINE(misc-no-recursion) */
static graft_status add_scan(const line_job *job, gpu_operand data, gpu_operand result) {
  line_pass pass = {.kind = INDEX_ARITHMETIC, .data = data, .length = operand_size(data, 1)};
  sdk_chain totals, running;
  const int64_t share = sdk_max(share_of(job, pass.length), WARP);
  pass.piece = pass.length <= sdk_max(share, SHORT_LINE) ? pass.length : sdk_min(share, LONGEST_PIECE);
  pass.tasks = sdk_ceil_div(pass.length, pass.piece);
  if (pass.tasks > 1) {
    GRAFT_TRY(make_lines(job, GRAFT_S64, pass.tasks, &totals, &pass.result));
    GRAFT_TRY(add_pass(job, &pass));
    GRAFT_TRY(make_lines(job, GRAFT_S64, pass.tasks, &running, &pass.earlier));
    GRAFT_TRY(add_scan(job, pass.result, pass.earlier));
  }
  pass.kind = INDEX_CUMULATE;
  pass.result = result;
  return add_pass(job, &pass);
}

graft_status gpu_emit_cumulate(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain data;
  line_job job;
  GRAFT_TRY(start_job(build, anchor, &data, &job));
  job.flags = sdk_is_integer(data.target.desc.dtype) ? FLAG_EXACT : 0;
  job.operation = sdk_integer_op_named(graft_node_attr(job.origin, "operation").data);
  return add_scan(&job, along_axis(&data, anchor->indexing.axis), along_axis(out, anchor->indexing.axis));
}
