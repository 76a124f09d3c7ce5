/* Where a job's inputs come from: files, --shape, and random data. */
#include "base/number.h"
#include "base/shape.h"
#include "cli/job.h"
#include "cli/npy.h"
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

static graft_status refuse_name(const runner *first, const char *argument) {
  char name[256];
  snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
  graft_context_bind(first->context, name, (graft_desc){0}, NULL); /* for its message, which lists the names */
  return GRAFT_NOT_FOUND;
}

static graft_status read_input(job *work, const runner *first, const char *argument) {
  int64_t index = find_input(&first->info, argument);
  if (index < 0)
    return refuse_name(first, argument);
  job_input *input = &work->inputs[index];
  const char *name = first->info.input_names[index];
  if (input->is_from_file)
    return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is given twice", name);
  input->is_from_file = true;
  graft_status status = npy_read(argument + strlen(name) + 1, input->desc.dtype, &input->desc, &input->data);
  return status == GRAFT_OK ? status : FAIL(status, "input %s: %s", name, graft_last_error());
}

/* The text for one axis in a form such as "s64[batch,3]". */
static const char *symbol_of(const char *form, int axis, size_t *out_length) {
  form += strcspn(form, "[");
  for (int i = 0; i < axis && *form; i++)
    form += 1 + strcspn(form + 1, ",]");
  form += *form != 0;
  *out_length = strcspn(form, ",]");
  return form;
}

/* Gives a size to each open axis that has this name. Tells whether any axis has it. */
static bool settle_symbol(job *work, const graft_program_info *info, const char *symbol, size_t length, int64_t size) {
  bool is_found = false;
  for (uint32_t i = 0; i < work->input_count && *symbol != '?'; i++)
    for (int axis = 0; axis < work->inputs[i].desc.rank; axis++) {
      size_t other_length;
      const char *other = symbol_of(info->input_forms[i], axis, &other_length);
      if (other_length != length || strncmp(other, symbol, length) != 0)
        continue;
      is_found = true;
      if (work->inputs[i].desc.dims[axis] < 0)
        work->inputs[i].desc.dims[axis] = size;
    }
  return is_found;
}

static graft_status apply_shape(job *work, const runner *first, const char *argument) {
  int64_t index = find_input(&first->info, argument);
  const char *sizes = strrchr(argument, '=') + 1;
  graft_desc shape;
  parse_shape(sizes, index < 0 ? GRAFT_F32 : work->inputs[index].desc.dtype, &shape);
  if (index >= 0 && !work->inputs[index].is_from_file)
    work->inputs[index].desc = shape;
  if (index >= 0 ||
      (shape.rank == 1 && settle_symbol(work, &first->info, argument, (size_t)(sizes - argument - 1), shape.dims[0])))
    return GRAFT_OK;
  return refuse_name(first, argument);
}

/* An open axis takes the size that its name has elsewhere, or else 1. */
static graft_status settle_model_shapes(job *work, const runner *first) {
  for (size_t i = 0; i < work->given->shape_count; i++)
    GRAFT_TRY(apply_shape(work, first, work->given->shapes[i]));
  for (uint32_t i = 0; i < work->input_count; i++)
    for (int axis = 0; axis < work->inputs[i].desc.rank; axis++) {
      size_t length;
      const char *symbol = symbol_of(first->info.input_forms[i], axis, &length);
      if (work->inputs[i].desc.dims[axis] >= 0)
        settle_symbol(work, &first->info, symbol, length, work->inputs[i].desc.dims[axis]);
    }
  for (uint32_t i = 0; i < work->input_count; i++)
    for (int axis = 0; axis < work->inputs[i].desc.rank; axis++)
      if (work->inputs[i].desc.dims[axis] < 0)
        work->inputs[i].desc.dims[axis] = 1;
  return GRAFT_OK;
}

graft_status inputs_describe(job *work, const runner *first) {
  const graft_view *view = first->info.view;
  uint32_t count = view->input_count + (uint32_t)first->info.optional_input_count;
  work->inputs = calloc(count + 1, sizeof *work->inputs);
  if (!work->inputs)
    return FAIL_MEMORY();
  work->input_count = count;
  for (uint32_t i = 0; i < count; i++) {
    const graft_desc *declared = &view->tensors[view->inputs[i]];
    work->inputs[i] = (job_input){.desc = *declared, .has_default = i >= view->input_count};
    if (declared->layout != GRAFT_LAYOUT_STRIDED)
      work->inputs[i].desc = graft_desc_dense(declared->id, declared->dtype, declared->rank, declared->dims);
    work->inputs[i].desc.property = declared->property;
  }
  for (size_t i = 0; i < work->given->input_count; i++)
    GRAFT_TRY(read_input(work, first, work->given->inputs[i]));
  return work->graph ? GRAFT_OK : settle_model_shapes(work, first);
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
