"""A padded run equals an exact one: random models whose ops work along a batch and a length that vary. A first run on
NaN, at the range's largest sizes, leaves that in all padding. GRAFT_RANDOM_MODELS sets how many are tried."""

import contextlib
import os

import numpy as np
import onnx
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import graft
from conftest import open_peer, traced
from test_random_models import LARGEST, MOST_ELEMENTS, OPSETS, Sketch

# With each granularity of ranges, the first is the largest of the range of the next two.
SIZES = [(4, 16), (3, 11), (4, 9), (2, 5), (1, 7), (3, 21)]
FLOAT = onnx.TensorProto.FLOAT


class Padded(Sketch):
    """Here a shape is whole, and has a tuple for a size that varies: what it is for each feed."""

    def __init__(self, seed):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], []
        self.width = self.pick(1, 3, 8, 16, 24)
        self.feeds = [{"x": self.whole(*sizes, self.width)} for sizes in SIZES]
        self.shapes = {"x": [*zip(*SIZES, strict=True), self.width]}

    def model(self, outputs):
        x = helper.make_tensor_value_info("x", FLOAT, ["batch", "length", self.width])
        results = [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", [x], results, self.weights)
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=10).SerializeToString()

    def steps(self):
        return STEPS

    def suits(self, value):
        return 0 < value.size <= MOST_ELEMENTS and 0 < value.ndim < 6 and np.abs(value).max() <= LARGEST

    def grow(self):
        x, counts, values = self.pick(*list(self.shapes)[-2:]), (len(self.nodes), len(self.weights)), []
        y = self.pick(*self.steps())(self, x, self.shapes[x])
        with contextlib.suppress(Fail, InvalidArgument, RuntimeException):
            peer = open_peer(self.model([y])) if y else None
            values = [peer.run(None, feed)[0] for feed in self.feeds] if y else []
        if values and all(map(self.suits, values)) and len({each.ndim for each in values}) == 1:
            sizes = zip(*(each.shape for each in values), strict=True)
            self.shapes[y] = [each if len(set(each)) > 1 else each[0] for each in sizes]
        else:
            del self.nodes[counts[0] :], self.weights[counts[1] :]

    def axis(self, shape):
        return int(self.random.integers(len(shape)))

    def size(self, x, axis):
        return self.node("Shape", x, start=axis, end=axis + 1)

    def count(self, x, axis):
        return self.node("Range", np.int64(0), self.node("Squeeze", self.size(x, axis)), np.int64(1))

    def partner(self, shape):
        if self.pick(True, False):
            return self.pick(*(name for name, other in self.shapes.items() if other == shape))
        return self.whole(*(1 if isinstance(size, tuple) else size for size in shape))

    def transpose(self, x, shape):
        return self.node("Transpose", x, perm=self.random.permutation(len(shape)).tolist())

    def merge(self, x, shape):
        axis = self.axis(shape)
        parts = self.node("Shape", x, end=axis), [-1], self.node("Shape", x, start=axis + self.pick(2, 2, 3))
        return self.node("Reshape", x, self.node("Concat", *parts, axis=0))

    def shape_like(self, x, _):
        return self.node("Reshape", x, self.node("Shape", self.pick(*self.shapes)))

    def cut(self, x, shape):
        length = self.size("x", 1)
        first, end = self.pick([0], [1], [-1], [-3]), self.pick([99], [-1], [4], length, self.node("Sub", length, [2]))
        return self.node("Slice", x, first, end, [self.axis(shape)])

    def look_up(self, x, shape):
        axis = self.axis(shape)
        backwards = self.node("Sub", np.int64(-1), self.count(x, axis))
        return self.node("Gather", x, self.pick(backwards, np.int64(-1), np.int64(0), [[0, -1]]), axis=axis)

    def add_places(self, x, shape):
        axis = self.axis(shape)
        places = self.pick(self.count(x, axis), self.size(x, axis))
        if self.pick(True, False):
            places = self.node("Slice", np.arange(24)[::-1] % 5, [0], self.size(x, axis))
        return self.node(
            "Add", x, self.node("Reshape", self.node("Cast", places, to=FLOAT), [-1] + [1] * (len(shape) - axis - 1))
        )

    def repeat(self, x, shape):
        if self.pick(True, False):
            return self.node("Tile", x, [self.pick(1, 1, 2) for _ in shape])
        sizes = self.node("Concat", self.pick([2], self.size("x", 0)), [1] * len(shape), axis=0)
        return self.node("Expand", x, sizes)

    def triangle(self, x, _):
        return self.node(
            "Trilu", x, self.pick(np.int64(1), self.node("Squeeze", self.size("x", 0))), upper=self.pick(0, 1)
        )

    def place_of_largest(self, x, shape):
        return self.node("Cast", self.node("ArgMax", x, axis=self.axis(shape)), to=FLOAT)

    def square(self, x, shape):
        other = self.node("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        return self.node("MatMul", *self.pick((x, other), (other, x))) if len(shape) > 1 else None

    def multiply(self, x, shape):
        return None if isinstance(shape[-1], tuple) else super().multiply(x, shape)

    def flat_product(self, x, shape):
        if isinstance(shape[-1], tuple):
            return None
        product = self.node("Gemm", self.node("Reshape", x, [-1, shape[-1]]), self.whole(shape[-1], 5), self.whole(5))
        sizes = self.node("Concat", self.node("Shape", x, end=-1), [5], axis=0)
        return self.node("Reshape", self.node("Relu", product) if self.pick(True, False) else product, sizes)

    def scatter(self, x, _):
        rows = self.node("Unsqueeze", self.node("Sub", np.int64(-1), self.count(x, 0)), [1])
        return self.node("ScatterND", x, rows, self.node("Neg", x), reduction=self.pick("none", "add"))

    def finish(self, x):
        """Gives values up to 1, from two sums at most."""
        shape = self.shapes[x]
        axis, kind = self.axis(shape), self.pick("Softmax", "ReduceMean", "attention", "attention")
        if kind == "attention" and len(shape) > 1:
            small = self.node("Clip", x, np.float32(-1), np.float32(1))
            return self.node("MatMul", self.node("Softmax", self.attention_scores(small, shape)), small)
        return (
            self.node("Softmax", x, axis=axis)
            if kind == "Softmax"
            else self.node("ReduceMean", self.node("Sign", x), [axis])
        )

    def attention_scores(self, x, shape):
        keys = self.node("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        return self.node("MatMul", self.pick(x, self.node("Slice", x, [0], [2], [-2])), keys)


STEPS = [Sketch.unary, Sketch.binary, Sketch.choose, Sketch.in_another_type, Sketch.join, Sketch.reduce, Padded.merge]
STEPS += [Padded.transpose, Padded.transpose, Padded.shape_like, Padded.cut, Padded.look_up, Padded.add_places]
STEPS += [Padded.repeat, Padded.triangle, Padded.place_of_largest, Padded.square, Padded.multiply, Padded.flat_product]
STEPS += [Padded.scatter, Sketch.join]


def is_served_by_one_range(path, sketch, engine, last):
    """Compares on the way."""
    model, peer = graft.load(path, engine, shapes="ranges"), open_peer(path)
    terms = max(np.max(size) for size in sketch.shapes[last])
    with contextlib.suppress(graft.Error):  # NaN may be no index
        model.run({"x": sketch.feeds[0]["x"] * np.nan})
    compiled = []
    for feed in sketch.feeds[1:] if engine in ("cpu", "reference") else sketch.feeds[1:3]:
        with traced() as events:
            found = model.run(feed)
        compiled.append("compile" in events)
        for index, (result, right) in enumerate(zip(found.values(), peer.run(None, feed), strict=True)):
            bound = 0 if index else 2 * (terms + 8) * np.finfo(np.float32).eps
            np.testing.assert_allclose(result, right, 0, bound, err_msg=str(path), strict=True)
    return not any(compiled[:2])


def test_a_padded_run_equals_an_exact_one(tmp_path, engine):
    count = int(os.environ.get("GRAFT_RANDOM_MODELS", "1000")) // {"cpu": 2, "reference": 8}.get(engine, 500)
    served = 0
    for seed in range(count):
        sketch, path = Padded(seed), tmp_path / f"seed-{seed}.onnx"
        while len(sketch.shapes) < 2 + seed % 5:
            sketch.grow()
        last = list(sketch.shapes)[-1]
        path.write_bytes(sketch.model([sketch.finish(last), *sorted({last, sketch.pick(*list(sketch.shapes)[1:])})]))
        served += is_served_by_one_range(path, sketch, engine, last)
        path.unlink()
    assert served >= 0.75 * count, "too many were pinned, and so not padded"
