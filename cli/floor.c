/* A backend tells which ops' results a kernel stores. The kernel's ops are those, and all before them that none stores.
 */
#include "cli/floor.h"

#include "base/array.h"
#include "base/number.h"
#include "base/shape.h"
#include "base/traits.h"
#include "cli/cost.h"

#include <math.h>

typedef struct op_place {
  uint64_t id;
  uint32_t index;
} op_place;

/* Of one partition. */
typedef struct survey {
  const graft_view *view;
  op_place *by_id;
  uint32_t *producers; /* for each tensor, 1 more than the op's index, or 0 */
  bool *is_stored;     /* for each op */
  size_t *op_visits, *tensor_visits;
  uint32_t *found;
} survey;

static int compare_ids(const void *a, const void *b) {
  const uint64_t left = ((const op_place *)a)->id, right = ((const op_place *)b)->id;
  return (left > right) - (left < right);
}

static double bytes_of(const graft_view *view, uint32_t tensor) {
  return (double)sdk_elements(&view->tensors[tensor]) * sdk_bits(view->tensors[tensor].dtype) / 8;
}

static const graft_node *producer_of(const survey *self, uint32_t tensor) {
  return self->producers[tensor] ? self->view->nodes[self->producers[tensor] - 1] : NULL;
}

static bool multiplies_bytes(const survey *self, const graft_node *product) {
  const graft_node *source = producer_of(self, product->inputs[0]);
  while (source && sdk_has(source, SDK_ONLY_MOVES))
    source = producer_of(self, source->inputs[0]);
  return sdk_dequantizes_bytes(self->view, source) || graft_node_is(product, "accumulation_mode", "s32");
}

/* An op that picks elements reads no more than it gives, and one that places some may leave the rest where it is. */
static double bytes_read(const graft_view *view, const graft_node *node, uint32_t port) {
  const double bytes = bytes_of(view, node->inputs[port]);
  if (sdk_has(node, SDK_READS_ONLY_SHAPE) || (sdk_is(node, "ScatterElements") && !port))
    return 0;
  return sdk_has(node, SDK_ONLY_MOVES) ? fmin(bytes, bytes_of(view, node->outputs[0])) : bytes;
}

/* `found` starts with the stored ops. */
static graft_status fill_row(floors *all, const survey *self, size_t count, kernel_row *row) {
  const graft_view *view = self->view;
  const size_t stamp = (size_t)(row - all->rows) + 1;
  for (size_t i = 0; i < count; i++) {
    const graft_node *node = view->nodes[self->found[i]];
    self->op_visits[self->found[i]] = stamp;
    if (self->is_stored[self->found[i]] && node->output_count)
      row->cache_bytes += bytes_of(view, sdk_is(node, "ScatterElements") ? node->inputs[2] : node->outputs[0]);
  }
  for (size_t i = 0; i < count; i++) {
    const graft_node *node = view->nodes[self->found[i]];
    if (sdk_has(node, SDK_MULTIPLIES))
      *(multiplies_bytes(self, node) ? &row->byte_operations : &row->float_operations) += cost_of_product(view, node);
    for (uint32_t port = 0; port < node->input_count; port++) {
      const uint32_t tensor = node->inputs[port], producer = self->producers[tensor];
      if (self->tensor_visits[tensor] == stamp || (producer && self->op_visits[producer - 1] == stamp))
        continue;
      self->tensor_visits[tensor] = stamp;
      if (producer && !self->is_stored[producer - 1])
        self->op_visits[self->found[count++] = producer - 1] = stamp;
      else
        *(producer ? &row->cache_bytes : &row->memory_bytes) += bytes_read(view, node, port);
    }
  }
  qsort(self->found, count, sizeof *self->found, compare_indices);
  if (!(row->ops = sdk_arena_allocate(&all->memory, count, sizeof(graft_node *))))
    return FAIL_MEMORY();
  for (; row->op_count < count; row->op_count++)
    row->ops[row->op_count] = view->nodes[self->found[row->op_count]];
  return GRAFT_OK;
}

static kernel_row *add_row(floors *all, const partition_profile *owner) {
  if (!array_reserve(&all->rows, &all->capacity, all->count + 1, sizeof *all->rows))
    return NULL;
  all->rows[all->count] = (kernel_row){.owner = owner};
  return &all->rows[all->count++];
}

/* Into `found`, without repeats. */
static size_t list_stored(const survey *self, const kernel_profile *kernel) {
  size_t count = 0;
  for (size_t i = 0; i < kernel->op_count; i++) {
    const op_place *place =
        bsearch(&(op_place){.id = kernel->op_ids[i]}, self->by_id, self->view->node_count, sizeof *place, compare_ids);
    size_t at = 0;
    while (place && at < count && self->found[at] != place->index)
      at++;
    if (place && at == count)
      self->found[count++] = place->index;
  }
  return count;
}

static graft_status add_kernels(floors *all, const survey *self, const partition_profile *owner) {
  kernel_row *row = NULL;
  for (const kernel_profile *each = owner->kernels; each < owner->kernels + owner->kernel_count; each++) {
    const bool continues = row && each->op_ids[0] == each[-1].op_ids[0] && each->op_count && each[-1].op_count == 1;
    const size_t used = continues ? strlen(row->name) : 0;
    if (!continues && !(row = add_row(all, owner)))
      return FAIL_MEMORY();
    snprintf(row->name + used, sizeof row->name - used, "%s%s", used ? " + " : "", each->name);
    row->seconds += each->times.median;
    if (each + 1 == owner->kernels + owner->kernel_count || each->op_count != 1 || !each[1].op_count ||
        each->op_ids[0] != each[1].op_ids[0])
      GRAFT_TRY(fill_row(all, self, list_stored(self, each), row));
  }
  return GRAFT_OK;
}

static graft_status add_partition(floors *all, const partition_profile *owner) {
  const graft_view *view = owner->info.view;
  survey self = {view,
                 sdk_arena_allocate(&all->memory, view->node_count, sizeof *self.by_id),
                 sdk_arena_allocate(&all->memory, view->tensor_count, sizeof *self.producers),
                 sdk_arena_allocate(&all->memory, view->node_count, sizeof *self.is_stored),
                 sdk_arena_allocate(&all->memory, view->node_count, sizeof *self.op_visits),
                 sdk_arena_allocate(&all->memory, view->tensor_count, sizeof *self.tensor_visits),
                 sdk_arena_allocate(&all->memory, view->node_count, sizeof *self.found)};
  bool tells_ops = false;
  if (!self.by_id || !self.producers || !self.is_stored || !self.op_visits || !self.tensor_visits || !self.found)
    return FAIL_MEMORY();
  for (uint32_t n = 0; n < view->node_count; n++) {
    self.by_id[n] = (op_place){view->nodes[n]->id, n};
    for (uint32_t i = 0; i < view->nodes[n]->output_count; i++)
      self.producers[view->nodes[n]->outputs[i]] = n + 1;
  }
  qsort(self.by_id, view->node_count, sizeof *self.by_id, compare_ids);
  for (size_t k = 0; k < owner->kernel_count; k++)
    for (size_t i = list_stored(&self, &owner->kernels[k]); i-- > 0;)
      tells_ops = self.is_stored[self.found[i]] = true;
  if (tells_ops)
    return add_kernels(all, &self, owner);
  kernel_row *row = add_row(all, owner);
  if (!row)
    return FAIL_MEMORY();
  snprintf(row->name, sizeof row->name, "%s", owner->info.pattern);
  row->seconds = owner->times.median;
  for (uint32_t n = 0; n < view->node_count; n++)
    self.found[n] = n;
  for (uint32_t i = 0; i < view->output_count; i++)
    row->cache_bytes += bytes_of(view, view->outputs[i]);
  return fill_row(all, &self, view->node_count, row);
}

graft_status floors_find(floors *self, const profile *timed, graft_engine *engine) {
  double input_bytes = 0, byte_operations = 0;
  const rates *rate = &self->measured;
  for (size_t i = 0; i < timed->count; i++)
    GRAFT_TRY(add_partition(self, &timed->partitions[i]));
  for (size_t i = 0; i < self->count; i++) {
    input_bytes += self->rows[i].memory_bytes;
    byte_operations += self->rows[i].byte_operations;
  }
  GRAFT_TRY(rates_measure(engine, input_bytes, byte_operations > 0, &self->measured));
  for (kernel_row *row = self->rows; row < self->rows + self->count; row++) {
    row->floor_seconds =
        (double)row->owner->rounds *
        fmax(row->float_operations / rate->float_operations + row->byte_operations / rate->byte_operations,
             row->memory_bytes / rate->memory_bytes + row->cache_bytes / rate->cache_bytes);
    row->floor_seconds = fmin(row->floor_seconds, row->seconds);
    self->seconds += row->seconds;
    self->floor_seconds += row->floor_seconds;
  }
  return GRAFT_OK;
}

void floors_free(floors *self) {
  sdk_arena_free(&self->memory);
  free(self->rows);
}
