/* graft explain */
#include "cli/page.h"
#include "cli/progress.h"

#include <inttypes.h>

static graft_partition_info describe(const graft_partition *partition) {
  graft_partition_info info = {.size = sizeof info};
  graft_partition_describe(partition, &info);
  return info;
}

static graft_displacement displaced_by(const graft_partition *partition) {
  graft_displacement larger = {.size = sizeof larger};
  graft_partition_displaces(partition, &larger);
  return larger;
}

static void print_op(const graft_partition_info *info, const graft_node *node) {
  printf("  op %" PRIu64 " %s", node->id, node->kind);
  if (node->name[0] && strcmp(node->name, node->kind) != 0)
    printf(" \"%s\"", printable(node->name).text);
  for (uint32_t i = 0; i < node->output_count; i++)
    printf("%s%s", i ? ", " : " -> ", graft_desc_format(&info->view->tensors[node->outputs[i]]).text);
  putchar('\n');
  for (size_t i = 0; i < info->decline_count; i++)
    if (info->declines[i].op_id == node->id)
      printf("    %s declined: %s\n", info->declines[i].backend, printable(info->declines[i].reason).text);
}

static void print_text(const graft_partition *const *list, size_t count) {
  size_t unsupported = 0;
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = describe(list[i]);
    printf("partition %zu: %s, pattern %s, %u op%s%s%s\n", i, info.backend, info.pattern, info.view->node_count,
           info.view->node_count == 1 ? "" : "s", info.is_supported ? "" : ", NOT SUPPORTED",
           info.falls_back ? ", ON THE CPU" : "");
    for (uint32_t n = 0; n < info.view->node_count; n++)
      print_op(&info, info.view->nodes[n]);
    graft_displacement larger = displaced_by(list[i]);
    if (larger.backend)
      printf("  displaces %s's pattern %s of %u ops\n", larger.backend, larger.pattern, larger.op_count);
    unsupported += !info.is_supported;
  }
  printf("%zu partition%s, %zu not supported\n", count, count == 1 ? "" : "s", unsupported);
}

static json_t *ids_as_json(const graft_view *view, const uint32_t *tensors, uint32_t count) {
  json_t *ids = json_array();
  for (uint32_t i = 0; i < count; i++)
    json_array_append_new(ids, json_integer((json_int_t)view->tensors[tensors[i]].id));
  return ids;
}

static json_t *op_as_json(const graft_partition_info *info, const graft_node *node) {
  json_t *declines = json_array();
  for (size_t i = 0; i < info->decline_count; i++)
    if (info->declines[i].op_id == node->id)
      json_array_append_new(declines, json_pack("{s:o, s:o}", "backend", report_string(info->declines[i].backend),
                                                "reason", report_string(info->declines[i].reason)));
  return json_pack("{s:I, s:s, s:o, s:o}", "id", (json_int_t)node->id, "kind", node->kind, "name",
                   report_string(node->name), "declined", declines);
}

/* Takes over the document. */
static void print_json(json_t *document, const graft_partition *const *list, size_t count) {
  json_t *partitions = json_array();
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = describe(list[i]);
    json_t *ops = json_array();
    for (uint32_t n = 0; n < info.view->node_count; n++)
      json_array_append_new(ops, op_as_json(&info, info.view->nodes[n]));
    json_array_append_new(partitions,
                          json_pack("{s:o, s:o, s:b, s:o, s:o, s:o}", "backend", report_string(info.backend), "pattern",
                                    report_string(info.pattern), "supported", info.is_supported, "inputs",
                                    ids_as_json(info.view, info.view->inputs, info.view->input_count), "outputs",
                                    ids_as_json(info.view, info.view->outputs, info.view->output_count), "ops", ops));
    graft_displacement larger = displaced_by(list[i]);
    json_t *entry = json_array_get(partitions, i);
    json_object_set_new(entry, "falls_back", json_boolean(info.falls_back));
    if (larger.backend)
      json_object_set_new(entry, "displaces",
                          json_pack("{s:o, s:o, s:I}", "backend", report_string(larger.backend), "pattern",
                                    report_string(larger.pattern), "ops", (json_int_t)larger.op_count));
  }
  json_object_set_new(document, "partitions", partitions);
  report_json(document);
}

static void print_quoted(const char *given) {
  const printable_text safe = printable(given);
  for (const char *text = safe.text; *text; text++)
    printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
}

static void print_cluster(size_t index, const graft_partition_info *info) {
  printf("  subgraph cluster_%zu {\n    color=%s;\n    label=\"%zu: ", index, info->is_supported ? "black" : "red",
         index);
  print_quoted(info->backend);
  puts("\";");
  for (uint32_t n = 0; n < info->view->node_count; n++) {
    const graft_node *node = info->view->nodes[n];
    printf("    op%" PRIu64 " [label=\"%s %" PRIu64, node->id, node->kind, node->id);
    if (node->name[0] && strcmp(node->name, node->kind) != 0) {
      fputs("\\n", stdout);
      print_quoted(node->name);
    }
    for (size_t i = 0; i < info->decline_count; i++)
      if (info->declines[i].op_id == node->id) {
        fputs("\\n", stdout);
        print_quoted(info->declines[i].backend);
        fputs(" declined: ", stdout);
        print_quoted(info->declines[i].reason);
      }
    puts("\"];");
    for (uint32_t i = 0; i < node->output_count; i++)
      printf("    op%" PRIu64 " -> t%" PRIu64 ";\n", node->id, info->view->tensors[node->outputs[i]].id);
  }
  puts("  }");
}

static void print_dot(const graft_view *whole, const graft_partition *const *list, size_t count) {
  puts("digraph graft {\n  node [shape=box];");
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = describe(list[i]);
    print_cluster(i, &info);
  }
  for (uint32_t t = 0; t < whole->tensor_count; t++)
    printf("  t%" PRIu64 " [shape=plain, label=\"%" PRIu64 ": %s\"];\n", whole->tensors[t].id, whole->tensors[t].id,
           graft_desc_format(&whole->tensors[t]).text);
  for (uint32_t n = 0; n < whole->node_count; n++)
    for (uint32_t i = 0; i < whole->nodes[n]->input_count; i++)
      printf("  t%" PRIu64 " -> op%" PRIu64 ";\n", whole->tensors[whole->nodes[n]->inputs[i]].id, whole->nodes[n]->id);
  puts("}");
}

static void print_partitions(const options *given, json_t *document, const graft_view *view,
                             const graft_partition *const *list, size_t count) {
  if (given->as_dot)
    print_dot(view, list, count);
  else if (given->as_json)
    print_json(json_incref(document), list, count);
  else
    print_text(list, count);
}

/* A device may decline an op only once it sees the shapes, so there the graph is compiled if it can be. */
static graft_status explain_graph(job *work, runner *ran, json_t *document) {
  const graft_view *view;
  graft_partition **list;
  size_t count;
  graft_engine_info engine = {.size = sizeof engine};
  graft_status status = runner_load(ran, work, work->given->engine, work->given->policy);
  if (!ran->engine)
    return status;
  GRAFT_TRY(graft_engine_describe(ran->engine, &engine));
  if (status == GRAFT_OK && engine.backend && runner_prepare(ran, work) == GRAFT_OK) {
    print_partitions(work->given, document, ran->prepared.view, ran->prepared.partitions,
                     ran->prepared.partition_count);
    return GRAFT_OK;
  }
  if (status == GRAFT_OK) {
    print_partitions(work->given, document, ran->info.view, ran->info.partitions, ran->info.partition_count);
    return GRAFT_OK;
  }
  GRAFT_TRY(graft_graph_view(work->graph, &view));
  GRAFT_TRY(graft_graph_partition(work->graph, ran->engine, work->given->policy, &list, &count));
  print_partitions(work->given, document, view, (const graft_partition *const *)list, count);
  graft_partition_list_destroy(list, count);
  return GRAFT_OK;
}

static json_t *list_ports(const options *given, const char *side, const char *const *names, const char *const *forms,
                          uint32_t count) {
  json_t *ports = json_array();
  for (uint32_t i = 0; i < count; i++) {
    json_array_append_new(ports,
                          json_pack("{s:o, s:o}", "name", report_string(names[i]), "form", report_string(forms[i])));
    if (!given->as_json && !given->as_dot)
      printf("%s %s: %s\n", side, printable(names[i]).text, printable(forms[i]).text);
  }
  return ports;
}

/* What one compilation would serve besides these shapes. */
static graft_status explain_range(const options *given, const runner *ran, json_t *document) {
  graft_context *context = NULL;
  graft_context_info info = {.size = sizeof info};
  const bool failed = graft_program_set_shape_policy(ran->program, GRAFT_SHAPES_RANGES) ||
                      graft_context_create(ran->program, &context) || graft_context_prepare(context) ||
                      graft_context_describe(context, &info);
  json_t *lines = json_array();
  for (const char *at = failed ? "" : info.range; *at; at += strcspn(at, "\n") + (strchr(at, '\n') != NULL)) {
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(at, "\n"), at);
    json_array_append_new(lines, report_string(line));
    if (!given->as_json && !given->as_dot)
      puts(printable(line).text);
  }
  json_object_set_new(document, "range", lines);
  graft_context_destroy(context);
  return failed ? GRAFT_BACKEND_ERROR : GRAFT_OK;
}

/* A model has partitions only for given shapes. */
static graft_status explain_model(job *work, runner *ran, json_t *document) {
  const options *given = work->given;
  const graft_program_info *info = &ran->info;
  GRAFT_TRY(runner_load(ran, work, given->engine, given->policy));
  const uint32_t required = info->view->input_count;
  json_object_set_new(document, "inputs", list_ports(given, "input", info->input_names, info->input_forms, required));
  json_object_set_new(document, "optional_inputs",
                      list_ports(given, "optional input", info->input_names + required, info->input_forms + required,
                                 (uint32_t)info->optional_input_count));
  json_object_set_new(document, "outputs",
                      list_ports(given, "output", info->output_names, info->output_forms, info->view->output_count));
  fflush(stdout);
  GRAFT_TRY(runner_prepare(ran, work));
  sizes_report(work, document);
  for (uint32_t i = 0; i < required && !given->as_json && !given->as_dot; i++)
    printf("%s %s = %s%s", i ? "," : "with", printable(info->input_names[i]).text,
           graft_desc_format(&work->inputs[i].desc).text, i + 1 < required ? "" : "\n");
  GRAFT_TRY(explain_range(given, ran, document));
  print_partitions(given, document, ran->prepared.view, ran->prepared.partitions, ran->prepared.partition_count);
  return GRAFT_OK;
}

static graft_status write_page(job *work, runner *ran, profile *timed, floors *found, json_t *document) {
  const options *given = work->given;
  GRAFT_TRY(runner_open(ran, work, given->engine, given->policy));
  sizes_report(work, document);
  GRAFT_TRY(runner_run(ran, work));
  progress_begin("timing %s", work->path);
  GRAFT_TRY(progress_after(profile_take(timed, ran, given->seconds)));
  progress_begin("measuring the engine");
  GRAFT_TRY(progress_after(floors_find(found, timed, ran->engine)));
  GRAFT_TRY(page_write(given->html, work, ran, timed, found));
  json_object_update_new(document, json_pack("{s:o, s:f, s:f}", "file", report_string(given->html), "ms",
                                             found->seconds * 1e3, "floor_ms", found->floor_seconds * 1e3));
  if (given->as_json)
    report_json(json_incref(document));
  else
    printf("wrote %s: %.3f ms, with a floor of %.3f ms\n", printable(given->html).text, found->seconds * 1e3,
           found->floor_seconds * 1e3);
  return GRAFT_OK;
}

static graft_status explain_as_page(job *work, runner *ran, json_t *document) {
  profile timed = {0};
  floors found = {0};
  const graft_status status = write_page(work, ran, &timed, &found, document);
  floors_free(&found);
  profile_free(&timed);
  return status;
}

int command_explain(const options *given) {
  job work = {0};
  runner ran = {0};
  json_t *document = json_object();
  graft_status status = job_open(&work, given, given->files[0]);
  if (status == GRAFT_OK)
    status = given->html  ? explain_as_page(&work, &ran, document)
             : work.graph ? explain_graph(&work, &ran, document)
                          : explain_model(&work, &ran, document);
  json_decref(document);
  runner_close(&ran);
  job_close(&work);
  return report_status(given, status);
}
