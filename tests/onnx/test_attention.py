"""ONNX's Attention against its definition, on every backend."""

import numpy as np
import pytest

from conftest import random

Q, K, V = random(2, 4, 5, 8), random(2, 2, 70, 8), random(2, 2, 70, 16)
KEYS, QUERIES = np.arange(70), np.arange(5)[:, None]


def attend(allowed=True, cap=0, bias=0, q=Q, k=K, v=V):
    """The result, and the four stages of the scores."""
    q, k, v = np.float64(q), np.float64(k).repeat(2, 1), np.float64(v).repeat(2, 1)
    scaled = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    capped = cap * np.tanh(scaled / cap) if cap else scaled
    masked = np.where(allowed, capped + bias, -np.inf)
    weights = np.exp(masked - np.maximum(masked.max(-1, keepdims=True), -1e300))
    shares = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    return shares @ v, (scaled, capped, masked, shares)


def assert_close(found, right):
    """Sums of up to 70 terms near 1, each within a few spacings of f32."""
    np.testing.assert_allclose(found, right, rtol=0, atol=70 * 2 * 2.0**-23)


@pytest.mark.parametrize("mode", range(4))
def test_the_cap_comes_before_the_mask(run, mode):
    mask, node = random(5, 70), f"Attention<is_causal=1, softcap=2.0, qk_matmul_output_mode={mode}>(q, k, v, m)"
    right, stages = attend(KEYS <= QUERIES, 2, mask)
    assert_close(run(f"y = {node}", 23, q=Q, k=K, v=V, m=mask), right)
    assert_close(run(f"z, , , y = {node}", 23, q=Q, k=K, v=V, m=mask), stages[mode])


@pytest.mark.parametrize(("left", "right"), [(2, 1), (0, -1), (-1, 3), (2**40, 2**40)])
def test_a_window_follows_the_past(run, left, right):
    nodes = f"y = Attention<left_window_size={left}, right_window_size={right}>(q, k, v, , pk, pv)"
    ahead = KEYS - QUERIES - 60
    found = run(nodes, 25, q=Q, k=K[:, :, 60:], v=V[:, :, 60:], pk=K[:, :, :60], pv=V[:, :, :60])
    assert_close(found, attend(((ahead >= -left) | (left < 0)) & ((ahead <= right) | (right < 0)))[0])


@pytest.mark.parametrize("attributes", ["is_causal=1", "is_causal=1, left_window_size=2", "is_causal=0"])
def test_a_cache_of_fixed_size(run, attributes):
    """The second batch has fewer keys than queries, and what lies past the valid ones is NaN."""
    lengths = np.int64([66, 3]).reshape(2, 1, 1, 1)
    ahead = KEYS - QUERIES - (lengths - 5)
    allowed = (lengths > KEYS) & ((ahead <= 0) | ("=0" in attributes)) & ((ahead >= -2) | ("window" not in attributes))
    k, v = (np.where(KEYS[:, None] < lengths, each, np.float32("nan")) for each in (K, V))
    found = run(f"y = Attention<{attributes}>(q, k, v, , , , n)", 25, q=Q, k=k, v=v, n=lengths.ravel())
    assert_close(found, attend(allowed)[0])


@pytest.mark.parametrize("is_boolean", [True, False])
def test_a_row_without_keys_gives_zeros(run, is_boolean):
    allowed = (QUERIES != 2) & (KEYS % 3 > 0)
    mask = allowed if is_boolean else np.where(allowed, 0, -np.inf).astype(np.float32)
    assert_close(run("y = Attention(q, k, v, m)", 23, q=Q, k=K, v=V, m=mask), attend(allowed)[0])


def test_scores_beyond_f16(run):
    q, k, v = np.float16(np.rint(Q) * 256), np.float16(np.rint(K) * 256), np.float16(V)
    found = run("y = Attention(q, k, v)", 23, q=q, k=k, v=v)
    np.testing.assert_allclose(found, attend(q=q, k=k, v=v)[0], rtol=0, atol=2 * 2.0**-10 * np.abs(v).max())
