/* Faults of kernels on the host, around the plain template's product or the example's own ops. */
#include "tests/conform/faults.h"

#include <unistd.h>

enum { ASSUMED_THREADS = 8, BUFFER_BYTES = 1 << 20 };

typedef struct wrapped {
  graft_executable inner;
  const graft_view *view;
  void *packed;
} wrapped;

static size_t bytes_at(const graft_view *view, uint32_t tensor) {
  size_t bytes = 0;
  core->desc_bytes(&view->tensors[tensor], &bytes);
  return bytes;
}

static void use_thread_scratch(void *context, size_t task, uint32_t thread) {
  (void)task;
  memset((char *)graft_buffer_pointer(((const graft_run *)context)->scratch) + (size_t)64 * thread, 0, 64);
}

static graft_status execute(const void *state, const graft_run *run) {
  static char shared[BUFFER_BYTES];
  wrapped *self = (wrapped *)state;
  const graft_view *view = self->view;
  graft_buffer *inputs = (graft_buffer *)run->inputs, *outputs = (graft_buffer *)run->outputs;
  const size_t first_bytes = bytes_at(view, view->inputs[0]), last = view->input_count - 1;
  const size_t last_bytes = bytes_at(view, view->inputs[last]);
  if (has_fault("abort"))
    abort();
  if (has_fault("few-threads"))
    core->parallel_for(run, 64, use_thread_scratch, (void *)run);
  if (has_fault("overread") && first_bytes)
    (void)((volatile const char *)graft_buffer_pointer(inputs[0]))[first_bytes + 3];
  if (has_fault("static-buffer") && first_bytes && first_bytes <= sizeof shared) {
    inputs[0] = (graft_buffer){memcpy(shared, graft_buffer_pointer(inputs[0]), first_bytes), 0};
    usleep(10);
  }
  if (has_fault("packs-for-ever") && !self->packed && last_bytes && (self->packed = malloc(last_bytes)))
    memcpy(self->packed, graft_buffer_pointer(inputs[last]), last_bytes);
  if (self->packed)
    inputs[last] = (graft_buffer){self->packed, 0};
  if (has_fault("lost-output") && view->output_count > 1)
    outputs[1] = (graft_buffer){shared, 0};
  GRAFT_TRY(self->inner.execute(self->inner.state, run));
  if (has_fault("scribbles") && first_bytes)
    *(char *)graft_buffer_pointer(inputs[0]) ^= 1;
  return GRAFT_OK;
}

static void destroy(void *state) {
  wrapped *self = state;
  if (self->inner.destroy)
    self->inner.destroy(self->inner.state);
  free(self->packed);
  free(self);
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *executable) {
  GRAFT_TRY(sound_pass.compile(state, args, executable));
  wrapped *self = malloc(sizeof *self);
  if (!self) {
    if (executable->destroy)
      executable->destroy(executable->state);
    return core->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  }
  *self = (wrapped){*executable, args->view, NULL};
  executable->state = self;
  executable->execute = execute;
  executable->destroy = destroy;
  executable->scratch_bytes += has_fault("few-threads") ? 64 * ASSUMED_THREADS : 0;
  return GRAFT_OK;
}

static graft_status accept(void *state, void *device, const graft_view *match) {
  if (has_fault("needs-shapes") && match->tensors->rank < 0)
    abort();
  return has_fault("any-type") ? GRAFT_OK : sound_pass.accept(state, device, match);
}

void spoil_host_pass(graft_pass *pass) {
  pass->compile = compile;
  pass->accept = accept;
}
