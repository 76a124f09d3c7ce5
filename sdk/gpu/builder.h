/* From a partition's primitives to launches. */
#ifndef GRAFT_SDK_GPU_BUILDER_H
#define GRAFT_SDK_GPU_BUILDER_H

#include "sdk/gpu/chains.h"
#include "sdk/schedule/schedule.h"

#include <inttypes.h>
#include <stdio.h>

enum { GPU_ALIGNMENT = 256 };

/* All that a packed constant depends on. */
typedef struct gpu_packing {
  int64_t port, offset, is_transformed, dims[GRAFT_MAX_RANK], strides[GRAFT_MAX_RANK];
} gpu_packing;

/* What a product's best tile depends on. */
typedef struct gpu_tile_key {
  int64_t batch, m, n, k, left_fetch, right_fetch, left_type, right_type, device_class;
} gpu_tile_key;

/* A buffer's size, and where it is in the scratch memory or, for a table, in the executable's. */
typedef struct gpu_buffer {
  sdk_buffer_kind kind;
  uint32_t port;
  bool is_scalar; /* an input of the host's, which is copied to the scratch memory */
  size_t offset, bytes, element_bytes;
} gpu_buffer;

typedef struct gpu_executable {
  gpu_device *device;
  uint64_t serial;
  sdk_arena arena;
  gpu_launch *first;
  gpu_buffer *buffers;
  size_t launch_count, buffer_count;
  void *memory; /* has the parameters and the tables */
  int64_t work; /* of one submission */
  bool may_fault;
} gpu_executable;

typedef struct gpu_builder {
  ir_graph ir;
  gpu_executable *code;
  gpu_limits limits;
  gpu_launch **link;
  char *data; /* what goes to the executable's memory */
  size_t data_bytes, data_capacity, constant_bytes;
  int forced_tile; /* or -1 */
  const gpu_tile_key *tuned;
  int64_t refused_threads; /* unless 0, the device cannot give a kernel so many */
  bool has_built;
} gpu_builder;

/* ---- launch_spec.c, launch_chain.c and launch_list.c: one launch in the making. A failure shows at its end. ---- */

typedef struct gpu_launch_spec {
  gpu_variant variant;
  gpu_launch launch;
  int32_t parameters[PARAMETER_COUNT];
  int parameter_count, step_count;
  int64_t reaches[SLOT_COUNT]; /* in bytes */
  int64_t work;                /* unless 0, of one workgroup, and the launch may be split */
  const char *excess;          /* unless NULL, what is too large */
} gpu_launch_spec;

/* A chain whose axes are in three groups: those before `rows`, those from there to `columns`, and the rest. */
typedef struct gpu_operand {
  sdk_chain *chain;
  int rows, columns;
} gpu_operand;

void spec_start(gpu_launch_spec *self, const char *family, int64_t threads, int64_t across);
void spec_number(gpu_launch_spec *self, int at, int64_t value);
void spec_divisor(gpu_launch_spec *self, int at, int64_t value);
void spec_window(gpu_launch_spec *self, const sdk_window *window, int64_t channels);
void spec_chain(gpu_launch_spec *self, int which, gpu_operand operand);
/* The same for a kernel that takes runs of it. They go down its rows with FETCH_COLUMNS, and else along its columns. */
void spec_runs(gpu_launch_spec *self, int which, gpu_operand operand, int fetch);
/* The same, but with FETCH_ROWS it goes by columns if memory does. */
void spec_fetch(gpu_launch_spec *self, int which, gpu_operand operand, int fetch);
/* For a kernel that takes single elements of a window's patches, or of any operand. */
void spec_patches(gpu_launch_spec *self, int which, gpu_operand operand, int fetch);
/* Whether the runs of a chain that only loads are next to each other in memory. */
bool spec_is_adjacent(const gpu_launch_spec *self, int which);
graft_status spec_finish(gpu_builder *build, gpu_launch_spec *self, int64_t groups);
#define NAME_LAUNCH(spec, ...) snprintf((spec).launch.name, sizeof(spec).launch.name, __VA_ARGS__)

/* Appends to the executable's memory. */
graft_status gpu_add_data(gpu_builder *build, const void *data, size_t bytes, size_t *out_offset);
/* Declines a kernel whose threads would loop more often than the device allows. */
graft_status gpu_check_loops(const gpu_builder *build, int64_t count, const char *what);

/* The number of indices in a group. */
int64_t operand_size(gpu_operand operand, int group);
/* The stride of a ref along the last axis of a group that has one, or INT64_MAX. */
int64_t operand_stride(gpu_operand operand, const sdk_ref *ref, int group);
/* Whether neighbouring rows are nearer in memory than neighbouring columns. */
bool operand_goes_by_columns(gpu_operand operand);

/* ---- execute.c ---- */

graft_status gpu_execute(const void *state, const graft_run *run);
typedef void gpu_timing_fn(void *user, const gpu_launch *launch);
/* Runs each launch alone, waits for it, and reports it. No packed constant is kept. */
graft_status gpu_execute_slowly(const gpu_executable *code, const graft_run *run, gpu_timing_fn *report, void *user);
graft_status gpu_stream_wait(void *stream);
void gpu_stream_destroy(void *stream);

/* ---- device.c ---- */

graft_status gpu_kernel(gpu_device *device, const gpu_variant *variant, void **out_kernel, bool *out_is_new);

/* ---- tiles.c ---- */

/* A workgroup has across × along threads, each with rows × vectors vectors of sums. */
typedef struct gpu_tile {
  int32_t across, along, rows, vectors, depth, lanes;
} gpu_tile;

void spec_tile(gpu_launch_spec *self, const gpu_limits *limits, const gpu_tile *tile, int64_t shared_floats);
/* False past the last that the device can run. */
bool tile_at(const gpu_limits *limits, int number, gpu_tile *out_tile);
int64_t tile_shared_floats(const gpu_tile *tile);
gpu_tile tile_choose(const gpu_builder *build, const gpu_tile_key *key);
void tile_store(const gpu_device *device, const gpu_tile_key *key, const gpu_tile *tile);
/* The first tile for attention, whose rows may be halved until it fits. */
gpu_tile tile_for_attention(const gpu_limits *limits, int64_t queries);
/* The threads of a workgroup that has no tile. */
int64_t tile_threads(const gpu_limits *limits);

#endif
