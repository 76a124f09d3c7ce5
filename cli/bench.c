/* graft bench */
#include "cli/cost.h"
#include "cli/profile.h"
#include "cli/progress.h"
#include "cli/timeline.h"

#include <math.h>

enum { MIN_RUNS = 5, MAX_RUNS = 100000 };

static json_t *describe_partition(const partition_profile *timed, bool has_kernels) {
  char kinds[256];
  json_t *kernels = json_array();
  report_kinds(timed->info.view, kinds, sizeof kinds);
  for (size_t i = 0; i < timed->kernel_count && has_kernels; i++)
    json_array_append_new(kernels, json_pack("{s:o, s:f}", "name", report_string(timed->kernels[i].name), "ms",
                                             timed->kernels[i].times.median * 1e3));
  return json_pack("{s:o, s:s, s:f, s:f, s:o}", "backend", report_string(timed->info.backend), "ops", kinds, "ms",
                   timed->times.median * 1e3, "gops",
                   cost_operations(timed->info.view) * (double)timed->rounds / fmax(timed->times.median, 1e-9) * 1e-9,
                   "kernels", kernels);
}

static graft_status run_once(const options *given, const runner *ran, double *out_seconds) {
  for (graft_cache cache = GRAFT_CACHE_COMPILED; given->is_cold && cache <= GRAFT_CACHE_GPU_CONSTANTS; cache++)
    GRAFT_TRY(graft_cache_clear(cache));
  double began = clock_seconds();
  GRAFT_TRY(graft_context_run(ran->context));
  *out_seconds = clock_seconds() - began;
  return GRAFT_OK;
}

/* Timing partitions slows a run a little, so it has runs of its own. */
static graft_status time_partitions(const options *given, runner *ran, json_t *table) {
  profile times = {0};
  const graft_status status = profile_take(&times, ran, given->seconds / 4);
  for (size_t i = 0; i < times.count; i++)
    json_array_append_new(table, describe_partition(&times.partitions[i], given->shows_kernels));
  profile_free(&times);
  return status;
}

/* The timeline has the first run and those that time the partitions, as tracing slows a run too. */
static graft_status time_runs(const job *work, runner *ran, timeline *events, json_t *document) {
  static double times[MAX_RUNS];
  graft_engine_info engine = {.size = sizeof engine};
  size_t count = 0;
  GRAFT_TRY(graft_engine_describe(ran->engine, &engine));
  sizes_report(work, document);
  double first = clock_seconds();
  GRAFT_TRY(runner_run(ran, work));
  first = clock_seconds() - first;
  progress_begin("timing %s", work->path);
  timeline_pause();
  for (double end = clock_seconds() + work->given->seconds;
       count < MAX_RUNS && (count < MIN_RUNS || clock_seconds() < end); count++)
    GRAFT_TRY(run_once(work->given, ran, &times[count]));
  timeline_resume(events);
  GRAFT_TRY(graft_context_describe(ran->context, &ran->prepared));
  double median = quantile(times, count, 0.5);
  json_object_update_new(
      document,
      json_pack("{s:o, s:i, s:f, s:f, s:f, s:i, s:f, s:f, s:f, s:f, s:I, s:[]}", "device",
                report_string(engine.device_name), "threads", (int)engine.thread_count, "partition_ms",
                ran->partition_seconds * 1e3, "compile_ms", ran->compile_seconds * 1e3, "first_run_ms", first * 1e3,
                "runs", (int)count, "median_ms", median * 1e3, "p10_ms", quantile(times, count, 0.1) * 1e3, "p90_ms",
                quantile(times, count, 0.9) * 1e3, "gops",
                (ran->prepared.view->node_count ? cost_operations(ran->prepared.view) : cost_of_run(&ran->prepared)) /
                    fmax(median, 1e-9) * 1e-9,
                "scratch_bytes", (json_int_t)ran->prepared.scratch_bytes, "partitions"));
  return time_partitions(work->given, ran, json_object_get(document, "partitions"));
}

static double number(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static void print_report(const char *path, const json_t *document) {
  printf("%s on %s, %.0f threads\n", printable(path).text, text(document, "device"), number(document, "threads"));
  printf("partition  %10.3f ms\ncompile    %10.3f ms\nfirst run  %10.3f ms\n", number(document, "partition_ms"),
         number(document, "compile_ms"), number(document, "first_run_ms"));
  printf("median     %10.3f ms over %.0f runs, %.1f Gop/s\n", number(document, "median_ms"), number(document, "runs"),
         number(document, "gops"));
  printf("spread     %10.3f to %.3f ms (10th to 90th percentile)\n", number(document, "p10_ms"),
         number(document, "p90_ms"));
  printf("scratch    %10.3f MiB\n", number(document, "scratch_bytes") / (1 << 20));
  printf("\n%9s %-12s %10s %8s  %s\n", "PARTITION", "BACKEND", "MS", "GOP/S", "OPS");
  const json_t *table = json_object_get(document, "partitions");
  for (size_t i = 0; i < json_array_size(table); i++) {
    const json_t *row = json_array_get(table, i), *kernels = json_object_get(row, "kernels");
    printf("%9zu %-12s %10.3f %8.1f  %s\n", i, text(row, "backend"), number(row, "ms"), number(row, "gops"),
           text(row, "ops"));
    for (size_t k = 0; k < json_array_size(kernels); k++)
      printf("%33.3f %8s    %s\n", number(json_array_get(kernels, k), "ms"), "",
             text(json_array_get(kernels, k), "name"));
  }
}

int command_bench(const options *given) {
  job work = {0};
  runner ran = {0};
  timeline events = {0};
  json_t *document = json_object();
  if (given->trace)
    timeline_start(&events);
  graft_status status = job_open(&work, given, given->files[0]);
  if (status == GRAFT_OK)
    status = runner_open(&ran, &work, given->engine, given->policy);
  if (status == GRAFT_OK)
    status = progress_after(time_runs(&work, &ran, &events, document));
  if (status == GRAFT_OK && given->trace)
    status = timeline_write(&events, given->trace);
  timeline_close(&events);
  if (status == GRAFT_OK && given->as_json)
    report_json(json_incref(document));
  else if (status == GRAFT_OK)
    print_report(work.path, document);
  json_decref(document);
  runner_close(&ran);
  job_close(&work);
  return report_status(given, status);
}
