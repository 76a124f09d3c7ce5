/* ONNX models as programs. */
#ifndef GRAFT_FRONTENDS_ONNX_READ_H
#define GRAFT_FRONTENDS_ONNX_READ_H

#include "frontends/file/whole_file.h"

/* Takes over the file, and leaves it zeroed. External weights are looked for beside `path`. */
graft_status onnx_read(whole_file *file, const char *path, graft_engine *engine, const graft_load_options *options,
                       graft_program **out_program);

#endif
