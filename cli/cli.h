/* What the subcommands of `graft` share. */
#ifndef GRAFT_CLI_H
#define GRAFT_CLI_H

#include <graft/backend.h>

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_CHECK_FAILED = 1, EXIT_USAGE = 2, EXIT_BAD_INPUT = 3, EXIT_UNSUPPORTED = 4, EXIT_RUNTIME = 5 };

#define FAIL(status, ...) (graft_fail(status, __VA_ARGS__), status)
#define FAIL_MEMORY() FAIL(GRAFT_OUT_OF_MEMORY, "out of memory")

typedef struct options {
  char **files, **inputs, **shapes; /* an input is NAME=FILE, NAME=VALUES or FILE.npz, and a shape NAME=2x3 */
  size_t file_count, input_count, shape_count, thread_count;
  const char *engine, *output, *trace, *case_name, *html;
  int case_seconds;
  graft_dtype dtype;
  graft_math_mode math_mode;
  bool has_math_mode;
  uint64_t seed;
  double seconds;
  graft_policy policy;
  bool as_json, as_dot, shows_kernels, is_cold, has_no_fallback, has_seed, of_onnx, is_device, is_guarded;
} options;

/* Each returns the exit code. */
int command_backends(const options *given);
int command_bench(const options *given);
int command_check(const options *given);
int command_compile(const options *given);
int command_conform(const options *given);
int command_new_backend(const options *given);
int command_explain(const options *given);
int command_ops(const options *given);
int command_run(const options *given);
int command_tune(const options *given);

/* report.c */
/* Prints graft_last_error() unless all is well, and returns the exit code for the status. */
int report_status(const options *given, graft_status status);
/* Prints a document, and frees it. */
void report_json(json_t *document);
typedef struct printable_text {
  char text[4096];
} printable_text;
/* A name from a user's file, as one line that cannot steer the terminal. */
printable_text printable(const char *name);
/* Text that need not be UTF-8, and a number that need not be finite. */
json_t *report_string(const char *text);
json_t *report_number(double value);
json_t *report_shape(const graft_desc *desc);
/* "2 Add, MatMul": how many ops of each kind. */
void report_kinds(const graft_view *view, char *text, size_t capacity);
double clock_seconds(void);

#endif
