#include "tests/support/test.h"

#define EXAMPLE SOURCE_DIR "/examples/dense_relu.json"

static void expect(const char *command, int code, const char *text) {
  int found = shell(command);
  ck_assert_msg(found == code, "`%s` gave %d, not %d: %.1000s", command, found, code, shell_output);
  CONTAINS(shell_output, text);
}

static void write_graph(const char *name, const char *kind, const char *dtype, const char *shape) {
  const char *text =
      format("{\"graph\": [{\"id\": 0, \"kind\": \"%s\", \"inputs\": [{\"id\": 1, \"dtype\": \"%s\", \"shape\": [%s]}],"
             "\"outputs\": [{\"id\": 2, \"dtype\": \"%s\"}]}]}",
             kind, dtype, shape, dtype);
  write_file(name, text, strlen(text));
}

/* As NumPy writes it. */
static void write_npy(const char *name, const char *header, const void *data, size_t bytes) {
  char file[256] = "\x93NUMPY\x01\x00\x76";
  snprintf(file + 10, 119, "%-117s\n", header);
  memcpy(file + 128, data, bytes);
  write_file(name, file, 128 + bytes);
}

static const struct {
  const char *command;
  int code;
  const char *text;
} commands[] = {
    {"graft --help", 0, "explain"},
    {"graft run --help", 0, "--input NAME=X.npy"},
    {"graft --version", 0, "graft " PACKAGE_VERSION},
    {"graft", 2, "a command is missing"},
    {"graft fly", 2, "unknown command \"fly\""},
    {"graft run", 2, "usage: graft run"},
    {"graft run x --dot", 2, "`graft run` has no option --dot"},
    {"graft run x --seed -1", 2, "--seed needs N"},
    {"graft run absent.json", 3, "graft: absent.json: No such file"},
    {"graft run absent.json --json", 3, "\"status\": \"invalid file\""},
    {"graft run " EXAMPLE, 0, "inputs not given are random data (seed 1): 1 2 3"},
    {"graft run --engine gpu " EXAMPLE, 3, "there is no GPU 0"},
    {"graft run --engine fake " EXAMPLE, 4, "no selected backend runs op 1 (MatMul"},
    {"graft run --input 9=x.npy " EXAMPLE, 3, "its inputs are: 1 2 3"},
    {"graft run --output /dev/null/out " EXAMPLE, 3, "cannot create /dev/null/out"},
    {"graft run " EXAMPLE " > /dev/full", 3, "cannot write to standard output"},
    {"graft check " EXAMPLE " " EXAMPLE, 0, "\n2 passed, 0 failed\n"},
    {"graft check --json absent.json " EXAMPLE, 1, "\"failed\": 1"},
    {"GRAFT_BACKENDS=fake graft check " EXAMPLE, 1, "0 passed, 1 failed"},
    {"graft bench --seconds 0 " EXAMPLE, 0, "first run"},
    {"graft bench --seconds 0 --json --engine reference " EXAMPLE, 0, "\"ops\": \"ReLU\""},
    {"graft explain --dot " EXAMPLE, 0, "op1 -> t4;"},
    {"graft explain --json --engine fake " EXAMPLE, 0, "\"supported\": false"},
    {"graft ops --engine reference", 0, "Quantize                      reference    f32 s8 u8 f8_e5m2 f8_e4m3\n"},
    {"echo > bad.so; GRAFT_BACKEND_PATH=. graft backends", 0, "bad.so: not a shared object"},
    {"graft backends --json", 0, "\"abi\": \"1.0\""},
    {"GRAFT_BACKENDS=nothing graft backends", 3, "no backend is named \"nothing\""},
};

TEST_EACH(command_gives_its_code_and_text, COUNT(commands)) {
  expect(commands[_i].command, commands[_i].code, commands[_i].text);
}

TEST(explain_shows_a_fallback_and_check_finds_a_wrong_backend) {
  install_mock("vendor");
  write_graph("half.json", "Abs", "f16", "4");
  write_graph("full.json", "Abs", "f32", "4");
  expect("graft explain half.json", 0, "vendor declined: only f32 will do");
  expect("graft check full.json half.json", 1, "1 passed, 1 failed");
  CONTAINS(shell_output, "FAIL full.json: worst error");
}

TEST(arrays_go_in_and_out) {
  write_graph("graph.json", "ReLU", "bf16", "-1, 2");
  expect("graft run graph.json", 3, "give it with --input 1=FILE.npy");
  write_npy("in.npy", "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 2), }", (float[]){1, -2, 257, 4}, 16);
  write_npy("right.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2, ), }", (float[]){1, 256, 0, 4}, 16);
  expect("graft run graph.json --input 1=in.npy --output a/b", 0, "output 2: bf16[2,2], min 0, max 256");
  expect("cmp a/b/2.npy right.npy && ls a/b", 0, "2.npy\n");
}

TEST(four_bit_arrays_travel_as_int8) {
  write_graph("graph.json", "Reorder", "s4", "3");
  write_npy("in.npy", "{'descr': '|i1', 'fortran_order': False, 'shape': (3, ), }", (int8_t[]){-8, 7, 1}, 3);
  write_npy("wide.npy", "{'descr': '|i1', 'fortran_order': False, 'shape': (3,), }", (int8_t[]){0, 8, 1}, 3);
  expect("graft run graph.json --input 1=in.npy --output . && cmp in.npy 2.npy", 0, "min -8");
  expect("graft run graph.json --input 1=wide.npy", 3, "the value 8 is out of range for s4");
}

static const struct {
  const char *header, *message;
} bad_arrays[] = {{"{'descr': '<f8', 'fortran_order': False, 'shape': (2,), }",
                   "holds the type '<f8', and a tensor of f32 needs float32"},
                  {"{'descr': '<f4', 'fortran_order': False, 'shape': (5,), }", "the data is cut short"},
                  {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }", "more data than the shape holds"},
                  {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999, 99999999999), }", "overflows"},
                  {"{'descr': '<f4', 'fortran_order': False, 'shape': (-4,", "malformed"},
                  {"{'descr': '<f4'}", "no shape"}};

TEST_EACH(bad_array_is_refused, COUNT(bad_arrays)) {
  write_graph("graph.json", "ReLU", "f32", "4");
  write_npy("in.npy", bad_arrays[_i].header, (float[4]){0}, 16);
  expect("graft run graph.json --input 1=in.npy", 3, bad_arrays[_i].message);
}

TEST(same_seed_gives_the_same_data) {
  expect("graft run " EXAMPLE " --output a && graft run " EXAMPLE " --output b && cmp a/5.npy b/5.npy", 0,
         "written to b/5.npy");
  expect("graft run " EXAMPLE " --seed 2 --output b && cmp a/5.npy b/5.npy", 1, "differ");
}

TEST(huge_graph_is_refused_before_its_inputs_are_made) {
  write_graph("graph.json", "ReLU", "f32", "1000000, 1000000");
  expect("graft run graph.json", 5, "graph.json: the graph needs");
}
