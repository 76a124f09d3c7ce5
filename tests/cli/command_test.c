#include "tests/support/model.h"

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
    {"GRAFT_BACKENDS=reference graft run --engine gpu " EXAMPLE, 3, "there is no GPU 0"},
    {"graft run --engine fake " EXAMPLE, 4, "no selected backend runs op 1 (MatMul"},
    {"graft run --input 9=x.npy " EXAMPLE, 3, "its inputs are: 1 2 3"},
    {"graft run --output /dev/null/out " EXAMPLE, 3, "cannot create /dev/null/out"},
    {"graft run " EXAMPLE " > /dev/full", 3, "cannot write to standard output"},
    {"graft check " EXAMPLE " " EXAMPLE, 0, "\n2 passed, 0 failed\n"},
    {"graft check --json absent.json " EXAMPLE, 1, "\"failed\": 1"},
    {"GRAFT_BACKENDS=fake graft check " EXAMPLE, 1, "0 passed, 1 failed"},
    {"graft bench --seconds 0 " EXAMPLE, 0, "first run"},
    {"graft bench --seconds 0 --json --engine reference " EXAMPLE, 0, "\"ops\": \"ReLU\""},
    {"graft run --shape 1=9x4 --dtype bf16 " EXAMPLE, 0, "output 5: bf16[9,2]"},
    {"graft check --shape 1=2x9x4 --dtype f16 " EXAMPLE, 0, "1 passed"},
    {"graft run --shape 1=9x5 " EXAMPLE, 3, "the inner sizes are 5 and 4"},
    {"graft run --shape x=1 " EXAMPLE, 3, "no input named \"x\"; its inputs are: 1 2 3"},
    {"graft run --shape 1=2x " EXAMPLE, 2, "--shape needs NAME=2x3x4"},
    {"graft run --dtype s8 " EXAMPLE, 2, "--dtype needs TYPE"},
    {"graft explain --dot " EXAMPLE, 0, "op1 -> t4;"},
    {"graft explain --json --engine fake " EXAMPLE, 0, "\"supported\": false"},
    {"graft ops --engine reference", 0, "Quantize                      reference    f32 s8 u8 f8_e5m2 f8_e4m3\n"},
    {"echo > bad.so; GRAFT_BACKEND_PATH=. graft backends", 0, "bad.so: not a shared object"},
    {"graft backends --json", 0, "\"abi\": \"1.1\""},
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
  expect("graft run graph.json --input 1=wide.npy", 3, "converting that to s4 would change element 1, which is 8");
}

static const struct {
  const char *header, *message;
} bad_arrays[] = {
    {"{'descr': '<c8', 'fortran_order': False, 'shape': (2,), }", "holds the type '<c8', and not booleans"},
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

static const struct {
  const char *dtype, *code, *bytes;
  size_t length;
  int exit_code;
  const char *text;
} conversions[] = {
    {"s64", "<i4", "\xfe\xff\xff\xff\x07\0\0\0", 8, 0, "min -2, max 7"},
    {"s32", ">i2", "\xff\xfe\x01\0", 4, 0, "min -2, max 256"},
    {"f32", ">f4", "\x3f\x80\0\0\xc0\0\0\0", 8, 0, "min -2, max 1"},
    {"f32", "<f8", "\0\0\0\0\0\0\xe0\x3f\0\0\0\0\0\0\0\0", 16, 0, "min 0, max 0.5"},
    {"f32", "|b1", "\0\1", 2, 0, "min 0, max 1"},
    {"f32", "<f8", "\0\0\0\0\0\0\0\0\1\0\0\0\0\0\xf0\x3f", 16, 3,
     "holds float64, and converting that to f32 would change element 1"},
    {"s64", "<u8", "\0\0\0\0\0\0\0\x80\0\0\0\0\0\0\0\0", 16, 3, "which is 9223372036854775808; save it as int64"},
    {"s32", "<f2", "\0\x38\0\0", 4, 3, "element 0, which is 0.5"}};

TEST_EACH(array_is_converted_unless_that_loses_a_value, COUNT(conversions)) {
  write_graph("graph.json", "Reorder", conversions[_i].dtype, "2");
  write_npy("in.npy", format("{'descr': '%s', 'fortran_order': False, 'shape': (2,), }", conversions[_i].code),
            conversions[_i].bytes, conversions[_i].length);
  expect("graft run graph.json --input 1=in.npy", conversions[_i].exit_code, conversions[_i].text);
}

TEST(reshape_follows_a_new_shape) {
  model *graph = model_of("StaticReshape shape=1,6,2,4 special_zero=0", "f32[1,6,8]");
  const graft_view *view;
  OP(graph, "Quantize scales=0.5 > s8", OP(graph, "StaticReshape shape=12,4 special_zero=0", 2));
  graph->drawn.is_marked[2] = true;
  graft_graph *whole = model_graph(graph);
  OK(graft_graph_view(whole, &view));
  OK(graft_view_save(view, temporary("graph.json")));
  expect("graft run graph.json --shape 1=3x5x8 --dtype bf16", 0, "output 2: bf16[3,5,2,4]");
  CONTAINS(shell_output, "output 4: s8[30,4]");
  graft_graph_destroy(whole);
  model_destroy(graph);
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
