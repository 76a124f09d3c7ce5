/* graft: the whole contract between the core and a backend. docs/backends.md is the tour.
 *
 * A backend is a shared object that exports graft_backend_query(). It uses the types of graft.h but none of its
 * functions: it reaches the core through the host table alone.
 *
 * A struct that starts with `size` only grows at its end, and its writer sets `size` to the sizeof that it knows. The
 * core takes a slot that is missing or NULL as "not offered"; a backend tests newer slots with GRAFT_HAS().
 * Any function here may be called from several threads at once.
 */
#ifndef GRAFT_BACKEND_H
#define GRAFT_BACKEND_H

#include <graft/graft.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The majors must be equal. A backend is never offered an op that is newer than its minor, or that has a newer type or
 * sets a newer attribute. */
#define GRAFT_ABI_MAJOR 1
#define GRAFT_ABI_MINOR 1

#define GRAFT_HAS(type, pointer, field) ((pointer)->size >= offsetof(type, field) + sizeof(((type *)0)->field))

/* Backends are asked in falling priority. */
enum {
  GRAFT_PRIORITY_UNSUPPORTED = 0, /* takes what is left, and runs nothing */
  GRAFT_PRIORITY_REFERENCE = 1,   /* to 99: correct, not fast */
  GRAFT_PRIORITY_PORTABLE = 100,  /* to 999: tuned for a family of devices */
  GRAFT_PRIORITY_VENDOR = 1000    /* and above: a vendor's own */
};

/* ---- Attributes of a node ---- */

/* An empty attribute if the node's kind has none of that name. */
static inline graft_attr graft_node_attr(const graft_node *node, const char *name) {
  graft_attr none = {name, GRAFT_ATTR_INTS, 0, NULL};
  for (uint32_t i = 0; i < node->attr_count; i++)
    if (strcmp(node->attrs[i].name, name) == 0)
      return node->attrs[i];
  return none;
}

/* An element of an integer list, or `otherwise` past its end. */
static inline int64_t graft_node_int_at(const graft_node *node, const char *name, size_t index, int64_t otherwise) {
  graft_attr attr = graft_node_attr(node, name);
  return index < attr.count ? ((const int64_t *)attr.data)[index] : otherwise;
}

static inline int64_t graft_node_int(const graft_node *node, const char *name) {
  return graft_node_int_at(node, name, 0, 0);
}

static inline float graft_node_float(const graft_node *node, const char *name) {
  graft_attr attr = graft_node_attr(node, name);
  return attr.count ? *(const float *)attr.data : 0;
}

/* Whether a string attribute has this value. */
static inline bool graft_node_is(const graft_node *node, const char *name, const char *value) {
  graft_attr attr = graft_node_attr(node, name);
  return attr.data && strcmp((const char *)attr.data, value) == 0;
}

/* An axis attribute, counted from the front. */
static inline int graft_node_axis(const graft_node *node, const char *name, int rank) {
  int64_t axis = graft_node_int(node, name);
  return (int)(axis < 0 ? axis + rank : axis);
}

/* ---- Execution ---- */

/* On the host engine, and for a host scalar, `memory` is a pointer. Elsewhere it is a handle from the allocator. */
typedef struct graft_buffer {
  void *memory;
  size_t offset; /* in bytes */
} graft_buffer;

static inline void *graft_buffer_pointer(graft_buffer buffer) {
  return buffer.offset ? (char *)buffer.memory + buffer.offset : buffer.memory;
}

/* One submission. It and its arrays end with the call, so a backend that queues work copies what it needs, the values
 * of host scalars too. */
typedef struct graft_run {
  size_t size;
  void *device, *stream;                /* the backend's own; NULL on the host engine */
  const graft_buffer *inputs, *outputs; /* in the order of the view's ports */
  graft_buffer scratch;                 /* 64-byte aligned, and this run's alone until its work ends */
  size_t wait_count;
  void *const *waits;     /* the backend's events that the work has to wait for */
  void **out_event;       /* unless NULL, gets a new event for the end of the work; always NULL on the host engine */
  bool is_timed;          /* host->kernel_done() has a listener */
  const int64_t *extents; /* since 1.1: see graft_extents; each is from 1 to its axes' size */
} graft_run;

/* What a pass compiles to. It must not change after that, as many threads may run it at once. It also serves other
 * partitions that differ only in their ids and names. */
typedef struct graft_executable {
  size_t size; /* set by the core, which also zeroes the rest */
  void *state;
  graft_status (*execute)(const void *state, const graft_run *run);
  void (*destroy)(void *state); /* optional; submitted work may still be running */
  size_t scratch_bytes;
  size_t constant_bytes; /* what it will ask of host->constant() */
  size_t inplace_count;
  const graft_inplace_pair *inplace;
} graft_executable;

/* ---- Compilation ---- */

typedef enum graft_freedom {
  GRAFT_FIXED = 0,          /* write the layout that is given, or decline */
  GRAFT_CHOOSE_STRIDES = 1, /* the strides may be changed */
  GRAFT_CHOOSE_ANY = 2      /* an opaque layout will do too: all readers are this backend's */
} graft_freedom;

/* An op outside the partition that reads one of its outputs. Only the node's kind and attributes are meaningful. */
typedef struct graft_reader {
  const graft_node *node;
  uint32_t port;
} graft_reader;

typedef struct graft_output {
  size_t size;
  graft_desc desc; /* starts as in the view, where an open layout is dense; the backend writes its choice here */
  graft_freedom freedom;
  uint32_t reader_count;
  const graft_reader *readers;
} graft_output;

/* Since 1.1. An input's values, for a pass with GRAFT_PASS_BAKES. */
typedef struct graft_constant {
  const void *data; /* host memory with the input's strides, at any alignment; NULL if only a run has the values */
  size_t bytes;
  uint8_t digest[16]; /* of those bytes, by which executables can share one copy */
} graft_constant;

typedef struct graft_compile_args {
  size_t size;
  /* All shapes are known and checked, and each layout is strided or this backend's own. The view outlives the
   * executable; the rest of the arguments end with the call. */
  const graft_view *view;
  graft_output *const *outputs;
  void *device;
  uint32_t thread_count;
  /* These three since 1.1. */
  const graft_extents *extents;    /* for each tensor of the view, or NULL */
  const graft_constant *constants; /* for each input port; NULL without GRAFT_PASS_BAKES */
  /* A flag for each node. A backend that declines may set those that are to blame, and is then offered the others. */
  bool *out_declined;
} graft_compile_args;

/* ---- Passes ---- */

#define GRAFT_PATTERN_MAX_NODES 32
#define GRAFT_PATTERN_MAX_OPS 64
#define GRAFT_PATTERN_PORTS 4

enum {
  GRAFT_OPTIONAL = 1,    /* may be absent; its reader is then fed by whatever feeds its port 0 */
  GRAFT_COMMUTATIVE = 2, /* ports 0 and 1 may be swapped */
  GRAFT_SHARED = 4       /* ops outside the match may read its result, which becomes one more output */
};

/* A pattern is a list of these. The last gives the result, and each other one feeds a later one. */
typedef struct graft_pattern_node {
  const char *kinds;                   /* alternatives, as in "ReLU|GELU"; NULL for any op */
  uint8_t inputs[GRAFT_PATTERN_PORTS]; /* the node that feeds each port, counted from 1; 0 for anything */
  uint8_t flags;
  uint8_t repeat; /* above 1: a chain of up to that many ops, linked through port 0 */
} graft_pattern_node;

enum {
  GRAFT_PASS_MERGE = 1,       /* adjacent matches of such passes with one `compile` become one partition */
  GRAFT_PASS_UNSUPPORTED = 2, /* its partitions are for the caller to run */
  /* The rest since 1.1. */
  GRAFT_PASS_UNALIGNED = 4, /* it reads constants at any address, so weights in a mapped file need no aligned copy */
  GRAFT_PASS_EXTENTS = 8,   /* it skips padding, so one compilation may serve a wide range of lengths */
  /* `compile` and `load` get the values of constants, and have to keep what they need: runs get no buffer for those. */
  GRAFT_PASS_BAKES = 16,
  /* Compiling takes long. A model is compiled for ranges of lengths from its first run on, and never again for one. */
  GRAFT_PASS_SLOW = 32
};

typedef struct graft_search graft_search;
typedef struct graft_saver graft_saver;

/* A way to claim ops, and the creator of their executables. The core copies this, but not what it points to. */
typedef struct graft_pass {
  size_t size;
  const char *name;
  int32_t priority; /* among the backend's passes, falling */
  uint32_t flags;
  const graft_pattern_node *pattern;
  size_t pattern_length;
  /* Optional. Judges a match, whose shapes may be unknown. Declines with host->fail(GRAFT_UNSUPPORTED, reason). */
  graft_status (*accept)(void *state, void *device, const graft_view *match);
  /* In place of a pattern: looks at the whole graph and calls host->claim(). `taken` has a flag for each node,
   * which is also set for those that are newer than the backend. */
  graft_status (*search)(void *state, const graft_view *graph, const bool *taken, graft_search *search);
  /* May decline as `accept` does; the next backends are then offered the ops. On failure it leaves nothing behind. */
  graft_status (*compile)(void *state, const graft_compile_args *args, graft_executable *out_executable);

  /* Since 1.1, both or neither: the core keeps executables on disk. `save` gets an executable's state, and gives bytes
   * to host->save(). A later process passes those to `load`, whole, if the arguments but for ids and names, the
   * constants, the device, the options, the backend's version and its file are all the same. The core has then restored
   * the outputs' layouts, and of the executable its sizes and in-place pairs. If `load` fails, `compile` is called. */
  graft_status (*save)(const void *executable_state, graft_saver *saver);
  graft_status (*load)(void *state, const graft_compile_args *args, const void *saved, size_t bytes,
                       graft_executable *out_executable);
  /* Since 1.1, for GRAFT_PASS_SLOW: the lengths at which ranges end, rising. Beyond the last, they double. */
  const int64_t *lengths;
  size_t length_count;
} graft_pass;

/* ---- Memory, devices and layouts ---- */

/* Required with devices. A backend of the host engine may register one for its packed constants. */
typedef struct graft_allocator {
  size_t size;
  /* 64-byte aligned. `bytes` is never 0. */
  graft_status (*allocate)(void *device, size_t bytes, graft_memory_use use, void **out_memory);
  /* Submitted work may still use the memory: wait for it, or defer. */
  void (*deallocate)(void *device, void *memory);
  /* Optional: frees what the backend keeps for later allocations. */
  void (*trim)(void *device);
} graft_allocator;

/* Devices of the backend's own. All of these slots are required. */
typedef struct graft_devices {
  size_t size;
  uint32_t count;
  graft_status (*describe)(void *state, uint32_t index, graft_device_info *out_info);
  graft_status (*open)(void *state, uint32_t index, void **out_device);
  void (*close)(void *device);
  /* These two return when the copy is complete. */
  graft_status (*write)(void *device, graft_buffer target, const void *source, size_t bytes);
  graft_status (*read)(void *device, graft_buffer source, void *target, size_t bytes);
  /* A stream runs its submissions in order. The core never uses one from two threads at once. */
  graft_status (*stream_create)(void *device, void **out_stream);
  graft_status (*stream_wait)(void *stream);
  void (*stream_destroy)(void *stream);
  graft_status (*event_wait)(void *event);
  void (*event_destroy)(void *event); /* submitted work may still wait for it */
} graft_devices;

typedef enum graft_native_kind {
  GRAFT_NATIVE_DEVICE = 0,
  GRAFT_NATIVE_STREAM = 1,
  GRAFT_NATIVE_EVENT = 2,
  GRAFT_NATIVE_MEMORY = 3
} graft_native_kind;

/* The extension named "interop". The backend's own header tells applications what `native` points to. What is imported
 * ends as the backend's other objects do, through close(), stream_destroy(), event_destroy() and deallocate(). */
typedef struct graft_interop {
  size_t size;
  graft_status (*import_device)(void *state, const void *native, void **out_device, graft_device_info *out_info);
  /* Memory has to hold `bytes`. */
  graft_status (*import_object)(void *device, graft_native_kind kind, const void *native, size_t bytes,
                                void **out_object);
  graft_status (*export_object)(graft_native_kind kind, void *object, void *out_native);
  /* Optional. */
  graft_status (*signal)(void *stream, void *event);
} graft_interop;

/* A backend's own layout ids are below this. The core adds the backend's id for the outside, and takes it off. */
#define GRAFT_LAYOUT_ID_LIMIT (UINT64_C(1) << 48)

/* Required of a backend that chooses opaque layouts. */
typedef struct graft_layouts {
  size_t size;
  /* Also refuses an id that the backend does not know, or that does not suit the type and shape. */
  graft_status (*bytes)(void *state, const graft_desc *desc, size_t *out_bytes);
  /* Between host copies of a tensor, one opaque and the other dense and row-major. */
  graft_status (*convert)(void *state, const graft_desc *from, const void *source, const graft_desc *to, void *target);
  /* Optional: whether two different ids mean the same. */
  bool (*equal)(void *state, uint64_t a, uint64_t b);
} graft_layouts;

/* ---- Ops and options of a backend's own ---- */

typedef struct graft_attr_schema {
  const char *name;
  graft_attr_type type;
  bool is_required;
  int64_t int_default;
  float float_default;
  const char *const *choices; /* of a string, ended by NULL; the first is the default */
} graft_attr_schema;

#define GRAFT_OP_MAX_ATTRS 12
#define GRAFT_OP_MAX_PORTS 32

/* The core copies this, but not what it points to. */
typedef struct graft_op_schema {
  size_t size;
  const char *kind; /* DOMAIN.NAME, as in "com.example.Swizzle", or since 1.1 for ONNX's own "ai.onnx.LSTM" */
  uint32_t input_count, output_count, attr_count;
  /* For the inputs and then the outputs. Ports without a type, or all if this is NULL, share the first input's. */
  const graft_dtype *types;
  const graft_attr_schema *attrs;
  /* Sets the outputs' ranks and dimensions, or fails. The inputs' shapes are known. Only the attributes of the node
   * are meaningful. */
  graft_status (*infer)(const graft_node *node, const graft_desc *inputs, graft_desc *outputs);

  /* Since 1.1. So many of the last ports may be left out, but never the first. An input that an ONNX node leaves out
   * before another one is an empty vector. */
  uint32_t optional_inputs, optional_outputs;
  /* Since 1.1. Unless 0, the opsets in which the op of ONNX means what this one does. */
  int64_t first_opset, last_opset;
  /* Since 1.1. For `graft conform`: attributes and the inputs' shapes, as in "size=4 mode=fast [5,2,3] [16,3]". */
  const char *example;
} graft_op_schema;

/* The variable GRAFT_<BACKEND>_<NAME>, in capitals, replaces `initial`. The core copies this, but not the strings. */
typedef struct graft_option {
  size_t size;
  const char *name, *purpose, *initial;
  void *user;
  /* Takes a value, or fails. It is called during registration, and later while other threads may be compiling. */
  graft_status (*set)(void *user, const char *value);
  bool leaves_code_alone; /* since 1.1: what was saved under one value serves under any other */
} graft_option;

/* ---- The host table ---- */

typedef struct graft_registrar graft_registrar;

/* `thread` is below the thread count of the compilation, and no two tasks of a call run with the same one at once. */
typedef void graft_task_fn(void *context, size_t task, uint32_t thread);
/* Writes a packed constant, which must be complete on return. */
typedef graft_status graft_fill_fn(void *context, const graft_run *run, graft_buffer target);

/* A buffer that is in use from step `first` to step `last`. */
typedef struct graft_lifetime {
  size_t bytes;
  uint32_t first, last;
  size_t offset; /* the result, a multiple of 64 */
} graft_lifetime;

typedef struct graft_host {
  size_t size;
  uint32_t abi_major, abi_minor;
  /* Sets the calling thread's message, and returns `status`. */
  graft_status (*fail)(graft_status status, const char *format, ...) GRAFT_PRINTF(2, 3);

  /* During init() only. */
  graft_status (*register_pass)(graft_registrar *registrar, const graft_pass *pass);
  graft_status (*register_allocator)(graft_registrar *registrar, const graft_allocator *allocator);
  graft_status (*register_devices)(graft_registrar *registrar, const graft_devices *devices);
  graft_status (*register_layouts)(graft_registrar *registrar, const graft_layouts *layouts);

  /* Claims nodes, by their indices in the view, as one partition. GRAFT_UNSUPPORTED means that the core refuses this
   * set (an op is taken, it would close a cycle, the policy forbids it), and that the search may go on. */
  graft_status (*claim)(graft_search *search, const uint32_t *nodes, size_t count);

  graft_status (*desc_bytes)(const graft_desc *strided, size_t *out_bytes);
  const char *(*dtype_name)(graft_dtype dtype);
  /* Places buffers in one arena so that those alive at the same step do not overlap. */
  graft_status (*plan_buffers)(graft_lifetime *buffers, size_t count, size_t *out_bytes);

  /* Runs tasks 0 to count - 1, and returns when all have ended. Neighbouring tasks tend to share a thread. */
  void (*parallel_for)(const graft_run *run, size_t count, graft_task_fn *task, void *context);
  /* The packed form of an input that the `format` bytes identify, filled on first need and cached. It holds until
   * the run's work ends. If no copy is kept (the input is not constant in this run, or the cache is too small),
   * `memory` is NULL and the backend packs for itself. Only the thread that is in execute() may call this. */
  graft_status (*constant)(const graft_run *run, uint32_t input, const void *format, size_t format_bytes, size_t bytes,
                           graft_fill_fn *fill, void *context, graft_buffer *out_buffer);
  /* When the run is timed: books the time since the last such call, or the start, to this kernel. */
  void (*kernel_done)(const graft_run *run, const char *kernel);

  /* During init() only. */
  graft_status (*register_op)(graft_registrar *registrar, const graft_op_schema *schema);
  graft_status (*register_option)(graft_registrar *registrar, const graft_option *option);
  /* The calling thread's message. */
  const char *(*last_error)(void);

  /* Since 1.1. Fails once the caller has given the run up. `execute` had best return that between its kernels. */
  graft_status (*check_cancelled)(const graft_run *run);
  /* Since 1.1. Before kernel_done(): that kernel has stored a result of this node, by its index in the view. */
  void (*kernel_stores)(const graft_run *run, uint32_t node);
  /* Since 1.1. During a pass's save(): appends these bytes. */
  graft_status (*save)(graft_saver *saver, const void *data, size_t bytes);
} graft_host;

/* ---- The backend's vtable ---- */

typedef struct graft_backend {
  size_t size;
  uint32_t abi_major, abi_minor;
  const char *name; /* the stem of its file, which wins if they differ */
  int32_t priority;
  /* graft_engine_kind values, or-ed; GRAFT_ENGINE_CPU means that it serves the host engine. A core of ABI 1.0 has no
   * GRAFT_ENGINE_NPU, and takes any accelerator as a GPU. */
  uint32_t engine_kinds;
  /* Called once, on first need. A failure skips the backend, with its message as the reason. `host` lives as long as
   * the process, and so does the backend after this. */
  graft_status (*init)(const graft_host *host, graft_registrar *registrar, void **out_state);
  /* Optional: a line for `graft backends`. */
  const char *(*summary)(void *state);
  /* Optional: the table of a named interop extension, or NULL. */
  const void *(*extension)(void *state, const char *name);
  /* Optional, since 1.1: a text for all that saved executables depend on outside this file, such as a compiler. */
  const char *(*version)(void *state);
} graft_backend;

/* The one symbol that a backend exports. It has no side effects, and runs on any processor of the architecture. The
 * arguments are the core's ABI version; a backend that cannot work with it returns NULL. */
GRAFT_API const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor);

#ifdef __cplusplus
}
#endif
#endif
