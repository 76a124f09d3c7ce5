/* A graph with its inputs, and the programs that run it. Zeroed, these are safe to close. */
#ifndef GRAFT_CLI_JOB_H
#define GRAFT_CLI_JOB_H

#include "cli/cli.h"

typedef struct job_input {
  graft_desc desc;
  void *data;
  bool is_from_file;
} job_input;

typedef struct job {
  const options *given;
  const char *path;
  graft_graph *graph;
  const graft_view *view;
  job_input *inputs;
  uint32_t random_count;
} job;

typedef struct runner {
  graft_engine *engine;
  graft_program *program;
  graft_context *context;
  graft_program_info info;
  double partition_seconds, compile_seconds;
} runner;

graft_status job_open(job *self, const options *given, const char *path);
void job_close(job *self);
/* Partitions and compiles, and only then, once the graph is known to fit, makes and binds the random inputs. */
graft_status runner_open(runner *self, job *work, const char *engine, graft_policy policy);
void runner_close(runner *self);

#endif
