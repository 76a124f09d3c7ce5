"""double, int16 and the unsigned types keep every bit."""

import numpy as np
import pytest

from conftest import on_the_cpu, with_fallback

X = np.float64([[1 + 2.0**-40, 0.3], [0.7, 0.1]])


@on_the_cpu
@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        ("y = MatMul(x, x)", lambda x: x @ x),
        ("y = Gemm <alpha = 0.5> (x, x, x)", lambda x: x @ x / 2 + x),
        ("y = Exp(x)", np.exp),
        ("y = Atan(x)", np.arctan),
        ("y = Sinh(x)", np.sinh),
        ("y = Pow(x, x)", lambda x: x**x),
        ("y = Reciprocal(x)", lambda x: 1 / x),
        ("y = Softmax(x)", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        ("y = ReduceMean(x)", lambda x: x.mean(keepdims=True)),
        ("y = ReduceL2(x)", lambda x: np.linalg.norm(x, keepdims=True)),
        ("y = Softsign(x)", lambda x: x / (1 + x)),
        ("c = Constant <value = double {1.0000000000001}> () y = Clip(x, c)", lambda x: x.clip(1.0000000000001)),
        ("c = Constant <value = double {0.1}> () y = Mul(x, c)", lambda x: x * 0.1),
    ],
)
def test_a_double_is_computed_as_one(run, nodes, formula):
    np.testing.assert_allclose(run(nodes, x=X), formula(X), 8 * np.finfo(np.float64).eps, strict=True)


@with_fallback
def test_a_double_between_floats_on_any_engine(run):
    nodes = "a = Cast <to = 11> (x) b = Cast <to = 11> (z) c = Add(a, b) d = Sub(c, a) y = Cast <to = 1> (d)"
    assert run(nodes, x=np.float32([2**30]), z=np.float32([0.25])).tolist() == [0.25]


@on_the_cpu
@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize(
    ("op", "formula"),
    [("Add", np.add), ("Mul", np.multiply), ("Div", np.floor_divide), ("Max", np.maximum), ("Mod", np.mod)],
)
def test_integers_use_their_whole_range(run, dtype, op, formula):
    largest = np.iinfo(dtype).max
    a, b = np.array([largest, 3, largest - 1], dtype), np.array([7, largest, largest], dtype)
    np.testing.assert_array_equal(run(f"y = {op}(a, b)", a=a, b=b), formula(a, b), strict=True)
