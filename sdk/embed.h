/* Files that embed.sh has put into a binary. */
#ifndef GRAFT_SDK_EMBED_H
#define GRAFT_SDK_EMBED_H

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sdk_file {
  const char *name;
  const unsigned char *data; /* a zero byte follows it */
  size_t bytes;
} sdk_file;

/* Ends with an entry without a name. */
extern const sdk_file sdk_files[];

static inline const sdk_file *sdk_file_named(const char *stem, const char *suffix) {
  const sdk_file *file = sdk_files;
  size_t length = strlen(stem);
  while (file->name && (strncmp(file->name, stem, length) != 0 || strcmp(file->name + length, suffix) != 0))
    file++;
  return file;
}

#ifdef __cplusplus
}
#endif

#endif
