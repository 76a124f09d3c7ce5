"""Random models against ONNX Runtime, each at several batch sizes. The values are small whole numbers, so that all ops
but the last are exact in any order of summing, and need no tolerance. GRAFT_RANDOM_MODELS sets how many are tried."""

import itertools
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graft
from conftest import open_peer

BATCHES = [2, 5, 1, 2]
LARGEST = 2048  # f16 holds every whole number up to this
MOST_ELEMENTS = 20000
GROUPS = 10
NUMBERS = itertools.count()
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]


class Sketch:
    """A growing model. Each step is a method that is given a tensor's name and its shape past the batch."""

    def __init__(self, seed):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], []
        shape = [self.pick(1, 2, 3, 4, 7, 9, 16, 17) for _ in range(self.pick(1, 2, 3, 3))]
        self.feeds = [{"x": self.whole(batch, *shape)} for batch in BATCHES]
        self.shapes = {"x": shape}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def whole(self, *shape):
        return self.random.integers(-3, 4, shape).astype(np.float32)

    def axis(self, shape):
        return int(self.random.integers(1, 1 + len(shape)))

    def node(self, kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.weight(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"t{next(NUMBERS)}"], **attributes))
        return self.nodes[-1].output[0]

    def weight(self, data):
        self.weights.append(numpy_helper.from_array(np.asarray(data), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def partner(self, shape):
        if self.pick(True, False):
            return self.pick(*(name for name, other in self.shapes.items() if other == shape))
        return self.whole(*(self.pick(size, size, 1) for size in shape[self.axis(shape) - 1 :]))

    def model(self, outputs):
        port = helper.make_tensor_value_info
        x = port("x", onnx.TensorProto.FLOAT, ["batch", *self.shapes["x"]])
        results = [port(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", [x], results, self.weights)
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=10).SerializeToString()

    def grow(self):
        """Takes the step back if its result is too large to stay exact."""
        x, counts = self.pick(*list(self.shapes)[-3:]), (len(self.nodes), len(self.weights))
        y = self.pick(*STEPS)(self, x, self.shapes[x])
        peer = open_peer(self.model([y])) if y else None
        values = [peer.run(None, feed)[0] for feed in self.feeds] if y else []
        if values and all(0 < each.size <= MOST_ELEMENTS and np.abs(each).max() <= LARGEST for each in values):
            self.shapes[y] = list(values[0].shape[1:])
        else:
            del self.nodes[counts[0] :], self.weights[counts[1] :]

    def unary(self, x, _):
        return self.node(self.pick("Abs", "Neg", "Relu", "Sign", "Identity"), x)

    def binary(self, x, shape):
        return self.node(self.pick("Add", "Sub", "Mul", "Max", "Min"), x, self.partner(shape))

    def choose(self, x, shape):
        test = self.node(self.pick("Less", "Equal", "GreaterOrEqual"), x, self.partner(shape))
        return self.node("Where", test, self.partner(shape), x)

    def in_another_type(self, x, _):
        cast = self.node(
            "Cast", x, to=self.pick(onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.FLOAT16)
        )
        return self.node("Cast", self.node(self.pick("Abs", "Neg"), cast), to=onnx.TensorProto.FLOAT)

    def transpose(self, x, shape):
        return self.node("Transpose", x, perm=[0, *(1 + self.random.permutation(len(shape)))])

    def reshape(self, x, shape):
        return self.node("Reshape", x, [0, *self.pick([-1], shape[::-1], [shape[0], -1], [1, -1, shape[-1]])])

    def slice(self, x, shape):
        step = self.pick(1, 2, -1, -3)
        first, end = (self.pick(0, 1, -2), self.pick(99, -1)) if step > 0 else (self.pick(-1, 2), -99)
        return self.node("Slice", x, [first], [end], [self.axis(shape)], [step])

    def join(self, x, shape):
        other = self.pick(*(name for name, each in self.shapes.items() if each == shape))
        return self.node("Concat", x, other, axis=self.axis(shape))

    def pad(self, x, shape):
        pads = [self.pick(0, 1, 2), self.pick(0, 3)]
        return self.node("Pad", x, pads, self.whole(), [self.axis(shape)], mode=self.pick("constant", "edge"))

    def gather(self, x, shape):
        axis = self.axis(shape)
        return self.node("Gather", x, self.random.integers(-shape[axis - 1], shape[axis - 1], 5), axis=axis)

    def reduce(self, x, shape):
        kind = self.pick("ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1", "CumSum")
        return self.node(kind, x, self.axis(shape) if kind == "CumSum" else [self.axis(shape)])

    def multiply(self, x, shape):
        return self.node("MatMul", x, self.whole(shape[-1], self.pick(1, 5, 16, 33)))

    def multiply_bytes(self, x, shape):
        zero = np.uint8(self.pick(0, 100))
        bytes_ = self.node("QuantizeLinear", x, np.float32(self.pick(1, 2)), zero)
        bytes_ = self.node("Concat", bytes_, bytes_, axis=-1) if (twice := self.pick(True, False)) else bytes_
        weights = self.whole(shape[-1] * (1 + twice), self.pick(3, 16)).astype(np.int8)
        return self.node("Cast", self.node("MatMulInteger", bytes_, weights, zero), to=onnx.TensorProto.FLOAT)

    def window(self, shape):
        kernel = [self.pick(1, 2, 3) for _ in shape[1:]]
        strides = [self.pick(1, 2) for _ in kernel]
        return {"kernel_shape": kernel, "strides": strides, "pads": [size // 2 for size in kernel * 2]}

    def convolve(self, x, shape):
        if len(shape) == 1 or shape[0] > 17:  # Winograd, which needs more channels, is not exact
            return None
        frame, group = self.window(shape), self.pick(1, shape[0])
        filters = self.whole(group * self.pick(1, 2, 5), shape[0] // group, *frame["kernel_shape"])
        return self.node("Conv", x, filters, self.whole(len(filters)), group=group, **frame)

    def pool(self, x, shape):
        return self.node("MaxPool", x, **self.window(shape)) if len(shape) > 1 else None

    def resize(self, x, shape):
        scales = np.float32([1] * len(shape) + [self.pick(0.5, 1.5, 2, 0.8)])
        return self.node("Resize", x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")

    def finish(self, x):
        """An op that rounds, and gives values up to 1 from a sum along the last axis at most."""
        return self.node(self.pick("Softmax", "Sigmoid", "Tanh", "Erf", "LpNormalization"), x)


STEPS = [Sketch.unary, Sketch.binary, Sketch.binary, Sketch.choose, Sketch.in_another_type, Sketch.transpose]
STEPS += [Sketch.reshape, Sketch.slice, Sketch.join, Sketch.pad, Sketch.gather, Sketch.reduce, Sketch.multiply]
STEPS += [Sketch.multiply_bytes, Sketch.convolve, Sketch.pool, Sketch.resize]


@pytest.mark.parametrize("group", range(GROUPS))
def test_random_models_match_the_peer(tmp_path, group):
    for seed in range(group, int(os.environ.get("GRAFT_RANDOM_MODELS", "1000")), GROUPS):
        sketch, path = Sketch(seed), tmp_path / f"seed-{seed}.onnx"
        while len(sketch.shapes) < 2 + seed % 9:
            sketch.grow()
        last = list(sketch.shapes)[-1]
        exact = {sketch.pick(*list(sketch.shapes)[1:]) for _ in range(sketch.pick(0, 1, 2))}
        path.write_bytes(sketch.model([sketch.finish(last), *sorted(exact, key=list(sketch.shapes).index)]))
        model, peer = graft.load(path), open_peer(path)
        bound = (sketch.shapes[last][-1] + 8) * np.finfo(np.float32).eps
        for feed in sketch.feeds:
            for index, (found, right) in enumerate(zip(model.run(feed).values(), peer.run(None, feed), strict=True)):
                np.testing.assert_allclose(found, right, 0, 0 if index else bound, err_msg=str(path), strict=True)
        path.unlink()
