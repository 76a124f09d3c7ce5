/* Where a job's inputs come from: files, literals, --shape, and random data. */
#include "base/number.h"
#include "base/shape.h"
#include "cli/job.h"
#include "cli/literal.h"
#include "cli/npy.h"
#include "cli/npz.h"
#include "cli/random_data.h"
#include "cli/rewrite.h"

#include <unistd.h>

/* The input that an argument NAME=... names, or -1. A name may have a "=" of its own. */
static int64_t find_input(const graft_program_info *info, const char *argument) {
  for (uint32_t i = 0; i < info->view->input_count + info->optional_input_count; i++) {
    size_t length = strlen(info->input_names[i]);
    if (strncmp(info->input_names[i], argument, length) == 0 && argument[length] == '=')
      return i;
  }
  return -1;
}

static graft_status refuse_name(const runner *first, const char *text, size_t length) {
  char name[256];
  snprintf(name, sizeof name, "%.*s", (int)length, text);
  graft_context_bind(first->context, name, (graft_desc){0}, NULL); /* for its message, which lists the names */
  return GRAFT_NOT_FOUND;
}

static graft_status in_input(const char *name, graft_status status) {
  return status == GRAFT_OK ? status : FAIL(status, "input %s: %s", name, graft_last_error());
}

static bool is_archive(const runner *first, const char *argument) {
  return find_input(&first->info, argument) < 0 && (npz_is_named(argument) || !strchr(argument, '='));
}

static graft_status read_input(job *work, const runner *first, const char *argument) {
  int64_t index = find_input(&first->info, argument);
  if (index < 0)
    return refuse_name(first, argument, strcspn(argument, "="));
  job_input *input = &work->inputs[index];
  const char *name = first->info.input_names[index], *text = argument + strlen(name) + 1;
  if (input->is_given)
    return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is given twice", name);
  if (npz_is_named(text))
    return FAIL(GRAFT_INVALID_ARGUMENT, "an .npz file names its arrays itself: write --input %s", text);
  input->is_given = true;
  return in_input(name, literal_is(text) && access(text, F_OK) != 0
                            ? literal_read(text, &input->desc, &input->data)
                            : npy_read(text, input->desc.dtype, &input->desc, &input->data));
}

typedef struct archive_target {
  job *work;
  const runner *first;
} archive_target;

/* An input that was given by its name, or in an earlier file, stays. */
static graft_status read_array(void *user, const char *name, FILE *file, size_t bytes) {
  const archive_target *target = user;
  for (uint32_t i = 0; i < target->work->input_count; i++) {
    job_input *input = &target->work->inputs[i];
    if (strcmp(target->first->info.input_names[i], name) != 0)
      continue;
    if (input->is_given)
      return GRAFT_OK;
    input->is_given = true;
    return in_input(name, npy_read_stream(file, bytes, &input->desc, &input->data));
  }
  return refuse_name(target->first, name, strlen(name));
}

static graft_status apply_shape(job *work, const runner *first, json_t *sizes, const char *argument) {
  int64_t index = find_input(&first->info, argument);
  const char *equals = strrchr(argument, '=');
  char name[256];
  graft_desc shape;
  parse_shape(equals + 1, index < 0 ? GRAFT_F32 : work->inputs[index].desc.dtype, &shape);
  snprintf(name, sizeof name, "%.*s", (int)(equals - argument), argument);
  if (index >= 0 && !work->inputs[index].is_given)
    work->inputs[index].desc = shape;
  if (index >= 0 || (shape.rank == 1 && sizes_give(work, &first->info, sizes, name, shape.dims[0]) == GRAFT_OK))
    return GRAFT_OK;
  return refuse_name(first, name, strlen(name));
}

static graft_desc declared_input(const graft_view *view, uint32_t input) {
  const graft_desc *declared = &view->tensors[view->inputs[input]];
  graft_desc desc = declared->layout == GRAFT_LAYOUT_STRIDED
                        ? *declared
                        : graft_desc_dense(declared->id, declared->dtype, declared->rank, declared->dims);
  desc.property = declared->property;
  return desc;
}

graft_status inputs_settle_shapes(job *work, const runner *first, guess_kind kind) {
  json_t *sizes = json_object();
  graft_status status = GRAFT_OK;
  work->random_count = 0;
  for (uint32_t i = 0; i < work->input_count; i++)
    if (job_input_is_random(&work->inputs[i])) {
      free(work->inputs[i].data);
      work->inputs[i] = (job_input){.desc = declared_input(first->info.view, i)};
    }
  for (size_t i = 0; i < work->given->shape_count && status == GRAFT_OK; i++)
    status = apply_shape(work, first, sizes, work->given->shapes[i]);
  sizes_settle(work, &first->info, sizes, kind);
  json_decref(sizes);
  return status;
}

graft_status inputs_describe(job *work, const runner *first) {
  const graft_view *view = first->info.view;
  uint32_t count = view->input_count + (uint32_t)first->info.optional_input_count;
  work->inputs = calloc(count + 1, sizeof *work->inputs);
  if (!work->inputs)
    return FAIL_MEMORY();
  work->input_count = count;
  for (uint32_t i = 0; i < count; i++)
    work->inputs[i] = (job_input){.desc = declared_input(view, i), .has_default = i >= view->input_count};
  for (size_t i = 0; i < work->given->input_count; i++)
    if (!is_archive(first, work->given->inputs[i]))
      GRAFT_TRY(read_input(work, first, work->given->inputs[i]));
  for (size_t i = 0; i < work->given->input_count; i++)
    if (is_archive(first, work->given->inputs[i]))
      GRAFT_TRY(npz_read(work->given->inputs[i], read_array, &(archive_target){work, first}));
  return work->graph ? GRAFT_OK : inputs_settle_shapes(work, first, GUESS_USUAL);
}

/* A model's wide integers are indices, of which 0 and 1 are the safest, or masks. */
static void suit_model(const char *name, const job_input *input) {
  graft_dtype dtype = input->desc.dtype;
  for (int64_t i = 0; (dtype == GRAFT_S32 || dtype == GRAFT_S64) && i < sdk_elements(&input->desc); i++)
    sdk_store(dtype, input->data, i, strstr(name, "mask") || sdk_load(dtype, input->data, i) >= 4);
}

graft_status inputs_randomize(job *work, const graft_program_info *info) {
  size_t memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  for (uint32_t i = 0; i < work->input_count; i++) {
    job_input *input = &work->inputs[i];
    size_t bytes;
    if (input->data || input->has_default || input->desc.rank < 0)
      continue;
    GRAFT_TRY(graft_desc_bytes(&input->desc, &bytes));
    input->data = bytes < memory_bytes ? aligned_alloc(64, bytes / 64 * 64 + 64) : NULL;
    if (!input->data)
      return FAIL(GRAFT_OUT_OF_MEMORY, "input %s needs %zu MiB of memory", info->input_names[i], bytes >> 20);
    random_fill(info->view, info->view->inputs[i], &input->desc, work->given->seed, input->data, bytes);
    if (!work->graph)
      suit_model(info->input_names[i], input);
    work->random_count++;
  }
  return GRAFT_OK;
}
