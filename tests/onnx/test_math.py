"""Math modes: lower precision on request, and only then."""

import numpy as np
import pytest

import graft
from conftest import command, random, traced

LAYER = "(float[B,T,K] x) => (float[] y) { p = MatMul(x, w) y = Add(p, b) }"


def most_error(x, w):
    """Each operand is off by half a step at most, and a block has at least 39 steps up to its largest value."""
    of_x, of_w = np.abs(x).max(-1, keepdims=True) / 78, np.abs(w).max(0) / 78
    return of_x * np.abs(w).sum(0) + np.abs(x).sum(-1, keepdims=True) * of_w + len(w) * of_x * of_w


def assert_rounded(found, x, w):
    """The errors are independent, so the result's share of them is that of the two operands: a step over the square
    root of 12, with 39 steps to a block's largest value, which is about three standard deviations at most."""
    right = x.astype(np.float64) @ w
    assert (np.abs(found - right) <= most_error(x, w)).all()
    assert np.linalg.norm(found - right) <= np.linalg.norm(right) * 2**0.5 * 3 / 39 / 12**0.5


@pytest.mark.parametrize(("depth", "columns"), [(64, 32), (77, 41), (384, 200), (4100, 70)])
def test_int8_at_changing_lengths(write, depth, columns):
    w, b = random(depth, columns), random(columns)
    model = graft.load(write(LAYER, w=w, b=b), math="int8")
    for batch, length in (1, 1), (2, 7), (3, 50), (1, 301), (2, 2):
        x = random(batch, length, depth)
        with traced() as events:
            assert_rounded(model.run({"x": x})["y"] - b, x, w)
        assert any(event.startswith("matmul s8 blocks") for event in events)


def test_strict_is_the_default(write):
    x, w = random(1, 9, 128), random(128, 64)
    path = write(LAYER, w=w, b=np.zeros(64, np.float32))
    graft.load(path, math="int8").run({"x": x})  # whose compilation must not be taken from the cache
    error = graft.load(path).run({"x": x})["y"] - x.astype(np.float64) @ w
    assert (np.abs(error) <= 128 * np.finfo(np.float32).eps * (np.abs(x) @ np.abs(w))).all()


@pytest.mark.parametrize("math", ["tf32", "f16", "bf16", "any", "int8"])
def test_each_mode_on_each_engine(write, engine, math):
    x, w = random(1, 20, 64), random(64, 32)
    assert_rounded(
        graft.load(write(LAYER, w=w, b=np.zeros(32, np.float32)), engine, math=math).run({"x": x})["y"], x, w
    )


def test_products_share_their_rounded_rows(write):
    x, v, w = random(5, 96), random(96, 48), random(40, 96)
    text = "(float[5,96] x) => (float[] y) { p = MatMul(x, v) q = Gemm<transB=1>(x, w) y = Concat<axis=1>(p, q) }"
    with traced() as events:
        assert_rounded(graft.load(write(text, v=v, w=w), math="int8").run({"x": x})["y"], x, np.hstack([v, w.T]))
    assert sum(event.startswith("s8 blocks") for event in events) == 1


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30, 1e-20])
def test_a_row_reaches_no_other(write, odd):
    x, w = random(1, 8, 64), random(64, 32)
    model = graft.load(write(LAYER, w=w, b=np.zeros(32, np.float32)), math="int8")
    before = model.run({"x": x})["y"]
    x[0, 3] *= odd if np.isfinite(odd) else np.where(np.arange(64) == 5, odd, 1)
    after = model.run({"x": x})["y"]
    np.testing.assert_array_equal(np.delete(after, 3, 1), np.delete(before, 3, 1))
    if np.isfinite(odd):
        assert_rounded(after[0, 3:4].astype(np.float64) / odd, x[0, 3:4] / odd, w)
    else:
        assert not np.isfinite(after[0, 3]).any()


def test_the_mode_reaches_a_branch(write):
    text = """(float[4,64] x, bool c) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] a) { a = MatMul(x, w) },
                   else_branch = e () => (float[] b) { b = Neg(x) }> }"""
    with traced() as events:
        graft.load(write(text, w=random(64, 64)), math="int8").run({"x": random(4, 64), "c": np.array(True)})
    assert any(event.startswith("matmul s8 blocks") for event in events)


def test_the_command_and_its_dump(write, tmp_path):
    path = write(LAYER, w=random(64, 32), b=random(32))
    assert command("run", path, "--math", "int8", "--shape", "x=1x3x64", GRAFT_DUMP=str(tmp_path)).returncode == 0
    dump = next(tmp_path.glob("graph-*.json"))
    assert ",int8," in command("run", dump, GRAFT_VERBOSE="1").stderr
    assert ",strict," in command("run", dump, "--math", "strict", GRAFT_VERBOSE="1").stderr
    assert command("check", dump).returncode == 0
    assert command("run", path, "--math", "int7").returncode == 2
    with pytest.raises(graft.Error, match="math mode of its own"):
        graft.load(dump, math="int8")
    with pytest.raises(graft.Error, match="must be one of strict"):
        graft.load(path, math="int7")
