/* Guarded memory, and judging what a kernel has left in it. */
#include "tests/kernels/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATTERN = 0xff }; /* as a float it is NaN, so reading it shows too */

typedef struct mapping {
  struct mapping *next;
  size_t bytes, margin; /* the bytes between this and the data */
} mapping;

typedef struct expectation {
  enum { UNTOUCHED, ANYTHING, NEAR } kind;
  double right, allowed;
} expectation;

static mapping *mappings;
static output *outputs;

void *room(int64_t count, size_t item_bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t bytes = (size_t)count * item_bytes, usable = (bytes / page + 2) * page;
  char *start = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) != 0)
    abort();
  mapping *added = memset(start, PATTERN, usable);
  *added = (mapping){mappings, usable + page, usable - bytes - sizeof *added};
  mappings = added;
  return start + usable - bytes;
}

void *whole_numbers(graft_dtype dtype, int64_t count, int low, int high) {
  void *data = room(sdk_ceil_div(count * sdk_bits(dtype), 8), 1);
  for (int64_t i = 0; i < count; i++)
    sdk_store(dtype, data, i, (double)random_within(low, high));
  return data;
}

float *real_numbers(int64_t count, double low, double high) {
  float *data = room(count, sizeof *data);
  for (int64_t i = 0; i < count; i++)
    data[i] = (float)(low + (high - low) * (double)random_within(0, 1 << 24) * 0x1p-24);
  return data;
}

static output *output_from(graft_dtype dtype, int64_t count, const void *before) {
  output *self = room(1, sizeof *self);
  size_t bytes = sdk_bits(dtype) / 8;
  *self = (output){dtype, memcpy(room(count, bytes), before, (size_t)count * bytes), before, count, NULL, outputs};
  self->elements = memset(room(count, sizeof(expectation)), 0, (size_t)count * sizeof(expectation));
  return outputs = self;
}

output *new_output(graft_dtype dtype, int64_t count) {
  return output_from(dtype, count, room(count, sdk_bits(dtype) / 8));
}

output *filled_output(int64_t count) {
  return output_from(GRAFT_F32, count, whole_numbers(GRAFT_F32, count, -4, 4));
}

void expect(output *self, int64_t index, double right, double allowed) {
  int64_t rounded = 0;
  sdk_store(self->dtype, &rounded, 0, right);
  self->elements[index] = (expectation){NEAR, sdk_load(self->dtype, &rounded, 0), allowed};
}

void allow_padding(output *self, int64_t start, int64_t count) {
  for (int64_t i = count; i < sdk_round_up(count, cpu.lanes); i++)
    self->elements[start + i].kind = ANYTHING;
}

void expect_number(double found, double right, double allowed) {
  output *single = new_output(GRAFT_F32, 1);
  sdk_store(GRAFT_F32, single->data, 0, found);
  expect(single, 0, right, allowed);
}

static bool is_as_expected(const output *self) {
  const size_t bytes = sdk_bits(self->dtype) / 8;
  for (int64_t i = 0; i < self->count; i++) {
    const expectation *each = &self->elements[i];
    const double found = sdk_load(self->dtype, self->data, i);
    const bool is_near =
        found == each->right || fabs(found - each->right) <= each->allowed || (isnan(found) && isnan(each->right));
    if (each->kind == NEAR && !is_near)
      printf("element %" PRId64 " is %.9g, not %.9g within %.2g: ", i, found, each->right, each->allowed);
    else if (each->kind == UNTOUCHED &&
             memcmp((char *)self->data + i * bytes, (const char *)self->before + i * bytes, bytes) != 0)
      printf("element %" PRId64 " is not the kernel's to write: ", i);
    else
      continue;
    return false;
  }
  return true;
}

static bool has_clean_margin(const mapping *self) {
  for (size_t i = 0; i < self->margin; i++)
    if (((const unsigned char *)(self + 1))[i] != PATTERN) {
      printf("a byte %zu before a buffer was written: ", self->margin - i);
      return false;
    }
  return true;
}

bool end_trial(bool judges) {
  bool is_right = true;
  for (; outputs; outputs = outputs->next)
    is_right = is_right && (!judges || is_as_expected(outputs));
  for (mapping *next; mappings; mappings = next) {
    is_right = is_right && has_clean_margin(mappings);
    next = mappings->next;
    munmap(mappings, mappings->bytes);
  }
  return is_right;
}
