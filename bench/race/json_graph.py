"""Layers as the ops of oneDNN Graph, which graft shares."""

import json
import math
from dataclasses import dataclass
from typing import Any

from layers import Activation, Mask, Value, slid

STEP = 0.02  # of quantized activations


@dataclass
class Op:
    kind: str
    inputs: list[Value]
    output: Value
    attributes: dict[str, Any]


@dataclass
class Source:
    """An input of the graph. Its random values lie within `spread` of `centre`."""

    is_constant: bool
    centre: float
    spread: float


class JsonGraph:
    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.sources: dict[Value, Source] = {}
        self.lowers_integers = False
        self._masks: dict[tuple[int, ...], Value] = {}

    def _value(self, dtype: str, shape: tuple[int, ...]) -> Value:
        return Value(len(self.ops) + len(self.sources) + 1, shape, dtype)

    def _source(self, dtype: str, shape: tuple[int, ...], source: Source) -> Value:
        made = self._value(dtype, shape)
        self.sources[made] = source
        return made

    def _constant(self, dtype: str, shape: tuple[int, ...], centre: float = 0, spread: float = 0.1) -> Value:
        return self._source(dtype, shape, Source(True, centre, spread))

    def _op(self, kind: str, *inputs: Value, to: tuple[int, ...] = (), dtype: str = "", **attributes: Any) -> Value:
        output = self._value(dtype or inputs[0].dtype, to or inputs[0].shape)
        self.ops.append(Op(kind, list(inputs), output, attributes))
        return output

    def _real(self, x: Value) -> Value:
        return self._op("Dequantize", x, dtype="f32", scales=[STEP], zps=[0]) if x.dtype == "u8" else x

    def _weights(self, x: Value, shape: tuple[int, ...], axis: int) -> Value:
        """`axis` has the output's channels. Bytes use half their range, beyond which oneDNN saturates without VNNI."""
        spread = math.sqrt(3 * shape[axis] / math.prod(shape))
        if x.dtype != "u8":
            return self._constant(x.dtype, shape, spread=spread)
        per_channel: dict[str, Any] = {"qtype": "per_channel", "axis": axis, "scales": [spread / 127] * shape[axis]}
        return self._op(
            "Dequantize", self._constant("s8", shape, spread=63), dtype="f32", zps=[0] * shape[axis], **per_channel
        )

    def input(self, dtype: str, *shape: int) -> Value:
        return self._source(dtype, shape, Source(False, 64, 64) if dtype == "u8" else Source(False, 0, 1))

    def dense(self, x: Value, columns: int, has_bias: bool = True) -> Value:
        data, weights = self._real(x), self._weights(x, (x.shape[-1], columns), 1)
        bias = [self._constant(data.dtype, (columns,))] if has_bias else []
        return self._op("MatMul", data, weights, *bias, to=(*x.shape[:-1], columns))

    def dense_of_4_bits(self, x: Value, columns: int, group: int) -> Value:
        depth = x.shape[-1]
        scale, groups = 0.2 / math.sqrt(depth), (depth // group, columns)
        parts = self._constant("u4", (depth, columns)), self._constant("f32", groups, scale, scale / 2)
        zero_points, self.lowers_integers = self._constant("u8", groups, 8, 1), True
        weights = self._op(
            "DynamicDequantize", *parts, zero_points, dtype="f32", qtype="per_group", group_shape=[group, 1]
        )
        return self._op("MatMul", x, weights, to=(*x.shape[:-1], columns))

    def convolve(self, x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
        data, weights = self._real(x), self._weights(x, (channels, x.shape[1] // groups, kernel, kernel), 0)
        form: dict[str, Any] = window(kernel, stride) | {"dilations": [1, 1], "groups": groups, "weights_format": "OIX"}
        bias = self._constant(data.dtype, (channels,))
        return self._op("Convolution", data, weights, bias, to=slid(x.shape, kernel, stride, channels), **form)

    def max_pool(self, x: Value, kernel: int, stride: int) -> Value:
        shape = slid(x.shape, kernel, stride, x.shape[1])
        return self._op("MaxPool", self._real(x), to=shape, kernel=[kernel] * 2, **window(kernel, stride))

    def activate(self, x: Value, kind: Activation) -> Value:
        if kind == "silu":
            return self.multiply(x, self._op("Sigmoid", x))
        if kind == "relu6":
            return self._op("Clamp", x, min=0.0, max=6.0)
        return self._op("ReLU" if kind == "relu" else "GELU", x)

    def add(self, a: Value, b: Value) -> Value:
        return self._op("Add", a, self._real(b))

    def multiply(self, a: Value, b: Value) -> Value:
        return self._op("Multiply", a, b)

    def normalise(self, x: Value) -> Value:
        gamma, beta = self._constant("f32", x.shape[-1:], 1), self._constant("f32", x.shape[-1:])
        return self._op("LayerNorm", x, gamma, beta, keep_stats=False, begin_norm_axis=-1)

    def quantize(self, x: Value) -> Value:
        return self._op("Quantize", x, dtype="u8", scales=[STEP], zps=[0])

    def reshape(self, x: Value, *shape: int) -> Value:
        return self._op("StaticReshape", x, to=shape, shape=list(shape), special_zero=False)

    def transpose(self, x: Value, *order: int) -> Value:
        return self._op("StaticTranspose", x, to=tuple(x.shape[axis] for axis in order), order=list(order))

    def attend(self, queries: Value, keys: Value, values: Value, mask: Mask) -> Value:
        rank, length = len(queries.shape), keys.shape[-2]
        scores = self._op("MatMul", queries, keys, to=(*queries.shape[:-1], length), dtype="f32", transpose_b=True)
        scores = self._op("Divide", scores, self._constant(queries.dtype, (1,), math.sqrt(keys.shape[-1]), 0))
        if mask == "added":
            shape = (1,) * (rank - 1) + (length,)
            self._masks[shape] = self._masks.get(shape) or self.input(queries.dtype, *shape)
            scores = self.add(scores, self._masks[shape])
        else:
            rows, columns = (self._op("GenIndex", scores, dtype="s32", axis=axis) for axis in (rank - 2, rank - 1))
            lowest = self._source(scores.dtype, (1,), Source(False, -math.inf, 0))
            is_seen = self._op("GreaterEqual", rows, columns, dtype="boolean")
            scores = self._op("Select", is_seen, scores, lowest, dtype=scores.dtype)
        return self._op("MatMul", self._op("SoftMax", scores, dtype=values.dtype, axis=-1), values, to=queries.shape)

    def is_constant(self, tensor: Value) -> bool:
        return tensor in self.sources and self.sources[tensor].is_constant

    def strides(self, tensor: Value) -> list[int]:
        """Images have their channels last in memory."""
        is_image = (
            len(tensor.shape) == 4 and not self.is_constant(tensor) and any(op.kind == "Convolution" for op in self.ops)
        )
        order = (0, 2, 3, 1) if is_image else range(len(tensor.shape))
        return [math.prod(tensor.shape[inner] for inner in order[order.index(axis) + 1 :]) for axis in sorted(order)]

    def text(self) -> str:
        def port(tensor: Value) -> dict[str, Any]:
            kind = "constant" if self.is_constant(tensor) else "variable"
            layout = {"shape": tensor.shape, "stride": self.strides(tensor), "layout_type": "strided"}
            return {"id": tensor.number, "dtype": tensor.dtype, "property_type": kind} | layout

        ops = [
            {
                "id": op.output.number,
                "kind": op.kind,
                "attrs": {name: {"value": value} for name, value in op.attributes.items()},
                "inputs": [port(each) for each in op.inputs],
                "outputs": [port(op.output)],
            }
            for op in self.ops
        ]
        return json.dumps({"fpmath_mode_apply_to_int": self.lowers_integers, "graph": ops})


def window(kernel: int, stride: int) -> dict[str, Any]:
    pads = [kernel // 2] * 2
    return {"data_format": "NCX", "strides": [stride] * 2, "pads_begin": pads, "pads_end": pads}
