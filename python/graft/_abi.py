"""The part of graft.h that the module uses."""

import ctypes
import functools
import os
from pathlib import Path

MAX_RANK = 12
CONSTANT = 1  # a tensor's property
NOT_FOUND = 9  # a status
CPU = 1  # an engine's kind
SHAPE_POLICIES = ("auto", "exact", "ranges")

# By NumPy's names; ml_dtypes provides those that it lacks.
DTYPES = {
    "float32": 1,
    "bfloat16": 2,
    "float16": 3,
    "int32": 4,
    "int64": 5,
    "int8": 6,
    "uint8": 7,
    "bool": 8,
    "float8_e5m2": 9,
    "float8_e4m3fn": 10,
    "int4": 11,
    "uint4": 12,
    "float64": 13,
    "int16": 14,
    "uint16": 15,
    "uint32": 16,
    "uint64": 17,
}


class Desc(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint64),
        ("dtype", ctypes.c_int),
        ("property", ctypes.c_int),
        ("layout", ctypes.c_int),
        ("rank", ctypes.c_int32),
        ("dims", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * MAX_RANK),
        ("layout_id", ctypes.c_uint64),
    )


class EngineInfo(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("kind", ctypes.c_int))


class View(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("node_count", ctypes.c_uint32),
        ("tensor_count", ctypes.c_uint32),
        ("input_count", ctypes.c_uint32),
        ("output_count", ctypes.c_uint32),
        ("nodes", ctypes.c_void_p),
        ("tensors", ctypes.POINTER(Desc)),
        ("inputs", ctypes.POINTER(ctypes.c_uint32)),
        ("outputs", ctypes.POINTER(ctypes.c_uint32)),
    )


class ProgramInfo(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("view", ctypes.POINTER(View)),
        ("input_names", ctypes.POINTER(ctypes.c_char_p)),
        ("output_names", ctypes.POINTER(ctypes.c_char_p)),
        ("partition_count", ctypes.c_size_t),
        ("partitions", ctypes.c_void_p),
        ("input_forms", ctypes.POINTER(ctypes.c_char_p)),
        ("output_forms", ctypes.POINTER(ctypes.c_char_p)),
        ("optional_input_count", ctypes.c_size_t),
        ("metadata_count", ctypes.c_size_t),
        ("metadata_keys", ctypes.POINTER(ctypes.c_char_p)),
        ("metadata_values", ctypes.POINTER(ctypes.c_char_p)),
    )


class ThreadPool(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("rest", ctypes.c_void_p * 5))


class EngineOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("allocator", ctypes.c_void_p),
        ("pool", ctypes.POINTER(ThreadPool)),
        ("thread_count", ctypes.c_size_t),
        ("has_no_fallback", ctypes.c_bool),
    )


class ExternalData(ctypes.Structure):
    _fields_ = (("location", ctypes.c_char_p), ("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("policy", ctypes.c_int),
        ("content", ctypes.c_char_p),
        ("content_bytes", ctypes.c_size_t),
        ("external", ctypes.POINTER(ExternalData)),
        ("external_count", ctypes.c_size_t),
        ("borrows_external", ctypes.c_bool),
        ("keeps_unused_rows", ctypes.c_bool),
    )


ShouldStop = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)


class RunOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("user", ctypes.c_void_p),
        ("timeout_seconds", ctypes.c_double),
        ("should_stop", ShouldStop),
        ("place_output", ctypes.c_void_p),
    )


def library_path() -> str:
    """That of GRAFT_LIBRARY, or the package's own, or else the name under which the system finds an installed one."""
    own = Path(__file__).parent / "lib" / "libgraft.so.0"
    return os.environ.get("GRAFT_LIBRARY") or (str(own) if own.exists() else own.name)


@functools.cache
def library() -> ctypes.CDLL:
    """ctypes releases the interpreter lock during each call."""
    api = ctypes.CDLL(library_path())
    for call in api.graft_last_error, api.graft_status_name, api.graft_math_mode_name, api.graft_version:
        call.restype = ctypes.c_char_p
    api.graft_context_select_outputs.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
    api.graft_desc_dense.restype = Desc
    api.graft_desc_dense.argtypes = (ctypes.c_uint64, ctypes.c_int, ctypes.c_int32, ctypes.c_void_p)
    for bind in api.graft_context_bind, api.graft_program_bind:
        bind.argtypes = (ctypes.c_void_p, ctypes.c_char_p, Desc, ctypes.c_void_p)
    api.graft_context_seed.argtypes = (ctypes.c_void_p, ctypes.c_uint64)
    api.graft_context_bind_sequence.argtypes = (
        ctypes.c_void_p,
        ctypes.c_char_p,
        ctypes.c_size_t,
        *[ctypes.c_void_p] * 2,
    )
    api.graft_context_output_sequence.argtypes = (
        ctypes.c_void_p,
        ctypes.c_char_p,
        ctypes.c_size_t,
        *[ctypes.c_void_p] * 3,
    )
    return api
