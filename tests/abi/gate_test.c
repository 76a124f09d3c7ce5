/* A backend is never offered what is newer than its ABI. As nothing is yet, this program is linked with the core's
 * objects, and the linker lets it stand between them and their tables: to it, Abs, f16 and Elu's `alpha` came with 1.1.
 */
#include "core/graph/ops/schema.h"
#include "tests/support/compiled.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
const op_schema *__real_schema_find(const char *kind);

const op_schema *__wrap_schema_find(const char *kind) {
  static const attr_schema alpha = {"alpha", GRAFT_ATTR_FLOAT, .float_default = 1, .since = 1};
  static op_schema newer_op, with_newer_attr;
  newer_op = *__real_schema_find("Abs");
  newer_op.since = 1;
  with_newer_attr = *__real_schema_find("Elu");
  with_newer_attr.attrs[0] = &alpha;
  if (strcmp(kind, "Abs") == 0)
    return &newer_op;
  return strcmp(kind, "Elu") == 0 ? &with_newer_attr : __real_schema_find(kind);
}

uint32_t __wrap_dtype_since(graft_dtype dtype) {
  return dtype == GRAFT_F16;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* `frozen` is the backend of ABI 1.0 that takes any ReLU by a pattern. The others search, and take all that they can.
 */
static void install(const char *backends) {
  ck_assert_int_eq(shell(format("cp '%s/tests/abi/.libs/frozen.so' . && for name in old_1.0 rude_1.0 new_1.1; do "
                                "cp '%s/tests/abi/.libs/greedy.so' $name.so; done",
                                BUILD_DIR, BUILD_DIR)),
                   0);
  setenv("GRAFT_BACKEND_PATH", temporary(""), 1);
  setenv("GRAFT_BACKENDS", backends, 1);
}

static const struct {
  const char *backends, *op, *input, *partitions;
} offers[] = {
    {"frozen,new_1.1", "ReLU", "f32[4]", "frozen:2"},
    {"frozen,new_1.1", "ReLU", "f16[4]", "new_1.1:2"},
    {"old_1.0,new_1.1", "Exp", "f32[4]", "old_1.0:2"},
    {"old_1.0,new_1.1", "Abs", "f32[4]", "new_1.1:2"},
    {"old_1.0,new_1.1", "TypeCast > f16", "f32[4]", "new_1.1:2"},
    {"old_1.0,new_1.1", "Elu", "f32[4]", "old_1.0:2"},
    {"old_1.0,new_1.1", "Elu alpha=1", "f32[4]", "old_1.0:2"},
    {"old_1.0,new_1.1", "Elu alpha=2", "f32[4]", "new_1.1:2"},
    {"rude_1.0,new_1.1", "Exp", "f32[4]", "rude_1.0:2"},
    {"rude_1.0,new_1.1", "Abs", "f32[4]", "new_1.1:2"},
};

TEST_EACH(backend_gets_only_what_its_abi_has, COUNT(offers)) {
  install(offers[_i].backends);
  model *graph = model_of(offers[_i].op, offers[_i].input);
  const char *found = partitions_of(graph, "cpu", GRAFT_POLICY_FUSION);
  ck_assert_str_eq(found, offers[_i].partitions);
  model_destroy(graph);
}

TEST(explanation_names_both_versions) {
  install("frozen,new_1.1");
  model *graph = model_of("ReLU", "f16[4]");
  graft_engine *engine = engine_of("cpu");
  graft_partition *partition;
  OK(graft_partition_create(graph->drawn.ops[2], engine, &partition));
  graft_partition_info info = info_of(partition);
  ck_assert_uint_eq(info.decline_count, 1);
  CONTAINS(info.declines[0].reason, "it is built for ABI 1.0, and this op, an attribute or a type needs 1.1");
  graft_partition_destroy(partition);
  graft_engine_destroy(engine);
  model_destroy(graph);
}
