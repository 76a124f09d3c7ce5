#include "cli/page.h"

#include "base/os/staged_file.h"
#include "base/traits.h"
#include "sdk/embed.h"

#include <inttypes.h>
#include <math.h>

enum { COLOURS = 6, LONGEST_PERIOD = 256, LEAST_FOLDED = 4 };

typedef struct page {
  FILE *file;
  const profile *timed;
  const floors *found;
  const char *backends[COLOURS];
  double longest; /* of the rows as they are shown */
} page;

static void put_text(const page *self, const char *given) {
  const printable_text safe = printable(given);
  for (const char *at = safe.text; *at; at++)
    fprintf(self->file, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
}

/* The form is markup in which each $ stands for the next of the texts. */
static void put(const page *self, const char *form, const char *const *texts) {
  for (; *form; form++)
    if (*form == '$')
      put_text(self, *texts++);
    else
      fputc(*form, self->file);
}
#define PUT(form, ...) put(self, form, (const char *const[]){__VA_ARGS__})

static int colour_of(page *self, const char *backend) {
  int at = 0;
  while (at < COLOURS - 1 && self->backends[at] && strcmp(self->backends[at], backend) != 0)
    at++;
  self->backends[at] = backend;
  return at;
}

static void put_head(page *self, const job *work, const runner *ran) {
  const rates *rate = &self->found->measured;
  graft_engine_info engine = {.size = sizeof engine};
  graft_engine_describe(ran->engine, &engine);
  PUT("<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<title>graft: $</title>\n",
      work->path);
  fprintf(self->file, "<style>\n%s</style>\n", (const char *)sdk_file_named("page", ".css")->data);
  PUT("<h1>$</h1>\n", work->path);
  fprintf(self->file,
          "<p><b>%.3g ms</b> in %zu kernels. Their floor is <b>%.3g ms</b>, or %.0f%% of that.</p>\n<p class=dim>",
          self->found->seconds * 1e3, self->found->count, self->found->floor_seconds * 1e3,
          100 * self->found->floor_seconds / fmax(self->found->seconds, 1e-12));
  PUT("A kernel's floor is the time of its products or of its data, at the best rates that were measured on $",
      engine.device_name);
  fprintf(self->file, " with %u threads: %.0f Gop/s in f32, ", engine.thread_count, rate->float_operations * 1e-9);
  if (rate->byte_operations != rate->float_operations)
    fprintf(self->file, "%.0f in bytes, ", rate->byte_operations * 1e-9);
  fprintf(self->file,
          "%.0f GB/s for weights and %.0f GB/s from the cache. One that beats that, as Winograd does, has its own "
          "time.</p>\n",
          rate->memory_bytes * 1e-9, rate->cache_bytes * 1e-9);
  fprintf(self->file, "<details%s><summary>Inputs</summary><ul>\n", ran->info.view->input_count <= 6 ? " open" : "");
  for (uint32_t i = 0; i < ran->info.view->input_count; i++)
    PUT("<li><code>$</code> $\n", ran->info.input_names[i], graft_desc_format(&work->inputs[i].desc).text);
  fputs("</ul></details>\n", self->file);
  if (json_object_size(work->guessed))
    PUT("<p class=dim>Guessed sizes, which <code>--shape NAME=N</code> changes: $</p>\n",
        sizes_guessed_text(work).text);
}

static void put_backends(page *self) {
  const profile *timed = self->timed;
  fputs("<h2>Backends</h2>\n<table><tr><th class=kernel>backend<th>why it has these ops<th class=number>partitions"
        "<th class=number>ops<th class=number>ms\n",
        self->file);
  json_t *seen = json_object();
  for (const partition_profile *first = timed->partitions; first < timed->partitions + timed->count; first++) {
    size_t partitions = 0, ops = 0, declines = 0;
    double seconds = 0;
    if (json_object_get(seen, first->info.backend) || json_object_set_nocheck(seen, first->info.backend, json_true()))
      continue;
    for (const partition_profile *each = first; each < timed->partitions + timed->count; each++)
      if (strcmp(each->info.backend, first->info.backend) == 0) {
        partitions++;
        ops += each->info.view->node_count;
        declines += each->info.decline_count;
        seconds += each->times.median;
      }
    fprintf(self->file, "<tr class=b%d>", colour_of(self, first->info.backend));
    PUT("<td><b>$</b><td>$$", first->info.backend,
        declines ? "Backends before it declined them; each op below has their reasons."
                 : "It is the first in the order of backends to take them.",
        first->info.falls_back ? " They fall back to the CPU, with copies." : "");
    fprintf(self->file, "<td class=number>%zu<td class=number>%zu<td class=number>%.3f\n", partitions, ops,
            seconds * 1e3);
  }
  json_decref(seen);
  fputs("</table>\n", self->file);
}

/* The op after which a kernel is best called: its heaviest, or else its last. */
static const graft_node *main_op(const kernel_row *row) {
  const graft_node *found = row->op_count ? row->ops[row->op_count - 1] : NULL;
  for (size_t i = row->op_count; i-- > 0;)
    if (sdk_has(row->ops[i], SDK_MULTIPLIES) ||
        (sdk_has(found, SDK_ONLY_MOVES) && !sdk_has(row->ops[i], SDK_ONLY_MOVES)))
      found = row->ops[i];
  return found;
}

static void put_op(const page *self, const graft_partition_info *owner, const graft_node *node) {
  PUT("<li>$ <code>$</code> <small>$</small>", node->kind, node->name,
      node->output_count ? graft_desc_format(&owner->view->tensors[node->outputs[0]]).text : "");
  for (size_t i = 0; i < owner->decline_count; i++)
    if (owner->declines[i].op_id == node->id)
      PUT("<div class=declined>$ declined: $</div>", owner->declines[i].backend, owner->declines[i].reason);
}

/* It stands for so many rows, a period apart. */
static void put_row(page *self, const kernel_row *row, size_t repeats, size_t period) {
  const graft_node *named = main_op(row);
  double seconds = 0, floor_seconds = 0;
  for (size_t i = 0; i < repeats; i++) {
    seconds += row[i * period].seconds;
    floor_seconds += row[i * period].floor_seconds;
  }
  self->longest = fmax(self->longest, seconds);
  if (!self->file)
    return;
  fprintf(self->file, "<tr class=b%d>", colour_of(self, row->owner->info.backend));
  PUT("<td><code>$</code><td><details><summary>$ <code>$</code>", row->name, named ? named->kind : "",
      named ? named->name : "");
  if (row->op_count > 1)
    fprintf(self->file, " <small>and %zu more</small>", row->op_count - 1);
  fputs("</summary>", self->file);
  for (const kernel_row *each = row; each < row + repeats * period; each += period) {
    fprintf(self->file, "<p class=dim>%.3f ms in partition %td, ", each->seconds * 1e3,
            each->owner - self->timed->partitions);
    PUT("on $, by its pattern $</p><ul>", each->owner->info.backend, each->owner->info.pattern);
    for (size_t i = 0; i < each->op_count; i++)
      put_op(self, &each->owner->info, each->ops[i]);
    fputs("</ul>", self->file);
  }
  fprintf(self->file,
          "</details><td class=number>%.3f<td class=number>%.3f<td class=share>"
          "<div class=bar style='width:%.1f%%'><div style='width:%.1f%%'></div></div>\n",
          seconds * 1e3, floor_seconds * 1e3, 100 * seconds / fmax(self->longest, 1e-12),
          100 * floor_seconds / fmax(seconds, 1e-12));
}

static bool are_alike(const kernel_row *a, const kernel_row *b) {
  return strcmp(a->name, b->name) == 0 && strcmp(a->owner->info.backend, b->owner->info.backend) == 0 &&
         a->float_operations == b->float_operations && a->byte_operations == b->byte_operations &&
         (!a->op_count || !b->op_count || strcmp(main_op(a)->kind, main_op(b)->kind) == 0);
}

/* The period whose repeats hide the most rows from here on. Gives their number, which is 1 if none pays. */
static size_t find_repeats(const kernel_row *rows, size_t count, size_t *out_period) {
  size_t best = 1;
  *out_period = 1;
  for (size_t period = 1; period <= LONGEST_PERIOD && 2 * period <= count; period++) {
    size_t length = period;
    while (length < count && are_alike(&rows[length - period], &rows[length]))
      length++;
    const size_t repeats = length / period;
    if (repeats * period >= LEAST_FOLDED && (repeats - 1) * period > (best - 1) * *out_period) {
      best = repeats;
      *out_period = period;
    }
  }
  return best;
}

/* Without a file, this only finds the longest row. */
static void put_rows(page *self) {
  const floors *found = self->found;
  for (size_t at = 0, period, repeats; at < found->count; at += period * repeats) {
    repeats = find_repeats(found->rows + at, found->count - at, &period);
    if (repeats > 1 && self->file)
      fprintf(
          self->file,
          "<tbody class=repeat><tr><th colspan=5>The next %zu repeat%s %zu times <small>(with their sums)</small>\n",
          period, period > 1 ? "" : "s", repeats);
    for (size_t i = 0; i < period; i++)
      put_row(self, &found->rows[at + i], repeats, period);
    if (repeats > 1 && self->file)
      fputs("</tbody>\n", self->file);
  }
}

graft_status page_write(const char *path, const job *work, const runner *ran, const profile *timed,
                        const floors *found) {
  staged_file staged = {0};
  page self = {.timed = timed, .found = found};
  put_rows(&self);
  graft_status status = staged_file_open(&staged, path, FOLLOW_LINK, graft_fail);
  if (status == GRAFT_OK) {
    self.file = staged.stream;
    put_head(&self, work, ran);
    put_backends(&self);
    fputs("<h2>Kernels, in their order</h2>\n<table><tr><th class=kernel>kernel<th>ops<th class=number>ms"
          "<th class=number>floor<th class=share>\n",
          self.file);
    put_rows(&self);
    fputs("</table>\n</html>\n", self.file);
    status = staged_file_close(&staged);
  }
  if (status == GRAFT_OK)
    status = staged_files_commit(&staged, 1);
  staged_file_discard(&staged);
  return status;
}
