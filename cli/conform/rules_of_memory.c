/* The rules on memory: all of it comes back, and a lack of it is a status. */
#include "cli/conform/conform.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static graft_status run_plainly(const trial *graph, const graft_compiled *compiled, graft_stream *stream,
                                graft_tensor **tensors, graft_event **out_done) {
  const graft_view *view = trial_claimed(graph, 0);
  const uint32_t inputs = view->input_count;
  for (uint32_t i = 0; i < inputs + view->output_count; i++) {
    const uint32_t tensor =
        trial_tensor(graph, view->tensors[i < inputs ? view->inputs[i] : view->outputs[i - inputs]].id);
    GRAFT_TRY(graft_tensor_create(graph->engine, &graph->descs[tensor], &tensors[i]));
    if (i < inputs)
      GRAFT_TRY(graft_tensor_write(tensors[i], graph->values[0][tensor], bytes_of(&graph->descs[tensor])));
  }
  GRAFT_TRY(graft_execute_with(compiled, stream, tensors, inputs, tensors + inputs, view->output_count,
                               &(graft_execute_options){sizeof(graft_execute_options), .out_event = out_done}));
  return graft_stream_wait(stream);
}

/* From the compilation to the end of all that it has made. A run that succeeds has to be right. */
static graft_status use_once(trial *graph, int baked_world) {
  graft_tensor *tensors[SKETCH_PORTS] = {0};
  graft_compiled *compiled = NULL;
  graft_stream *stream = NULL;
  graft_event *done = NULL;
  const graft_desc *result = &graph->descs[graph->view->outputs[0]];
  void *found = case_allocate(bytes_of(result));
  graft_status status = rig_try_compile(graph, 0, baked_world, &compiled);
  if (status == GRAFT_OK)
    status = graft_stream_create(graph->engine, &stream);
  if (status == GRAFT_OK)
    status = run_plainly(graph, compiled, stream, tensors, &done);
  if (status == GRAFT_OK)
    status = graft_tensor_read(tensors[trial_claimed(graph, 0)->input_count], found, bytes_of(result));
  if (status == GRAFT_OK)
    trial_compare(graph, 0, result, found);
  for (int i = 0; i < SKETCH_PORTS; i++)
    graft_tensor_destroy(tensors[i]);
  graft_stream_destroy(stream);
  graft_event_destroy(done);
  graft_compiled_destroy(compiled);
  graft_cache_clear(GRAFT_CACHE_COMPILED);
  free(found);
  return status;
}

static long allocated_bytes(void) {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 now = mallinfo2();
#else
  const struct mallinfo now = mallinfo();
#endif
  return (long)now.uordblks + (long)now.hblkhd;
}

/* A leak shows in every stretch of rounds, and the growth of a driver's caches only in some. */
void check_balance(const subject *plugin) {
  enum { STRETCHES = 6, ROUNDS = 100, SMALLEST_ALLOCATION = 32 };
  trial *graph = find_trial(plugin, open_engine(plugin, NULL), false);
  long growth = 0;
  for (int stretch = 0; stretch < STRETCHES; stretch++) {
    const long before = allocated_bytes();
    for (int i = 0; i < ROUNDS; i++)
      case_require(use_once(graph, i % 2 ? UNBAKED : 0), "a run");
    growth = (allocated_bytes() - before) / ROUNDS;
    if (growth < SMALLEST_ALLOCATION / 2)
      return;
  }
  case_fail("it leaks %ld bytes each time that it compiles and runs", growth);
}

static int allowed, outstanding;

static void *allocate_some(void *user, size_t bytes, size_t alignment, graft_memory_use use) {
  (void)user;
  (void)alignment;
  (void)use;
  outstanding += allowed > 0;
  return allowed-- > 0 ? case_allocate(bytes) : NULL;
}

static void free_some(void *user, void *memory) {
  (void)user;
  outstanding--;
  free(memory);
}

/* A device is asked for all its memory, which it may give or refuse. */
static void exhaust_device(graft_engine *engine, uint64_t bytes) {
  graft_tensor *tensor = NULL;
  graft_desc all = graft_desc_dense(0, GRAFT_U8, 1, (int64_t[]){(int64_t)bytes});
  graft_status status = graft_tensor_create(engine, &all, &tensor);
  if (status != GRAFT_OK && status != GRAFT_OUT_OF_MEMORY)
    case_fail("an allocation that is too large has to give GRAFT_OUT_OF_MEMORY, not: %s", graft_last_error());
  graft_tensor_destroy(tensor);
  graft_engine_trim(engine);
}

void check_errors(const subject *plugin) {
  const graft_host_allocator scarce = {sizeof scarce, NULL, allocate_some, free_some};
  graft_engine_info info = {.size = sizeof info};
  graft_engine *engine = open_engine(plugin, NULL);
  graft_engine_describe(engine, &info);
  if (info.backend)
    exhaust_device(engine, info.memory_bytes);
  else
    engine = open_engine(plugin, &(graft_engine_options){.allocator = &scarce});
  trial *graph = find_trial(plugin, engine, false);
  for (int count = 0; !count || allowed < 0; count++) {
    allowed = count;
    graft_status status = use_once(graph, UNBAKED);
    if (allowed < 0 ? status != GRAFT_OUT_OF_MEMORY : status != GRAFT_OK)
      case_fail("%s", allowed < 0 ? "a run hides that an allocation has failed" : graft_last_error());
    if (outstanding)
      case_fail("it keeps %d of the caller's allocations", outstanding);
  }
}

/* ---- The backend's own calls of the C library, through its table of imports ---- */

static atomic_long calls_left = -1; /* before the one that fails */

static bool may_allocate(void) {
  return calls_left-- != 0 || !(errno = ENOMEM);
}

static void *scarce_malloc(size_t bytes) {
  return may_allocate() ? malloc(bytes) : NULL;
}

static void *scarce_calloc(size_t count, size_t bytes) {
  return may_allocate() ? calloc(count, bytes) : NULL;
}

static void *scarce_realloc(void *memory, size_t bytes) {
  return may_allocate() ? realloc(memory, bytes) : NULL;
}

static void *scarce_aligned_alloc(size_t alignment, size_t bytes) {
  return may_allocate() ? aligned_alloc(alignment, bytes) : NULL;
}

static int scarce_posix_memalign(void **out_memory, size_t alignment, size_t bytes) {
  return may_allocate() ? posix_memalign(out_memory, alignment, bytes) : ENOMEM;
}

static void replace_import(const char *name, void **slot) {
  static const struct {
    const char *name;
    void *function;
  } replacements[] = {{"malloc", (void *)scarce_malloc},
                      {"calloc", (void *)scarce_calloc},
                      {"realloc", (void *)scarce_realloc},
                      {"aligned_alloc", (void *)scarce_aligned_alloc},
                      {"posix_memalign", (void *)scarce_posix_memalign}};
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < sizeof replacements / sizeof *replacements; i++)
    if (strcmp(name, replacements[i].name) == 0 &&
        mprotect((char *)slot - (uintptr_t)slot % page, page, PROT_READ | PROT_WRITE) == 0)
      *slot = replacements[i].function;
}

/* The loader has made the addresses in the dynamic section absolute. NOLINTBEGIN(performance-no-int-to-ptr) */
static void replace_imports(const char *path) {
  struct link_map *object;
  uintptr_t entries[DT_NUM] = {0};
  void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (!library || dlinfo(library, RTLD_DI_LINKMAP, &object) != 0)
    case_fail("its imports cannot be found: %s", dlerror());
  for (const Elf64_Dyn *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag < DT_NUM)
      entries[entry->d_tag] = entry->d_un.d_val;
  for (int is_lazy = 0; is_lazy < 2; is_lazy++) {
    const Elf64_Rela *list = (const Elf64_Rela *)entries[is_lazy ? DT_JMPREL : DT_RELA];
    for (size_t i = 0; list && i < entries[is_lazy ? DT_PLTRELSZ : DT_RELASZ] / sizeof *list; i++) {
      const Elf64_Sym *symbol = (const Elf64_Sym *)entries[DT_SYMTAB] + ELF64_R_SYM(list[i].r_info);
      replace_import((const char *)entries[DT_STRTAB] + symbol->st_name, (void **)(object->l_addr + list[i].r_offset));
    }
  }
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Each allocation fails in turn. An empty cache makes a backend that saves executables compile each time. */
void check_allocations(const subject *plugin) {
  enum { MOST_TRIED = 400 };
  char activity[128];
  setenv("GRAFT_CACHE_DIR", "/dev/null", 1);
  trial *graph = find_trial(plugin, open_engine(plugin, NULL), false);
  case_require(use_once(graph, 0), "a run");
  replace_imports(plugin->path);
  for (long count = 0; count < MOST_TRIED && calls_left < 0; count++) {
    snprintf(activity, sizeof activity, "where call number %ld of malloc() or its like gives it NULL", count + 1);
    case_doing(activity);
    calls_left = count;
    const graft_status status = use_once(graph, 0);
    if (status != GRAFT_OK && status != GRAFT_OUT_OF_MEMORY)
      case_fail("it has to give GRAFT_OUT_OF_MEMORY, and gives %s: %s", graft_status_name(status), graft_last_error());
  }
  calls_left = -1;
  case_doing("after allocations have failed");
  case_require(use_once(graph, 0), "a run");
}
