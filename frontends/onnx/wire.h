/* A model's file as messages, with the weights left where they are. */
#ifndef GRAFT_FRONTENDS_ONNX_WIRE_H
#define GRAFT_FRONTENDS_ONNX_WIRE_H

#include "frontends/file.h"
#include "frontends/onnx/fields.pb-c.h"
#include "sdk/pool.h"

enum { MAX_NESTING = 16, MAX_NODES = 1000000 };

/* The messages are in the pool. */
graft_status wire_unpack(const whole_file *file, sdk_pool *memory, const Onnx__Model **out_model);

#endif
