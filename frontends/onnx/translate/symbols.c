/* The lengths that vary: which there are, how far each may go, and what they turn out to be. */
#include "frontends/onnx/translate/dims.h"

#include <stdio.h>

/* Ranges are never narrower than those that end at these sizes. */
enum { LEAST_BATCH = 4, LEAST_LENGTH = 16, LEAST_CACHE = 256, LARGEST_SIZE = 1 << 24 };

static bool is_part(const region *where) {
  return where != &where->owner->whole;
}

static const char *name_of(const region *where, uint32_t input, int number) {
  const Onnx__Shape *shape = is_part(where) ? NULL : declared_shape(where->owner->inputs[input]->type);
  return shape && (size_t)number < shape->n_dims ? text_of(shape->dims[number]->symbol) : "";
}

static bool may_vary(const region *where, const source_input *given, uint32_t input, int number) {
  const graft_desc *declared = &where->source.ports[input];
  return sdk_bits(given->desc.dtype) >= 8 &&
         (number >= FIRST_ELEMENT || declared->rank < 0 || declared->dims[number] < 0);
}

/* Sizes share a symbol if they have one name and are equal for now. Those of a part have no names, and need only vary.
 */
static int find(const symbol_table *self, const region *where, const source_input *given, uint32_t input, int number) {
  const char *name = name_of(where, input, number);
  const int64_t size = source_input_size(&given->desc, given->data, number);
  const bool varies = given->varying_sizes >> number & 1;
  for (int i = 0; i < self->count && may_vary(where, given, input, number); i++) {
    const bool is_alike = is_part(where) || number >= FIRST_ELEMENT
                              ? varies
                              : is(self->symbols[i].name, name) && (*name || self->symbols[i].place.number == number);
    if (is_alike && self->actuals[i] == size)
      return i;
  }
  return -1;
}

int symbol_at(const translator *t, uint32_t input, int number) {
  return find(t->symbols, t->region, &t->inputs[input], input, number);
}

static int64_t power_of_two_from(int64_t size) {
  return INT64_C(1) << (64 - __builtin_clzll((uint64_t)size - 1));
}

/* The sizes above `below` up to `most`. */
typedef struct bucket {
  int64_t below, most;
} bucket;

/* Buckets end at the lengths that a slow backend prefers, as far as those are at least `least`, and then double. */
static bucket bucket_of(const graft_pass *slow, int64_t size, int64_t least) {
  bucket found = {0, 0};
  for (size_t i = 0; slow && i < slow->length_count && found.most < size; i++)
    if (slow->lengths[i] >= least)
      found = (bucket){found.most, slow->lengths[i]};
  while (found.most < size)
    found = (bucket){found.most, found.most ? 2 * found.most : least};
  return found;
}

/* They do not depend on the sizes that came before, so that each process finds the executables of another. */
static void set_wide_range(source_symbol *place, int64_t size, const graft_pass *slow, bool is_batch) {
  const bucket found =
      is_batch ? bucket_of(NULL, size, LEAST_BATCH) : bucket_of(slow, size, slow->length_count ? 0 : LEAST_LENGTH);
  place->most = found.most;
  place->least = sdk_max(found.below + 1, 2);
}

/* Where padding costs time, a range is an eighth to a quarter of its sizes. Counts that follow from values scatter more
 * than a caller's lengths, so a part's ranges reach further down. */
static void set_range(source_symbol *place, int64_t size, bool is_padding_cheap, bool scatters) {
  const int64_t least = place->number || scatters ? LEAST_LENGTH : LEAST_BATCH,
                whole = power_of_two_from(sdk_max(size, least));
  const int64_t step = !is_padding_cheap ? sdk_max(whole / 8, least / 2) : whole > least ? whole / 2 : whole;
  place->most = sdk_round_up(size, step);
  place->least = sdk_max(is_padding_cheap && scatters ? whole / 16 : place->most - step + 1, 2);
}

static void add(symbol_table *self, const region *where, const source_request *request, uint32_t input, int number) {
  const int64_t size = source_input_size(&request->inputs[input].desc, request->inputs[input].data, number);
  symbol *added = &self->symbols[self->count];
  *added = (symbol){{input, number, size, size}, name_of(where, input, number), {.constant = size}, false, NULL};
  if (size >= 2 && size <= LARGEST_SIZE) {
    added->meaning = symbolic_symbol(self->count);
    if (request->slow_pass)
      set_wide_range(&added->place, size, request->slow_pass,
                     !number && request->inputs[input].desc.rank > 1 && !is_part(where));
    else
      set_range(&added->place, size, request->is_padding_cheap, is_part(where));
  }
  self->actuals[self->count] = size;
  self->capacities[self->count++] = added->place.most;
}

void symbols_find(symbol_table *self, const region *where, const source_request *request) {
  self->count = 0;
  for (uint32_t i = 0; i < where->source.input_count; i++) {
    const source_input *given = &request->inputs[i];
    for (int number = 0; given->varying_sizes >> number && self->count < MOST_SYMBOLS; number++)
      if (given->varying_sizes >> number & 1 && may_vary(where, given, i, number) &&
          find(self, where, given, i, number) < 0)
        add(self, where, request, i, number);
  }
}

unsigned symbols_free(const symbol_table *self) {
  unsigned found = 0;
  for (int i = 0; i < self->count; i++)
    found |= symbolic_symbols(&self->symbols[i].meaning);
  return found;
}

void symbols_start_attempt(symbol_table *self) {
  self->has_changed = false;
  for (int i = 0; i < self->count; i++) {
    self->least[i] = self->symbols[i].place.least;
    self->most[i] = self->symbols[i].place.most;
  }
}

static void define(symbol_table *self, int number, const symbolic *meaning) {
  for (int i = 0; i < self->count; i++) {
    symbolic *other = &self->symbols[i].meaning;
    *other = symbolic_substitute(other, number, meaning);
    if (other->is_too_large)
      *other = (symbolic){.constant = self->actuals[i]};
  }
  self->has_changed = true;
}

void symbols_pin(symbol_table *self, unsigned symbols, const onnx_node *node) {
  for (int i = 0; i < self->count; i++)
    if (symbols >> i & 1) {
      define(self, i, &(symbolic){.constant = self->actuals[i]});
      self->symbols[i].pinned_by = node;
    }
}

void pin(translator *t, unsigned symbols) {
  symbols_pin(t->symbols, symbols, t->node);
  longjmp(t->failure, 1);
}

/* A mask's length is the sum of the past and the new tokens. The other way round it would be a difference, whose
 * capacity does not follow from theirs. */
void equate(translator *t, const symbolic *difference) {
  for (int i = 0; i < t->symbols->count; i++)
    for (int sign = -1; sign <= 1; sign += 2) {
      const symbolic alone = symbolic_symbol(i), rest = symbolic_add(&alone, sign, difference);
      if (rest.is_too_large || !rest.term_count || symbolic_symbols(&rest) >> i & 1 || !symbolic_rises(&rest) ||
          rest.constant < 0)
        continue;
      define(t->symbols, i, &rest);
      longjmp(t->failure, 1);
    }
  pin(t, symbolic_symbols(difference));
}

/* With the added rows it is the end of a bucket, so that graphs for different numbers of those share the memory. */
void settle_cache_capacity(translator *t, dim rows, dim added) {
  symbol_table *table = t->symbols;
  const int number = __builtin_ctz(symbolic_symbols(&rows.formula->terms));
  const symbolic alone = symbolic_symbol(number);
  symbol *length = &table->symbols[number];
  if (length->is_cache_length || !symbolic_equal(&alone, &rows.formula->terms) ||
      (added.formula && symbolic_symbols(&added.formula->terms) >> number & 1))
    return;
  const int64_t more = capacity_of(t, added);
  const bucket whole = bucket_of(t->request->slow_pass, sdk_max(actual(rows) + more, 1), LEAST_CACHE);
  length->is_cache_length = table->has_changed = true;
  length->place.most = table->capacities[number] = whole.most - more;
  length->place.least = sdk_max(whole.below - more + 1, 2);
  longjmp(t->failure, 1);
}

static void describe(const translator *t, int number, char *text, size_t room) {
  const symbol_table *table = t->symbols;
  const symbol *self = &table->symbols[number];
  char name[160];
  if (*self->name)
    snprintf(name, sizeof name, "%.100s", self->name);
  else
    snprintf(name, sizeof name, "%s %d of %.100s", self->place.number < FIRST_ELEMENT ? "axis" : "element",
             self->place.number % FIRST_ELEMENT, t->region->source.names[self->place.input]);
  if ((symbols_free(table) & ~t->read_symbols) >> number & 1)
    snprintf(text, room, "%s: any, as nothing reads it\n", name);
  else if (symbols_free(table) >> number & 1)
    snprintf(text, room, "%s: a range from %" PRId64 " to %" PRId64 "\n", name, table->least[number],
             table->most[number]);
  else if (self->meaning.term_count)
    snprintf(text, room, "%s: follows from the others\n", name);
  else if (self->pinned_by)
    snprintf(text, room, "%s: pinned to %" PRId64 " by node \"%.100s\" (%.60s)\n", name, table->actuals[number],
             self->pinned_by->name, text_of(self->pinned_by->proto->type));
  else
    snprintf(text, room, "%s: pinned to %" PRId64 "%s\n", name, table->actuals[number],
             table->actuals[number] < 2 ? ", as 0 and 1 are compiled apart" : "");
}

void symbols_export(const translator *t, source_range *range) {
  const symbol_table *table = t->symbols;
  range->symbol_count = (uint32_t)table->count;
  for (int i = 0; i < table->count; i++) {
    const size_t used = strlen(range->text);
    const bool is_bounded = (symbols_free(table) & t->read_symbols) >> i & 1;
    range->symbols[i] = table->symbols[i].place;
    range->symbols[i].least = is_bounded ? table->least[i] : 0;
    range->symbols[i].most = is_bounded ? table->most[i] : INT64_MAX;
    describe(t, i, range->text + used, sizeof range->text - used);
    for (char *at = range->text + used; *at && at[1]; at++) /* a name may have line breaks */
      if (*at == '\n')
        *at = ' ';
  }
}
