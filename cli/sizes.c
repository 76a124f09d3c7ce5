/* The sizes of a model's open axes. Their names are symbols, or expressions such as "past + length". What the given
 * sizes do not settle is guessed, a symbol at a time. */
#include "cli/job.h"

#include <ctype.h>

enum { NAME_BYTES = 200, LARGEST = 1 << 30 };

typedef struct axis_name {
  char text[NAME_BYTES];
} axis_name;

/* From a form such as "s64[batch,3]". An axis without a name gets that of its input. */
static axis_name name_of(const graft_program_info *info, uint32_t input, int axis) {
  axis_name name;
  const char *form = info->input_forms[input];
  form += strcspn(form, "[");
  for (int i = 0; i < axis && *form; i++)
    form += 1 + strcspn(form + 1, ",]");
  form += *form != 0;
  snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(form, ",]"), form);
  if (!*name.text || strcmp(name.text, "?") == 0 || strcmp(name.text, "...") == 0)
    snprintf(name.text, sizeof name.text, "%.150s[%d]", info->input_names[input], axis);
  return name;
}

static size_t word_length(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]) || text[length] == '_')
    length++;
  return length;
}

/* As constant + factor * unknown, where that is the first symbol without a size. */
typedef struct linear {
  double constant, factor;
  char unknown[NAME_BYTES];
  bool has_others;
} linear;

/* Of a sum of products. Any other text is one symbol. */
static linear evaluate(const json_t *sizes, const char *text) {
  linear sum = {0};
  double term = 1;
  int unknowns = 0;
  for (const char *at = text + strspn(text, " "); word_length(at);) {
    char word[NAME_BYTES];
    snprintf(word, sizeof word, "%.*s", (int)word_length(at), at);
    const json_t *known = json_object_get(sizes, word);
    if (known || !word[strspn(word, "0123456789")]) {
      term *= known ? (double)json_integer_value(known) : strtod(word, NULL);
    } else {
      sum.has_others |= unknowns++ || (*sum.unknown && strcmp(sum.unknown, word) != 0);
      if (!*sum.unknown)
        memcpy(sum.unknown, word, sizeof word);
    }
    at += strlen(word) + strspn(at + strlen(word), " ");
    if (*at != '*') {
      *(unknowns ? &sum.factor : &sum.constant) += term;
      term = *at == '-' ? -1 : 1;
      unknowns = 0;
    }
    if (!*at)
      return sum;
    if (!strchr("+-*", *at))
      break;
    at += 1 + strspn(at + 1, " ");
  }
  const json_t *known = json_object_get(sizes, text);
  sum = (linear){(double)json_integer_value(known), !known, "", false};
  snprintf(sum.unknown, sizeof sum.unknown, "%s", known ? "" : text);
  return sum;
}

static bool is_symbol(const job *work, const graft_program_info *info, const char *word) {
  for (uint32_t i = 0; i < work->input_count; i++)
    for (int axis = 0; axis < info->view->tensors[info->view->inputs[i]].rank; axis++) {
      const axis_name name = name_of(info, i, axis);
      for (const char *at = name.text; *at; at += word_length(at) + !word_length(at))
        if (strcmp(name.text, word) == 0 || (word_length(at) == strlen(word) && strncmp(at, word, strlen(word)) == 0))
          return true;
    }
  return false;
}

/* ONNX Runtime's exporters write total_X for past_X + X. */
static linear size_of_axis(const job *work, const graft_program_info *info, const json_t *sizes, const char *name) {
  char sum[2 * NAME_BYTES + 8];
  const char *stem = strncmp(name, "total_", strlen("total_")) == 0 ? name + strlen("total_") : "";
  snprintf(sum, sizeof sum, "past_%s", stem);
  if (!*stem || !is_symbol(work, info, sum) || !is_symbol(work, info, stem))
    return evaluate(sizes, name);
  snprintf(sum, sizeof sum, "%s+past_%s", stem, stem);
  return evaluate(sizes, sum);
}

static bool is_size(double number) {
  return number >= 0 && number <= LARGEST && number == (double)(int64_t)number;
}

/* Goes over all axes once, and tells whether that has settled a symbol. */
static bool solve(job *work, const graft_program_info *info, json_t *sizes) {
  bool has_found = false;
  for (uint32_t i = 0; i < work->input_count; i++)
    for (int axis = 0; axis < work->inputs[i].desc.rank; axis++) {
      const axis_name name = name_of(info, i, axis);
      int64_t *size = &work->inputs[i].desc.dims[axis];
      if (*size < 0 && json_object_get(sizes, name.text))
        *size = json_integer_value(json_object_get(sizes, name.text));
      const linear sum = size_of_axis(work, info, sizes, name.text);
      const double solution = sum.factor ? ((double)*size - sum.constant) / sum.factor : -1;
      if (*size < 0 && !*sum.unknown)
        *size = is_size(sum.constant) ? (int64_t)sum.constant : 1;
      else if (*size >= 0 && *sum.unknown && !sum.has_others && is_size(solution))
        has_found |= json_object_set_new_nocheck(sizes, sum.unknown, json_integer((json_int_t)solution)) == 0;
    }
  return has_found;
}

static int64_t guess(const char *name, const graft_desc *desc, int axis, guess_kind kind) {
  const bool is_image = desc->rank >= 4 && (desc->dims[1] < 0 || desc->dims[1] == 1 || desc->dims[1] == 3 ||
                                            desc->dims[desc->rank - 1] == 3);
  if (kind == GUESS_ONES || strcasestr(name, "batch"))
    return 1;
  if (strcasestr(name, "past"))
    return kind == GUESS_USUAL ? 0 : 16;
  if (strcasestr(name, "channel") || (is_image && axis == 1 && desc->dims[desc->rank - 1] != 3))
    return 3;
  if (strcasestr(name, "height") || strcasestr(name, "width") || (is_image && axis && !strcasestr(name, "seq")))
    return desc->rank > 4 ? 32 : kind == GUESS_USUAL ? 224 : 256;
  if (!axis && desc->rank > 1 && !strcasestr(name, "seq") && !strcasestr(name, "len"))
    return 1;
  if (strcasestr(name, "sample") || (desc->rank <= 2 && desc->dtype == GRAFT_F32 && kind != GUESS_USUAL))
    return 16000; /* a second of sound */
  return kind == GUESS_USUAL && desc->rank < 5 ? 128 : 16;
}

static bool guess_next(job *work, const graft_program_info *info, json_t *sizes, guess_kind kind) {
  for (uint32_t i = 0; i < work->input_count; i++)
    for (int axis = 0; axis < work->inputs[i].desc.rank && job_input_is_random(&work->inputs[i]); axis++) {
      if (work->inputs[i].desc.dims[axis] >= 0)
        continue;
      const linear sum = size_of_axis(work, info, sizes, name_of(info, i, axis).text);
      json_t *size = json_integer(guess(sum.unknown, &work->inputs[i].desc, axis, kind));
      if (!*sum.unknown)
        work->inputs[i].desc.dims[axis] = is_size(sum.constant) ? (int64_t)sum.constant : 1;
      const bool is_set = *sum.unknown && json_object_set_nocheck(sizes, sum.unknown, size) == 0;
      if (is_set)
        json_object_set(work->guessed, sum.unknown, size);
      json_decref(size);
      return is_set || !*sum.unknown;
    }
  return false;
}

graft_status sizes_give(const job *work, const graft_program_info *info, json_t *sizes, const char *name,
                        int64_t size) {
  if (!is_symbol(work, info, name))
    return GRAFT_NOT_FOUND;
  return json_object_set_new_nocheck(sizes, name, json_integer(size)) == 0 ? GRAFT_OK : FAIL_MEMORY();
}

void sizes_settle(job *work, const graft_program_info *info, json_t *sizes, guess_kind kind) {
  json_object_clear(work->guessed);
  while (solve(work, info, sizes) || guess_next(work, info, sizes, kind))
    continue;
}

printable_text sizes_guessed_text(const job *work) {
  char text[600] = "";
  const char *name;
  const json_t *size;
  json_object_foreach (work->guessed, name, size)
    snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s=%lld", *text ? ", " : "", name,
             json_integer_value(size));
  return printable(text);
}

void sizes_report(const job *work, json_t *document) {
  json_object_set(document, "guessed_sizes", work->guessed);
  if (json_object_size(work->guessed) && !work->given->as_json && !work->given->as_dot)
    printf("guessed sizes, which --shape NAME=N changes: %s\n", sizes_guessed_text(work).text);
}
