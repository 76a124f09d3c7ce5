"""LSTM, GRU and RNN against ONNX Runtime."""

import numpy as np
import pytest

import graft
from conftest import assert_like_peer, assert_near, open_peer, random, traced

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
DEPTH = 7


def write_layer(write, kind, size, directions=1, options=""):
    way = ["reverse", "forward", "bidirectional"][directions]
    count, rows, is_lstm = max(directions, 1), GATES[kind] * size, kind == "LSTM"
    weights = {
        "w": random(count, rows, DEPTH) / 3,
        "r": random(count, rows, size) / size**0.5,
        "b": random(count, 2 * rows),
    }
    weights |= {"p": random(count, 3 * size) / 2} if is_lstm else {}
    results = "float[] y, float[] last" + ", float[] c" * is_lstm
    text = f"""(float[T,B,{DEPTH}] x, int32[B] lengths, float[] h) => ({results}) {{
        other = Neg(h)
        y, last{", c" * is_lstm} = {kind} <hidden_size = {size}, direction = "{way}"{options}>
                                          (x, w, r, b, lengths, h{", other, p" * is_lstm}) }}"""
    return write(text, **weights)


def feeds(size, directions, length, batch):
    lengths = np.int32(length - np.arange(batch) % length)
    return {"x": random(length, batch, DEPTH), "lengths": lengths, "h": random(max(directions, 1), batch, size)}


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("directions", [0, 1, 2])
@pytest.mark.parametrize("size", [3, 64, 200])
def test_directions_lengths_states_and_peepholes(write, kind, directions, size):
    runs = [feeds(size, directions, *sizes) for sizes in ((9, 1), (1, 2), (6, 29), (5, 3))]
    assert_like_peer(write_layer(write, kind, size, directions), *runs)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("GRU", "linear_before_reset = 1"),
        ("LSTM", "input_forget = 1"),
        ("GRU", "clip = 0.5"),
        ("RNN", 'activations = ["Relu"]'),
        ("RNN", 'activations = ["Elu"], activation_alpha = [0.5]'),
        ("RNN", 'activations = ["Softplus"]'),
        ("RNN", 'activations = ["ThresholdedRelu"], activation_alpha = [0.25]'),
        ("GRU", 'activations = ["HardSigmoid", "Softsign"], activation_alpha = [0.25], activation_beta = [0.5]'),
        ("GRU", 'activations = ["Sigmoid", "ScaledTanh"], activation_alpha = [0.5], activation_beta = [2.0]'),
        ("GRU", 'activations = ["Sigmoid", "LeakyRelu"], activation_alpha = [0.25]'),
    ],
)
def test_other_cells(write, engine, kind, options):
    path, inputs = write_layer(write, kind, 20, 1, ", " + options), feeds(20, 1, 5, 2)
    for found, right in zip(
        graft.load(path, engine).run(inputs).values(), open_peer(path).run(None, inputs), strict=True
    ):
        assert_near(found, right)


def test_a_layer_is_a_few_kernels_at_any_length(write):
    model = graft.load(write_layer(write, "LSTM", 32, 2), shapes="ranges")
    model.run(feeds(32, 2, 100, 1))
    model.run(feeds(32, 2, 90, 1))
    with traced() as events:
        model.run(feeds(32, 2, 77, 1))
    assert "compile" not in events
    assert len(events) < 20
    assert sum(event.startswith("recurrent") for event in events) == 1


def test_a_length_beyond_the_input_is_refused(write):
    with pytest.raises(graft.Error, match="length 6 is out of range"):
        graft.load(write_layer(write, "RNN", 4)).run(feeds(4, 1, 5, 1) | {"lengths": np.int32([6])})


def test_quantized_weights(write):
    """ONNX Runtime rounds the states to bytes too, so the same weights in f32 are the measure."""
    bytes_ = {"w": random(2, DEPTH, 64, dtype=np.int8), "r": random(2, 16, 64, dtype=np.int8)}
    scale, x = np.float32([1 / 300, 1 / 400]), np.resize(np.arange(256, dtype=np.float32) / 128 - 1, (40, 1, DEPTH))
    text = '(float[] x) => (float[] y) {{ y = {} <hidden_size = 16, direction = "bidirectional"> (x, w, r{}) }}'
    quantized = text.format("com.microsoft.DynamicQuantizeLSTM", ', "", "", "", "", "", s, z, s, z')
    found = graft.load(write(quantized, **bytes_, s=scale, z=np.int8([0, 0]))).run({"x": x})["y"]
    plain = {name: each.swapaxes(1, 2) * scale[:, None, None] for name, each in bytes_.items()}
    assert_near(found, open_peer(write(text.format("LSTM", ""), **plain)).run(None, {"x": x})[0])
