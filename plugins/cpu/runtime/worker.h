/* One thread's view of a run. */
#ifndef GRAFT_CPU_RUNTIME_WORKER_H
#define GRAFT_CPU_RUNTIME_WORKER_H

#include <stdint.h>

/* A chain's values pass through slots of this size. */
enum { SLOT_FLOATS = 1024 };

/* What a thread's scratch memory holds from its last task, so that the next can skip that work. At the start of a step
 * each is -1. */
typedef struct scratch_contents {
  int64_t operand, operand_rows; /* which part of the left operand or the image has been looked up, and its size */
  int64_t packed_block;          /* of the right operand */
  int64_t packed_head, summed_head;
} scratch_contents;

typedef struct worker {
  char *const *buffers;
  float *slots;
  char *scratch;
  scratch_contents holds;
} worker;

#endif
