/* For libFuzzer: loads a model or a graph, and runs it on small inputs if its tensors are small. */
#include "base/shape.h"

#include <graft/graft.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ELEMENTS = 1 << 12 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static graft_context *watched;

/* A Loop may be endless. */
static void *cancel_often(void *unused) {
  while (usleep(100000), pthread_mutex_lock(&lock) == 0) {
    if (watched)
      graft_context_cancel(watched);
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

static void watch(graft_context *context) {
  static pthread_t thread;
  if (!thread && pthread_create(&thread, NULL, cancel_often, NULL) != 0)
    abort();
  pthread_mutex_lock(&lock);
  watched = context;
  pthread_mutex_unlock(&lock);
}

static graft_status bind_inputs(const graft_program_info *info, graft_context *context, int64_t unknown_size) {
  static int64_t zeros[MOST_ELEMENTS];
  for (uint32_t i = 0; i < info->view->input_count; i++) {
    graft_desc desc = info->view->tensors[info->view->inputs[i]];
    size_t bytes;
    for (int axis = 0; axis < GRAFT_MAX_RANK; axis++)
      desc.dims[axis] = desc.dims[axis] < 0 ? unknown_size : desc.dims[axis];
    desc = graft_desc_dense(0, desc.dtype, desc.rank < 0 ? 1 : desc.rank, desc.dims);
    GRAFT_TRY(graft_desc_bytes(&desc, &bytes));
    const void *data = bytes <= sizeof zeros ? zeros : NULL;
    GRAFT_TRY(strstr(info->input_forms[i], "sequence(")
                  ? graft_context_bind_sequence(context, info->input_names[i], 1, &desc, &data)
                  : graft_context_bind(context, info->input_names[i], desc, data));
  }
  return GRAFT_OK;
}

static graft_status run(const graft_program *program, graft_context *context, int64_t unknown_size) {
  graft_program_info info = {.size = sizeof info};
  graft_context_info prepared = {.size = sizeof prepared};
  GRAFT_TRY(graft_program_describe(program, &info));
  GRAFT_TRY(bind_inputs(&info, context, unknown_size));
  GRAFT_TRY(graft_context_prepare(context));
  GRAFT_TRY(graft_context_describe(context, &prepared));
  for (uint32_t i = 0; i < prepared.view->tensor_count; i++)
    if (sdk_elements(&prepared.view->tensors[i]) > MOST_ELEMENTS)
      return GRAFT_OK;
  return graft_context_run(context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  const char *path = getenv("FUZZ_FILE");
  FILE *file = path ? fopen(path, "wb") : NULL;
  graft_program *program = NULL;
  graft_context *context = NULL;
  if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0)
    abort();
  if (graft_program_load(path, NULL, &program) == GRAFT_OK && graft_context_create(program, &context) == GRAFT_OK) {
    watch(context);
    run(program, context, (int64_t)(bytes % 4));
    watch(NULL);
  }
  graft_context_destroy(context);
  graft_program_destroy(program);
  return 0;
}
