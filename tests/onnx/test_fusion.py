"""What exporters spell out reaches the fused kernels, and what only looks like it keeps its meaning."""

import numpy as np
import pytest

from conftest import assert_like_peer, command, explain, random

NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "root2": 2**0.5, "tiny": 1e-5, "cubic": 0.044715}
WEIGHTS = {name: np.float32(number) for name, number in (NUMBERS | {"slope": (2 / np.pi) ** 0.5}).items()}
WEIGHTS |= {"gamma": random(24), "beta": random(24)[::-1].copy()}

LAYER_NORM = """m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) s = Pow(d, two) v = ReduceMean<axes=[-1]>(s)
  e = Add(v, tiny) r = Sqrt(e) n = Div(d, r) g = Mul(n, gamma) y = Add(g, beta)"""
RMS_NORM = """s = Pow(x, two) v = ReduceMean<axes=[-1]>(s) e = Add(v, tiny) r = Sqrt(e) i = Div(one, r)
  n = Mul(x, i) y = Mul(gamma, n)"""
GELU = "d = Div(x, root2) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"
TANH_GELU = """h = Mul(x, half) c = Pow(x, three) k = Mul(c, cubic) s = Add(x, k) u = Mul(s, slope) t = Tanh(u)
  a = Add(t, one) y = Mul(h, a)"""


def kinds_in(write, nodes):
    path = write(f"(float[2,24,24] x) => (float[2,24,24] y) {{ {nodes} }}", 17, **WEIGHTS)
    assert_like_peer(path, {"x": random(2, 24, 24)})
    return set(explain(path)[1]) - {"Reorder"}


@pytest.mark.parametrize(
    ("nodes", "kinds"),
    [(LAYER_NORM, {"LayerNorm"}), (RMS_NORM, {"RMSNorm", "Multiply"}), (GELU, {"GELU"}), (TANH_GELU, {"GELU"})],
)
def test_forms_are_recognised(write, nodes, kinds):
    assert kinds_in(write, nodes) == kinds


@pytest.mark.parametrize(
    "nodes",
    [
        LAYER_NORM.replace("[-1]", "[1]"),
        LAYER_NORM.replace("Pow(d, two)", "Pow(x, two)"),
        GELU.replace("root2", "two"),
        GELU.replace("Add(e, one)", "Add(e, two)"),
        TANH_GELU.replace("three", "two"),
    ],
)
def test_lookalikes_are_not(write, nodes):
    assert not kinds_in(write, nodes) & {"LayerNorm", "RMSNorm", "GELU"}


def kernels_of(path, *options):
    result = command("run", path, *options, GRAFT_VERBOSE="2")
    assert result.returncode == 0, result.stderr
    return [line.split(",")[4] for line in result.stderr.splitlines() if line.startswith("graft,kernel,")]


def test_silu_joins_its_product(write):
    text = "(float[30,40] x) => (float[30,50] y) { p = MatMul(x, w) s = Sigmoid(p) y = Mul(p, s) }"
    path = write(text, w=random(40, 50))
    assert_like_peer(path, {"x": random(30, 40)})
    assert len(kernels_of(path)) == 1


def test_attention_with_rotary_embedding(write):
    path = write(
        """(float[1,4,L,32] q, float[1,L,4,32] k, float[1,4,L,32] v, float[L,32] cos, float[L,32] sin,
            float[L,L] mask) => (float[1,4,L,32] y) {
          low = Slice(q, zero, middle, last)  high = Slice(q, middle, end, last)  minus = Neg(high)
          turned = Concat<axis=-1>(minus, low)  a = Mul(q, cos)  b = Mul(turned, sin)  rotated = Add(a, b)
          keys = Transpose<perm=[0,2,3,1]>(k)  scores = MatMul(rotated, keys)  scaled = Div(scores, root)
          masked = Add(scaled, mask)  shares = Softmax<axis=-1>(masked)  y = MatMul(shares, v) }""",
        zero=[0],
        middle=[16],
        end=[2**63 - 1],
        last=[-1],
        root=np.float32(32**0.5),
    )
    for n in 5, 37:
        tables = {"cos": np.cos(random(n, 32)), "sin": np.sin(random(n, 32)), "mask": random(n, n)}
        assert_like_peer(path, {"q": random(1, 4, n, 32), "k": random(1, n, 4, 32), "v": -random(1, 4, n, 32)} | tables)
    kernels = kernels_of(path, "--shape", "L=37")
    assert "attention" in kernels[-1] and len(kernels) <= 3


@pytest.mark.parametrize(
    "nodes",
    [
        "y = com.microsoft.Gelu(x)",
        "y = com.microsoft.BiasGelu(x, beta)",
        "y = com.microsoft.FastGelu(x, beta)",
        "n = Abs(x) y = com.microsoft.SkipLayerNormalization<epsilon=0.01>(x, n, gamma, beta, gamma)",
        "n = Abs(x) z, , , s = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.01>(x, n, gamma) y = Add(z, s)",
        "y = SimplifiedLayerNormalization<epsilon=0.01>(x, gamma)",
    ],
)
def test_fused_ops_of_onnx_runtime(write, nodes):
    assert kinds_in(write, nodes) & {"LayerNorm", "RMSNorm", "GELU"}


BLOCK = """p = MatMul(x, w) q = Add(p, x) n = LayerNormalization(q, gamma, beta) h = MatMul(n, w) g = Relu(h)
  r = Add(g, n)"""


def picking_model(write, nodes, outputs="float[?,?] y"):
    places = {"first": np.int64(0), "third": np.int64(2), "last": np.int64(-1)}
    return write(f"(float[batch,length,24] x) => ({outputs}) {{ {nodes} }}", 17, w=random(24, 24), **WEIGHTS, **places)


CHANGING = [{"x": random(batch, length, 24)} for batch, length in [(2, 9), (3, 5), (1, 17), (2, 3), (3, 11)]]


@pytest.mark.parametrize("place", ["first", "third", "last"])
def test_only_the_position_that_is_read_is_computed(write, place):
    path = picking_model(write, f"{BLOCK} y = Gather<axis=1>(r, {place})")
    assert_like_peer(path, *CHANGING)
    kernels = kernels_of(path, "--shape", "batch=3", "--shape", "length=37")
    assert any("matmul" in kernel for kernel in kernels)
    assert not any("111" in kernel for kernel in kernels)


@pytest.mark.parametrize(
    "ending",
    [
        "a = Gather<axis=1>(r, first) b = Gather<axis=1>(r, third) y = Add(a, b)",
        "a = Gather<axis=1>(r, first) b = ReduceMean<axes=[1], keepdims=0>(n) y = Add(a, b)",
        "a = Gather<axis=1>(r, last) b = Gather<axis=1>(h, first) y = Add(a, b)",
        "s = Softmax<axis=1>(r) t = Mul(s, r) y = Gather<axis=1>(t, third)",
        "k = Transpose<perm=[0,2,1]>(r) s = MatMul(r, k) t = MatMul(s, r) y = Gather<axis=1>(t, last)",
        "m = ReduceMax<axes=[1]>(x) t = Mul(m, r) y = Gather<axis=1>(t, third)",
        "y = Gather<axis=2>(r, third)",
        "y = Gather<axis=0>(r, last)",
    ],
)
def test_other_positions_stay_for_those_who_read_them(write, ending):
    assert_like_peer(picking_model(write, f"{BLOCK} {ending}"), *CHANGING)
