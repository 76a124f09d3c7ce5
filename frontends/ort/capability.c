/* Which nodes the provider takes. Each node gets a stage: graft's are even and the host's odd, and no node comes before
 * what it reads. So the nodes of one stage can be fused without making a cycle. */
#include "base/array.h"
#include "frontends/ort/provider.h"

#include <stdio.h>

/* Crossing over costs some microseconds, and new sizes a compilation. Without a product, so many ops make up for that.
 */
enum { LEAST_FLOAT_OPS = 8 };
/* By ONNX's numbers: uint16, int16, double, uint32 and uint64, which only `reference` has. Then float and its halves.
 */
enum { SLOW_TYPES = 1 << 4 | 1 << 5 | 1 << 11 | 1 << 12 | 1 << 13, FLOAT_TYPES = 1 << 1 | 1 << 10 | 1 << 16 };

static const char products[] =
    " Attention Conv ConvInteger ConvTranspose DynamicQuantizeLSTM DynamicQuantizeMatMul Einsum FusedConv FusedGemm "
    "FusedMatMul GRU Gemm GroupQueryAttention LSTM MatMul MatMulBnb4 MatMulInteger MatMulIntegerToFloat MatMulNBits "
    "MultiHeadAttention QAttention QGemm QLinearConv QLinearMatMul RNN ";
static const char views[] = " Cast Flatten Identity Reshape Squeeze Unsqueeze ";
static const char random_ops[] =
    " Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ";

typedef struct candidate {
  const ort_node *node;
  struct candidate **producers;
  size_t producer_count, stage;
  size_t first_reader; /* that one's stage, plus 1 */
  unsigned gain;
  bool is_supported, reads_data; /* the latter, unless it follows from constants alone */
} candidate;

typedef struct survey {
  const provider *owner;
  sdk_arena memory;
  int64_t opset;
  candidate *candidates, **by_id;
  size_t count, id_count;
} survey;

static bool is_among(const char *type, const char *list) {
  char word[64];
  snprintf(word, sizeof word, " %s ", type);
  return strstr(list, word);
}

static void log_line(const survey *self, const char *line) {
  from_host(ort.Logger_LogMessage(self->owner->logger, ORT_LOG_INFO, line, "graft", 0, "GetCapability"));
}

static graft_status check_types(value_list ports, unsigned *out_types) {
  for (size_t i = 0; i < ports.count; i++) {
    int element = 1;
    if (!ports.at[i])
      continue;
    GRAFT_TRY(host_element(ports.at[i], &element));
    *out_types |= 1U << element % 32;
    if (!element || SLOW_TYPES >> element % 32 & 1)
      return FAIL(GRAFT_UNSUPPORTED, element ? "the host is faster on its type" : "it has a value that is no tensor");
  }
  return GRAFT_OK;
}

/* A model of the node alone has to load. */
static graft_status try_node(survey *self, candidate *each, const char *type) {
  subgraph alone = {{&each->node, 1}, .opset = self->opset, .is_trial = true};
  unsigned read = 0, written = 0;
  graft_program *program;
  const char *owner;
  ORT_TRY(Node_GetEpName(each->node, &owner));
  if (owner && *owner)
    return FAIL(GRAFT_UNSUPPORTED, "%s has it", owner);
  if (is_among(type, random_ops))
    return FAIL(GRAFT_UNSUPPORTED, "the host's seed decides its numbers");
  GRAFT_TRY(host_ports(&self->memory, each->node, INPUTS, &alone.inputs));
  GRAFT_TRY(host_ports(&self->memory, each->node, OUTPUTS, &alone.outputs));
  GRAFT_TRY(check_types(alone.inputs, &read));
  GRAFT_TRY(check_types(alone.outputs, &written));
  GRAFT_TRY(subgraph_load(&alone, self->owner->engine, &program));
  graft_program_destroy(program);
  each->gain = is_among(type, products) ? LEAST_FLOAT_OPS : written & FLOAT_TYPES && !is_among(type, views);
  return GRAFT_OK;
}

static graft_status link_producer(survey *self, candidate *reader, const ort_value_info *value) {
  const ort_node *node = NULL;
  size_t id, port;
  bool is_constant;
  ORT_TRY(ValueInfo_IsConstantInitializer(value, &is_constant));
  ORT_TRY(ValueInfo_GetValueProducer(value, &node, &port));
  if (node)
    ORT_TRY(Node_GetId(node, &id));
  candidate *producer =
      node && id < self->id_count && self->by_id[id] && self->by_id[id]->node == node ? self->by_id[id] : NULL;
  reader->reads_data |= producer ? producer->reads_data : !is_constant;
  if (!producer)
    return GRAFT_OK;
  reader->producers[reader->producer_count++] = producer;
  reader->stage = producer->stage > reader->stage ? producer->stage : reader->stage;
  return GRAFT_OK;
}

static graft_status look_at(survey *self, candidate *each) {
  const char *type, *name;
  value_list read[2];
  ORT_TRY(Node_GetOperatorType(each->node, &type));
  ORT_TRY(Node_GetName(each->node, &name));
  each->is_supported = try_node(self, each, type) == GRAFT_OK;
  each->reads_data = !each->is_supported;
  if (!each->is_supported) {
    graft_fail(GRAFT_UNSUPPORTED, "graft leaves node \"%.200s\" (%.60s) to the host: %s", name, type,
               graft_last_error());
    log_line(self, graft_last_error());
  }
  GRAFT_TRY(host_ports(&self->memory, each->node, INPUTS, &read[0]));
  GRAFT_TRY(host_ports(&self->memory, each->node, CAPTURED, &read[1]));
  GRAFT_TRY(ALLOCATE_IN(&self->memory, each->producers, read[0].count + read[1].count));
  for (int side = 0; side < 2; side++)
    for (size_t i = 0; i < read[side].count; i++)
      if (read[side].at[i])
        GRAFT_TRY(link_producer(self, each, read[side].at[i]));
  each->stage += each->stage % 2 == each->is_supported;
  return GRAFT_OK;
}

static graft_status list_candidates(survey *self, const ort_graph *graph) {
  node_list nodes;
  size_t id;
  GRAFT_TRY(host_nodes(&self->memory, graph, &nodes));
  GRAFT_TRY(ALLOCATE_IN(&self->memory, self->candidates, nodes.count));
  for (; self->count < nodes.count; self->count++) {
    ORT_TRY(Node_GetId(self->candidates[self->count].node = nodes.at[self->count], &id));
    self->id_count = id < self->id_count ? self->id_count : id + 1;
  }
  GRAFT_TRY(ALLOCATE_IN(&self->memory, self->by_id, self->id_count));
  for (candidate *each = self->candidates; each < self->candidates + self->count; each++) {
    ORT_TRY(Node_GetId(each->node, &id));
    self->by_id[id] = each;
  }
  return GRAFT_OK;
}

/* What follows from constants goes with its first reader, so that a product sees its quantized weights. */
static void delay_constants(survey *self) {
  for (size_t n = self->count; n-- > 0;) {
    candidate *each = &self->candidates[n];
    if (!each->reads_data && each->first_reader)
      each->stage = (each->first_reader - 1) / 2 * 2;
    for (size_t i = 0; i < each->producer_count; i++)
      if (!each->producers[i]->first_reader || each->stage < each->producers[i]->first_reader)
        each->producers[i]->first_reader = each->stage + 1;
  }
}

static int compare_stages(const void *left, const void *right) {
  const candidate *a = *(candidate *const *)left, *b = *(candidate *const *)right;
  return a->stage != b->stage ? (a->stage > b->stage) - (a->stage < b->stage) : (a > b) - (a < b);
}

static graft_status claim_stages(survey *self, bool is_main, ort_support *support) {
  static const ort_fusion_options options = {ORT_VERSION, .drops_constants = true};
  candidate **sorted;
  const ort_node **nodes;
  GRAFT_TRY(ALLOCATE_IN(&self->memory, sorted, self->count));
  GRAFT_TRY(ALLOCATE_IN(&self->memory, nodes, self->count));
  for (size_t i = 0; i < self->count; i++)
    sorted[i] = &self->candidates[i];
  qsort(sorted, self->count, sizeof(candidate *), compare_stages);
  for (size_t first = 0, count, gain; first < self->count; first += count) {
    for (count = gain = 0; first + count < self->count && sorted[first + count]->stage == sorted[first]->stage;
         count++) {
      nodes[count] = sorted[first + count]->node;
      gain += sorted[first + count]->gain;
    }
    if (!sorted[first]->is_supported)
      continue;
    const bool pays = gain >= LEAST_FLOAT_OPS || (is_main && count == self->count) || self->owner->takes_scraps;
    char line[120];
    snprintf(line, sizeof line, pays ? "graft takes %zu of %zu nodes" : "graft leaves a scrap of %zu of %zu nodes",
             count, self->count);
    log_line(self, line);
    if (pays)
      ORT_TRY(EpGraphSupportInfo_AddNodesToFuse(support, nodes, count, &options));
  }
  return GRAFT_OK;
}

static graft_status choose(survey *self, const ort_graph *graph, ort_support *support) {
  const ort_node *parent;
  const char *type = "If";
  ORT_TRY(Graph_GetParentNode(graph, &parent));
  if (parent)
    ORT_TRY(Node_GetOperatorType(parent, &type));
  if (!is_among(type, " If Loop Scan ")) /* the host expands SequenceMap later, and then fails on fused nodes */
    return GRAFT_OK;
  GRAFT_TRY(host_opset(&self->memory, graph, &self->opset));
  GRAFT_TRY(list_candidates(self, graph));
  for (size_t i = 0; i < self->count; i++)
    GRAFT_TRY(look_at(self, &self->candidates[i]));
  delay_constants(self);
  return claim_stages(self, !parent, support);
}

ort_status *provider_choose_nodes(ort_provider *base, const ort_graph *graph, ort_support *support) {
  survey self = {.owner = (const provider *)base};
  const graft_status status = choose(&self, graph, support);
  sdk_arena_free(&self.memory);
  return to_host(status);
}
