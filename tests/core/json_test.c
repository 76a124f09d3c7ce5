#include "tests/support/test.h"

#include <graft/backend.h>

#include <locale.h>

/* The tests write ' for ". */
static graft_status parse(const char *text, graft_graph **out_graph) {
  char *copy = strdup(text);
  ck_assert(copy);
  for (char *at = copy; (at = strchr(at, '\''));)
    *at = '"';
  graft_status status = graft_graph_parse_json(copy, strlen(copy), out_graph);
  free(copy);
  return status;
}

#define TENSOR(id, rest) "{'id': " #id ", 'dtype': 'f32'" rest "}"
#define OP(kind, attrs, inputs)                                                                                        \
  "{'id': 5, 'kind': '" kind "', 'attrs': {" attrs "}, 'inputs': [" inputs "], 'outputs': [" TENSOR(9, "") "]}"
#define GRAPH(ops) "{'graph': [" ops "]}"
#define VECTOR TENSOR(1, ", 'shape': [4]")

static const struct {
  const char *text;
  graft_status status;
  const char *message;
} faults[] = {
    {"", GRAFT_INVALID_FILE, "line 1, column 1"},
    {"{'graph': [\n  {'id': 1,,", GRAFT_INVALID_FILE, "line 2, column 12"},
    {"[1]", GRAFT_INVALID_FILE, "no \"graph\" list"},
    {GRAPH("7"), GRAFT_INVALID_FILE, "graph[0]: \"id\" must be"},
    {"{'fpmath_mode': 'fast', 'graph': []}", GRAFT_INVALID_FILE, "unknown value \"fast\""},
    {GRAPH(OP("Magic", "", VECTOR)), GRAFT_INVALID_OP, "unknown kind \"Magic\""},
    {GRAPH(OP("Elu", "'gamma': {'value': 1}", VECTOR)), GRAFT_INVALID_OP, "unknown attribute \"gamma\""},
    {GRAPH(OP("Elu", "'alpha': {'type': 'f32'}", VECTOR)), GRAFT_INVALID_FILE, "attribute \"alpha\" needs a \"value\""},
    {GRAPH(OP("Abs", "", "{'id': 1, 'dtype': 'f80'}")), GRAFT_INVALID_TYPE, "inputs[0]: unknown data type \"f80\""},
    {GRAPH(OP("Abs", "", TENSOR(1, ", 'shape': [1.5]"))), GRAFT_INVALID_FILE, "whole numbers"},
    {GRAPH(OP("Abs", "", TENSOR(1, ", 'shape': [1,1,1,1,1,1,1,1,1,1,1,1,1]"))), GRAFT_INVALID_SHAPE, "the limit is 12"},
    {GRAPH(OP("Abs", "", TENSOR(1, ", 'shape': [2, 2], 'stride': [1]"))), GRAFT_INVALID_SHAPE, "1 strides for 2"},
};

TEST_EACH(malformed_graph_is_refused_with_its_place, COUNT(faults)) {
  graft_graph *graph;
  REFUSED(parse(faults[_i].text, &graph), faults[_i].status, faults[_i].message);
}

TEST(quirks_of_real_files_are_read) {
  graft_graph *graph;
  const graft_view *view;
  OK(parse("{'engine_kind': 'gpu', 'fpmath_mode': 'bf16', 'fpmath_mode_apply_to_int': 'true', 'output_ports': [77], "
           "'graph': [" OP("ClampBackprop",
                           "'min': {'type': 'f32', 'value': -2}, 'max': {'type': 'f32', 'value': 3.40282e+38},"
                           "'use_dst': {'type': 'bool', 'value': 0}",
                           TENSOR(1, ", 'shape': [-9223372036854775808], 'stride': [-9223372036854775808], "
                                     "'layout_type': 'undef'") "," TENSOR(2, ", 'shape': [-9223372036854775808, 3], "
                                                                             "'property_type': 'constant'")) "]}",
           &graph));
  OK(graft_graph_view(graph, &view));
  const graft_node *node = view->nodes[0];
  ck_assert_str_eq(node->kind, "ClampBackward");
  ck_assert(graft_node_float(node, "min") == -2 && graft_node_int(node, "use_dst") == 0);
  ck_assert(view->math_mode == GRAFT_MATH_BF16 && view->math_applies_to_int && view->output_count == 1);
  ck_assert(view->tensors[0].rank == GRAFT_UNKNOWN && view->tensors[1].dims[0] == GRAFT_UNKNOWN);
  ck_assert(view->tensors[1].dims[1] == 3 && view->tensors[1].property == GRAFT_CONSTANT);
  graft_graph_destroy(graph);
}

TEST(unreadable_file_is_named) {
  graft_graph *graph;
  REFUSED(graft_graph_load(temporary("absent.json"), &graph), GRAFT_INVALID_FILE, "absent.json: No such file");
  REFUSED(graft_graph_load(temporary(""), &graph), GRAFT_INVALID_FILE, "Is a directory");
  REFUSED(graft_graph_load(write_file("cut.json", "{\"gr", 4), &graph), GRAFT_INVALID_FILE,
          "cut.json: line 1, column 5");
}

TEST(decimal_comma_locale_changes_nothing) {
  if (shell("localedef -i de_DE -f ISO-8859-1 ./de_DE") != 0) {
    puts("SKIP: the decimal-comma test needs the locales package");
    return;
  }
  graft_graph *graph;
  const graft_view *view;
  setenv("LOCPATH", temporary(""), 1);
  ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "de_DE"));
  ck_assert_str_eq(format("%.1f", 0.5), "0,5");
  OK(parse(GRAPH(OP("Elu", "'alpha': {'value': 0.25}", VECTOR)), &graph));
  OK(graft_graph_view(graph, &view));
  ck_assert(graft_node_float(view->nodes[0], "alpha") == 0.25F);
  graft_graph_destroy(graph);
}

/* Each is the clean file, examples/dense_relu.json, after a sed script. */
TEST_EACH(file_as_people_save_it_gives_the_same_result, 6) {
  static const char *const changes[] = {"1s/^/\\xef\\xbb\\xbf/",
                                        "s/$/\\r/",
                                        "s/\\(\"id\": [0-9]*\\), \\(\"dtype\": \"f32\"\\)/\\2, \\1/",
                                        "s/\\[4, 2\\]/[4.0, 0.2E+1]/",
                                        "s/\"name\": \"/&caf\\xc3\\xa9 \\\\u00fc /",
                                        "s/  /\\t/g"};
  const char *clean = SOURCE_DIR "/examples/dense_relu.json";
  ck_assert_int_eq(shell(format("mkdir 'my graphs' && sed '%s' '%s' >'my graphs/d\xc3\xa9 1.json' && ! cmp '%s' my*/*",
                                changes[_i], clean, clean)),
                   0);
  ck_assert_msg(
      shell(format("graft run '%s' --output a && graft run my*/* --output b && cmp a/5.npy b/5.npy", clean)) == 0, "%s",
      shell_output);
}
