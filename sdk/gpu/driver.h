/* All of a GPU backend that is not its API: lowering to kernels, tiles, device memory, runs and the cache on disk. A
 * backend provides a gpu_driver, starts its devices and streams with the structs here, and calls gpu_register(). */
#ifndef GRAFT_SDK_GPU_DRIVER_H
#define GRAFT_SDK_GPU_DRIVER_H

#include "base/shape.h"
#include "sdk/embed.h"
#include "sdk/gpu/kernels/layout.h"

#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const graft_host *gpu_host;
#define GPU_FAIL(status, ...) (gpu_host->fail(status, __VA_ARGS__), status)
#define GPU_FAIL_MEMORY() GPU_FAIL(GRAFT_OUT_OF_MEMORY, "out of memory")

/* ---- Kernels ---- */

typedef struct gpu_variant {
  const char *family; /* the stem of a file in sdk/gpu/kernels */
  int32_t constants[CONSTANT_COUNT];
} gpu_variant;

typedef struct gpu_launch {
  struct gpu_launch *next;
  void *kernel; /* the driver's */
  uint32_t groups, threads;
  size_t parameters_at;                   /* in the executable's memory */
  uint32_t slot_count, slots[SLOT_COUNT]; /* the numbers of their buffers */
  bool may_fault;
  const struct gpu_packing *packing; /* unless NULL, it only repacks a constant */
  const struct gpu_tile_key *tuned;  /* unless NULL, it is part of this product */
  char name[64];
  bool is_plain_copy;                        /* it is left out if its two buffers are one */
  uint32_t op;                               /* whose result it stores, numbered as in ir_node */
  uint8_t pieces[SLOT_COUNT], target_pieces; /* which piece of its buffer each slot has, and how many the first has */
  int64_t work;                              /* roughly, in multiply-adds */
  /* These slots have to be aligned to VECTOR_BYTES. Else the twin runs, whose kernel is built when it is first needed.
   */
  uint32_t aligned_slots;
  struct gpu_launch *twin;
  const gpu_variant *variant; /* of a twin */
} gpu_launch;

/* ---- Memory ---- */

/* An allocation of the driver's, or the caller's memory. */
typedef struct gpu_block {
  struct gpu_block *next;
  void *native;
  uint64_t serial;    /* never used again */
  size_t bytes, skew; /* the latter is its address, modulo VECTOR_BYTES */
  bool is_pooled;
  struct gpu_memory *spans; /* in their order */
} gpu_block;

/* What the core holds as a memory handle. */
typedef struct gpu_memory {
  struct gpu_memory *next;
  gpu_block *block;
  size_t offset, bytes;
  bool is_used;
  uint64_t busy_until; /* once it is not used: the last submission that might still touch it */
} gpu_memory;

typedef struct gpu_range {
  const gpu_block *block;
  size_t offset, bytes;
} gpu_range;

/* ---- Devices ---- */

typedef enum gpu_class {
  GPU_CLASS_GPU,
  GPU_CLASS_VECTOR_CPU, /* a CPU, on which a thread has whole vector registers */
  GPU_CLASS_LANE_CPU    /* a CPU, on which a thread is one lane */
} gpu_class;

/* The sizes of a device's cooperative matrices for one type, or zeros. */
typedef struct gpu_matrix {
  int32_t rows, columns, depth;
} gpu_matrix;

typedef struct gpu_limits {
  gpu_class kind;
  int lanes; /* floats in a vector register of a CPU */
  int64_t compute_units, threads, shared_bytes, range_bytes;
  int64_t loop_count;  /* of all loops in one thread together */
  int64_t block_bytes; /* unless 0, smaller allocations share blocks of this size */
  int64_t work;        /* unless 0, of one submission, which a watchdog would end if it took seconds */
  /* Unless 0, a descriptor reaches only so far, and a tensor of up to range_bytes is bound in pieces of this size. */
  int64_t reach_bytes, piece_bytes;
  gpu_matrix halves, bytes; /* f16 with f32 sums, and s8 with s32 sums */
  int32_t matrix_threads;   /* that share one */
  bool has_dot_products, has_int64;
  bool pools_itself; /* its allocator wants memory back at once */
} gpu_limits;

/* A few tenths of a second on a weak device of the kind. Nothing watches a software one. */
static inline int64_t gpu_work_limit(bool is_software, bool is_integrated) {
  return INT64_C(1) << (is_software ? 60 : is_integrated ? 34 : 37);
}

typedef struct gpu_device {
  const struct gpu_driver *driver;
  gpu_limits limits;
  char identity[512];   /* of the device and its driver, for the cache on disk */
  pthread_mutex_t lock; /* of the three that follow, and held during the driver's calls but for build and wait */
  gpu_block *blocks;
  uint64_t serial;    /* of the latest block or executable */
  uint64_t submitted; /* the number of the latest submission, counted from 1 */
  pthread_mutex_t build_lock;
  struct gpu_built *built;
} gpu_device;

typedef struct gpu_stream {
  gpu_device *device;
  gpu_memory *faults; /* where a kernel leaves an index that is out of range */
  bool may_have_fault;
  void *workspace;
  size_t workspace_bytes;
} gpu_stream;

typedef struct gpu_scalar {
  gpu_range place;
  uint64_t bits;
} gpu_scalar;

/* One submission: writes the scalars, and runs the launches in order. It may have neither. */
typedef struct gpu_batch {
  uint64_t executable; /* its serial, or 0 if such a batch will not come again */
  uint64_t part;       /* of a run that takes several submissions */
  const gpu_launch *const *launches;
  const gpu_range *buffers; /* by their numbers */
  const gpu_scalar *scalars;
  size_t launch_count, buffer_count, scalar_count;
  gpu_range parameters, faults;
  bool is_for_all_streams; /* later work on any stream has to wait for it */
  void *const *waits;
  size_t wait_count;
  void **out_event;
} gpu_batch;

typedef struct gpu_driver {
  graft_status (*allocate)(gpu_device *device, size_t bytes, void **out_native);
  /* A block that is not pooled may still be in use by submitted work. */
  void (*release)(gpu_device *device, void *native);
  /* These two return when the copy is complete. They are called without the device's lock. */
  graft_status (*write)(gpu_device *device, gpu_range target, const void *source);
  graft_status (*read)(gpu_device *device, gpu_range source, void *target);
  /* The kernel is NULL if the device cannot give it that many threads. */
  graft_status (*build)(gpu_device *device, const gpu_variant *variant, void **out_kernel);
  void (*destroy_kernel)(gpu_device *device, void *kernel);
  /* Optional: called after a compilation that has built kernels. */
  void (*save_kernels)(gpu_device *device);
  /* On success it adds 1 to the device's `submitted`. */
  graft_status (*submit)(gpu_stream *stream, const gpu_batch *batch);
  /* The number up to which all submissions have ended. */
  uint64_t (*finished)(gpu_device *device);
  graft_status (*wait)(gpu_stream *stream);
  graft_status (*stream_create)(void *device, void **out_stream);
  void (*stream_destroy)(void *stream);
} gpu_driver;

/* pass/register.c */
/* Registers the options, the pass, the allocator and the devices. The slots for copies and streams are filled in. */
graft_status gpu_register(const graft_host *host, graft_registrar *registrar, graft_devices devices);
/* Whether the option allows sub-groups and other features that a device need not have. */
bool gpu_uses_extensions(void);
/* Whether it allows cooperative matrices. */
bool gpu_uses_matrices(void);

/* device.c */
void gpu_device_start(gpu_device *device, const gpu_driver *driver);
/* Frees the kernels and the memory. All work has ended. */
void gpu_device_end(gpu_device *device);

/* memory.c */
graft_status gpu_allocate(void *device, size_t bytes, graft_memory_use use, void **out_memory);
void gpu_deallocate(void *device, void *memory);
void gpu_trim(void *device);
/* A handle for the caller's memory. It takes over `native`, also on failure. */
graft_status gpu_borrow(gpu_device *device, void *native, size_t offset, size_t bytes, void **out_memory);
gpu_range gpu_range_of(graft_buffer buffer, size_t bytes);

/* device.c: built kernels and tuned tiles on disk. A failure to read or write is never an error. */
typedef struct gpu_cache_key {
  const gpu_device *device;
  const char *kind; /* the file's suffix; entries of the kind "tile" are never evicted */
  const void *bytes;
  size_t length;
} gpu_cache_key;
/* The caller frees the result, which is NULL if there is no intact entry. */
void *gpu_cache_load(const gpu_cache_key *key, size_t *out_bytes);
void gpu_cache_store(const gpu_cache_key *key, const void *data, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
