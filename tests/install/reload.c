/* Loads the library, runs a graph and unloads it, 200 times. Fails if the process grows meanwhile. */
#include <graft/graft.h>

#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

static bool run_once(const char *library_path, const char *graph_path) {
  static const float data[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  void *library = dlopen(library_path, RTLD_NOW);
  graft_program *program = NULL;
  graft_context *context = NULL;
  graft_program_info info = {.size = sizeof info};
  const void *result = NULL;
  if (!library)
    return false;
  bool is_ok = !CALL(graft_program_load)(graph_path, NULL, &program) &&
               !CALL(graft_context_create)(program, &context) && !CALL(graft_program_describe)(program, &info);
  for (uint32_t i = 0; is_ok && i < info.view->input_count; i++)
    is_ok = !CALL(graft_context_bind)(context, info.input_names[i], info.view->tensors[info.view->inputs[i]], data);
  is_ok = is_ok && !CALL(graft_context_run)(context) && !CALL(graft_context_output)(context, "5", NULL, &result) &&
          *(const float *)result == 5;
  CALL(graft_context_destroy)(context);
  CALL(graft_program_destroy)(program);
  return dlclose(library) == 0 && is_ok;
}

int main(int argc, char **argv) {
  size_t settled = 0;
  for (int i = 0; i < 200; i++) {
    if (argc != 3 || !run_once(argv[1], argv[2]))
      return 1;
    if (i == 50)
      settled = mallinfo2().uordblks;
  }
  size_t last = mallinfo2().uordblks;
  printf("heap: %zu bytes after 50 rounds, %zu after 200\n", settled, last);
  return last > settled + 2048; /* the smallest leak, 32 bytes a round, would be 4800 */
}
