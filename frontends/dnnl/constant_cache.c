/* The constant tensor cache. Callers make a new tensor for each run, so a partition keeps a constant graft tensor for
 * each of an input's latest addresses, and graft's cache keeps the packed copies of those. It is off until the caller
 * gives it a capacity. */
#include "frontends/dnnl/bridge.h"

#include <string.h>

/* Enough for the layers of a model that all run one partition, each with its own weights. */
enum { ADDRESSES_PER_INPUT = 256 };

typedef struct known_constant {
  struct known_constant *next; /* the latest used first */
  const void *data;
  const graft_engine *engine;
  graft_desc desc;
  graft_tensor *tensor;
} known_constant;

static _Atomic size_t capacities[2]; /* in MiB, for the CPU and for GPUs */
static pthread_once_t start_once = PTHREAD_ONCE_INIT;

static void set_capacity(int engine_kind, size_t mebibytes) {
  graft_cache cache = engine_kind == DNNL_GPU ? GRAFT_CACHE_GPU_CONSTANTS : GRAFT_CACHE_CPU_CONSTANTS;
  if (mebibytes > SIZE_MAX >> 20)
    mebibytes = SIZE_MAX >> 20;
  capacities[engine_kind == DNNL_GPU] = mebibytes;
  if (mebibytes)
    graft_cache_set_capacity(cache, mebibytes << 20);
  graft_cache_clear(cache);
}

/* The setting reads "cpu:1024;gpu:2048". */
static void start(void) {
  const char *given = setting("GRAPH_CONSTANT_TENSOR_CACHE_CAPACITY");
  for (int kind = DNNL_CPU; kind <= DNNL_GPU; kind++) {
    const char *part = strstr(given, kind == DNNL_CPU ? "cpu:" : "gpu:");
    if (part)
      set_capacity(kind, strtoull(part + strlen("cpu:"), NULL, 10));
  }
}

static void forget_from(known_constant **place) {
  for (known_constant *known; (known = *place);) {
    *place = known->next;
    graft_tensor_destroy(known->tensor);
    free(known);
  }
}

static known_constant *find_or_add(known_constant **list, graft_engine *engine, const graft_desc *desc, void *data) {
  known_constant **place = list, *found;
  for (int i = 1; (found = *place); place = &found->next, i++) {
    if (found->data == data && found->engine == engine && graft_desc_same_layout(&found->desc, desc)) {
      *place = found->next;
      return found;
    }
    if (i == ADDRESSES_PER_INPUT) {
      forget_from(place);
      break;
    }
  }
  found = malloc(sizeof *found);
  if (!found)
    return NULL;
  *found = (known_constant){.data = data, .engine = engine, .desc = *desc};
  found->desc.property = GRAFT_CONSTANT;
  if (tensor_around(engine, &found->desc, data, &found->tensor) == GRAFT_OK)
    return found;
  free(found);
  return NULL;
}

graft_tensor *constant_cache_get(dnnl_partition *partition, size_t port, graft_engine *engine, const graft_desc *desc,
                                 void *data) {
  graft_tensor *tensor = NULL;
  pthread_once(&start_once, start);
  if (!capacities[partition->engine_kind == DNNL_GPU])
    return NULL;
  mutex_lock(&partition->lock);
  known_constant *found = find_or_add(&partition->constants[port], engine, desc, data);
  if (found) {
    found->next = partition->constants[port];
    partition->constants[port] = found;
    graft_tensor_retain(tensor = found->tensor);
  }
  mutex_unlock(&partition->lock);
  return tensor;
}

void constant_cache_forget(dnnl_partition *partition) {
  for (size_t i = 0; partition->constants && i < partition->inputs.count; i++)
    forget_from(&partition->constants[i]);
}

dnnl_status dnnl_graph_set_constant_tensor_cache_capacity(int engine_kind, size_t mebibytes) {
  REQUIRE(engine_kind == DNNL_CPU || engine_kind == DNNL_GPU);
  pthread_once(&start_once, start);
  set_capacity(engine_kind, mebibytes);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_get_constant_tensor_cache_capacity(int engine_kind, size_t *out_mebibytes) {
  REQUIRE((engine_kind == DNNL_CPU || engine_kind == DNNL_GPU) && out_mebibytes);
  pthread_once(&start_once, start);
  *out_mebibytes = capacities[engine_kind == DNNL_GPU];
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_set_constant_tensor_cache(int flag) {
  REQUIRE(flag >= 0);
  dnnl_graph_set_constant_tensor_cache_capacity(DNNL_CPU, flag ? SIZE_MAX : 0);
  return dnnl_graph_set_constant_tensor_cache_capacity(DNNL_GPU, flag ? SIZE_MAX : 0);
}

dnnl_status dnnl_graph_get_constant_tensor_cache(int *out_flag) {
  REQUIRE(out_flag);
  pthread_once(&start_once, start);
  *out_flag = capacities[0] || capacities[1];
  return DNNL_SUCCESS;
}
