/* Runs a decoder of decoders.py for test_kv_cache.py, with its cache carried.
 *
 * usage: carry MODEL ENGINE COMMAND...   where a command is a token, "reset" or "cut=LENGTH" */
#include <graft/graft.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 64 };

static graft_status carry_caches(const graft_program *program, graft_context *context) {
  graft_program_info info = {.size = sizeof info};
  GRAFT_TRY(graft_program_describe(program, &info));
  for (uint32_t i = 1; i < info.view->output_count; i++) {
    const int64_t *dims = info.view->tensors[info.view->inputs[i + 1]].dims;
    const graft_desc empty = graft_desc_dense(0, GRAFT_F32, 4, (int64_t[]){1, dims[1], 0, dims[3]});
    GRAFT_TRY(graft_context_bind(context, info.input_names[i + 1], empty, NULL));
    GRAFT_TRY(graft_context_carry(context, info.output_names[i], info.input_names[i + 1]));
  }
  return GRAFT_OK;
}

static graft_status decode(graft_context *context, int64_t token, int64_t length) {
  int64_t mask[MOST_TOKENS];
  const void *logits;
  graft_desc desc;
  float largest = -INFINITY;
  for (int i = 0; i < MOST_TOKENS; i++)
    mask[i] = 1;
  GRAFT_TRY(graft_context_bind(context, "input_ids", graft_desc_dense(0, GRAFT_S64, 2, (int64_t[]){1, 1}), &token));
  GRAFT_TRY(
      graft_context_bind(context, "attention_mask", graft_desc_dense(0, GRAFT_S64, 2, (int64_t[]){1, length}), mask));
  GRAFT_TRY(graft_context_run(context));
  GRAFT_TRY(graft_context_output(context, "logits", &desc, &logits));
  for (int64_t i = 0; i < desc.dims[2]; i++)
    largest = ((const float *)logits)[i] > largest ? ((const float *)logits)[i] : largest;
  printf("%.9g", largest);
  return GRAFT_OK;
}

static graft_status obey(graft_context *context, const char *command, int64_t *length) {
  const bool cuts = strncmp(command, "cut=", 4) == 0;
  if (!cuts && strcmp(command, "reset") != 0)
    return decode(context, strtol(command, NULL, 10), ++*length);
  const int64_t kept = cuts ? strtol(command + 4, NULL, 10) : 0;
  GRAFT_TRY(cuts ? graft_context_truncate(context, kept) : graft_context_reset(context));
  *length = kept;
  return GRAFT_OK;
}

int main(int count, char **words) {
  graft_engine *engine = NULL;
  graft_program *program = NULL;
  graft_context *context = NULL;
  int64_t length = 0;
  const bool has_failed = count < 3 || count > MOST_TOKENS || graft_engine_open(words[2], &engine) ||
                          graft_program_load(words[1], engine, &program) || graft_context_create(program, &context) ||
                          carry_caches(program, context);
  for (int i = 3; i < count && !has_failed; i++)
    puts(obey(context, words[i], &length) == GRAFT_OK ? "" : graft_last_error());
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_engine_destroy(engine);
  return has_failed;
}
