/* graft check */
#include "base/number.h"
#include "base/shape.h"
#include "cli/conform/conform.h"
#include "cli/job.h"
#include "cli/magnification.h"

#include <inttypes.h>
#include <math.h>

typedef struct verdict {
  double error, bound; /* of the output that comes nearest to its bound */
  char output[64];
  int64_t element;
  double found, expected;
  size_t fallback_count; /* of ops */
} verdict;

/* The largest difference, relative to the largest magnitude. Infinities and NaNs have to match. */
static verdict compare(const graft_desc *desc, const void *found, const void *expected, error_bound bound,
                       double magnified) {
  verdict worst = {.bound = bound.relative};
  double largest = bound.least_scale;
  int64_t count = sdk_elements(desc);
  for (int64_t i = 0; i < count; i++) {
    double a = sdk_load(desc->dtype, found, i), b = sdk_load(desc->dtype, expected, i);
    double miss = a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b);
    if (isfinite(b) && fabs(b) > largest)
      largest = fabs(b);
    if (isnan(miss) ? worst.error < INFINITY : miss > worst.error)
      worst = (verdict){isnan(miss) ? INFINITY : miss, bound.relative, "", i, a, b, 0};
  }
  if (worst.error > 0)
    worst.error /= largest;
  if (magnified > 0 && largest > 0)
    worst.bound += magnified / largest;
  return worst;
}

static uint32_t find_output(const graft_view *view, uint64_t id) {
  uint32_t at = 0;
  while (view->tensors[view->outputs[at]].id != id)
    at++;
  return view->outputs[at];
}

/* `magnified` has an allowance for each output, or is NULL. */
static graft_status judge(const runner *tested, const runner *oracle, const double *magnified, verdict *out) {
  const graft_view *view = tested->prepared.view;
  error_bound *bounds = calloc(view->tensor_count + 1, sizeof *bounds);
  if (!bounds)
    return FAIL_MEMORY();
  cost_error_bounds(view, bounds);
  for (uint32_t i = 0; i < view->output_count && !view->node_count; i++)
    bounds[view->outputs[i]] = cost_bound_of_parts(&tested->prepared);
  graft_status status = GRAFT_OK;
  for (uint32_t i = 0; i < tested->info.view->output_count && status == GRAFT_OK; i++) {
    const char *name = tested->info.output_names[i];
    const void *found, *expected;
    graft_desc desc, own;
    status = graft_context_output(tested->context, name, &own, &found);
    if (status == GRAFT_OK)
      status = graft_context_output(oracle->context, name, &desc, &expected);
    if (status == GRAFT_OK && !sdk_same_shape(&own, &desc))
      status = FAIL(GRAFT_INVALID_SHAPE, "output %s is %s, and on reference %s", name, graft_desc_format(&own).text,
                    graft_desc_format(&desc).text);
    if (status != GRAFT_OK)
      break;
    verdict next = compare(&desc, found, expected, bounds[find_output(view, tested->prepared.output_ids[i])],
                           magnified ? magnified[i] : 0);
    snprintf(next.output, sizeof next.output, "%s", name);
    if (i == 0 || next.error / fmax(next.bound, 1e-300) > out->error / fmax(out->bound, 1e-300))
      *out = next;
  }
  free(bounds);
  return status;
}

static graft_status judge_magnified(const job *work, const runner *tested, const runner *oracle, verdict *out) {
  double *magnified = calloc(oracle->info.view->output_count + 1, sizeof *magnified);
  graft_status status =
      magnified ? magnification_measure(oracle->context, &oracle->info, work->given->seed, magnified) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    status = judge(tested, oracle, magnified, out);
  free(magnified);
  return status;
}

static size_t count_fallbacks(const graft_context_info *prepared) {
  size_t count = 0;
  for (size_t i = 0; i < prepared->partition_count; i++) {
    graft_partition_info info = {.size = sizeof info};
    graft_partition_describe(prepared->partitions[i], &info);
    count += info.falls_back ? info.view->node_count : 0;
  }
  return count;
}

static graft_status run_both(job *work, runner *tested, runner *oracle) {
  GRAFT_TRY(runner_open(tested, work, work->given->engine, work->given->policy));
  GRAFT_TRY(runner_open(oracle, work, "reference", GRAFT_POLICY_FUSION));
  sizes_report(work, NULL);
  GRAFT_TRY(runner_run(tested, work));
  return runner_run(oracle, work);
}

static graft_status check_file(const options *given, const char *path, verdict *out) {
  job work = {0};
  runner tested = {0}, oracle = {0};
  graft_status status = job_open(&work, given, path);
  if (status == GRAFT_OK)
    status = run_both(&work, &tested, &oracle);
  if (status == GRAFT_OK)
    status = judge(&tested, &oracle, NULL, out);
  if (status == GRAFT_OK && out->error > out->bound)
    status = judge_magnified(&work, &tested, &oracle, out);
  out->fallback_count = status == GRAFT_OK ? count_fallbacks(&tested.prepared) : 0;
  runner_close(&tested);
  runner_close(&oracle);
  job_close(&work);
  return status;
}

static void print_result(const char *given_path, graft_status status, const verdict *result) {
  const printable_text safe_path = printable(given_path);
  const char *path = safe_path.text;
  if (status != GRAFT_OK && strncmp(graft_last_error(), path, strlen(path)) == 0)
    printf("FAIL %s\n", graft_last_error());
  else if (status != GRAFT_OK)
    printf("FAIL %s: %s\n", path, graft_last_error());
  else if (result->error <= result->bound && result->fallback_count)
    printf("ok   %s: worst error %.1e, allowed %.1e; %zu ops ran on the CPU\n", path, result->error, result->bound,
           result->fallback_count);
  else if (result->error <= result->bound)
    printf("ok   %s: worst error %.1e, allowed %.1e\n", path, result->error, result->bound);
  else
    printf("FAIL %s: worst error %.1e, allowed %.1e (element %" PRId64 " of output %s is %.9g, not %.9g)\n", path,
           result->error, result->bound, result->element, printable(result->output).text, result->found,
           result->expected);
  fflush(stdout);
}

static json_t *result_as_json(const char *path, graft_status status, const verdict *result, bool has_passed) {
  json_t *entry = json_pack("{s:o, s:b}", "file", report_string(path), "passed", has_passed);
  json_object_update_new(entry,
                         status == GRAFT_OK
                             ? json_pack("{s:o, s:o, s:o, s:I}", "worst_error", report_number(result->error), "allowed",
                                         report_number(result->bound), "output", report_string(result->output),
                                         "ops_on_the_cpu", (json_int_t)result->fallback_count)
                             : json_pack("{s:o}", "error", report_string(graft_last_error())));
  return entry;
}

/* Each file has a process of its own, which cannot be started once this one has started a backend. */
static graft_status guard_all(const options *given, json_t *findings) {
  const char *folder;
  GRAFT_TRY(cases_begin(&folder));
  for (size_t i = 0; i < given->file_count; i++) {
    const probe file = {{NULL, given->engine, given->seed, given->case_seconds}, given->files[i], given->policy, true};
    const outcome result = probe_run(&file);
    json_array_append_new(findings, report_string(result.verdict >= CASE_FAILED ? result.finding : NULL));
  }
  cases_end();
  return GRAFT_OK;
}

int command_check(const options *given) {
  graft_engine *engine;
  json_t *findings = json_array();
  graft_status status = given->is_guarded ? guard_all(given, findings) : GRAFT_OK;
  if (status == GRAFT_OK)
    status = graft_engine_open(given->engine, &engine);
  if (status != GRAFT_OK) {
    json_decref(findings);
    return report_status(given, status);
  }
  graft_engine_destroy(engine);
  json_t *results = json_array();
  size_t passed = 0;
  for (size_t i = 0; i < given->file_count; i++) {
    const char *path = given->files[i];
    verdict result = {0};
    const char *finding = json_string_value(json_array_get(findings, i));
    status = finding ? FAIL(GRAFT_BACKEND_ERROR, "%s", finding) : check_file(given, path, &result);
    bool has_passed = status == GRAFT_OK && result.error <= result.bound;
    passed += has_passed;
    json_array_append_new(results, result_as_json(path, status, &result, has_passed));
    if (!given->as_json)
      print_result(path, status, &result);
  }
  size_t failed = given->file_count - passed;
  if (given->as_json)
    report_json(
        json_pack("{s:O, s:I, s:I}", "results", results, "passed", (json_int_t)passed, "failed", (json_int_t)failed));
  else
    printf("%zu passed, %zu failed\n", passed, failed);
  json_decref(results);
  json_decref(findings);
  return failed ? EXIT_CHECK_FAILED : EXIT_SUCCESS;
}
