/* Generates tokens greedily with a decoder that has a KV cache, as optimum and ONNX Runtime's model builder export it.
 * docs/chat.md shows how to get one.
 *
 * usage: generate MODEL COUNT TOKEN... */
#include <graft/graft.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1024 };

static int64_t tokens[MOST_TOKENS], positions[MOST_TOKENS], mask[MOST_TOKENS];

static graft_status bind_row(graft_context *context, const char *name, const int64_t *data, int64_t length) {
  return graft_context_bind(context, name, graft_desc_dense(0, GRAFT_S64, 2, (int64_t[]){1, length}), data);
}

/* Each input past_key_values.X starts empty, and is then the last run's output present.X, which grows in place. */
static graft_status carry_cache(graft_context *context, const graft_program_info *info, bool *out_has_positions) {
  static const char prefix[] = "past_key_values.";
  for (uint32_t i = 0; i < info->view->input_count; i++) {
    const char *name = info->input_names[i];
    const graft_desc *port = &info->view->tensors[info->view->inputs[i]];
    char present[256];
    *out_has_positions |= strcmp(name, "position_ids") == 0;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
      continue;
    graft_desc empty = graft_desc_dense(0, port->dtype, 4, (int64_t[]){1, port->dims[1], 0, port->dims[3]});
    snprintf(present, sizeof present, "present.%s", name + strlen(prefix));
    GRAFT_TRY(graft_context_bind(context, name, empty, NULL));
    GRAFT_TRY(graft_context_carry(context, present, name));
  }
  return GRAFT_OK;
}

static graft_status pick_token(const graft_context *context, int64_t *out_token) {
  graft_desc desc;
  const void *logits;
  GRAFT_TRY(graft_context_output(context, "logits", &desc, &logits));
  const float *last = (const float *)logits + (desc.dims[1] - 1) * desc.dims[2];
  *out_token = 0;
  for (int64_t i = 1; i < desc.dims[2]; i++)
    if (last[i] > last[*out_token])
      *out_token = i;
  return GRAFT_OK;
}

static graft_status generate(const graft_program *program, graft_context *context, int64_t length, int64_t end) {
  graft_program_info info = {.size = sizeof info};
  bool has_positions = false;
  GRAFT_TRY(graft_program_describe(program, &info));
  GRAFT_TRY(carry_cache(context, &info, &has_positions));
  for (int64_t seen = 0; length < end; seen = length++) {
    GRAFT_TRY(bind_row(context, "input_ids", tokens + seen, length - seen));
    if (has_positions)
      GRAFT_TRY(bind_row(context, "position_ids", positions + seen, length - seen));
    GRAFT_TRY(bind_row(context, "attention_mask", mask, length));
    GRAFT_TRY(graft_context_run(context));
    GRAFT_TRY(pick_token(context, &tokens[length]));
    printf("%" PRId64 "\n", tokens[length]);
  }
  return GRAFT_OK;
}

int main(int argc, char **argv) {
  int64_t length = argc - 3, count = argc > 3 ? strtol(argv[2], NULL, 10) : -1;
  if (count < 0 || count > MOST_TOKENS - length) {
    fprintf(stderr, "usage: generate MODEL COUNT TOKEN...   (%d tokens at most in all)\n", MOST_TOKENS);
    return 2;
  }
  for (int64_t i = 0; i < MOST_TOKENS; i++) {
    tokens[i] = i < length ? strtol(argv[3 + i], NULL, 10) : 0;
    positions[i] = i;
    mask[i] = 1;
  }
  graft_program *program = NULL;
  graft_context *context = NULL;
  int failed = graft_program_load(argv[1], NULL, &program) || graft_context_create(program, &context) ||
               generate(program, context, length, length + count);
  if (failed)
    fprintf(stderr, "%s\n", graft_last_error());
  graft_context_destroy(context);
  graft_program_destroy(program);
  return failed;
}
