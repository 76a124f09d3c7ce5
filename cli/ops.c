/* graft ops */
#include "cli/cli.h"

/* Adds an engine's answers to the table, [kind][engine] = list of types. */
static graft_status ask_engine(const char *spec, json_t *table) {
  graft_engine *engine;
  GRAFT_TRY(graft_engine_open(spec, &engine));
  graft_status failure = GRAFT_OK;
  const char *kind;
  for (size_t i = 0; failure == GRAFT_OK && (kind = graft_op_kind_name(i)); i++) {
    json_t *types = json_array();
    if (!json_object_get(table, kind))
      json_object_set_new(table, kind, json_object());
    json_object_set_new_nocheck(json_object_get(table, kind), spec, types);
    for (graft_dtype dtype = GRAFT_F32; failure == GRAFT_OK && graft_dtype_bits(dtype); dtype++) {
      graft_status status = graft_engine_query_op(engine, kind, dtype);
      if (status == GRAFT_OK)
        json_array_append_new(types, json_string(graft_dtype_name(dtype)));
      else if (status != GRAFT_UNSUPPORTED && status != GRAFT_INVALID_TYPE)
        failure = status;
    }
  }
  graft_engine_destroy(engine);
  return failure;
}

static graft_status ask_backends(json_t *table) {
  size_t count;
  GRAFT_TRY(graft_backend_count(&count));
  for (size_t i = 0; i < count; i++) {
    graft_backend_info info = {.size = sizeof info};
    GRAFT_TRY(graft_backend_describe(i, &info));
    bool has_engine = info.device_count || (info.engine_kinds & GRAFT_ENGINE_CPU);
    if (!info.skip_reason && has_engine && info.priority > GRAFT_PRIORITY_UNSUPPORTED)
      GRAFT_TRY(ask_engine(info.name, table));
  }
  return GRAFT_OK;
}

static void print_table(json_t *table) {
  const char *kind, *engine;
  json_t *row, *types;
  printf("%-29s %-12s %s\n", "OP", "BACKEND", "TYPES");
  json_object_foreach (table, kind, row) {
    json_object_foreach (row, engine, types) {
      printf("%-29s %-12s%s", kind, engine, json_array_size(types) ? "" : " -");
      for (size_t i = 0; i < json_array_size(types); i++)
        printf(" %s", json_string_value(json_array_get(types, i)));
      putchar('\n');
    }
  }
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(a, b);
}

static graft_status list_onnx_ops(const options *given) {
  size_t count = 0;
  while (graft_onnx_op_name(count, NULL))
    count++;
  char(*names)[96] = calloc(count + 1, sizeof *names);
  if (!names)
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    const char *domain, *type = graft_onnx_op_name(i, &domain);
    snprintf(names[i], sizeof *names, "%s%s%s", domain, *domain ? "." : "", type);
  }
  qsort(names, count, sizeof *names, compare_texts);
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++)
    if (given->as_json)
      json_array_append_new(list, json_string(names[i]));
    else
      puts(names[i]);
  if (given->as_json)
    report_json(json_pack("{s:O}", "onnx_ops", list));
  json_decref(list);
  free(names);
  return GRAFT_OK;
}

int command_ops(const options *given) {
  if (given->of_onnx)
    return report_status(given, list_onnx_ops(given));
  json_t *table = json_object();
  graft_status status = given->engine ? ask_engine(given->engine, table) : ask_backends(table);
  if (status == GRAFT_OK && given->as_json)
    report_json(json_pack("{s:O}", "ops", table));
  else if (status == GRAFT_OK)
    print_table(table);
  json_decref(table);
  return report_status(given, status);
}
