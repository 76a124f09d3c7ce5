"""Runs a JsonGraph on any library that has oneDNN Graph's C ABI: oneDNN itself, or graft's drop-in."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from json_graph import JsonGraph, Op, Source
from layers import Unsupported, Value

# The numbers of oneDNN 3.13's enums.
KINDS = {
    "Add": 2,
    "Clamp": 10,
    "Convolution": 13,
    "Dequantize": 19,
    "Divide": 20,
    "DynamicDequantize": 21,
    "GELU": 27,
    "GenIndex": 84,
    "GreaterEqual": 85,
    "LayerNorm": 33,
    "MatMul": 39,
    "MaxPool": 41,
    "Multiply": 46,
    "Quantize": 49,
    "ReLU": 58,
    "Select": 81,
    "Sigmoid": 62,
    "SoftMax": 64,
    "StaticReshape": 72,
    "StaticTranspose": 73,
}
ATTRIBUTES = {
    "axis": 0x30,
    "begin_norm_axis": 0x31,
    "data_format": 0x83,
    "dilations": 0x41,
    "group_shape": 0x4E,
    "groups": 0x32,
    "keep_stats": 0x62,
    "kernel": 0x43,
    "max": 0x4,
    "min": 0x5,
    "order": 0x44,
    "pads_begin": 0x46,
    "pads_end": 0x47,
    "qtype": 0x85,
    "scales": 0x20,
    "shape": 0x48,
    "special_zero": 0x64,
    "strides": 0x4B,
    "transpose_b": 0x66,
    "weights_format": 0x87,
    "zps": 0x4D,
}
TYPES = {"bf16": 2, "f32": 3, "s32": 4, "s8": 5, "u8": 6, "boolean": 8, "u4": 12}
CPU, FUSION, IN_ORDER, STRICT, ANY_LAYOUT, STRIDED, VARIABLE, CONSTANT = 1, 1, 1, 0, 1, 2, 1, 2
NUMPY_TYPES = {"bf16": ml_dtypes.bfloat16, "f32": np.float32, "s8": np.int8, "u8": np.uint8}

Handle = ctypes.c_void_p
Size = ctypes.c_size_t
Sizes = ctypes.c_int64 * 12


class Desc(ctypes.Structure):
    _fields_ = [
        ("id", Size),
        ("rank", ctypes.c_int),
        ("dims", Sizes),
        ("dtype", ctypes.c_int),
        ("property", ctypes.c_int),
        ("layout", ctypes.c_int),
        ("strides", Sizes),
    ]


def aligned_bytes(count: int) -> NDArray[np.uint8]:
    memory = np.zeros(count + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:count]


def random_bytes(tensor: Value, source: Source) -> NDArray[np.uint8]:
    generator = np.random.default_rng(tensor.number)
    if tensor.dtype == "u4":
        return generator.integers(0, 256, math.prod(tensor.shape) // 2, np.uint8)
    values = source.centre + source.spread * (2 * generator.random(math.prod(tensor.shape), np.float32) - 1)
    return values.astype(NUMPY_TYPES[tensor.dtype]).view(np.uint8)


def array_of(items: Sequence[Any], item_type: Any = Handle) -> Any:
    return (item_type * len(items))(*items)


class Session:
    """A graph's compiled partitions and their tensors. Nothing is freed, as a process has only one."""

    def __init__(self, path: str, graph: JsonGraph) -> None:
        self.library, self.graph, self.result = ctypes.CDLL(path), graph, graph.ops[-1].output
        self.descs: dict[int, Desc] = {}
        self.memory: dict[int, NDArray[np.uint8]] = {}
        self.call("graph_set_constant_tensor_cache_capacity", CPU, Size(1 << 14))
        self.engine = self.create("engine_create", CPU, Size(0))
        self.stream = self.create("stream_create", self.engine, IN_ORDER)
        self.steps = [self.compile(each) for each in self.partition()]

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, f"dnnl_{name}")(*arguments):
            raise RuntimeError(f"dnnl_{name} gave the status {status}")

    def create(self, name: str, *arguments: Any) -> Handle:
        made = Handle()
        self.call(name, ctypes.byref(made), *arguments)
        return made

    def describe(self, tensor: Value) -> Any:
        """The library may choose the layout of all that is neither an input nor the result."""
        strides = Sizes(*self.graph.strides(tensor))
        kind = CONSTANT if self.graph.is_constant(tensor) else VARIABLE
        desc = Desc(tensor.number, len(tensor.shape), Sizes(*tensor.shape), TYPES[tensor.dtype], kind, STRIDED, strides)
        desc.layout = STRIDED if tensor in self.graph.sources or tensor == self.result else ANY_LAYOUT
        return ctypes.byref(self.descs.setdefault(tensor.number, desc))

    def set_attribute(self, op: Handle, name: str, value: Any) -> None:
        if isinstance(value, str):
            self.call("graph_op_set_attr_str", op, ATTRIBUTES[name], value.encode(), Size(len(value)))
            return
        items = value if isinstance(value, list) else [value]
        types = {bool: ("bool", ctypes.c_uint8), int: ("s64", ctypes.c_int64), float: ("f32", ctypes.c_float)}
        suffix, item_type = types[type(items[0])]
        self.call(f"graph_op_set_attr_{suffix}", op, ATTRIBUTES[name], array_of(items, item_type), Size(len(items)))

    def make_op(self, op: Op) -> Handle:
        made = self.create("graph_op_create", Size(op.output.number), KINDS[op.kind], op.kind.encode())
        for tensor in op.inputs:
            self.call("graph_op_add_input", made, self.describe(tensor))
        self.call("graph_op_add_output", made, self.describe(op.output))
        for name, value in op.attributes.items():
            self.set_attribute(made, name, value)
        return made

    def partition(self) -> list[Handle]:
        whole, count = self.create("graph_graph_create", CPU), Size()
        self.call("graph_graph_set_fpmath_mode", whole, STRICT, self.graph.lowers_integers)
        for op in self.graph.ops:
            self.call("graph_add_op", whole, self.make_op(op))
        self.call("graph_graph_finalize", whole)
        self.call("graph_graph_filter", whole, FUSION)
        self.call("graph_graph_get_partition_num", whole, ctypes.byref(count))
        found = (Handle * count.value)()
        self.call("graph_graph_get_partitions", whole, count, found)
        return [Handle(each) for each in found]

    def ports(self, partition: Handle, side: str) -> list[Desc]:
        count = Size()
        self.call(f"graph_partition_get_{side}_ports_num", partition, ctypes.byref(count))
        found = (Desc * count.value)()
        self.call(f"graph_partition_get_{side}_ports", partition, count, found)
        return [self.descs[each.id] for each in found]

    def tensor(self, desc: Desc) -> Handle:
        if desc.id not in self.memory:
            count = Size()
            self.call("graph_logical_tensor_get_mem_size", ctypes.byref(desc), ctypes.byref(count))
            self.memory[desc.id] = aligned_bytes(count.value)
        return self.create(
            "graph_tensor_create", ctypes.byref(desc), self.engine, Handle(self.memory[desc.id].ctypes.data)
        )

    def compile(self, partition: Handle) -> tuple[Any, ...]:
        is_supported = ctypes.c_uint8()
        self.call("graph_partition_is_supported", partition, ctypes.byref(is_supported))
        if not is_supported.value:
            raise Unsupported
        sides = self.ports(partition, "input"), self.ports(partition, "output")
        compiled = self.create("graph_compiled_partition_create", partition)
        self.call("graph_partition_compile", partition, compiled, *counted(sides, ctypes.addressof), self.engine)
        for desc in sides[1]:
            self.call("graph_compiled_partition_query_logical_tensor", compiled, Size(desc.id), ctypes.byref(desc))
        return compiled, self.stream, *counted(sides, self.tensor)

    def fill(self) -> None:
        for tensor, source in self.graph.sources.items():
            self.memory[tensor.number][:] = random_bytes(tensor, source)

    def run(self) -> Any:
        for step in self.steps:
            self.call("graph_compiled_partition_execute", *step)
        self.call("stream_wait", self.stream)
        return self.memory[self.result.number].view(NUMPY_TYPES[self.result.dtype])


def counted(sides: Sequence[list[Desc]], pointer_of: Callable[[Desc], Any]) -> list[Any]:
    """For the inputs and then the outputs: their number, and an array of a pointer for each."""
    return [part for side in sides for part in (Size(len(side)), array_of([pointer_of(desc) for desc in side]))]
