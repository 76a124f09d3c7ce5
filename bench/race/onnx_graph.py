"""Layers as an ONNX model, in the form that its runtimes expect: channels first, quantization around each op."""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from json_graph import STEP
from layers import Activation, Mask, Unsupported, Value, slid


class OnnxGraph:
    """ONNX Runtime has no bf16 on a CPU. With `takes_bf16`, such a model is f32, for a runtime that lowers it."""

    def __init__(self, takes_bf16: bool) -> None:
        self.takes_bf16, self.is_bf16 = takes_bf16, False
        self.feeds: dict[str, NDArray[Any]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._random, self._count = np.random.default_rng(1), 0

    def _value(self, shape: tuple[int, ...], dtype: str = "f32") -> Value:
        self._count += 1
        return Value(self._count, shape, dtype)

    def _uniform(self, spread: float, *shape: int) -> NDArray[np.float32]:
        return np.float32(spread) * (2 * self._random.random(shape, np.float32) - 1)

    def _constant(self, data: Any) -> Value:
        made = self._value(np.shape(data))
        self._weights.append(numpy_helper.from_array(np.asarray(data), name_of(made)))
        return made

    def _node(
        self, kind: str, *inputs: Value, to: tuple[int, ...] = (), dtype: str = "f32", **attributes: Any
    ) -> Value:
        made = self._value(to or inputs[0].shape, dtype)
        self._nodes.append(helper.make_node(kind, [name_of(each) for each in inputs], [name_of(made)], **attributes))
        return made

    def _step(self) -> tuple[Value, Value]:
        return self._constant(np.float32(STEP)), self._constant(np.uint8(0))

    def _real(self, x: Value) -> Value:
        return self._node("DequantizeLinear", x, *self._step()) if x.dtype == "u8" else x

    def _operands(self, x: Value, shape: tuple[int, ...], axis: int) -> tuple[Value, Value, Value]:
        """The data, the weights with the output's channels along `axis`, and the bias."""
        spread, count = math.sqrt(3 * shape[axis] / math.prod(shape)), shape[axis]
        if x.dtype != "u8":
            return x, self._constant(self._uniform(spread, *shape)), self._constant(self._uniform(0.1, count))
        scales = np.full(count, spread / 127, np.float32)
        weights = self._uniform(63, *shape).astype(np.int8), scales, np.zeros(count, np.int8)
        bias = self._uniform(999, count).astype(np.int32), scales * np.float32(STEP), np.zeros(count, np.int32)
        return (
            self._real(x),
            self._node("DequantizeLinear", *map(self._constant, weights), axis=axis),
            self._node("DequantizeLinear", *map(self._constant, bias), axis=0),
        )

    def input(self, dtype: str, *shape: int) -> Value:
        if dtype == "bf16" and not self.takes_bf16:
            raise Unsupported
        self.is_bf16 |= dtype == "bf16"
        made = self._value(shape, "u8" if dtype == "u8" else "f32")
        data = self._uniform(1, *shape)
        self.feeds[name_of(made)] = (64 + 64 * data).astype(np.uint8) if dtype == "u8" else data
        return made

    def dense(self, x: Value, columns: int, has_bias: bool = True) -> Value:
        data, weights, bias = self._operands(x, (x.shape[-1], columns), 1)
        if has_bias and len(x.shape) == 2:
            return self._node("Gemm", data, weights, bias, to=(x.shape[0], columns))
        product = self._node("MatMul", data, weights, to=(*x.shape[:-1], columns))
        return self.add(product, bias) if has_bias else product

    def dense_of_4_bits(self, x: Value, columns: int, group: int) -> Value:
        depth = x.shape[-1]
        weights = self._random.integers(0, 256, (columns, depth // group, group // 2), np.uint8)
        scales = np.full(columns * depth // group, 0.2 / math.sqrt(depth), np.float32)
        zero_points = np.full(columns * math.ceil(depth / group / 2), 0x78, np.uint8)
        parts = map(self._constant, (weights, scales, zero_points))
        form: dict[str, Any] = {"domain": "com.microsoft", "K": depth, "N": columns, "bits": 4, "block_size": group}
        return self._node("MatMulNBits", x, *parts, to=(*x.shape[:-1], columns), **form)

    def convolve(self, x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
        operands = self._operands(x, (channels, x.shape[1] // groups, kernel, kernel), 0)
        shape = slid(x.shape, kernel, stride, channels)
        return self._node("Conv", *operands, to=shape, group=groups, **window(kernel, stride))

    def max_pool(self, x: Value, kernel: int, stride: int) -> Value:
        shape = slid(x.shape, kernel, stride, x.shape[1])
        return self._node("MaxPool", self._real(x), to=shape, **window(kernel, stride))

    def activate(self, x: Value, kind: Activation) -> Value:
        if kind == "silu":
            return self.multiply(x, self._node("Sigmoid", x))
        if kind == "relu6":
            return self._node("Clip", x, self._constant(np.float32(0)), self._constant(np.float32(6)))
        return self._node("Relu" if kind == "relu" else "Gelu", x)

    def add(self, a: Value, b: Value) -> Value:
        """A sum of bytes gets both its terms as bytes, which is the form that these runtimes fuse."""
        if b.dtype == "u8":
            halfway = self._constant(np.float32(STEP)), self._constant(np.uint8(128))
            a = self._node("DequantizeLinear", self._node("QuantizeLinear", a, *halfway), *halfway)
        return self._node("Add", a, self._real(b))

    def multiply(self, a: Value, b: Value) -> Value:
        return self._node("Mul", a, b)

    def normalise(self, x: Value) -> Value:
        gamma, beta = (self._constant(centre + self._uniform(0.1, x.shape[-1])) for centre in (1, 0))
        return self._node("LayerNormalization", x, gamma, beta)

    def quantize(self, x: Value) -> Value:
        return self._node("QuantizeLinear", x, *self._step(), dtype="u8")

    def reshape(self, x: Value, *shape: int) -> Value:
        return self._node("Reshape", x, self._constant(shape), to=shape)

    def transpose(self, x: Value, *order: int) -> Value:
        return self._node("Transpose", x, to=tuple(x.shape[axis] for axis in order), perm=order)

    def attend(self, queries: Value, keys: Value, values: Value, mask: Mask) -> Value:
        rank, length = len(queries.shape), keys.shape[-2]
        turned = self.transpose(keys, *range(rank - 2), rank - 1, rank - 2)
        scores = self._node("MatMul", queries, turned, to=(*queries.shape[:-1], length))
        scores = self._node("Div", scores, self._constant(np.float32(math.sqrt(keys.shape[-1]))))
        if mask == "added":
            added = self.input("f32", *(1,) * (rank - 1), length)
        else:
            added = self._constant(np.triu(np.full((length, length), -np.inf, np.float32), 1))
        return self._node("MatMul", self._node("Softmax", self.add(scores, added)), values, to=queries.shape)

    def model(self, result: Value) -> bytes:
        port = helper.make_tensor_value_info
        inputs = [
            port(name, helper.np_dtype_to_tensor_dtype(data.dtype), data.shape) for name, data in self.feeds.items()
        ]
        output = port(name_of(result), onnx.TensorProto.UINT8 if result.dtype == "u8" else onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "workload", inputs, [output], self._weights)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def name_of(tensor: Value) -> str:
    return f"t{tensor.number}"


def window(kernel: int, stride: int) -> dict[str, Any]:
    return {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
