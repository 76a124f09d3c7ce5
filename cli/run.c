/* graft run */
#include "base/number.h"
#include "base/shape.h"
#include "cli/outputs.h"

#include <inttypes.h>
#include <math.h>

static graft_status report_output(const options *given, const runner *ran, const char *name, json_t *outputs) {
  graft_desc desc;
  const void *data;
  output_path path = given->output ? outputs_path(given->output, name) : (output_path){""};
  GRAFT_TRY(graft_context_output(ran->context, name, &desc, &data));
  int64_t count = sdk_elements(&desc);
  double low = NAN, high = NAN, sum = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = sdk_load(desc.dtype, data, i);
    low = fmin(low, value);
    high = fmax(high, value);
    sum += value;
  }
  double mean = count ? sum / (double)count : NAN;
  json_array_append_new(outputs, json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o}", "name", report_string(name), "dtype",
                                           graft_dtype_name(desc.dtype), "shape", report_shape(&desc), "min",
                                           report_number(low), "max", report_number(high), "mean", report_number(mean),
                                           "file", report_string(given->output ? path.text : NULL)));
  if (!given->as_json)
    printf("output %s: %s, min %g, max %g, mean %g%s%s\n", printable(name).text, graft_desc_format(&desc).text, low,
           high, mean, given->output ? ", written to " : "", printable(path.text).text);
  return GRAFT_OK;
}

static void report_random_inputs(const job *work, const runner *ran, json_t *names) {
  for (uint32_t i = 0; i < work->input_count; i++)
    if (job_input_is_random(&work->inputs[i]))
      json_array_append_new(names, report_string(ran->info.input_names[i]));
  if (!work->random_count || work->given->as_json)
    return;
  printf("inputs not given are random data (seed %" PRIu64 "):", work->given->seed);
  for (size_t i = 0; i < json_array_size(names) && i < 12; i++)
    printf(" %s", printable(json_string_value(json_array_get(names, i))).text);
  if (work->random_count > 12)
    printf(" and %u more", work->random_count - 12);
  putchar('\n');
}

/* Whoever gives one input wants real results, so another that is missing was forgotten. */
static graft_status refuse_forgotten(const job *work, const runner *ran) {
  uint32_t missing = 0;
  if (!work->given->input_count || work->given->has_seed)
    return GRAFT_OK;
  for (uint32_t i = 0; i < work->input_count; i++)
    if (job_input_is_random(&work->inputs[i]) && missing++ < 12)
      graft_fail(GRAFT_INVALID_ARGUMENT, "%s %s", missing > 1 ? graft_last_error() : "", ran->info.input_names[i]);
  if (!missing)
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_ARGUMENT, "%s missing:%s%s; add --input NAME=X.npy, or --seed N for random values",
              missing > 1 ? "these inputs are" : "this input is", graft_last_error(), missing > 12 ? " ..." : "");
}

static graft_status run(const options *given, job *work, runner *ran, json_t *document) {
  GRAFT_TRY(job_open(work, given, given->files[0]));
  GRAFT_TRY(runner_load(ran, work, given->engine, given->policy));
  GRAFT_TRY(job_describe_inputs(work, ran));
  GRAFT_TRY(refuse_forgotten(work, ran));
  GRAFT_TRY(runner_prepare(ran, work));
  if (given->output)
    GRAFT_TRY(outputs_make_folder(given->output));
  sizes_report(work, document);
  report_random_inputs(work, ran, json_object_get(document, "random_inputs"));
  GRAFT_TRY(runner_run(ran, work));
  if (given->output)
    GRAFT_TRY(outputs_save(given->output, ran));
  for (uint32_t i = 0; i < ran->info.view->output_count; i++)
    GRAFT_TRY(report_output(given, ran, ran->info.output_names[i], json_object_get(document, "outputs")));
  return GRAFT_OK;
}

int command_run(const options *given) {
  job work = {0};
  runner ran = {0};
  json_t *document = json_pack("{s:[], s:I, s:[]}", "random_inputs", "seed", (json_int_t)given->seed, "outputs");
  graft_status status = run(given, &work, &ran, document);
  if (status == GRAFT_OK && given->as_json)
    report_json(json_incref(document));
  json_decref(document);
  runner_close(&ran);
  job_close(&work);
  return report_status(given, status);
}
