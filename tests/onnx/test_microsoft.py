"""The ops of com.microsoft that ONNX Runtime's optimizer and quantizers write, against ONNX Runtime."""

import numpy as np
import pytest

import graft
from conftest import assert_near, open_peer, random, type_name

STEP = np.float32(0.0625)


def small(*shape, dtype=np.int8):
    """Bytes whose products ONNX Runtime does not saturate."""
    return random(*shape, dtype=dtype) // 2


@pytest.fixture
def compare(write):
    """Runs one node, whose outputs are y0, y1 and so on. Bytes may be one step apart."""

    def compare_node(node, inputs, weights=None, results=("float",)):
        ports = ", ".join(f"{type_name(array.dtype)}[] {name}" for name, array in inputs.items())
        names = [f"y{i}" for i in range(len(results))]
        outputs = ", ".join(f"{kind}[] {name}" for kind, name in zip(results, names, strict=True))
        path = write(f"({ports}) => ({outputs}) {{ {', '.join(names)} = com.microsoft.{node} }}", **weights or {})
        expected = open_peer(path).run(None, inputs)
        for options in {}, {"shapes": "ranges"}, {"engine": "reference"}:
            for found, right in zip(graft.load(path, **options).run(inputs).values(), expected, strict=True):
                if right.itemsize > 1:
                    assert_near(found, right)
                    continue
                np.testing.assert_allclose(np.int32(found), np.int32(right), 0, 1, strict=True)
                assert found.dtype == right.dtype
                assert np.mean(found != right) < 0.1

    return compare_node


@pytest.mark.parametrize(
    ("options", "mask"),
    [
        ("", np.int32([5, 3])),
        ("", np.int32([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]])),
        ("", np.int32([5, 4, 0, 2])),
        (", unidirectional = 1", np.int32([[1, 1, 1, 1, 0]] * 2)),
        (", scale = 0.5, qkv_hidden_sizes = [12, 12, 24]", np.int32(np.tri(5) * np.ones((2, 1, 1)))),
    ],
)
def test_attention(compare, options, mask):
    weights = {"w": random(16, 48) / 4, "b": random(48)}
    compare(f"Attention <num_heads = 2{options}> (x, w, b, mask)", {"x": random(2, 5, 16), "mask": mask}, weights)


def test_attention_with_a_past(compare):
    inputs = {"x": random(2, 3, 16), "mask": np.ones((2, 7), np.int32), "past": random(2, 2, 2, 4, 8)}
    node = "Attention <num_heads = 2, unidirectional = 1> (x, w, b, mask, past)"
    compare(node, inputs, {"w": random(16, 48) / 4, "b": random(48)}, ["float"] * 2)


def test_quantized_attention(compare):
    weights = {"w": small(16, 48), "b": random(48), "s": STEP / 4, "t": np.full(48, STEP / 8), "z": np.uint8(120)}
    inputs = {"x": random(2, 5, 16, dtype=np.uint8), "mask": np.int32([5, 3])}
    compare("QAttention <num_heads = 2> (x, w, b, s, t, mask, z)", inputs, weights)


def test_embedding(compare):
    weights = {
        "words": random(30, 16),
        "places": random(9, 16),
        "kinds": random(2, 16),
        "g": random(16),
        "b": -random(16),
    }
    ids = np.int32([[3, 29, 0, 7], [1, 1, 8, 2]])
    inputs = {"ids": ids, "types": ids % 2, "mask": np.int32([[1, 1, 1, 1], [1, 1, 0, 0]])}
    node = "EmbedLayerNormalization <epsilon = 1e-6> (ids, types, words, places, kinds, g, b, mask)"
    compare(node, inputs, weights, ["float", "int32", "float"])


@pytest.mark.parametrize(
    ("node", "shapes"),
    [
        ("FusedMatMul <transA = 1, alpha = 0.5> (x, w)", [(2, 4, 3), (4, 5)]),
        ("FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (x, w)", [(3, 2, 4), (5, 2, 4)]),
        ('FusedGemm <activation = "LeakyRelu", activation_alpha = 0.25, transB = 1> (x, w, b)', [(3, 4), (5, 4), (5,)]),
        (
            'FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (x, w, b)',
            [(1, 3, 5, 5), (4, 3, 3, 3), (4,)],
        ),
        ('FusedConv <activation = "Relu"> (x, w, b, z)', [(1, 3, 5, 5), (4, 3, 3, 3), (4,), (1, 4, 3, 3)]),
        ("QuickGelu <alpha = 1.5> (x)", [(3, 9)]),
    ],
)
def test_fused_ops(compare, node, shapes):
    x, *weights = (random(*shape) for shape in shapes)
    compare(node, {"x": x}, dict(zip("wbz", weights, strict=False)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    "node",
    [
        "QLinearAdd(x, s, z, x, t, z, u, z)",
        "QLinearMul(x, s, z, x, t, z, u, z)",
        "QLinearSigmoid(x, s, z, t, z)",
        "QLinearLeakyRelu <alpha = 0.3> (x, s, z, u, z)",
        "QLinearConcat <axis = 1> (u, z, x, s, z, x, t, z)",
        "QLinearGlobalAveragePool <channels_last = 1> (x, s, z, t, z)",
        "QLinearAveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, s, z, u, z)",
        "QLinearSoftmax <axis = -1, opset = 13> (x, t, z, probability, lowest)",
        "QLinearConv <channels_last = 1> (x, s, z, w, t, none, u, z, b)",
    ],
)
def test_ops_on_bytes(compare, node, dtype):
    weights = {"s": STEP, "t": np.float32(0.0171), "u": np.float32(0.377), "z": dtype(17), "none": np.int8(0)}
    weights |= {"probability": np.float32(1 / 256), "lowest": dtype(np.iinfo(dtype).min)}
    weights |= {"w": small(16, 6, 2, 2), "b": np.arange(16, dtype=np.int32) * 99}
    compare(node, {"x": random(2, 4, 5, 6, dtype=dtype)}, weights, [type_name(dtype)])


def test_products_of_bytes(compare):
    weights = {"w": small(40, 16), "s": STEP, "t": np.linspace(0.01, 0.02, 16, dtype=np.float32), "z": np.uint8(99)}
    weights |= {
        "none": np.zeros(16, np.int8),
        "b": random(16),
        "whole": np.arange(16, dtype=np.int32),
        "u": np.float32(1),
    }
    x = {"x": random(7, 40, dtype=np.uint8)}
    compare("MatMulIntegerToFloat(x, w, s, t, z, none, b)", x, weights)
    compare("QGemm(x, s, z, w, t, none, whole)", x, weights)
    compare("QGemm <alpha = 0.5> (x, s, z, w, t, none, whole, u, z)", x, weights, ["uint8"])
    compare("DynamicQuantizeMatMul(x, w, t, none, b)", {"x": random(2, 7, 40)}, weights)


@pytest.mark.parametrize("kind", [0, 1])
def test_weights_of_bitsandbytes(compare, kind):
    weights = {"w": random(24 * 40 // 2, dtype=np.uint8), "largest": np.abs(random(24 * 40 // 64))}
    node = f"MatMulBnb4 <K = 40, N = 24, block_size = 64, quant_type = {kind}> (x, w, largest)"
    compare(node, {"x": random(2, 3, 40)}, weights)


@pytest.mark.parametrize(("bits", "zeros"), [(2, None), (2, random(24, 1, dtype=np.uint8)), (4, random(24, 2) + 8)])
def test_two_bits_and_float_zero_points(compare, bits, zeros):
    weights = {"w": random(24, 2, 4 * bits, dtype=np.uint8), "s": random(24, 2)} | (
        {} if zeros is None else {"z": zeros}
    )
    node = f"MatMulNBits <K = 64, N = 24, bits = {bits}, block_size = 32> (x, {', '.join(weights)})"
    compare(node, {"x": random(3, 64)}, weights)
