#include "core/support/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct numbers {
  uint64_t first, second;
} numbers;

/* 0 stands for a missing file or number, and for "max" and -1, which mean no limit. */
static numbers read_numbers(const char *folder, const char *name) {
  char path[PATH_MAX], text[64], *rest;
  numbers found = {0};
  FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
  if (!file)
    return found;
  if (fgets(text, sizeof text, file) && *text != '-') {
    found.first = strtoull(text, &rest, 10);
    found.second = strtoull(rest, NULL, 10);
  }
  fclose(file);
  return found;
}

static void lower(uint64_t *limit, uint64_t amount, uint64_t unit) {
  uint64_t count = amount && unit ? (amount - 1) / unit + 1 : UINT64_MAX;
  if (count < *limit)
    *limit = count;
}

static void apply_group(const char *folder, cgroup_limits *limits) {
  numbers quota = read_numbers(folder, "cpu.max");
  lower(&limits->processors, quota.first, quota.second);
  lower(&limits->processors, read_numbers(folder, "cpu.cfs_quota_us").first,
        read_numbers(folder, "cpu.cfs_period_us").first);
  lower(&limits->memory_bytes, read_numbers(folder, "memory.max").first, 1);
  lower(&limits->memory_bytes, read_numbers(folder, "memory.limit_in_bytes").first, 1);
}

/* A container may have its own group mounted as the top, and then the start of the group's path is not there. */
static void apply_hierarchy(const char *root, const char *controller, const char *group, cgroup_limits *limits) {
  char folder[PATH_MAX];
  size_t top = (size_t)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, controller);
  if (top >= sizeof folder)
    return;
  for (;; group = strchrnul(group + 1, '/')) {
    snprintf(folder + top, sizeof folder - top, "%s", group);
    if (!*group || (!strstr(group, "/..") && access(folder, F_OK) == 0))
      break;
  }
  for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
    *end = 0;
    apply_group(folder, limits);
  }
}

static bool lists(const char *controllers, const char *name) {
  for (const char *at = controllers; *at; at += strcspn(at, ","), at += *at == ',')
    if (strcspn(at, ",") == strlen(name) && strncmp(at, name, strlen(name)) == 0)
      return true;
  return false;
}

/* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
static void apply_line(const char *root, char *line, cgroup_limits *limits) {
  strsep(&line, ":");
  const char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
  if (group && (!*controllers || lists(controllers, "cpu") || lists(controllers, "memory")))
    apply_hierarchy(root, controllers, group, limits);
}

cgroup_limits cgroup_limits_of(const char *root) {
  static const char *const usual_mounts[] = {"", "cpu", "memory"};
  cgroup_limits limits = {UINT64_MAX, UINT64_MAX};
  char text[PATH_MAX];
  for (size_t i = 0; i < sizeof usual_mounts / sizeof *usual_mounts; i++)
    apply_hierarchy(root, usual_mounts[i], "", &limits);
  snprintf(text, sizeof text, "%s/proc/self/cgroup", root);
  FILE *file = fopen(text, "re");
  while (file && fgets(text, sizeof text, file))
    apply_line(root, text, &limits);
  if (file)
    fclose(file);
  return limits;
}
