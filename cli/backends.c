/* graft backends */
#include "cli/cli.h"

#include <inttypes.h>

static json_t *describe_devices(size_t index, const graft_backend_info *info) {
  json_t *devices = json_array();
  for (uint32_t i = 0; i < info->device_count; i++) {
    graft_device_info device = {.size = sizeof device};
    if (graft_backend_describe_device(index, i, &device) == GRAFT_OK)
      json_array_append_new(devices, json_pack("{s:o, s:I, s:b}", "name", report_string(device.name), "memory_bytes",
                                               (json_int_t)device.memory_bytes, "software", device.is_software));
  }
  return devices;
}

static json_t *describe_options(size_t index, const graft_backend_info *info) {
  json_t *list = json_array();
  for (uint32_t i = 0; i < info->option_count; i++) {
    graft_option_info option = {.size = sizeof option};
    if (graft_backend_describe_option(index, i, &option) == GRAFT_OK)
      json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:o}", "name", report_string(option.name), "value",
                                            report_string(option.value), "variable", report_string(option.variable),
                                            "purpose", report_string(option.purpose)));
  }
  return list;
}

static const char *text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static void print_backend(const graft_backend_info *info, const json_t *devices, const json_t *settings) {
  char abi[32], where[32] = "host";
  snprintf(abi, sizeof abi, "%u.%u", info->abi_major, info->abi_minor);
  if (!(info->engine_kinds & GRAFT_ENGINE_CPU))
    snprintf(where, sizeof where, "%u", info->device_count);
  printf("%-12s %8d  %-4s %-8s %s\n", info->name, info->priority, abi, where, info->file);
  if (info->summary[0])
    printf("  %s\n", info->summary);
  for (size_t i = 0; i < json_array_size(devices); i++) {
    const json_t *device = json_array_get(devices, i);
    printf("  %s:%zu  %s, %lld MiB%s\n", info->name, i, json_string_value(json_object_get(device, "name")),
           json_integer_value(json_object_get(device, "memory_bytes")) >> 20,
           json_is_true(json_object_get(device, "software")) ? " (software)" : "");
  }
  for (size_t i = 0; i < json_array_size(settings); i++) {
    const json_t *option = json_array_get(settings, i);
    printf("  option %s=%s (%s): %s\n", text(option, "name"), text(option, "value"), text(option, "variable"),
           text(option, "purpose"));
  }
}

static void list_backend(const options *given, size_t index, json_t *used, json_t *skipped) {
  graft_backend_info info = {.size = sizeof info};
  if (graft_backend_describe(index, &info) != GRAFT_OK)
    return;
  json_t *entry = json_pack("{s:o, s:o}", "name", report_string(info.name), "file", report_string(info.file));
  json_array_append_new(info.skip_reason ? skipped : used, entry);
  if (info.skip_reason) {
    json_object_set_new(entry, "reason", report_string(info.skip_reason));
    return;
  }
  json_object_update_new(entry, json_pack("{s:i, s:o, s:b, s:o, s:o}", "priority", info.priority, "abi",
                                          json_sprintf("%u.%u", info.abi_major, info.abi_minor), "host",
                                          (info.engine_kinds & GRAFT_ENGINE_CPU) != 0, "devices",
                                          describe_devices(index, &info), "summary", report_string(info.summary)));
  json_object_set_new(entry, "options", describe_options(index, &info));
  if (!given->as_json)
    print_backend(&info, json_object_get(entry, "devices"), json_object_get(entry, "options"));
}

int command_backends(const options *given) {
  size_t count = 0;
  json_t *used = json_array(), *skipped = json_array();
  graft_backend_count(&count);
  if (!given->as_json)
    printf("%-12s %8s  %-4s %-8s %s\n", "NAME", "PRIORITY", "ABI", "DEVICES", "FILE");
  for (size_t i = 0; i < count; i++)
    list_backend(given, i, used, skipped);
  for (size_t i = 0; i < json_array_size(skipped) && !given->as_json; i++)
    printf("%sskipped %s: %s\n", i ? "" : "\n", json_string_value(json_object_get(json_array_get(skipped, i), "file")),
           json_string_value(json_object_get(json_array_get(skipped, i), "reason")));
  json_t *document = json_pack("{s:o, s:o}", "backends", used, "skipped", skipped);
  graft_status status = graft_backend_count(&count); /* again, for its message */
  if (status != GRAFT_OK)
    json_object_set_new(document, "error", report_string(graft_last_error()));
  if (given->as_json)
    report_json(json_incref(document));
  json_decref(document);
  return report_status(&(options){.as_json = false}, status);
}
