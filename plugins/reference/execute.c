/* Moves tensors to doubles and back, around an op's arithmetic. */
#include "plugins/reference/reference.h"

enum { CHUNK = 1024, POINT_INPUTS = 5, TASKS = 256 };

/* Copies `count` elements from the row-major number `first` on, between a tensor and doubles. */
static void transfer(const ref_op *op, const graft_desc *desc, void *data, int64_t first, int64_t count, double *values,
                     bool is_store) {
  int64_t row = desc->rank ? desc->dims[desc->rank - 1] : 1, step = desc->rank ? desc->strides[desc->rank - 1] : 0;
  bool is_exact = op->kind->is_exact && sdk_is_integer(desc->dtype);
  for (int64_t done = 0; done < count;) {
    int64_t offset = sdk_offset(desc, 0, desc->rank, first + done);
    int64_t end = sdk_min(count, done + row - (first + done) % row);
    for (; done < end; done++, offset += step)
      if (is_exact && is_store)
        sdk_store_integer(desc->dtype, data, offset, ref_whole(values[done]));
      else if (is_exact)
        values[done] = ref_bits(sdk_load_integer(desc->dtype, data, offset));
      else if (is_store)
        sdk_store(desc->dtype, data, offset, values[done]);
      else
        values[done] = sdk_load(desc->dtype, data, offset);
  }
}

/* Two threads must not write the halves of one byte. */
static const graft_run *threads_for(const ref_call *call, const graft_desc *written) {
  return sdk_bits(written->dtype) < 8 ? NULL : call->run;
}

static void point_task(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const ref_call *call = context;
  const ref_op *op = call->op;
  int64_t first = (int64_t)task * CHUNK, count = sdk_min(CHUNK, sdk_elements(op->out) - first);
  double in[POINT_INPUTS][CHUNK] = {{0}}, out[CHUNK], x[POINT_INPUTS];
  for (uint32_t i = 0; i < op->node->input_count; i++)
    transfer(op, &op->in[i], call->in_data[i], first, count, in[i], false);
  for (int64_t at = 0; at < count; at++) {
    for (uint32_t i = 0; i < op->node->input_count; i++)
      x[i] = in[i][at];
    out[at] = op->kind->point(op, x);
  }
  transfer(op, op->out, call->out_data[0], first, count, out, true);
}

typedef struct copy_job {
  const ref_op *op;
  const graft_desc *desc;
  void *data;
  double *values;
  bool is_store;
} copy_job;

static void copy_task(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const copy_job *job = context;
  int64_t first = (int64_t)task * CHUNK;
  transfer(job->op, job->desc, job->data, first, sdk_min(CHUNK, sdk_elements(job->desc) - first), job->values + first,
           job->is_store);
}

static size_t chunks_of(const graft_desc *desc) {
  return (size_t)sdk_ceil_div(sdk_elements(desc), CHUNK);
}

graft_status ref_execute(ref_call *call, char *scratch) {
  const ref_op *op = call->op;
  const graft_run *run = call->run;
  if (op->kind->point) {
    host->parallel_for(threads_for(call, op->out), chunks_of(op->out), point_task, call);
    return GRAFT_OK;
  }
  size_t output_chunks = 0;
  for (uint32_t i = 0; i < op->node->output_count; i++)
    output_chunks += chunks_of(&op->out[i]);
  if (!output_chunks)
    return GRAFT_OK;
  for (uint32_t i = 0; i < op->node->input_count; i++) {
    call->in[i] = (double *)(scratch + op->in_offsets[i]);
    host->parallel_for(run, chunks_of(&op->in[i]), copy_task,
                       &(copy_job){op, &op->in[i], call->in_data[i], call->in[i], false});
  }
  for (uint32_t i = 0; i < op->node->output_count; i++) {
    call->out[i] = (double *)(scratch + op->out_offsets[i]);
    memset(call->out[i], 0, (size_t)sdk_elements(&op->out[i]) * sizeof(double));
  }
  GRAFT_TRY(op->kind->compute(call));
  for (uint32_t i = 0; i < op->node->output_count; i++)
    host->parallel_for(threads_for(call, &op->out[i]), chunks_of(&op->out[i]), copy_task,
                       &(copy_job){op, &op->out[i], call->out_data[i], call->out[i], true});
  return GRAFT_OK;
}

typedef struct each_job {
  const ref_call *call;
  int64_t count, per_task;
  void (*body)(const ref_call *call, int64_t number);
} each_job;

static void each_task(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const each_job *job = context;
  int64_t first = (int64_t)task * job->per_task;
  for (int64_t number = first; number < sdk_min(first + job->per_task, job->count); number++)
    job->body(job->call, number);
}

void ref_each(ref_call *call, int64_t count, void (*body)(const ref_call *call, int64_t number)) {
  each_job job = {call, count, sdk_max(sdk_ceil_div(count, TASKS), 1), body};
  host->parallel_for(call->run, (size_t)sdk_ceil_div(count, job.per_task), each_task, &job);
}
