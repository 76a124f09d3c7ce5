/* graft tune */
#include "cli/job.h"

#include <math.h>

static graft_status best_milliseconds(const runner *ran, double *out_best) {
  *out_best = INFINITY;
  GRAFT_TRY(graft_context_run(ran->context));
  for (int i = 0; i < 3; i++) {
    double began = clock_seconds();
    GRAFT_TRY(graft_context_run(ran->context));
    *out_best = fmin(*out_best, (clock_seconds() - began) * 1e3);
  }
  return GRAFT_OK;
}

/* A backend that can tune has the option "tune", and searches while it compiles. */
static graft_status tune(job *work, runner *ran) {
  graft_engine_info engine = {.size = sizeof engine};
  double before, after;
  GRAFT_TRY(runner_open(ran, work, work->given->engine, GRAFT_POLICY_FUSION));
  GRAFT_TRY(graft_engine_describe(ran->engine, &engine));
  if (!engine.backend)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the CPU has nothing to tune; use --engine gpu");
  GRAFT_TRY(best_milliseconds(ran, &before));
  GRAFT_TRY(graft_backend_set_option(engine.backend, "tune", "1"));
  GRAFT_TRY(best_milliseconds(ran, &after));
  if (work->given->as_json)
    report_json(json_pack("{s:o, s:f, s:f}", "device", report_string(engine.device_name), "before_ms", before,
                          "after_ms", after));
  else
    printf("%s on %s: %.3f ms before, %.3f ms with the stored tiles\n", printable(work->path).text, engine.device_name,
           before, after);
  return GRAFT_OK;
}

int command_tune(const options *given) {
  job work = {0};
  runner ran = {0};
  graft_status status = job_open(&work, given, given->files[0]);
  if (status == GRAFT_OK)
    status = tune(&work, &ran);
  runner_close(&ran);
  job_close(&work);
  return report_status(given, status);
}
