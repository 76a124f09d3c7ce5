#include "frontends/dnnl/abi.h"
#include "tests/support/test.h"

#define DONE(call) ck_assert_msg((call) == DNNL_SUCCESS, "%s: %s", #call, graft_last_error())

enum { KIND_MATMUL = 39, KIND_WILDCARD = 78, ATTR_TRANSPOSE_B = 0x66, ATTR_ALPHA = 1, TYPE_F32 = 3 };

/* ones [1, 4] times constant weights [1, 4], transposed */
typedef struct product {
  dnnl_engine *engine;
  dnnl_stream *stream;
  dnnl_compiled *compiled;
  dnnl_desc descs[3];
} product;

static dnnl_partition *partition_of(product *self, int kind) {
  dnnl_graph *graph;
  dnnl_op *op;
  dnnl_partition *partition;
  size_t count;
  DONE(dnnl_graph_op_create(&op, 7, kind, "product"));
  DONE(dnnl_graph_op_add_input(op, &self->descs[0]));
  DONE(dnnl_graph_op_add_input(op, &self->descs[1]));
  DONE(dnnl_graph_op_add_output(op, &self->descs[2]));
  if (kind == KIND_MATMUL)
    DONE(dnnl_graph_op_set_attr_bool(op, ATTR_TRANSPOSE_B, (uint8_t[]){1}, 1));
  DONE(dnnl_graph_graph_create(&graph, DNNL_CPU));
  DONE(dnnl_graph_add_op(graph, op));
  DONE(dnnl_graph_graph_finalize(graph));
  DONE(dnnl_graph_graph_filter(graph, DNNL_POLICY_FUSION));
  DONE(dnnl_graph_graph_get_partition_num(graph, &count));
  ck_assert_uint_eq(count, 1);
  DONE(dnnl_graph_graph_get_partitions(graph, 1, &partition));
  DONE(dnnl_graph_op_destroy(op));
  DONE(dnnl_graph_graph_destroy(graph));
  return partition;
}

static product declare(void) {
  return (product){.descs = {{1, 2, {1, 4}, TYPE_F32, DNNL_VARIABLE, DNNL_LAYOUT_STRIDED, {{4, 1}}},
                             {2, 2, {1, 4}, TYPE_F32, DNNL_CONSTANT, DNNL_LAYOUT_STRIDED, {{4, 1}}},
                             {3, -1, {0}, TYPE_F32, DNNL_PROPERTY_UNDEF, DNNL_LAYOUT_ANY, {{0}}}}};
}

static product open_product(const dnnl_allocator *allocator) {
  product self = declare();
  dnnl_partition *partition = partition_of(&self, KIND_MATMUL);
  const dnnl_desc *descs[] = {&self.descs[1], &self.descs[0], &self.descs[2]}; /* not in the ports' order */
  DONE(allocator ? dnnl_graph_make_engine_with_allocator(&self.engine, DNNL_CPU, 0, allocator)
                 : dnnl_engine_create(&self.engine, DNNL_CPU, 0));
  DONE(dnnl_stream_create(&self.stream, self.engine, 1));
  DONE(dnnl_graph_compiled_partition_create(&self.compiled, partition));
  DONE(dnnl_graph_partition_compile(partition, self.compiled, 2, descs, 1, descs + 2, self.engine));
  DONE(dnnl_graph_compiled_partition_query_logical_tensor(self.compiled, 3, &self.descs[2]));
  ck_assert(self.descs[2].layout_type == DNNL_LAYOUT_STRIDED && self.descs[2].ndims == 2 && self.descs[2].dims[1] == 1);
  DONE(dnnl_graph_partition_destroy(partition));
  return self;
}

static float result_with(product *self, float weight) {
  static float ones[] = {1, 1, 1, 1}, weights[4];
  float result = 0;
  dnnl_tensor *tensors[3];
  for (int i = 0; i < 4; i++)
    weights[i] = weight;
  DONE(dnnl_graph_tensor_create(&tensors[0], &self->descs[1], self->engine, weights));
  DONE(dnnl_graph_tensor_create(&tensors[1], &self->descs[0], self->engine, ones));
  DONE(dnnl_graph_tensor_create(&tensors[2], &self->descs[2], self->engine, &result));
  DONE(dnnl_graph_compiled_partition_execute(self->compiled, self->stream, 2, (const dnnl_tensor **)tensors, 1,
                                             (const dnnl_tensor **)tensors + 2));
  DONE(dnnl_stream_wait(self->stream));
  for (int i = 0; i < 3; i++)
    DONE(dnnl_graph_tensor_destroy(tensors[i]));
  return result;
}

static void close_product(product *self) {
  DONE(dnnl_engine_destroy(self->engine));
  DONE(dnnl_stream_destroy(self->stream));
  DONE(dnnl_graph_compiled_partition_destroy(self->compiled));
}

TEST(constant_cache_is_off_by_default) {
  product run = open_product(NULL);
  ck_assert_float_eq(result_with(&run, 1), 4);
  ck_assert_float_eq(result_with(&run, 2), 8);
  close_product(&run);
}

TEST(constant_cache_keeps_weights_until_its_capacity_is_set) {
  if (!use_target(1))
    return;
  product run = open_product(NULL);
  DONE(dnnl_graph_set_constant_tensor_cache_capacity(DNNL_CPU, 1));
  ck_assert_float_eq(result_with(&run, 1), 4);
  ck_assert_float_eq(result_with(&run, 2), 4);
  DONE(dnnl_graph_set_constant_tensor_cache_capacity(DNNL_CPU, 1));
  ck_assert_float_eq(result_with(&run, 2), 8);
  close_product(&run);
  run = open_product(NULL);
  ck_assert_float_eq(result_with(&run, 3), 12);
  close_product(&run);
}

static int allocations;

static void *allocate_unaligned(size_t bytes, size_t alignment) {
  char *block = aligned_alloc(64, bytes / 64 * 64 + 128);
  (void)alignment;
  allocations++;
  return block ? block + 16 : NULL;
}

static void free_unaligned(void *memory) {
  free((char *)memory - 16);
}

TEST(allocator_may_ignore_the_alignment) {
  dnnl_allocator *allocator;
  DONE(dnnl_graph_allocator_create(&allocator, allocate_unaligned, free_unaligned));
  product run = open_product(allocator);
  DONE(dnnl_graph_allocator_destroy(allocator));
  ck_assert_float_eq(result_with(&run, 2), 8);
  ck_assert_int_gt(allocations, 0);
  close_product(&run);
}

TEST(partition_shows_its_ops_and_ports) {
  product run = declare();
  dnnl_partition *partition = partition_of(&run, KIND_WILDCARD);
  dnnl_desc ports[2];
  uint8_t is_supported;
  size_t id;
  DONE(dnnl_graph_partition_is_supported(partition, &is_supported));
  DONE(dnnl_graph_partition_get_ops(partition, 1, &id));
  DONE(dnnl_graph_partition_get_input_ports(partition, 2, ports));
  ck_assert(!is_supported && id == 7 && ports[1].id == 2 && ports[1].property == DNNL_CONSTANT &&
            ports[1].data_type == TYPE_F32);
  ck_assert_int_eq(dnnl_graph_partition_get_output_ports(partition, 2, ports), DNNL_INVALID_ARGUMENTS);
  DONE(dnnl_graph_partition_destroy(partition));
}

TEST(bad_calls_get_onednns_statuses) {
  dnnl_op *op;
  dnnl_graph *graph;
  ck_assert_int_eq(dnnl_graph_op_create(&op, 1, 500, "x"), DNNL_INVALID_ARGUMENTS);
  DONE(dnnl_graph_op_create(&op, 1, KIND_MATMUL, "x"));
  DONE(dnnl_graph_graph_create(&graph, DNNL_CPU));
  DONE(dnnl_graph_op_set_attr_f32(op, ATTR_ALPHA, (float[]){1}, 1));
  ck_assert_int_eq(dnnl_graph_add_op(graph, op), DNNL_INVALID_GRAPH_OP);
  CONTAINS(graft_last_error(), "alpha");
  ck_assert_int_eq(dnnl_graph_add_op(graph, (dnnl_op *)graph), DNNL_INVALID_ARGUMENTS);
  ck_assert_int_eq(dnnl_graph_graph_filter(graph, DNNL_POLICY_FUSION), DNNL_INVALID_GRAPH);
  ck_assert_int_eq(dnnl_stream_wait(NULL), DNNL_INVALID_ARGUMENTS);
  DONE(dnnl_graph_op_destroy(op));
  DONE(dnnl_graph_graph_destroy(graph));
}
