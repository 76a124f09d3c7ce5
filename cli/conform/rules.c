/* The rules that hold for a backend whatever it computes. Most run on a form that it takes as one partition. */
#include "cli/conform/conform.h"

#include <dlfcn.h>

static void check_abi(const subject *plugin) {
  void *library = dlopen(plugin->path, RTLD_NOW | RTLD_LOCAL);
  __typeof__(graft_backend_query) *query = library ? dlsym(library, "graft_backend_query") : NULL;
  if (!query)
    case_fail("it cannot be loaded, or does not export graft_backend_query: %s", dlerror());
  const graft_backend *table = query(GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR);
  if (!table || !GRAFT_HAS(graft_backend, table, init) || !table->init)
    case_fail("its vtable is missing, has too small a size, or has no init function");
  if (table->abi_major != GRAFT_ABI_MAJOR)
    case_fail("it is built for ABI %u, and not %d", table->abi_major, GRAFT_ABI_MAJOR);
  if (!table->name || table->priority < 0)
    case_fail("its vtable needs a name, and a priority of 0 or more");
  if (!table->engine_kinds || table->engine_kinds > (GRAFT_ENGINE_CPU | GRAFT_ENGINE_GPU | GRAFT_ENGINE_NPU))
    case_fail("its engine kind, %u, is unknown: there are cpu (1), gpu (2) and npu (4)", table->engine_kinds);
  if (!query(GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR + 1))
    case_fail("it refuses a core with a later minor version of the ABI");
  table = query(GRAFT_ABI_MAJOR + 1, 0);
  if (table && table->abi_major != GRAFT_ABI_MAJOR)
    case_fail("it claims to have any major version of the ABI that it is asked for");
  open_engine(plugin, NULL);
}

static void check_unknown_shapes(const subject *plugin) {
  graft_engine *engine = open_engine(plugin, NULL);
  case_doing("where it is offered an op of unknown shapes");
  for (size_t i = 0; graft_op_kind_name(i); i++)
    for (graft_dtype dtype = GRAFT_F32; graft_dtype_bits(dtype); dtype++) {
      graft_status status = graft_engine_query_op(engine, graft_op_kind_name(i), dtype);
      if (status != GRAFT_UNSUPPORTED && status != GRAFT_INVALID_TYPE)
        case_require(status, "partitioning");
    }
}

/* The last forms are the commonest. */
trial *find_trial(const subject *plugin, graft_engine *engine, bool is_repeatable) {
  static const variation plain = {"f32", "f32", 0, 0, GRAFT_POLICY_FUSION};
  trial *found = case_allocate(sizeof *found);
  for (int form = form_count - 1; form >= 0; form--) {
    *found = trial_of_sketch(plugin, engine, sketch_of_form(form, &plain), 0);
    if (!trial_open(found, plain.policy) || found->partition_count != 1)
      continue;
    const graft_desc *in = &found->descs[found->view->inputs[0]], *out = &found->descs[found->view->outputs[0]];
    graft_compiled *compiled =
        !is_repeatable || graft_desc_same_layout(in, out) ? rig_compile(found, 0, UNBAKED) : NULL;
    graft_compiled_destroy(compiled);
    if (compiled)
      return found;
  }
  case_skip();
}

static void check_indices(const subject *plugin) {
  sketch *drawn = case_allocate(sizeof *drawn);
  const int data = sketch_input(drawn, "f32[9,19]"), indices = sketch_input(drawn, "s32[3]=2");
  SKETCH_OP(drawn, "Gather axis=0", data, indices);
  trial graph = trial_of_sketch(plugin, open_engine(plugin, NULL), drawn, 0);
  const graft_compiled *compiled = trial_open(&graph, GRAFT_POLICY_FUSION) ? rig_compile(&graph, 0, UNBAKED) : NULL;
  if (!compiled)
    case_skip();
  rig each = rig_open(&graph, 0, compiled, false);
  const int32_t wrong[] = {9, -10, 1 << 30};
  case_doing("where a Gather has an index that is out of range");
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    rig_fill(&each, 0);
    case_require(graft_tensor_write(each.tensors[1], (int32_t[]){0, wrong[i], 1}, sizeof(int32_t[3])), "a copy");
    const graft_status submitted = rig_submit(&each, (graft_execute_options){0});
    if (graft_stream_wait(each.stream) == GRAFT_OK && submitted == GRAFT_OK)
      case_fail("it reports no failure");
  }
  case_doing("in the run after one with an index out of range");
  rig_run(&each, 1);
}

const rule rules[] = {{"abi", check_abi},
                      {"unknown-shapes", check_unknown_shapes},
                      {"events", check_events},
                      {"concurrency", check_concurrency},
                      {"lifetimes", check_lifetimes},
                      {"balance", check_balance},
                      {"errors", check_errors},
                      {"allocations", check_allocations},
                      {"indices", check_indices},
                      {"extents", check_extents},
                      {"saving", check_saving},
                      {"own-ops", check_own_ops},
                      {0}};
