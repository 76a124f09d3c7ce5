import numpy as np
import pytest

import graft
from conftest import CPU_BACKEND, assert_like_peer, assert_near, explain, open_peer, random, traced


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_product_is_exact(write, dtype):
    """The sums pass 2^24, where f32 would round."""
    a, b = random(5, 3000, dtype=np.uint8) | 0xC0, random(3000, 19, dtype=dtype) & 0x7F | 0x60
    path = write("(uint8[5,3000] a) => (int32[5,19] y) { y = MatMulInteger(a, b, zero) }", b=b, zero=np.uint8(3))
    np.testing.assert_array_equal(graft.load(path).run({"a": a})["y"], (a.astype(np.int64) - 3) @ b)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization(write, per_channel):
    shape = (70,) if per_channel else ()
    path = write(
        """(float[N,130] x) => (float[N,70] y) {
          q, scale, zero = DynamicQuantizeLinear(x)  whole = MatMulInteger(q, w, zero, w_zero)
          sums = Cast<to=1>(whole)  scales = Mul(scale, w_scale)  y = Mul(sums, scales) }""",
        w=random(130, 70, dtype=np.uint8),
        w_zero=random(*shape, dtype=np.uint8),
        w_scale=np.abs(random(*shape)),
    )
    assert_like_peer(path, {"x": random(1, 130)}, {"x": random(33, 130)}, {"x": np.zeros((2, 130), np.float32)})
    assert explain(path, "--shape", "N=33")[0] == {CPU_BACKEND}


def test_convolution_between_quantizations(write):
    path = write(
        """(float[1,8,9,9] x) => (float[1,16,7,7] y) {
          q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero)
          w = DequantizeLinear<axis=0>(bytes, scales)  b = DequantizeLinear(whole, scale)  y = Conv(d, w, b) }""",
        scale=np.float32(1 / 32),
        zero=np.uint8(117),
        bytes=random(16, 8, 3, 3, dtype=np.int8),
        scales=np.abs(random(16)),
        whole=random(16, dtype=np.int32) >> 20,
    )
    assert_like_peer(path, {"x": random(1, 8, 9, 9)})
    assert explain(path)[0] == {CPU_BACKEND}


def fields(data, bits):
    return np.float64(np.stack([data & 15, data >> 4], -1).reshape(*data.shape[:-1], -1) if bits == 4 else data)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("depth", "block"), [(128, 32), (96, 32), (100, 16), (1024, 128)])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_matmul_of_few_bits(write, bits, depth, block, zeros):
    columns, blocks = 150, -(-depth // block)
    node = f"com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size={block}>(x, w, scales{zeros})"
    packed = random(columns, blocks, block * bits // 8, dtype=np.uint8)
    scales, points = random(columns, blocks), random(columns, -(-blocks * bits // 8), dtype=np.uint8)
    text = f"(float[1,L,{depth}] x) => (float[1,L,{columns}] y) {{ y = {node} }}"
    path = write(text, w=packed, scales=scales.ravel(), zeros=points.ravel())
    offsets = fields(points, bits)[:, :blocks, None] if zeros else 2 ** (bits - 1)
    weights = ((fields(packed, bits) - offsets) * scales[..., None]).reshape(columns, -1)[:, :depth]
    model = graft.load(path)
    for x in random(1, 1, depth), random(1, 40, depth):
        assert_near(model.run({"x": x})["y"], np.float32(x @ weights.T))
    assert explain(path)[0] == {CPU_BACKEND}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_quantized_residual_is_done_by_its_product(write, dtype):
    """The scales are powers of two, so there are ties, which go to even steps before an odd zero point is added."""
    text = """(T[1,32,6,6] x) => (T[] y) {
        product = QLinearConv <pads = [1, 1, 1, 1]> (x, one, z, w, one, none, large, z)
        a = DequantizeLinear(product, one, z)
        b = DequantizeLinear(x, half, z)
        sum = Add(a, b)
        pooled = QuantizeLinear(sum, one, z)
        y = MaxPool <kernel_shape = [2, 2]> (pooled) }""".replace("T[", np.dtype(dtype).name + "[")
    scales = {"one": np.float32(1), "half": np.float32(0.5), "large": np.float32(64)}
    path = write(text, **scales, z=dtype(17), none=np.int8(0), w=random(32, 32, 3, 3, dtype=np.int8) // 64)
    inputs = {"x": random(1, 32, 6, 6, dtype=dtype)}
    with traced() as events:
        found = graft.load(path).run(inputs)["y"]
    np.testing.assert_array_equal(found, open_peer(path).run(None, inputs)[0], strict=True)
    assert sum(event.startswith("chain") for event in events) == (dtype == np.int8)  # which shifts those to u8


@pytest.mark.parametrize("zero", [-128, -3, 0, 127])
def test_signed_activations_pass_between_products_without_a_step(write, zero):
    """The scales are powers of two, so all is exact."""
    text = """(float[20,64] x) => (float[] y, int8[] bytes) {
        weights = DequantizeLinear(w, one)
        q = QuantizeLinear(x, small, z)      a = DequantizeLinear(q, small, z)  p = MatMul(a, weights)
        r = QuantizeLinear(p, one, z)        b = DequantizeLinear(r, one, z)    s = MatMul(b, weights)
        bytes = QuantizeLinear(s, large, z)  y = DequantizeLinear(bytes, large, z) }"""
    scales = {"one": np.float32(1), "small": np.float32(1 / 32), "large": np.float32(16)}
    path, inputs = write(text, **scales, z=np.int8(zero), w=random(64, 64, dtype=np.int8) // 32), {"x": random(20, 64)}
    with traced() as events:
        found = graft.load(path).run(inputs)
    for ours, right in zip(found.values(), open_peer(path).run(None, inputs), strict=True):
        np.testing.assert_array_equal(ours, right, strict=True)
    assert events[events.index(next(each for each in events if each.startswith("matmul"))) + 1].startswith("matmul")


def test_a_range_is_found_without_a_masked_copy(write):
    text = "(float[B,T,64] x) => (uint8[] q, float s, uint8 z) { p = MatMul(x, w) q, s, z = DynamicQuantizeLinear(p) }"
    path = write(text, w=np.eye(64, dtype=np.float32))
    model, inputs = graft.load(path, shapes="ranges"), {"x": random(3, 21, 64)}
    with traced() as events:
        found = model.run(inputs)
    for ours, right in zip(found.values(), open_peer(path).run(None, inputs), strict=True):
        np.testing.assert_array_equal(ours, right, strict=True)
    kinds = [event.split()[0] for event in events]
    assert kinds[kinds.index("matmul") :][:3] == ["matmul", "reduce", "reduce"]
