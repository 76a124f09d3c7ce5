"""Random models with control flow, shapes that depend on values, and the ops of sound, vision and ONNX Runtime's tools,
against ONNX Runtime. All steps but the last are exact. GRAFT_RANDOM_MODELS sets how many are tried."""

import os

import numpy as np
import pytest
from onnx import TensorProto, helper

import graft
from conftest import open_peer
from test_padding import FLOAT, Padded
from test_padding import STEPS as PADDED_STEPS
from test_random_models import GROUPS, LARGEST, MOST_ELEMENTS, NUMBERS, Sketch

BOOL, INT64 = TensorProto.BOOL, TensorProto.INT64
MICROSOFT = {"domain": "com.microsoft"}


def new_name():
    return f"t{next(NUMBERS)}"


class Flow(Padded):
    def steps(self):
        return self.pick(PADDED_STEPS, STEPS, STEPS)

    def suits(self, value):
        return value.size <= MOST_ELEMENTS and 0 < value.ndim < 6 and np.abs(value).max(initial=0) <= LARGEST

    def grow(self):
        """A tensor that may be empty is only read by steps whose results ONNX Runtime has right for that."""
        last = list(self.shapes)[-1]
        if any(np.min(size) == 0 for size in self.shapes[last]):
            self.shapes[self.node("Pad", last, [0] * len(self.shapes[last]) + [1] * len(self.shapes[last]))] = [
                tuple(each + 1 for each in size) if isinstance(size, tuple) else size + 1 for size in self.shapes[last]
            ]
            del self.shapes[last]
        super().grow()

    def several(self, count, kind, *inputs, **attributes):
        self.node(kind, *inputs, **attributes)
        self.nodes[-1].output.extend(new_name() for _ in range(count - 1))
        return list(self.nodes[-1].output)

    def graph(self, input_types, build):
        """`build` gets the inputs' names, and gives the outputs' names and types."""
        outer, self.nodes, names = self.nodes, [], [new_name() for _ in input_types]
        results = [(self.node("Identity", name), kind) for name, kind in build(*names)]
        ports = [
            [helper.make_tensor_value_info(name, kind, None if kind == FLOAT else []) for name, kind in pairs]
            for pairs in (zip(names, input_types, strict=True), results)
        ]
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, new_name(), *ports)

    def cast(self, x, to=FLOAT):
        return self.node("Cast", x, to=to)

    def bounded(self, x, size=3):
        return self.node("Clip", x, np.float32(-size), np.float32(size))

    def total(self, x):
        return self.node("ReduceSum", self.node("Sign", x), keepdims=0)

    def is_even(self, x):
        return self.node("Equal", self.node("Mod", self.cast(self.total(x), INT64), np.int64(2)), np.int64(0))

    def alike(self, x, shape):
        """A step that keeps the shape, and the values small."""
        steps = Sketch.unary, Sketch.binary, Sketch.binary, Sketch.choose, Flow.branch, Flow.repeat_alike, Flow.widely
        return self.bounded(self.pick(*steps)(self, x, shape), 9)

    def branch(self, x, shape):
        long = self.node("Greater", self.node("Squeeze", self.size("x", 1)), np.int64(8))
        branches = [self.graph([], lambda: [(self.pick(self.alike(x, shape), x), FLOAT)]) for _ in range(2)]
        return self.node("If", self.pick(self.is_even(x), long), then_branch=branches[0], else_branch=branches[1])

    def rounds(self, x, shape, count):
        def body(number, going, state):
            state = self.alike(self.node("Add", state, self.cast(number)), shape)
            return [(self.pick(going, self.is_even(state)), BOOL), (state, FLOAT), (self.node("Neg", state), FLOAT)]

        return self.several(2, "Loop", count, np.bool_(True), x, body=self.graph([INT64, BOOL, FLOAT], body))

    def repeat_alike(self, x, shape):
        return self.rounds(x, shape, self.pick(np.int64(0), np.int64(2), self.node("Squeeze", self.size("x", 0))))[0]

    def collect(self, x, shape):
        return self.rounds(x, shape, np.int64(self.pick(1, 3)))[1]

    def lengthen(self, x, shape):
        def body(_, going, state):
            part = self.node("Slice", self.node("Neg", state), [-1], [999], [axis])
            return [(going, BOOL), (self.node("Concat", state, part, axis=axis), FLOAT)]

        axis = self.axis(shape)
        return self.node("Loop", np.int64(self.pick(1, 5)), "", x, body=self.graph([INT64, BOOL, FLOAT], body))

    def scan(self, x, shape):
        def body(state, item):
            return [(self.node("Max", state, item), FLOAT), (self.node("Sub", state, item), FLOAT)]

        axis = self.axis(shape)
        ways = {f"scan_{side}_directions": [self.pick(0, 1)] for side in ("input", "output")}
        axes = {"scan_input_axes": [axis], "scan_output_axes": [self.axis(shape)]}
        first, graph = self.node("ReduceMin", x, [axis], keepdims=0), self.graph([FLOAT, FLOAT], body)
        return self.pick(*self.several(2, "Scan", first, x, body=graph, num_scan_inputs=1, **ways, **axes))

    def through_a_sequence(self, x, shape):
        axis = self.axis(shape)
        items = self.node("SplitToSequence", x, np.int64(self.pick(1, 2, 3)), axis=axis)
        items = self.node("SequenceInsert", items, self.node("SequenceAt", items, np.int64(-1)), np.int64(0))
        if self.pick(True, False):
            items = self.node("SequenceErase", items, np.int64(self.pick(0, -1)))
        if self.pick(True, False):
            items = self.node("SequenceMap", items, body=self.graph([FLOAT], lambda y: [(self.node("Abs", y), FLOAT)]))
        return self.node("ConcatFromSequence", items, axis=axis)

    def through_an_optional(self, x, _):
        return self.node("OptionalGetElement", self.node("Optional", x))

    def select(self, x, shape):
        axis = self.axis(shape)
        others = np.int64([i for i in range(len(shape)) if i != axis])
        sums = self.node("ReduceSum", x, others, keepdims=0, noop_with_empty_axes=1)
        chosen = self.node("Greater", sums, np.float32(self.pick(0, 0, 9)))
        if self.pick(True, False):
            return self.node("Compress", x, chosen, axis=axis)
        return self.node("Gather", x, self.node("Squeeze", self.node("NonZero", chosen), [0]), axis=axis)

    def places(self, x, _):
        places = self.node("NonZero", self.node("Greater", x, np.float32(1)))
        return self.pick(self.cast(places), self.node("GatherND", x, self.node("Transpose", places)))

    def unique(self, x, shape):
        axis = self.pick({}, {"axis": self.axis(shape)})
        zeros_alike = self.node("Add", x, np.float32(0))
        return self.cast(self.pick(*self.several(4, "Unique", zeros_alike, sorted=self.pick(0, 1), **axis)))

    def cut_by_values(self, x, shape):
        axis, count = self.axis(shape), self.node("Reshape", self.cast(self.node("Abs", self.total(x)), INT64), [1])
        count = self.node("Add", self.node("Mod", count, self.size(x, axis)), [1])
        if self.pick(True, False):
            return self.node("Slice", x, [0], count, [axis])
        return self.cast(self.pick(*self.several(2, "TopK", x, count, axis=axis, largest=self.pick(0, 1))))

    def suppress(self, x, _):
        row = self.node("Reshape", x, [1, -1, 1])
        boxes = self.node("Add", self.node("Mul", row, np.float32([1, 0, 1, 0])), np.float32([0, 0, 4, 4]))
        scores = self.node("Reshape", self.cast(self.count(row, 1)), [1, 1, -1])
        return self.cast(self.node("NonMaxSuppression", boxes, scores, [self.pick(3, 99)], np.float32([0.45])))

    def widely(self, x, _):
        to = self.pick(TensorProto.DOUBLE, TensorProto.INT16, TensorProto.UINT32, TensorProto.UINT64)
        wide = self.cast(self.node("Abs", x), to)
        return self.cast(self.node(self.pick("Add", "Mul"), wide, wide))

    def by_elements(self, x, shape):
        axis = self.axis(shape)
        places = self.node("Mod", self.cast(x, INT64), self.size(x, axis))
        if self.pick(True, False):
            return self.node("GatherElements", x, places, axis=axis)
        return self.node("ScatterElements", x, places, x, axis=axis, reduction=self.pick("none", "add", "max"))

    def crop(self, x, shape):
        return self.node("CenterCropPad", x, [self.pick(1, 4, 13)], axes=[self.axis(shape)])

    def pad(self, x, shape):
        pads = [self.pick(0, 1, 2), self.pick(0, 3)]
        return self.node("Pad", x, pads, self.whole(), [self.axis(shape)], mode=self.pick("constant", "edge"))

    def sound(self, x, _):
        """Convolutions along a length that varies."""
        kernel, stride, channels = self.pick(1, 3, 4), self.pick(1, 2, 3), self.pick(1, 5, 16)
        frame = {"strides": [stride], "pads": [self.pick(0, kernel // 2), kernel // 2], "dilations": [self.pick(1, 2)]}
        signal = self.node("Tile", self.node("Reshape", x, [1, 1, -1]), [1, channels, 1])
        kind, filters = self.pick("Conv", "ConvTranspose", "FusedConv"), self.whole(channels, channels, kernel)
        fused = {"activation": "Relu", **MICROSOFT} if kind == "FusedConv" else {}
        signal = self.node(kind, signal, filters, self.whole(channels), **frame, **fused)
        if self.pick(True, False):
            return signal
        group = self.pick(1, channels)
        filters = self.whole(channels, channels // group, 3)
        return self.node("Conv", self.bounded(signal), filters, pads=[1, 1], group=group)

    def image(self, x):
        return self.node(
            "Reshape",
            self.node("Slice", self.node("Tile", self.node("Reshape", x, [-1]), [60]), [0], [60]),
            [1, 3, 4, 5],
        )

    def unpool(self, x, _):
        frame = {"kernel_shape": [2, 2], "strides": [2, 2]}
        values, places = self.several(2, "MaxPool", self.image(x), **frame)
        return self.pick(self.cast(places), self.node("MaxUnpool", values, places, [1, 3, 4, 5], **frame))

    def fold(self, x, _):
        return self.node("Col2Im", self.node("Reshape", self.image(x), [1, 4, 15]), [4, 6], [2, 2])

    def fused_product(self, x, shape):
        if isinstance(shape[-1], tuple) or len(shape) < 2:
            return None
        return self.node("FusedMatMul", x, self.whole(5, shape[-1]), alpha=2.0, transB=1, **MICROSOFT)

    def on_bytes(self, x, _):
        zero, one = self.pick(np.uint8(101), np.int8(-3)), np.float32(1)
        operand = self.node("QuantizeLinear", self.bounded(x, 9), one, zero), one, zero
        result = self.node(self.pick("QLinearAdd", "QLinearMul"), *operand, *operand, one, zero, **MICROSOFT)
        return self.node("DequantizeLinear", result, one, zero)

    # Each of the last steps gives its result, and how many roundings of its largest value that may be off.

    def recur(self, x, shape):
        kind, gates = self.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
        way, size = self.pick("forward", "reverse", "bidirectional"), self.pick(1, 5, 16, 70)
        if len(shape) != 3 or isinstance(shape[2], tuple):
            x, shape = self.node("Reshape", x, [-1, 1, 1]), [0, 0, 1]
        rows, whole = (1 + (way == "bidirectional"), gates * size), self.size(x, 0)
        weights = [self.whole(*rows, depth) / (4 * depth) for depth in (shape[2], size)]
        lengths = self.node("Sub", whole, self.node("Mod", self.count(x, 1), whole))
        lengths = self.pick("", self.cast(lengths, TensorProto.INT32))
        options = {"linear_before_reset": self.pick(0, 1)} if kind == "GRU" else {}
        inputs = self.bounded(x), *weights, self.whole(rows[0], 2 * rows[1]) / 8, lengths
        results = self.several(2 + (kind == "LSTM"), kind, *inputs, direction=way, hidden_size=size, **options)
        return self.pick(*results), 4 * (size + shape[2])

    def align(self, x, _):
        regions = self.node("Mul", self.node("Reshape", self.bounded(x), [-1, 1]), np.float32([0.25, 0.5, 0.25, 0.5]))
        regions = self.node("Add", self.node("Slice", regions, [0], [40]), np.float32([0.1, 0.3, 3.2, 4.4]))
        numbers = self.node("Mul", self.count(regions, 0), np.int64(0))
        sizes = {"output_height": self.pick(1, 2), "output_width": 3, "sampling_ratio": self.pick(0, 2)}
        return self.node("RoiAlign", self.bounded(self.image(x)), regions, numbers, **sizes), 32

    def sample(self, x, _):
        grid = self.node("Mul", self.node("Reshape", self.bounded(x), [1, -1, 1, 1]), np.float32([0.41, -0.23]))
        how = {"mode": self.pick("linear", "nearest", "cubic"), "padding_mode": self.pick("zeros", "reflection")}
        return self.node("GridSample", self.bounded(self.image(x)), grid, align_corners=self.pick(0, 1), **how), 64

    def transform(self, x, _):
        signal, length = self.node("Reshape", self.bounded(self.image(x)), [1, 60, 1]), self.pick(4, 16, 32)
        if self.pick(True, False):
            return self.node("DFT", signal, np.int64(length), np.int64(1), onesided=self.pick(0, 1)), 3 * length
        return self.node("STFT", signal, np.int64(7), self.node("HannWindow", np.int64(length))), 3 * length

    def bend(self, x, _):
        kind = self.pick("Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh", "QuickGelu")
        return self.node(kind, self.node("Div", self.bounded(x), np.float32(4)), **MICROSOFT if "Q" in kind else {}), 8


STEPS = [Flow.branch, Flow.branch, Flow.repeat_alike, Flow.collect, Flow.lengthen, Flow.scan, Flow.through_a_sequence]
STEPS += [Flow.through_an_optional, Flow.select, Flow.select, Flow.places, Flow.unique, Flow.cut_by_values]
STEPS += [
    Flow.suppress,
    Flow.widely,
    Flow.by_elements,
    Flow.crop,
    Flow.pad,
    Flow.sound,
    Flow.sound,
    Flow.unpool,
    Flow.fold,
]
STEPS += [Flow.fused_product, Flow.on_bytes]
LAST_STEPS = [Flow.recur, Flow.recur, Flow.align, Flow.sample, Flow.transform, Flow.bend]


def check_model(seed, path):
    sketch = Flow(seed)
    while len(sketch.shapes) < 2 + seed % 5:
        sketch.grow()
    exact = [*dict.fromkeys([list(sketch.shapes)[-1], sketch.pick(*list(sketch.shapes)[1:])])]
    source = [name for name, shape in sketch.shapes.items() if all(np.min(size) for size in shape)][-1]
    last, roundings = sketch.pick(*LAST_STEPS)(sketch, source, sketch.shapes[source])
    path.write_bytes(sketch.model([last, *exact]))
    model, peer = (
        graft.load(path, "cpu" if seed % 8 else "reference", ["auto", "ranges"][seed % 3 > 0]),
        open_peer(path),
    )
    for feed in sketch.feeds:
        for index, (found, right) in enumerate(zip(model.run(feed).values(), peer.run(None, feed), strict=True)):
            bound = 0 if index else (roundings + 8) * np.finfo(np.float32).eps * np.abs(right).max(initial=1)
            np.testing.assert_allclose(found, right, 0, bound, err_msg=str(path), strict=True)
    path.unlink()


@pytest.mark.parametrize("group", range(GROUPS))
def test_random_models_match_the_peer(tmp_path, group):
    for seed in range(group, int(os.environ.get("GRAFT_RANDOM_MODELS", "500")), GROUPS):
        check_model(seed, tmp_path / f"seed-{seed}.onnx")
