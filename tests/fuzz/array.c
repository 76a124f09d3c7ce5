/* For libFuzzer: reads a .npy file for a tensor of each type. */
#include "cli/npy.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  for (graft_dtype dtype = GRAFT_F32; bytes && graft_dtype_bits(dtype); dtype++) {
    FILE *file = fmemopen((void *)data, bytes, "rb");
    graft_desc desc = {.dtype = dtype};
    void *array = NULL;
    if (!file)
      abort();
    npy_read_stream(file, bytes, &desc, &array);
    free(array);
    fclose(file);
  }
  return 0;
}
