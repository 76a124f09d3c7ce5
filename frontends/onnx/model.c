#include "frontends/onnx/read.h"

graft_status onnx_read(whole_file *file, const char *path, graft_engine *engine, graft_policy policy,
                       graft_program **out_program) {
  (void)file, (void)path, (void)engine, (void)policy, (void)out_program;
  return graft_fail(GRAFT_UNSUPPORTED, "ONNX models cannot be read");
}
