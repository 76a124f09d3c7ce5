/* A model's file as messages, with the weights left where they are. */
#ifndef GRAFT_FRONTENDS_ONNX_LOAD_WIRE_H
#define GRAFT_FRONTENDS_ONNX_LOAD_WIRE_H

#include "base/arena.h"
#include "frontends/file/whole_file.h"
#include "frontends/onnx/load/schema.pb-c.h"

enum { MAX_NESTING = 16, MAX_NODES = 1000000 };

/* The messages are in the arena. */
graft_status wire_unpack(const whole_file *file, sdk_arena *memory, const Onnx__Model **out_model);

#endif
