#include "program/copy.h"

#include "base/integer.h"
#include "base/shape.h"
#include "core/support/desc.h"

enum { TASK_BYTES = 64 << 10 };

typedef struct copy_job {
  const graft_desc *shape;
  const char *from;
  char *to;
  const int64_t *from_strides, *to_strides;
  int rank;             /* without the last axes, which are dense on both sides */
  int64_t run;          /* their elements */
  int64_t count, share; /* of all elements, and of a task's */
} copy_job;

static void copy_share(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const copy_job *job = context;
  const graft_dtype dtype = job->shape->dtype;
  const int64_t bytes = graft_dtype_bits(dtype) / 8, end = sdk_min(((int64_t)task + 1) * job->share, job->count);
  for (int64_t at = (int64_t)task * job->share, length; at < end; at += length) {
    int64_t source = at % job->run, target = source, rest = at / job->run;
    length = sdk_min(job->run - source, end - at);
    for (int i = job->rank - 1; i >= 0; rest /= job->shape->dims[i--]) {
      source += rest % job->shape->dims[i] * job->from_strides[i];
      target += rest % job->shape->dims[i] * job->to_strides[i];
    }
    if (bytes)
      memcpy(job->to + target * bytes, job->from + source * bytes, (size_t)(length * bytes));
    else
      sdk_store_integer(dtype, job->to, target, sdk_load_integer(dtype, job->from, source));
  }
}

void copy_elements(graft_stream *stream, const graft_desc *shape, const void *from, const int64_t *from_strides,
                   void *to, const int64_t *to_strides) {
  const int64_t bytes = graft_dtype_bits(shape->dtype) / 8;
  copy_job job = {shape, from, to, from_strides, to_strides, shape->rank, 1, desc_elements(shape), 0};
  if (!job.count)
    return;
  while (bytes && job.rank &&
         (shape->dims[job.rank - 1] == 1 ||
          (from_strides[job.rank - 1] == job.run && to_strides[job.rank - 1] == job.run)))
    job.run *= shape->dims[--job.rank];
  const int64_t tasks = stream ? sdk_max(job.count * bytes / TASK_BYTES, 1) : 1;
  job.share = sdk_ceil_div(job.count, tasks);
  stream_parallel_for(stream, (size_t)tasks, copy_share, &job);
}
