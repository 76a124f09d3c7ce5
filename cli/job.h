/* A graph or a model with its inputs, and the programs that run it. Zeroed, these are safe to close. */
#ifndef GRAFT_CLI_JOB_H
#define GRAFT_CLI_JOB_H

#include "cli/cli.h"
#include "frontends/file/whole_file.h"

typedef struct job_input {
  graft_desc desc;
  void *data;
  bool is_given, has_default;
} job_input;

static inline bool job_input_is_random(const job_input *input) {
  return !input->is_given && !input->has_default;
}

typedef struct job {
  const options *given;
  const char *path;
  whole_file piped; /* what came from a pipe, which can be read only once */
  bool is_piped;
  graft_graph *graph; /* NULL for an ONNX model */
  job_input *inputs;  /* once a runner has been opened */
  uint32_t input_count, random_count;
  json_t *guessed; /* the sizes of symbols that nothing gave */
} job;

typedef struct runner {
  graft_engine *engine;
  graft_program *program;
  graft_context *context;
  graft_program_info info;
  graft_context_info prepared;
  double partition_seconds, compile_seconds;
} runner;

graft_status job_open(job *self, const options *given, const char *path);
void job_close(job *self);
graft_status runner_load(runner *self, const job *work, const char *engine, graft_policy policy);
/* Reads the files that were given, and settles the shapes of the other inputs, unless that has been done. */
graft_status job_describe_inputs(job *self, const runner *first);
/* Compiles, and only then, once the graph is known to fit, makes and binds the random inputs. */
graft_status runner_prepare(runner *self, job *work);
/* Both of those. */
graft_status runner_open(runner *self, job *work, const char *engine, graft_policy policy);
graft_status runner_run(const runner *self, const job *work);
void runner_close(runner *self);

/* Each is tried if a model fails with the one before. */
typedef enum guess_kind { GUESS_USUAL, GUESS_OTHER, GUESS_ONES } guess_kind;

/* inputs.c */
graft_status inputs_describe(job *work, const runner *first);
/* For a model: gives shapes to the inputs that are random, which lose any data that they had. */
graft_status inputs_settle_shapes(job *work, const runner *first, guess_kind kind);
graft_status inputs_randomize(job *work, const graft_program_info *info);

/* sizes.c. `sizes` has those of the symbols that are known. */
/* Gives GRAFT_NOT_FOUND, and no message, if no axis has that name. */
graft_status sizes_give(const job *work, const graft_program_info *info, json_t *sizes, const char *name, int64_t size);
void sizes_settle(job *work, const graft_program_info *info, json_t *sizes, guess_kind kind);
printable_text sizes_guessed_text(const job *work);
/* Adds the guesses to the document, and prints them if the output is text. */
void sizes_report(const job *work, json_t *document);

#endif
