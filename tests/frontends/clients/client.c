/* A C client of oneDNN Graph, on oneDNN's own headers. It prints what it sees, and that must not depend on the library.
 */
#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_graph.h>

#include <stdio.h>
#include <stdlib.h>

#define SHOW(call) printf("%s: %s\n", #call, dnnl_status2str(call))
#define STRIDED dnnl_graph_layout_type_strided
#define PLAIN dnnl_graph_tensor_property_undef

typedef dnnl_graph_logical_tensor_t desc;

static int live_blocks;

static void *allocate(size_t bytes, size_t alignment) {
  live_blocks++;
  return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void deallocate(void *memory) {
  live_blocks--;
  free(memory);
}

static desc matrix(size_t id, int64_t rows, int64_t columns) {
  desc made;
  dnnl_graph_logical_tensor_init_with_dims(&made, id, dnnl_f32, 2, (dnnl_dims_t){rows, columns}, STRIDED, PLAIN);
  return made;
}

static dnnl_graph_op_t op_of(size_t id, dnnl_graph_op_kind_t kind, const desc *a, const desc *b, const desc *result) {
  dnnl_graph_op_t op;
  dnnl_graph_op_create(&op, id, kind, "op");
  dnnl_graph_op_add_input(op, a);
  if (b)
    dnnl_graph_op_add_input(op, b);
  if (result)
    dnnl_graph_op_add_output(op, result);
  return op;
}

static dnnl_status_t add(dnnl_graph_graph_t graph, dnnl_graph_op_t op) {
  dnnl_status_t status = dnnl_graph_add_op(graph, op);
  dnnl_graph_op_destroy(op);
  return status;
}

static void show_desc(const desc *shown) {
  printf("tensor %zu: type %d, layout %d, property %d, rank %d", shown->id, shown->data_type, shown->layout_type,
         shown->property, shown->ndims);
  for (int i = 0; i < shown->ndims; i++)
    printf(" %lld/%lld", (long long)shown->dims[i],
           shown->layout_type == STRIDED ? (long long)shown->layout.strides[i] : 0);
  putchar('\n');
}

static void try_logical_tensors(void) {
  desc a = matrix(1, 3, 0), b = matrix(2, 3, 4), c = matrix(1, DNNL_GRAPH_UNKNOWN_DIM, 4);
  size_t bytes = 0;
  uint8_t is_equal = 9;
  show_desc(&a);
  show_desc(&c);
  SHOW(dnnl_graph_logical_tensor_init_with_strides(&a, 1, dnnl_f32, 2, (dnnl_dims_t){3, 4}, (dnnl_dims_t){10, 1},
                                                   PLAIN));
  SHOW(dnnl_graph_logical_tensor_get_mem_size(&a, &bytes));
  a = matrix(1, 3, 4);
  SHOW(dnnl_graph_logical_tensor_is_equal(&a, &b, &is_equal));
  printf("%zu bytes, equal %d\n", bytes, is_equal);
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_f32, 2, dnnl_graph_layout_type_any, PLAIN));
  show_desc(&a);
  SHOW(dnnl_graph_logical_tensor_get_mem_size(&a, &bytes));
  printf("%zu bytes\n", bytes);
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_s8, 0, STRIDED, dnnl_graph_tensor_property_host_scalar));
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_f16, 0, STRIDED, dnnl_graph_tensor_property_host_scalar));
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_bf16, 0, STRIDED, dnnl_graph_tensor_property_host_scalar));
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_s64, 0, STRIDED, dnnl_graph_tensor_property_host_scalar));
  SHOW(dnnl_graph_logical_tensor_init(&a, 1, dnnl_s32, 1, STRIDED, dnnl_graph_tensor_property_host_scalar));
  SHOW(dnnl_graph_logical_tensor_init(NULL, 1, dnnl_f32, 0, STRIDED, PLAIN));
}

static void try_bad_graphs(void) {
  dnnl_graph_graph_t graph;
  desc a = matrix(1, 2, 3), b = matrix(2, 2, 3), c = matrix(3, 2, 3), other = matrix(2, 3, 2);
  dnnl_graph_op_t op = op_of(1, dnnl_graph_op_relu, &a, NULL, &b);
  SHOW(dnnl_graph_graph_create(&graph, dnnl_cpu));
  SHOW(dnnl_graph_op_set_attr_str(op, dnnl_graph_op_attr_auto_pad, "nonsense", 1));
  SHOW(add(graph, op));
  SHOW(add(graph, op_of(1, dnnl_graph_op_matmul, &a, NULL, &b)));
  SHOW(add(graph, op_of(1, dnnl_graph_op_elu, &a, NULL, &b)));
  SHOW(add(graph, op_of(1, dnnl_graph_op_relu, &a, NULL, &b)));
  SHOW(add(graph, op_of(1, dnnl_graph_op_relu, &b, NULL, &c)));
  SHOW(dnnl_graph_graph_filter(graph, dnnl_graph_partition_policy_fusion));
  SHOW(add(graph, op_of(2, dnnl_graph_op_relu, &other, NULL, &c)));
  SHOW(dnnl_graph_graph_finalize(graph));
  SHOW(dnnl_graph_graph_destroy(graph));
}

static void try_settings(void) {
  int number = -1;
  size_t capacity = 1;
  SHOW(dnnl_graph_get_compiled_partition_cache_capacity(&number));
  SHOW(dnnl_graph_get_constant_tensor_cache_capacity(dnnl_cpu, &capacity));
  printf("capacities %d and %zu\n", number, capacity);
  SHOW(dnnl_graph_set_compiled_partition_cache_capacity(-1));
  SHOW(dnnl_graph_set_constant_tensor_cache(-1));
  SHOW(dnnl_graph_set_constant_tensor_cache(1));
  SHOW(dnnl_graph_get_constant_tensor_cache_capacity(dnnl_cpu, &capacity));
  SHOW(dnnl_graph_set_constant_tensor_cache_capacity(dnnl_cpu, 0));
  SHOW(dnnl_graph_get_constant_tensor_cache(&number));
  printf("flag %d, capacity %zu, version %d.%d, %zu CPU\n", number, capacity, dnnl_version()->major,
         dnnl_version()->minor, dnnl_engine_get_count(dnnl_cpu));
  SHOW(dnnl_graph_set_dump_mode((dnnl_graph_dump_mode_t)8));
}

static void execute(dnnl_graph_compiled_partition_t compiled, dnnl_engine_t engine, desc *descs) {
  static float data[] = {1, -2, 3, 4, 5, -6}, weights[] = {1, 0, 2, 1, 0, -1};
  dnnl_graph_tensor_t tensors[4];
  dnnl_stream_t stream;
  dnnl_engine_t seen;
  desc scratchpad;
  float *result;
  SHOW(dnnl_graph_compiled_partition_get_scratchpad_logical_tensor(compiled, &scratchpad));
  SHOW(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
  SHOW(dnnl_graph_tensor_create(&tensors[0], &descs[0], engine, NULL));
  SHOW(dnnl_graph_tensor_set_data_handle(tensors[0], data));
  SHOW(dnnl_graph_tensor_create(&tensors[1], &descs[1], engine, weights));
  SHOW(dnnl_graph_tensor_create(&tensors[2], &descs[2], engine, DNNL_MEMORY_ALLOCATE)); /* NOLINT */
  char *memory = malloc((size_t)scratchpad.dims[0] + 1);
  SHOW(dnnl_graph_tensor_create(&tensors[3], &scratchpad, engine, memory));
  const_dnnl_graph_tensor_t *given = (const_dnnl_graph_tensor_t *)tensors;
  SHOW(dnnl_graph_compiled_partition_execute_v2(compiled, stream, 2, given, 1, given + 2, tensors[3]));
  SHOW(dnnl_stream_wait(stream));
  SHOW(dnnl_graph_tensor_get_data_handle(tensors[2], (void **)&result));
  SHOW(dnnl_graph_tensor_get_engine(tensors[2], &seen));
  printf("result %g %g %g %g, allocator %s, engine %d\n", result[0], result[1], result[2], result[3],
         live_blocks ? "used" : "unused", seen == engine);
  for (int i = 0; i < 4; i++)
    dnnl_graph_tensor_destroy(tensors[i]);
  dnnl_stream_destroy(stream);
  free(memory);
}

static void compile(dnnl_graph_partition_t partition, desc *descs) {
  dnnl_graph_allocator_t allocator;
  dnnl_engine_t engine;
  dnnl_graph_compiled_partition_t compiled;
  const desc *ports[] = {&descs[0], &descs[1], &descs[3], &descs[2]};
  desc unknown;
  SHOW(dnnl_graph_allocator_create(&allocator, allocate, deallocate));
  SHOW(dnnl_graph_make_engine_with_allocator(&engine, dnnl_cpu, 0, allocator));
  SHOW(dnnl_graph_compiled_partition_create(&compiled, partition));
  SHOW(dnnl_graph_partition_compile(partition, compiled, 1, ports, 1, ports + 3, engine));
  SHOW(dnnl_graph_partition_compile(partition, compiled, 3, ports, 1, ports + 3, engine)); /* one is no port */
  SHOW(dnnl_graph_compiled_partition_query_logical_tensor(compiled, 99, &unknown));
  show_desc(&unknown);
  SHOW(dnnl_graph_compiled_partition_query_logical_tensor(compiled, 3, &descs[2]));
  show_desc(&descs[2]);
  execute(compiled, engine, descs);
  dnnl_graph_compiled_partition_destroy(compiled);
  dnnl_engine_destroy(engine);
  dnnl_graph_allocator_destroy(allocator);
  printf("%d blocks left\n", live_blocks);
}

static void try_a_layer(void) {
  dnnl_graph_graph_t graph;
  dnnl_graph_partition_t partitions[2];
  desc descs[] = {matrix(1, 2, 3), matrix(2, 3, 2), matrix(3, DNNL_GRAPH_UNKNOWN_DIM, 2), matrix(4, 2, 2)}, port;
  size_t count = 0;
  SHOW(dnnl_graph_graph_create_with_fpmath_mode(&graph, dnnl_cpu, dnnl_fpmath_mode_strict));
  SHOW(add(graph, op_of(1, dnnl_graph_op_matmul, &descs[0], &descs[1], &descs[3])));
  SHOW(add(graph, op_of(2, dnnl_graph_op_relu, &descs[3], NULL, &descs[2])));
  SHOW(add(graph, op_of(3, dnnl_graph_op_end, &descs[2], NULL, NULL)));
  SHOW(dnnl_graph_graph_finalize(graph));
  SHOW(add(graph, op_of(4, dnnl_graph_op_end, &descs[3], NULL, NULL)));
  SHOW(dnnl_graph_graph_set_fpmath_mode(graph, dnnl_fpmath_mode_bf16, 0));
  SHOW(dnnl_graph_graph_filter(graph, dnnl_graph_partition_policy_fusion));
  SHOW(dnnl_graph_graph_get_partition_num(graph, &count));
  if (count != 2 || dnnl_graph_graph_get_partitions(graph, count, partitions) != dnnl_success)
    exit(EXIT_FAILURE);
  for (size_t i = 0; i < 2; i++) {
    uint8_t is_supported;
    dnnl_graph_partition_is_supported(partitions[i], &is_supported);
    dnnl_graph_partition_get_input_ports_num(partitions[i], &count);
    printf("partition %zu: supported %d, %zu inputs\n", i, is_supported, count);
  }
  SHOW(dnnl_graph_partition_get_output_ports(partitions[0], 1, &port));
  show_desc(&port);
  compile(partitions[0], descs);
  dnnl_graph_partition_destroy(partitions[0]);
  dnnl_graph_partition_destroy(partitions[1]);
  dnnl_graph_graph_destroy(graph);
}

int main(void) {
  try_logical_tensors();
  try_bad_graphs();
  try_settings();
  try_a_layer();
  return 0;
}
