#include "frontends/dnnl/bridge.h"

dnnl_status dnnl_graph_partition_destroy(dnnl_partition *partition) {
  if (!partition)
    return DNNL_SUCCESS;
  REQUIRE(IS(partition, IS_PARTITION));
  partition_set_release(partition->set);
  handle_free(partition);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_is_supported(const dnnl_partition *partition, uint8_t *out_is_supported) {
  REQUIRE(IS(partition, IS_PARTITION) && out_is_supported);
  *out_is_supported = partition->info.is_supported;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_op_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->info.view->node_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_ops(dnnl_partition *partition, size_t count, size_t *out_ids) {
  REQUIRE(IS(partition, IS_PARTITION) && out_ids && count == partition->info.view->node_count);
  for (size_t i = 0; i < count; i++)
    out_ids[i] = partition->info.view->nodes[i]->id;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_input_ports_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->info.view->input_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_output_ports_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->info.view->output_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_input_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs) {
  REQUIRE(IS(partition, IS_PARTITION) && count == partition->info.view->input_count && (out_descs || !count));
  for (size_t i = 0; i < count; i++)
    out_descs[i] = desc_to_dnnl(&partition->info.view->tensors[partition->info.view->inputs[i]]);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_output_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs) {
  REQUIRE(IS(partition, IS_PARTITION) && count == partition->info.view->output_count && (out_descs || !count));
  for (size_t i = 0; i < count; i++)
    out_descs[i] = desc_to_dnnl(&partition->info.view->tensors[partition->info.view->outputs[i]]);
  return DNNL_SUCCESS;
}
