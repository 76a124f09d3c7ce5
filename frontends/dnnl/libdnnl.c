/* Living beside a real libdnnl. Its memory and primitives work only on its own engines and streams, so it makes them,
 * and this library keeps a record for each. */
#include "frontends/dnnl/bridge.h"

#include <dlfcn.h>
#include <search.h>

/* Behind this library in the search order, or else where a dlopen() of the program's has put it. */
static void *find_library(void) {
  Dl_info found;
  void *primitive = dlsym(RTLD_NEXT, "dnnl_memory_create");
  void *library =
      dlopen(primitive && dladdr(primitive, &found) ? found.dli_fname : "libdnnl.so.3", RTLD_LAZY | RTLD_NOLOAD);
  return library && dlsym(library, "dnnl_memory_create") ? library : NULL; /* a link may give this library that name */
}

void *libdnnl_symbol(const char *name) {
  static void *_Atomic library;
  if (!library)
    library = find_library();
  return library ? dlsym(library, name) : NULL;
}

/* Its objects start with the address of a table of functions, which is even where a tag is odd. */
bool is_libdnnl_handle(const void *handle) {
  return handle && *(const uint32_t *)handle % 2 == 0 && *(const void *const *)handle;
}

static mutex lock;
static void *records;

static int compare_handles(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const handle_record *)left)->native, b = (uintptr_t)((const handle_record *)right)->native;
  return (a > b) - (a < b);
}

void *record_find(const void *native) {
  mutex_lock(&lock);
  void *const *place = tfind(&(handle_record){.native = (void *)native}, &records, compare_handles);
  void *found = place ? *place : NULL;
  mutex_unlock(&lock);
  return found;
}

void *record_add(handle_record *record) {
  mutex_lock(&lock);
  void *const *place = tsearch(record, &records, compare_handles);
  void *found = place ? *place : NULL;
  mutex_unlock(&lock);
  return found;
}

void record_remove(const handle_record *record) {
  mutex_lock(&lock);
  tdelete(record, &records, compare_handles);
  mutex_unlock(&lock);
}
