/* The command line. */
#include "cli/npz.h"
#include "cli/rewrite.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>

typedef struct command {
  const char *name, *arguments, *purpose;
  const char *accepts; /* the letters of its options */
  size_t least_files, most_files;
  int (*run)(const options *given);
} command;

static const command commands[] = {
    {"backends", "", "list the backends, their devices, and the files that were skipped", "j", 0, 0, command_backends},
    {"ops", "", "list the ops and types that each backend takes", "jeO", 0, 0, command_ops},
    {"run", "FILE", "run a graph or a model once", "jeiosuSDFMn", 1, 1, command_run},
    {"check", "FILE...", "compare graphs' results with those of the reference backend", "jeisuSDFMnG", 1, SIZE_MAX,
     command_check},
    {"bench", "FILE", "time a graph or a model", "jeisutkSDcTFMn", 1, 1, command_bench},
    {"explain", "FILE", "show which backend takes which ops, and why others declined", "jeudiSDFMnHt", 1, 1,
     command_explain},
    {"compile", "FILE", "fill the disk cache with a model's executables, for the sizes that --shape gives", "jeiSDFMn",
     1, 1, command_compile},
    {"tune", "FILE", "find and store the fastest tiles for a graph's products on a GPU", "jeiSD", 1, 1, command_tune},
    {"new-backend", "NAME", "write a backend's project in the folder NAME", "jV", 1, 1, command_new_backend},
    {"conform", "NAME.so", "check a backend against the rules of the ABI and the reference's results", "jsCLo", 1, 1,
     command_conform},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static const struct {
  char letter;
  const char *name, *value, *purpose;
} flags[] = {
    {'e', "engine", "ENGINE", "cpu (the default), gpu[:N], npu[:N], or BACKEND[:N] for that backend"},
    {'F', "no-fallback", NULL, "refuse ops that a device's backend declines, and do not run them on the CPU"},
    {'i', "input", "NAME=X.npy", "an input's data; also NAME=true, NAME=[[1,2]], or X.npz for several"},
    {'o', "output", "DIR", "write each output to DIR/NAME.npy, or all to X.npz; for conform, the failing graphs"},
    {'n', "threads", "N", "the most threads on the CPU"},
    {'S', "shape", "NAME=2x3x4",
     "another shape for an input; for a model, also a size for a named axis, or to compile 1..512"},
    {'D', "dtype", "TYPE", "f32, bf16 or f16 for all floating-point tensors of a JSON graph"},
    {'M', "math", "MODE", "the lowest precision of products: strict, tf32, f16, bf16, any or int8"},
    {'s', "seed", "N", "the seed of inputs that are not given, and of a model's random ops (default 1)"},
    {'u', "unfused", NULL, "make a partition of each op"},
    {'t', "seconds", "S", "how long to time (default 2)"},
    {'k', "kernels", NULL, "also time each kernel"},
    {'c', "cold", NULL, "empty the caches before each run, which then compiles and packs again"},
    {'T', "trace", "FILE", "write a timeline that Perfetto opens"},
    {'C', "case", "NAME", "run only this case, or this group of them, such as rules or ops/MatMul"},
    {'L', "limit", "SECONDS", "how long one case may take (default 120)"},
    {'G', "guard", NULL, "also run each partition of a JSON graph between guards, as `graft conform` does"},
    {'V', "device", NULL, "a simulated accelerator, in place of one kernel for the host"},
    {'O', "onnx", NULL, "list the ONNX ops in place of graft's own"},
    {'d', "dot", NULL, "print a Graphviz graph"},
    {'H', "html", "FILE", "write a page with each kernel's ops, its time and its floor"},
    {'j', "json", NULL, "print JSON, for scripts"},
    {'h', "help", NULL, "show this help"},
    {'v', "version", NULL, "show the version"},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static bool takes(const command *chosen, char letter) {
  return letter == 'h' || letter == 'v' || strchr(chosen ? chosen->accepts : "j", letter);
}

static int print_help(const command *chosen) {
  if (chosen)
    printf("usage: graft %s [OPTION...] %s\n\nIt will %s.\n", chosen->name, chosen->arguments, chosen->purpose);
  else
    puts("usage: graft COMMAND [OPTION...]\n\nCommands (`graft COMMAND --help` has their options):");
  for (size_t i = 0; !chosen && i < COMMAND_COUNT; i++)
    printf("  %-11s %-8s %s\n", commands[i].name, commands[i].arguments, commands[i].purpose);
  puts("\nOptions:");
  for (size_t i = 0; i < FLAG_COUNT; i++)
    if (takes(chosen, flags[i].letter))
      printf("  --%s %-*s %s\n", flags[i].name, 17 - (int)strlen(flags[i].name), flags[i].value ? flags[i].value : "",
             flags[i].purpose);
  puts("\nExit codes: 0 success, 1 a check failed, 2 wrong usage, 3 bad input, 4 an op is unsupported,\n"
       "5 out of memory or a backend failed.\n"
       "Environment: GRAFT_BACKENDS, GRAFT_BACKEND_PATH, GRAFT_NUM_THREADS, GRAFT_VERBOSE, GRAFT_DUMP,\n"
       "GRAFT_COMPILED_CACHE_CAPACITY, GRAFT_CONSTANT_CACHE_CAPACITY, GRAFT_CPU_ISA, GRAFT_CPU_WINOGRAD,\n"
       "GRAFT_CACHE_DIR, GRAFT_DISK_CACHE_CAPACITY, GRAFT_MAP_MODELS, GRAFT_PROGRAM_CAPACITY,\n"
       "and the options that `graft backends` lists.");
  return EXIT_SUCCESS;
}

GRAFT_PRINTF(1, 2) static int usage_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("graft: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\nTry `graft --help`.\n", stderr);
  va_end(arguments);
  return EXIT_USAGE;
}

static bool set_option(options *given, char letter, char *value) {
  char *end = NULL;
  errno = 0;
  given->as_json |= letter == 'j';
  given->as_dot |= letter == 'd';
  given->shows_kernels |= letter == 'k';
  given->is_cold |= letter == 'c';
  given->has_no_fallback |= letter == 'F';
  given->is_device |= letter == 'V';
  given->is_guarded |= letter == 'G';
  given->of_onnx |= letter == 'O';
  given->has_seed |= letter == 's';
  switch (letter) {
  case 'C':
    given->case_name = value;
    return *value;
  case 'L':
    given->case_seconds = (int)strtol(value, &end, 10);
    return end != value && !*end && strlen(value) < 7 && given->case_seconds > 0;
  case 'n':
    given->thread_count = strtoul(value, &end, 10);
    return *value >= '1' && *value <= '9' && !*end;
  case 'H':
    given->html = value;
    return *value;
  case 'T':
    given->trace = value;
    return *value;
  case 'S':
    given->shapes[given->shape_count++] = value;
    return strchr(value, '=') && parse_shapes(strrchr(value, '=') + 1, &(graft_desc){0}, &(graft_desc){0});
  case 'D':
    given->dtype = graft_dtype_from_name(value);
    return given->dtype == GRAFT_F32 || given->dtype == GRAFT_BF16 || given->dtype == GRAFT_F16;
  case 'M':
    for (given->math_mode = 0; graft_math_mode_name(given->math_mode); given->math_mode++)
      if (strcmp(value, graft_math_mode_name(given->math_mode)) == 0)
        return given->has_math_mode = true;
    return false;
  case 'u':
    given->policy = GRAFT_POLICY_DEBUG;
    return true;
  case 'e':
    given->engine = value;
    return true;
  case 'o':
    given->output = value;
    return *value;
  case 'i':
    given->inputs[given->input_count++] = value;
    return strchr(value, '=') || npz_is_named(value);
  case 's':
    given->seed = strtoull(value, &end, 10);
    return *value >= '0' && *value <= '9' && !*end && !errno;
  case 't':
    given->seconds = strtod(value, &end);
    return end != value && !*end && given->seconds >= 0 && given->seconds <= 1e6;
  default:
    return true;
  }
}

static int dispatch(const options *parsed, const char *seen) {
  options given = *parsed;
  const command *chosen = NULL;
  for (size_t i = 0; i < COMMAND_COUNT && given.file_count; i++)
    if (strcmp(commands[i].name, given.files[0]) == 0)
      chosen = &commands[i];
  if (strchr(seen, 'v')) {
    printf(given.as_json ? "{\"version\": \"%s\"}\n" : "graft %s\n", graft_version());
    return EXIT_SUCCESS;
  }
  if (given.file_count && !chosen && strcmp(given.files[0], "help") != 0)
    return usage_error("unknown command \"%s\"", given.files[0]);
  if (strchr(seen, 'h') || (given.file_count && !chosen))
    return print_help(chosen);
  if (!chosen)
    return usage_error("a command is missing");
  for (size_t i = 0; i < FLAG_COUNT; i++)
    if (strchr(seen, flags[i].letter) && !takes(chosen, flags[i].letter))
      return usage_error("`graft %s` has no option --%s", chosen->name, flags[i].name);
  given.files++;
  given.file_count--;
  if (given.file_count < chosen->least_files || given.file_count > chosen->most_files)
    return usage_error("usage: graft %s [OPTION...] %s", chosen->name, chosen->arguments);
  if (given.as_dot && (given.as_json || given.html))
    return usage_error("--dot and --%s exclude each other", given.as_json ? "json" : "html");
  if (given.is_guarded && (given.input_count || given.shape_count || given.dtype || given.has_math_mode))
    return usage_error("--guard takes a graph as it is, with random inputs");
  for (size_t i = 0; i < given.shape_count && chosen->run != command_compile; i++)
    if (strstr(strrchr(given.shapes[i], '='), ".."))
      return usage_error("only `graft compile` takes a range of sizes, as in --shape %s", given.shapes[i]);
  if (!given.engine && chosen->run != command_ops && chosen->run != command_compile)
    given.engine = chosen->run == command_tune ? "gpu" : "cpu";
  return chosen->run(&given);
}

static int parse_and_run(int argc, char **argv, options *given) {
  struct option known[FLAG_COUNT + 1] = {0};
  char seen[FLAG_COUNT + 1] = "";
  for (size_t i = 0; i < FLAG_COUNT; i++)
    known[i] = (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL, flags[i].letter};
  for (int letter, index = 0; (letter = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
    if (letter == '?' || letter == ':')
      return usage_error(letter == '?' ? "unknown option %s" : "%s needs a value", argv[optind - 1]);
    if (!set_option(given, (char)letter, optarg))
      return usage_error("--%s needs %s, not \"%s\"", flags[index].name, flags[index].value, optarg);
    if (!strchr(seen, letter))
      seen[strlen(seen)] = (char)letter;
  }
  given->files = argv + optind;
  given->file_count = (size_t)(argc - optind);
  return dispatch(given, seen);
}

int main(int argc, char **argv) {
  options given = {
      .seed = 1, .seconds = 2, .case_seconds = 120, .inputs = calloc((size_t)argc + 1, 2 * sizeof(char *))};
  signal(SIGXFSZ, SIG_IGN); /* a write past the limit then fails, and is cleaned up */
  given.shapes = given.inputs ? given.inputs + argc : NULL;
  int code = given.inputs ? parse_and_run(argc, argv, &given) : report_status(&given, FAIL_MEMORY());
  free(given.inputs);
  if (fflush(stdout) == 0 && !ferror(stdout))
    return code;
  fputs("graft: cannot write to standard output\n", stderr);
  return code ? code : EXIT_BAD_INPUT;
}
