/* Times a partition's products with each tile, and stores the fastest for each. */
#include "sdk/gpu/pass/pass.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 3, CLEARED_BYTES = 1 << 20 };

typedef struct product_times {
  struct product_times *next;
  gpu_tile_key key;
  double now, best; /* seconds in this round, and in the best so far */
  int best_tile;
} product_times;

typedef struct search {
  const graft_compile_args *args;
  gpu_device *device;
  sdk_arena arena;
  product_times *products;
  graft_buffer *ports;
  void *stream;
  double mark;
} search;

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void note(void *user, const gpu_launch *launch) {
  search *self = user;
  product_times *found = self->products;
  while (launch->tuned && found && memcmp(&found->key, launch->tuned, sizeof found->key) != 0)
    found = found->next;
  if (launch->tuned && !found && (found = sdk_arena_allocate(&self->arena, 1, sizeof *found))) {
    *found = (product_times){self->products, *launch->tuned, 0, INFINITY, 0};
    self->products = found;
  }
  if (launch->tuned && found)
    found->now += seconds_now() - self->mark;
  self->mark = seconds_now();
}

/* Zeros, as what the memory happens to hold might be subnormal, and slow. */
static graft_status make_port(search *self, const graft_desc *desc, graft_buffer *out_port) {
  static char zeros[CLEARED_BYTES];
  size_t bytes;
  GRAFT_TRY(gpu_host->desc_bytes(desc, &bytes));
  if (desc->property == GRAFT_HOST_SCALAR)
    out_port->memory = zeros;
  else if (bytes)
    GRAFT_TRY(gpu_allocate(self->device, bytes, GRAFT_MEMORY_TEMPORARY, &out_port->memory));
  for (size_t at = 0; at < bytes && desc->property != GRAFT_HOST_SCALAR; at += sizeof zeros) {
    gpu_range part =
        gpu_range_of((graft_buffer){out_port->memory, at}, (size_t)sdk_min((int64_t)(bytes - at), sizeof zeros));
    GRAFT_TRY(self->device->driver->write(self->device, part, zeros));
  }
  return GRAFT_OK;
}

static graft_status time_tile(search *self, int tile, const graft_executable *executable, void *scratch) {
  graft_run run = {.size = sizeof run,
                   .stream = self->stream,
                   .inputs = self->ports,
                   .outputs = self->ports + self->args->view->input_count,
                   .scratch = {scratch, 0}};
  for (int round = 0; round < ROUNDS; round++) {
    self->mark = seconds_now();
    GRAFT_TRY(gpu_execute_slowly(executable->state, &run, note, self));
    for (product_times *product = self->products; product; product = product->next) {
      if (product->now > 0 && product->now < product->best) {
        product->best = product->now;
        product->best_tile = tile;
      }
      product->now = 0;
    }
  }
  return GRAFT_OK;
}

static graft_status try_tile(search *self, int tile) {
  graft_executable executable = {.size = sizeof executable};
  void *scratch = NULL;
  GRAFT_TRY(gpu_compile_with(self->args, tile, &executable));
  graft_status status = gpu_allocate(self->device, executable.scratch_bytes + 1, GRAFT_MEMORY_TEMPORARY, &scratch);
  if (status == GRAFT_OK) {
    status = time_tile(self, tile, &executable, scratch);
    gpu_deallocate(self->device, scratch);
  }
  executable.destroy(executable.state);
  return status;
}

static const graft_desc *port_of(const graft_view *view, uint32_t port) {
  return &view->tensors[port < view->input_count ? view->inputs[port] : view->outputs[port - view->input_count]];
}

static graft_status run_search(search *self) {
  const graft_view *view = self->args->view;
  gpu_limits limits = gpu_limits_of(self->device);
  gpu_tile tile;
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++)
    GRAFT_TRY(make_port(self, port_of(view, i), &self->ports[i]));
  GRAFT_TRY(self->device->driver->stream_create(self->device, &self->stream));
  for (int i = 0; tile_at(&limits, i, &tile) && (!i || self->products); i++)
    GRAFT_TRY(try_tile(self, i));
  for (const product_times *product = self->products; product; product = product->next)
    if (tile_at(&limits, product->best_tile, &tile))
      tile_store(self->device, &product->key, &tile);
  return GRAFT_OK;
}

graft_status gpu_tune(const graft_compile_args *args) {
  uint32_t count = args->view->input_count + args->view->output_count;
  search self = {.args = args, .device = args->device};
  self.ports = sdk_arena_allocate(&self.arena, count, sizeof *self.ports);
  graft_status status = self.ports ? run_search(&self) : GPU_FAIL_MEMORY();
  if (self.stream)
    gpu_stream_destroy(self.stream);
  for (uint32_t i = 0; self.ports && i < count; i++)
    if (self.ports[i].memory && port_of(args->view, i)->property != GRAFT_HOST_SCALAR)
      gpu_deallocate(self.device, self.ports[i].memory);
  sdk_arena_free(&self.arena);
  return status;
}
