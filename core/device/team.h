/* A stream's work on an asynchronous pool. Each job is one call of the pool. The first of its threads to arrive runs
 * the jobs that are due, in order, and the others help with its loops. Nobody waits for a thread that has not arrived,
 * so a pool of any size and any order will do. */
#ifndef GRAFT_CORE_DEVICE_TEAM_H
#define GRAFT_CORE_DEVICE_TEAM_H

#include "core/device/loop.h"
#include "core/support/error.h"

typedef struct team team;
/* Does a job's work, and frees what it holds. */
typedef graft_status team_job_fn(void *context);

graft_status team_create(const graft_thread_pool *pool, team **out_team);
team *team_retain(team *self);
void team_release(team *self);
/* Returns at once, unless the pool does not. The job's number counts from 1. On failure the job is not called. */
graft_status team_submit(team *self, team_job_fn *run, void *context, uint64_t *out_number);
/* Waits for the jobs up to this number, and reports one that failed. UINT64_MAX waits for all, and forgets that. */
graft_status team_wait(team *self, uint64_t number);
/* For a job: finishes a loop that has been started. */
void team_run(team *self, parallel_loop *loop);

#endif
