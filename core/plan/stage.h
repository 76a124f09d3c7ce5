/* What the files that compile a stage share. */
#ifndef GRAFT_CORE_PLAN_STAGE_H
#define GRAFT_CORE_PLAN_STAGE_H

#include "core/plan/plan.h"

/* stage_key.c */
/* Bytes that grow. Zeroed, they are empty, and the owner frees them. A failure shows at the end. */
struct graft_saver {
  char *bytes;
  size_t length, capacity;
  bool has_failed;
};
void saver_put(graft_saver *self, const void *bytes, size_t count);
/* As graft_host's save(). */
graft_status saver_append(graft_saver *saver, const void *data, size_t bytes);
/* It is the same in any process. */
void stage_key_build(const graft_compile_args *args, graft_saver *key);

/* saved.c: executables on disk, of a pass that saves them. */
typedef struct saved_job {
  const plan_stage *stage;
  const graft_engine *engine;
  const graft_compile_args *args;
  const graft_saver *key;
} saved_job;
/* False if there is none that loads. It sets the outputs, also then, and the caller frees the in-place pairs. */
bool saved_load(const saved_job *job, graft_executable *out_executable, graft_inplace_pair **out_pairs);
graft_status saved_store(const saved_job *job, const graft_executable *executable);

#endif
