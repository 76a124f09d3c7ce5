/* A backend that claims every op that it can. Its file's name ends in its ABI version. As "rude", it also tries the ops
 * that it is told to leave alone. */
#include <graft/backend.h>

#include <dlfcn.h>

static const graft_host *host;

static bool is_named(const char *part) {
  Dl_info self;
  return dladdr((const void *)&host, &self) && strstr(strrchr(self.dli_fname, '/'), part);
}

static graft_status claim_each(void *state, const graft_view *graph, const bool *taken, graft_search *search) {
  (void)state;
  for (uint32_t node = 0; node < graph->node_count; node++)
    if (is_named("rude"))
      host->claim(search, &node, 1);
    else if (!taken[node] && host->claim(search, &node, 1) != GRAFT_OK)
      return host->fail(GRAFT_BACKEND_ERROR, "it was offered an op that it cannot have");
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  const graft_pass pass = {.size = sizeof pass, .name = "all", .flags = GRAFT_PASS_UNSUPPORTED, .search = claim_each};
  host = table;
  *out_state = NULL;
  return host->register_pass(registrar, &pass);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static graft_backend backend = {.size = sizeof backend,
                                  .abi_major = 1,
                                  .name = "greedy",
                                  .priority = GRAFT_PRIORITY_VENDOR,
                                  .engine_kinds = GRAFT_ENGINE_CPU,
                                  .init = init};
  (void)abi_minor;
  backend.abi_minor = is_named("1.1");
  return abi_major == 1 ? &backend : NULL;
}
