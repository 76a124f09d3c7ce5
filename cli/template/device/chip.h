/* my_backend's simulated accelerator, as its parts see each other:
 *
 *   backend.c    the entry, and what graft is told
 *   compiler.c   from a partition to a program of steps, through the SDK's lowering
 *   driver.c     memory, queues and events
 *   simulator.c  the chip itself, which real hardware replaces */
#ifndef CHIP_H
#define CHIP_H

#include <sdk/lower/support.h>
#include <sdk/schedule/schedule.h>

#include <stdlib.h>

extern const graft_host *host;

/* ---- The chip's instruction set. A program has no pointers, so it can be saved as it is. ---- */

enum { NO_BUFFER = -1, MOST_ARGUMENTS = 2 };

/* As an sdk_ref. Without a buffer, an element's value is its place. */
typedef struct chip_tensor {
  int64_t buffer, offset, block[GRAFT_MAX_RANK];
  graft_desc desc;
} chip_tensor;

/* A primitive, and then a chain on each element of its result. Its tensors are the target, the primitive's arguments
 * and the chain's operands. */
typedef struct chip_step {
  ir_kind primitive; /* IR_MAP if there is only the chain */
  int form;          /* an ir_softmax, ir_fold or sdk_integer_op; an axis; or whether a norm is centred */
  float epsilon;
  graft_extents extents;
  uint32_t first_tensor, argument_count, first_instruction, instruction_count;
} chip_step;

typedef struct chip_buffer {
  sdk_buffer_kind kind;
  uint32_t port;
  uint64_t offset;       /* in the scratch memory or the tables */
  uint64_t scalar_bytes; /* unless 0, it is a host scalar */
} chip_buffer;

typedef struct array {
  void *items;
  size_t bytes;
} array;

enum { STEPS, TENSORS, INSTRUCTIONS, BUFFERS, TABLES, SECTION_COUNT };
typedef struct chip_program {
  array sections[SECTION_COUNT];
} chip_program;

/* ---- simulator.c ---- */

/* `buffers` has each one's address on the chip. False if an index is out of range, which is then in `out_index`. */
bool chip_run(const chip_program *program, char *const *buffers, const int64_t *extents, int64_t *out_index);

/* ---- compiler.c ---- */

extern const sdk_support chip_support;
/* Sets the outputs' strides, and of the executable the scratch size and the in-place pairs, which are in `arena`. */
graft_status chip_compile(const graft_compile_args *args, chip_program *out_program, sdk_arena *arena,
                          graft_executable *out_executable);
graft_status array_append(array *self, const void *items, size_t bytes);

/* ---- driver.c ---- */

/* A program on a device. The core and each queued job hold a reference. */
typedef struct loaded_program {
  chip_program program;
  sdk_arena arena;
  struct device *chip;
  struct block *tables, **weights; /* the latter for each input; NULL where a run brings the values */
  uint32_t input_count, extent_count;
  int references;
} loaded_program;

extern const graft_allocator driver_allocator;
extern const graft_devices driver_devices;
/* Copies the tables and the constants to the device. */
graft_status driver_load(loaded_program *self, const graft_compile_args *args);
void driver_unload(void *state);
graft_status driver_execute(const void *state, const graft_run *run);

#endif
