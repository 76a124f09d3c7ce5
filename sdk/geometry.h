/* What a backend with kernels of its own needs of the SDK: shapes, number formats, and ops' geometry and traits. */
#ifndef GRAFT_SDK_GEOMETRY_H
#define GRAFT_SDK_GEOMETRY_H

#include "base/geometry.h"
#include "base/number.h"
#include "base/traits.h"

#endif
