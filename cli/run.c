/* graft run */
#include "cli/job.h"
#include "cli/npy.h"
#include "sdk/number.h"
#include "sdk/shape.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>

static graft_status make_folders(const char *folder) {
  char path[PATH_MAX];
  if (strlen(folder) >= sizeof path)
    return FAIL(GRAFT_INVALID_FILE, "the output folder's name is too long");
  for (size_t end = 1; end <= strlen(folder); end++) {
    snprintf(path, sizeof path, "%.*s", (int)end, folder);
    if ((!folder[end] || folder[end] == '/') && mkdir(path, 0777) != 0 && errno != EEXIST)
      return FAIL(GRAFT_INVALID_FILE, "cannot create %s: %s", path, strerror(errno));
  }
  return GRAFT_OK;
}

/* Anything but letters, digits, "_" and "-" becomes %XX, so that names stay distinct and inside the folder. */
static graft_status output_path(const char *folder, const char *name, char *path) {
  size_t at = (size_t)snprintf(path, PATH_MAX, "%s/", folder);
  for (const unsigned char *c = (const unsigned char *)name; *c && at < PATH_MAX; c++)
    at += (size_t)snprintf(path + at, PATH_MAX - at, isalnum(*c) || *c == '_' || *c == '-' ? "%c" : "%%%02X", *c);
  if (at + sizeof ".npy" > PATH_MAX)
    return FAIL(GRAFT_INVALID_FILE, "the file name for output %s is too long", name);
  memcpy(path + at, ".npy", sizeof ".npy");
  return GRAFT_OK;
}

static graft_status report_output(const options *given, const runner *ran, const char *name, json_t *outputs) {
  graft_desc desc;
  const void *data;
  char path[PATH_MAX];
  GRAFT_TRY(graft_context_output(ran->context, name, &desc, &data));
  if (given->output) {
    GRAFT_TRY(output_path(given->output, name, path));
    GRAFT_TRY(npy_write(path, &desc, data));
  }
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
                                           "file", report_string(given->output ? path : NULL)));
  if (!given->as_json)
    printf("output %s: %s, min %g, max %g, mean %g%s%s\n", name, graft_desc_format(&desc).text, low, high, mean,
           given->output ? ", written to " : "", given->output ? path : "");
  return GRAFT_OK;
}

static void report_random_inputs(const job *work, const runner *ran, json_t *names) {
  for (uint32_t i = 0; i < work->input_count; i++)
    if (!work->inputs[i].is_from_file)
      json_array_append_new(names, report_string(ran->info.input_names[i]));
  if (!work->random_count || work->given->as_json)
    return;
  printf("inputs not given are random data (seed %" PRIu64 "):", work->given->seed);
  for (size_t i = 0; i < json_array_size(names) && i < 12; i++)
    printf(" %s", json_string_value(json_array_get(names, i)));
  if (work->random_count > 12)
    printf(" and %u more", work->random_count - 12);
  putchar('\n');
}

static graft_status run(const options *given, job *work, runner *ran, json_t *document) {
  GRAFT_TRY(job_open(work, given, given->files[0]));
  GRAFT_TRY(runner_open(ran, work, given->engine, given->policy));
  if (given->output)
    GRAFT_TRY(make_folders(given->output));
  report_random_inputs(work, ran, json_object_get(document, "random_inputs"));
  GRAFT_TRY(graft_context_run(ran->context));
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
