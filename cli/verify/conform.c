/* graft conform: the list of cases, and the report. */
#include "cli/conform/conform.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* After so many failures, more would only repeat them, and a hang costs the whole limit. */
enum { RANDOM_GRAPHS = 200, MOST_FAILURES = 20, MOST_HANGS = 2, MOST_SHRUNK = 3 };

static const variation variations[] = {{"f32", "f32", 0, 0, GRAFT_POLICY_FUSION},
                                       {"strided", "f32", STYLE_REVERSED, STYLE_GAPS, GRAFT_POLICY_FUSION},
                                       {"bf16", "bf16", 0, 0, GRAFT_POLICY_FUSION},
                                       {"f16", "f16", STYLE_GAPS, STYLE_REVERSED, GRAFT_POLICY_FUSION},
                                       {"unfused", "f32", 0, 0, GRAFT_POLICY_DEBUG}};

typedef struct tally {
  const options *given;
  subject plugin;
  char graph_path[PATH_MAX + 16]; /* where a case leaves its graph */
  json_t *failures;
  size_t passed, skipped, hangs, shrunk;
} tally;

typedef struct test_case {
  const tally *owner;
  char name[96];
  const rule *general;  /* it is a rule, */
  const variation *how; /* or a form, or else a random graph */
  int number;
  graft_policy policy;
} test_case;

static bool claims_all(void *engine, const sketch *drawn) {
  graft_graph *graph;
  graft_partition **list;
  size_t count;
  if (sketch_graph(drawn, &graph) != GRAFT_OK)
    return false;
  case_require(graft_graph_partition(graph, engine, GRAFT_POLICY_FUSION, &list, &count), "partitioning");
  bool is_claimed = true;
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = {.size = sizeof info};
    graft_partition_describe(list[i], &info);
    is_claimed &= info.is_supported;
  }
  graft_partition_list_destroy(list, count);
  graft_graph_destroy(graph);
  return is_claimed;
}

static void run_body(const void *context) {
  const test_case *each = context;
  const subject *plugin = &each->owner->plugin;
  const graft_view *view;
  if (each->general) {
    each->general->check(plugin);
    return;
  }
  graft_engine *engine = open_engine(plugin, NULL);
  sketch *drawn = each->how ? sketch_of_form(each->number, each->how) : case_allocate(sizeof *drawn);
  if (!each->how)
    sketch_draw(drawn, plugin->seed * RANDOM_GRAPHS + (uint64_t)each->number, claims_all, engine);
  if (drawn->count < 2)
    case_skip();
  trial graph = trial_of_sketch(plugin, engine, drawn, each->how ? each->how->output_style : 0);
  case_require(graft_graph_view(graph.graph, &view) || graft_view_save(view, each->owner->graph_path),
               "saving the graph");
  if (!trial_open(&graph, each->policy))
    case_skip();
  check_partitions(&graph, each->policy, !each->how || each->number >= single_form_count);
  if (!each->how || graph.partition_count > 1)
    check_whole(&graph, each->policy);
}

/* Writes the small graph beside the user, and gives the command that checks it. NULL if there is none. */
static json_t *shrink_case(tally *self, const test_case *each, outcome *result, char *path, size_t capacity) {
  probe smaller = {self->plugin, self->graph_path, each->policy, false};
  const char *folder = self->given->output ? self->given->output : ".";
  graft_graph *graph = NULL;
  const graft_view *view;
  const outcome found = shrink(&smaller);
  snprintf(path, capacity, "%s/%s-failure-%zu.json", folder, self->plugin.name, self->shrunk + 1);
  mkdir(folder, 0777);
  const bool is_saved = found.verdict == CASE_FAILED && graft_graph_load(self->graph_path, &graph) == GRAFT_OK &&
                        graft_graph_view(graph, &view) == GRAFT_OK && graft_view_save(view, path) == GRAFT_OK;
  graft_graph_destroy(graph);
  self->shrunk += found.verdict == CASE_FAILED;
  if (found.verdict == CASE_FAILED)
    *result = found;
  if (!is_saved)
    return NULL;
  char command[3 * PATH_MAX];
  snprintf(command, sizeof command, "GRAFT_BACKEND_PATH='%.*s' graft check '%s' --engine '%s' --seed %" PRIu64 "%s%s",
           (int)(strrchr(self->plugin.path, '/') - self->plugin.path), self->plugin.path, path, self->plugin.name,
           self->plugin.seed, each->policy == GRAFT_POLICY_DEBUG ? " --unfused" : "",
           smaller.is_guarded ? " --guard" : "");
  return report_string(command);
}

static void note_failure(tally *self, const test_case *each, outcome result) {
  char repeat[PATH_MAX + 200], path[PATH_MAX];
  const bool may_shrink = !each->general && result.verdict == CASE_FAILED && self->shrunk < MOST_SHRUNK;
  json_t *check = may_shrink ? shrink_case(self, each, &result, path, sizeof path) : NULL;
  self->hangs += result.verdict == CASE_HANGS;
  snprintf(repeat, sizeof repeat, "graft conform '%s' --case %s --seed %" PRIu64, self->given->files[0], each->name,
           self->plugin.seed);
  if (!self->given->as_json)
    printf("FAIL %s: %s\n  repeat: %s\n", each->name, result.finding, repeat);
  if (!self->given->as_json && check)
    printf("  shrunk: %s\n", json_string_value(check));
  json_array_append_new(self->failures, json_pack("{s:s, s:o, s:o, s:o?, s:o}", "case", each->name, "finding",
                                                  report_string(result.finding), "repeat", report_string(repeat),
                                                  "check", check, "graph", report_string(check ? path : NULL)));
}

static bool has_stopped(const tally *self) {
  return json_array_size(self->failures) >= MOST_FAILURES || self->hangs >= MOST_HANGS;
}

/* False if it failed. */
static bool run_case(tally *self, const test_case *each) {
  const char *only = self->given->case_name;
  const size_t length = only ? strlen(only) : 0;
  if (has_stopped(self) ||
      (only && (strncmp(each->name, only, length) != 0 || (each->name[length] && each->name[length] != '/'))))
    return true;
  unlink(self->graph_path);
  const outcome result = case_run(run_body, each, self->plugin.seconds);
  self->passed += result.verdict == CASE_PASSED;
  self->skipped += result.verdict == CASE_DOES_NOT_APPLY;
  if (result.verdict >= CASE_FAILED)
    note_failure(self, each, result);
  return result.verdict < CASE_FAILED;
}

/* If the plugin does not even load, the other cases would only repeat that. */
static void run_all(tally *self) {
  for (const rule *general = rules; general->name; general++) {
    test_case each = {self, .general = general};
    snprintf(each.name, sizeof each.name, "rules/%s", general->name);
    if (!run_case(self, &each) && general == rules)
      return;
  }
  for (int form = 0; form < form_count; form++)
    for (const variation *how = variations; how < variations + sizeof variations / sizeof *how; how++) {
      test_case each = {self, .how = how, .number = form, .policy = how->policy};
      snprintf(each.name, sizeof each.name, "ops/%.*s/%d/%s", (int)strcspn(forms[form][0], " "), forms[form][0], form,
               how->name);
      if (how->policy == GRAFT_POLICY_FUSION || form >= single_form_count)
        run_case(self, &each);
    }
  for (int number = 0; number < RANDOM_GRAPHS; number++) {
    test_case each = {self, .number = number, .policy = number % 4 == 3 ? GRAFT_POLICY_DEBUG : GRAFT_POLICY_FUSION};
    snprintf(each.name, sizeof each.name, "graphs/%d/%d", number / 10, number % 10);
    run_case(self, &each);
  }
}

static int report(const tally *self) {
  size_t failed = json_array_size(self->failures);
  if (!self->passed && !failed && !self->skipped)
    return report_status(
        self->given,
        FAIL(GRAFT_NOT_FOUND, "there is no case %.99s; cases start with rules, ops or graphs", self->given->case_name));
  if (self->given->as_json)
    report_json(json_pack("{s:I, s:I, s:I, s:O}", "passed", (json_int_t)self->passed, "failed", (json_int_t)failed,
                          "not_applicable", (json_int_t)self->skipped, "failures", self->failures));
  else
    printf("%s%zu cases do not apply to what it claims\n%zu passed, %zu failed\n",
           has_stopped(self) ? "The other cases were not run.\n" : "", self->skipped, self->passed, failed);
  return failed ? EXIT_CHECK_FAILED : EXIT_SUCCESS;
}

/* A folder with one link puts the plugin on the search path, and hides no other backend but its namesake. */
int command_conform(const options *given) {
  char path[PATH_MAX], link[2 * PATH_MAX], name[NAME_MAX + 1], selected[2 * NAME_MAX];
  const char *file = strrchr(given->files[0], '/') ? strrchr(given->files[0], '/') + 1 : given->files[0],
             *suffix = strrchr(file, '.');
  if (!realpath(given->files[0], path))
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s: %s", given->files[0], strerror(errno)));
  if (!suffix || suffix == file || strcmp(suffix, ".so") != 0)
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s: a backend's file is named NAME.so", given->files[0]));
  snprintf(name, sizeof name, "%.*s", (int)(suffix - file), file);
  const char *folder = NULL;
  const graft_status status = cases_begin(&folder);
  if (status != GRAFT_OK)
    return report_status(given, status);
  snprintf(link, sizeof link, "%s/%s", folder, file);
  if (symlink(path, link) != 0) {
    cases_end();
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s cannot be made: %s", link, strerror(errno)));
  }
  snprintf(selected, sizeof selected, "%s,reference", name);
  setenv("GRAFT_BACKEND_PATH", folder, 1);
  setenv("GRAFT_BACKENDS", selected, 1);
  tally self = {given, {path, name, given->seed, given->case_seconds}, .failures = json_array()};
  snprintf(self.graph_path, sizeof self.graph_path, "%s/graph.json", folder);
  run_all(&self);
  cases_end();
  int code = report(&self);
  json_decref(self.failures);
  return code;
}
