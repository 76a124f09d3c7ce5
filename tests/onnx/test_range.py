"""Inputs and results fit their types, and only a step inside the op does not."""

import ml_dtypes
import numpy as np
import pytest

import graft
from conftest import on_the_cpu, random

f16, f32, f64, i32, i64 = np.float16, np.float32, np.float64, np.int32, np.int64
LARGE = f16([[[300, -400, 20, 1]]])
WIDE = f64(LARGE)


def assert_rounded(found, right, spacings=1):
    """Within so many spacings of its type, at the size of each value."""
    assert found.shape == np.shape(right)
    np.testing.assert_allclose(f64(found), right, rtol=spacings * float(ml_dtypes.finfo(found.dtype).eps), atol=0)


HALVES = {
    "y = LpNormalization(x)": (LARGE * 150, WIDE / np.linalg.norm(WIDE)),
    "y = MeanVarianceNormalization<axes=[2]>(x)": (LARGE, (WIDE - WIDE.mean()) / WIDE.std()),
    "y = LpPool<kernel_shape=[2], strides=[2]>(x)": (LARGE, [[[500, 401**0.5]]]),
    "y = LRN<size=1>(x)": (LARGE, WIDE / (1 + 1e-4 * WIDE**2) ** 0.75),
    "y = ReduceL2<keepdims=0>(x)": (LARGE, np.linalg.norm(WIDE)),
    "y = ReduceLogSum<keepdims=0>(x)": (f16([60000, 60000]), np.log(120000)),
    "y = ReduceLogSumExp<keepdims=0>(x)": (np.zeros(70000, f16), np.log(70000)),
    "y = ReduceSumSquare<keepdims=0>(x)": (np.full(10000, 2.0**-13, f16), 10000 * 2.0**-26),
    "y = Mean(x, x, x)": (f16([60000]), [60000]),
    "n = Neg(x) y = Sum(x, x, n)": (f16([60000]), [60000]),
    "y = Celu<alpha=0.001>(x)": (f16([1000]), [1000]),
    "y = Gemm<alpha=0.0001, transB=1>(x, x)": (f16([[300, 400]]), [[25]]),
    'y = Einsum<equation="i,i,i->">(x, x, t)': (f16([300, 400]), 250000 * 2.0**-10),
    'y = Einsum<equation="i,j->j">(x, t)': (f16([60000, 60000]), [120000 * 2.0**-10] * 2),
    "y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, t)": (
        f16([[[60000, -60000]]]),
        [[[2.0**-10, -(2.0**-10)]]],
    ),
}


@pytest.mark.parametrize("nodes", HALVES)
def test_f16_is_rounded_once(run, nodes):
    x, right = HALVES[nodes]
    assert_rounded(run(nodes, x=x, t=f16([2.0**-10] * 2)), right)


@pytest.mark.parametrize("size", [1e25, 1e-25, 5e37, 1])
def test_norms_beyond_the_range_of_squares(run, size):
    x = f32([[3 * size, -4 * size], [3, 4], [0, 0]])
    assert_rounded(run("y = ReduceL2<keepdims=0>(x, axes)", weights={"axes": [1]}, x=x), [5 * size, 5, 0], 4)
    assert_rounded(run("y = LpNormalization(x)", x=x), [[0.6, -0.8], [0.6, 0.8], [0, 0]], 4)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mean_whose_sum_overflows(run, axis):
    x = np.full((16, 16), np.finfo(f32).min)
    assert_rounded(run("y = ReduceMean<keepdims=0>(x, axes)", weights={"axes": [axis]}, x=x), x[0], 4)


def test_a_product_whose_parts_leave_the_range(run):
    large, small = [2.0**100] * 2, [2.0**-100] * 2
    x = f32([[*large, 3, 0], [*large, *small], [*small, large[0], -large[0]], [1, -2, 3, 4], [np.inf, -1, 1, 1]])
    found = run("y = ReduceProd<keepdims=0>(x, axes)", weights={"axes": [1]}, x=x)
    assert_rounded(found, [0, 1, -1, -24, -np.inf], 4 * 70)  # four logarithms of up to 70 in size


def test_a_large_constant_exponent(run):
    x = f32([1.001, -1.002, 0.999])
    assert_rounded(run("y = Pow(x, e)", weights={"e": f32(5001)}, x=x), f64(x) ** 5001, 16)


@on_the_cpu
def test_a_large_odd_exponent_keeps_the_sign(run):
    assert run("y = Pow(x, e)", x=f32([-1, -1, 1]), e=i64([2**24 + 1, 2**24 + 2, 2**24 + 1])).tolist() == [-1, 1, 1]


@on_the_cpu
@pytest.mark.parametrize(
    ("base", "exponent", "right"),
    [
        (i64([3, 4097, -50001]), f32([39, 2, 3]), [3**39, 4097**2, -(50001**3)]),
        (i32([46339, 7]), f16([2, 11]), [46339**2, 7**11]),
        (i64([9, 10, 94906267**2]), f32(0.5), [3, 3, 94906267]),
    ],
)
def test_powers_of_integers(run, base, exponent, right):
    assert run("y = Pow(x, e)", x=base, e=exponent).tolist() == right


@on_the_cpu
@pytest.mark.parametrize(
    ("kind", "x", "right"),
    [
        ("L1", i64([2**60 + 1, -(2**60)]), 2**61 + 1),
        ("L2", i32([30000, -40000, 1]), 50000),
        ("L2", i64([3 * (2**40 + 1), 4 * (2**40 + 1)]), 5 * (2**40 + 1)),
        ("SumSquare", i64([2**30 + 1, 1]), (2**30 + 1) ** 2 + 1),
        ("Mean", i32([2**31 - 1, 2**31 - 1, -4]), (2**32 - 6) // 3),
        ("Mean", i64([2**62 + 1, 2**62 + 1, 2**62 + 4]), 2**62 + 2),
        ("Mean", i32([-9, 1, 1]), -2),
        ("Mean", i32([9, -1, -1]), 2),
        ("LogSum", i32([2**31 - 1, 2**31 - 1]), 22),
        ("LogSumExp", i64([2**60 + 1] * 3), 2**60 + 2),
    ],
)
def test_reductions_of_integers(run, kind, x, right):
    assert run(f"y = Reduce{kind}<keepdims=0>(x)", x=x).tolist() == right


@on_the_cpu
@pytest.mark.parametrize("dtype", [i32, i64])
def test_products_of_integers(run, dtype):
    a, b, c = random(2, 3, 260, dtype=dtype), random(260, 4, dtype=dtype), random(4, dtype=dtype)
    np.testing.assert_array_equal(run("y = MatMul(a, b)", a=a, b=b), a @ b)
    found = run("y = Gemm<transB=1, alpha=2.0, beta=-3.0>(a, b, c)", a=a[0], b=b.T, c=c)
    np.testing.assert_array_equal(found, 2 * a[0] @ b - 3 * c)


@on_the_cpu
def test_shrink_of_integers(run):
    x = i64([-3, -2, -1, 1, 2, 2**60 + 1])
    assert run("y = Shrink<lambd=1.5, bias=0.5>(x)", x=x).tolist() == [-2, -1, 0, 0, 1, 2**60]


def test_dequantizing_far_from_zero(run):
    found = run("y = DequantizeLinear(x, s, z)", result=f32, x=i32([2**30 + 1]), s=f32(2), z=i32(2**30))
    assert found.tolist() == [2]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("joined", ["c = Concat<axis=0>(a, a)", "c = Pad(a, pads)"])
def test_joined_bytes_less_their_zero_point(run, dtype, joined):
    a, w = random(3, 40, dtype=dtype), random(40, 20, dtype=np.int8)
    weights = {"w": w, "z": dtype(100), "pads": [0, 0, 3, 0]}
    whole = np.concatenate([a, a if "Concat" in joined else 0 * a])
    found = run(f"{joined} y = MatMulInteger(c, w, z)", result=i32, weights=weights, a=a)
    np.testing.assert_array_equal(found, (i64(whole) - 100) @ w)


@pytest.mark.parametrize(("rows", "depth"), [(1, 3000), (9, 3000), (2, 30000), (70, 30000)])
def test_a_long_sum_of_bytes_is_rounded_once(run, rows, depth):
    a, w = random(rows, depth, dtype=np.uint8) | 0xC0, random(depth, 19, dtype=np.int8) & 0x7F | 0x60
    found = run("p = MatMulInteger(a, w) y = Cast<to=1>(p)", result=f32, weights={"w": w}, a=a)
    np.testing.assert_array_equal(found, f32(i64(a) @ w))


@on_the_cpu
@pytest.mark.parametrize(
    ("channels", "groups", "kernel"), [(16, 2, (40,)), (4, 4, (300,)), (2, 1, (17, 19)), (120, 3, (3, 3))]
)
def test_convolution_of_bytes_with_long_sums(run, channels, groups, kernel):
    x = random(1, channels, *(2 * size + 3 for size in kernel), dtype=np.uint8) | 0xE0
    w, rank = random(2 * groups, channels // groups, *kernel, dtype=np.uint8) | 0xE0, len(kernel)
    frame = f"group={groups}, pads={[1] * 2 * rank}, dilations={[2] * rank}, strides={[3] * rank}"
    found = run(f"y = ConvInteger<{frame}>(x, w, z, z)", result=i32, weights={"w": w, "z": np.uint8(3)}, x=x)
    padded, axes = np.pad(i64(x[0]) - 3, [(0, 0)] + [(1, 1)] * rank), range(1, 1 + rank)
    windows = np.lib.stride_tricks.sliding_window_view(padded, [2 * size - 1 for size in kernel], axes)
    windows = windows[:, *[np.s_[::3]] * rank, *[np.s_[::2]] * rank]
    parts = zip(np.split(i64(w) - 3, groups), np.split(windows, groups), strict=True)
    right = [np.tensordot(a, b, (range(1, 2 + rank), [0, *range(1 + rank, 1 + 2 * rank)])) for a, b in parts]
    np.testing.assert_array_equal(found[0], np.concatenate(right))


def test_the_phase_of_a_frequency_that_cancels_is_a_number(write):
    """Speech synthesizers feed it to their next layer."""
    text = """(float[1,40,1] x) => (float[] y) {
        z = STFT(x, step, "", length)
        re, im = Split <axis = -1, num_outputs = 2> (z)  q = Div(im, re)  y = Atan(q) }"""
    model = graft.load(write(text, step=np.int64(5), length=np.int64(20)))
    assert np.isfinite(model.run({"x": np.ones((1, 40, 1), np.float32)})["y"][:, :, -1]).all()


@pytest.mark.parametrize(
    ("node", "right"),
    [
        ("CumSum(n, zero)", [-1, -3, -7]),
        ("ScatterElements(n, order, n)", [-2, -4, -1]),
        ("GatherElements(n, order)", [-4, -1, -2]),
    ],
)
def test_halves_that_were_just_computed_move_as_halves(run, node, right):
    weights = {"zero": np.int64(0), "order": np.int64([2, 0, 1])}
    assert run(f"n = Neg(x) y = {node}", weights=weights, x=np.float16([1, 2, 4])).tolist() == right
