/* Executables in the cache on disk. docs/formats.md has an entry's form. */
#include "base/array.h"
#include "base/disk_cache.h"
#include "core/plan/stage.h"

#include <errno.h>

static const sdk_shelf executables = {"executables", 16 << 10, digest_checksum};

typedef struct saved_head {
  uint64_t scratch_bytes, constant_bytes, pair_count;
} saved_head;

typedef struct saved_layout {
  uint64_t layout, layout_id;
  int64_t strides[GRAFT_MAX_RANK];
} saved_layout;

/* By their places among the view's tensors. */
typedef struct saved_pair {
  uint32_t input, output;
} saved_pair;

static void put_text(graft_saver *key, const char *text) {
  saver_put(key, text ? text : "", text ? strlen(text) + 1 : 1);
}

static graft_status name_entry(const saved_job *job, uint8_t *digest, sdk_disk_key *out_key) {
  const backend *owner = job->stage->owner;
  graft_saver all = {0};
  digest_of(job->key->bytes, job->key->length, digest);
  saver_put(&all, digest, DIGEST_BYTES);
  saver_put(&all, owner->file_digest, DIGEST_BYTES);
  put_text(&all, graft_version());
  put_text(&all, owner->vtable.version ? owner->vtable.version(owner->state) : NULL);
  put_text(&all, job->stage->pass->name);
  put_text(&all, job->engine->info.revision);
  for (uint32_t i = 0; i < owner->offers.option_count; i++) {
    graft_option_info option = {.size = sizeof option};
    if (option_shapes_code(&owner->offers, i) && option_describe(&owner->offers, i, &option) == GRAFT_OK)
      put_text(&all, option.value);
  }
  digest_of(all.bytes, all.length, digest);
  free(all.bytes);
  *out_key = (sdk_disk_key){&executables, job->engine->info.name, "bin", digest, DIGEST_BYTES};
  return all.has_failed ? FAIL_MEMORY() : GRAFT_OK;
}

static size_t front_bytes(const graft_view *view, size_t pair_count) {
  return (sizeof(saved_head) + view->output_count * sizeof(saved_layout) + pair_count * sizeof(saved_pair) + 15) / 16 *
         16;
}

static bool restore(const saved_job *job, const char *entry, size_t bytes, graft_executable *out_executable,
                    graft_inplace_pair **out_pairs) {
  const graft_view *view = job->args->view;
  const saved_head *head = (const saved_head *)entry;
  if (bytes < sizeof *head || head->pair_count > bytes || bytes < front_bytes(view, head->pair_count) ||
      !(*out_pairs = array_create(head->pair_count, sizeof **out_pairs)))
    return false;
  const saved_layout *layouts = (const saved_layout *)(head + 1);
  const saved_pair *pairs = (const saved_pair *)(layouts + view->output_count);
  for (size_t i = 0; i < head->pair_count; i++) {
    if (pairs[i].input >= view->tensor_count || pairs[i].output >= view->tensor_count)
      return false;
    (*out_pairs)[i] = (graft_inplace_pair){view->tensors[pairs[i].input].id, view->tensors[pairs[i].output].id};
  }
  for (uint32_t i = 0; i < view->output_count; i++) {
    graft_desc *desc = &job->args->outputs[i]->desc;
    desc->layout = (graft_layout)layouts[i].layout;
    desc->layout_id = layouts[i].layout_id;
    memcpy(desc->strides, layouts[i].strides, sizeof desc->strides);
  }
  out_executable->scratch_bytes = head->scratch_bytes;
  out_executable->constant_bytes = head->constant_bytes;
  out_executable->inplace_count = head->pair_count;
  out_executable->inplace = *out_pairs;
  const size_t front = front_bytes(view, head->pair_count);
  return job->stage->pass->load(job->stage->owner->state, job->args, entry + front, bytes - front, out_executable) ==
         GRAFT_OK;
}

bool saved_load(const saved_job *job, graft_executable *out_executable, graft_inplace_pair **out_pairs) {
  uint8_t digest[DIGEST_BYTES];
  sdk_disk_key key;
  size_t bytes;
  char *entry = name_entry(job, digest, &key) == GRAFT_OK ? sdk_disk_load(&key, &bytes) : NULL;
  const bool is_loaded = entry && restore(job, entry, bytes, out_executable, out_pairs);
  free(entry);
  return is_loaded;
}

static graft_status write_entry(const saved_job *job, const graft_executable *executable, graft_saver *entry) {
  const graft_view *view = job->args->view;
  const id_map *places = &job->stage->graph->tensor_ids;
  const saved_head head = {executable->scratch_bytes, executable->constant_bytes, executable->inplace_count};
  saver_put(entry, &head, sizeof head);
  for (uint32_t i = 0; i < view->output_count; i++) {
    const graft_desc *desc = &job->args->outputs[i]->desc;
    saved_layout layout = {desc->layout, desc->layout_id, {0}};
    memcpy(layout.strides, desc->strides, sizeof layout.strides);
    saver_put(entry, &layout, sizeof layout);
  }
  for (size_t i = 0; i < head.pair_count; i++) {
    const saved_pair pair = {(uint32_t)id_map_get(places, executable->inplace[i].input_id),
                             (uint32_t)id_map_get(places, executable->inplace[i].output_id)};
    saver_put(entry, &pair, sizeof pair);
  }
  GRAFT_TRY(saver_append(entry, (char[16]){0}, -entry->length % 16));
  error_clear();
  const graft_status status = job->stage->pass->save(executable->state, entry);
  if (status != GRAFT_OK)
    return FAIL(status, "backend %s: %s", job->stage->owner->name, error_reason());
  return entry->has_failed ? FAIL_MEMORY() : GRAFT_OK;
}

graft_status saved_store(const saved_job *job, const graft_executable *executable) {
  uint8_t digest[DIGEST_BYTES];
  sdk_disk_key key;
  graft_saver entry = {0};
  GRAFT_TRY(name_entry(job, digest, &key));
  const graft_status status = write_entry(job, executable, &entry);
  const int cause = status == GRAFT_OK ? sdk_disk_store(&key, entry.bytes, entry.length) : 0;
  free(entry.bytes);
  if (cause == EFBIG)
    return FAIL(GRAFT_INVALID_FILE, "it has %zu KiB, which is more than GRAFT_DISK_CACHE_CAPACITY or a file may have",
                entry.length >> 10);
  return cause ? FAIL(GRAFT_INVALID_FILE, "the cache's folder (GRAFT_CACHE_DIR) cannot be written: %s", strerror(cause))
               : status;
}
