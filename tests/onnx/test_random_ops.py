"""The ops that draw numbers: their distributions, and their seeds."""

import numpy as np
import pytest

import graft

COUNT = 40000
NOISE = "(float[N] x) => (float[N] y, float[N] z) { y = RandomNormalLike(x) z = RandomNormalLike(x) }"


@pytest.mark.parametrize(
    ("node", "mean", "variance"),
    [
        ("RandomNormalLike <mean = 2.0, scale = 3.0> (x)", 2, 9),
        (f"RandomNormal <shape = [1, {COUNT}]> ()", 0, 1),
        ("RandomUniformLike <low = -1.0, high = 5.0> (x)", 2, 3),
        (f"RandomUniform <shape = [1, {COUNT}]> ()", 1 / 2, 1 / 12),
        ("Bernoulli(x)", 1 / 4, 3 / 16),
        (f"Multinomial <sample_size = {COUNT}> (logits)", 1, 3 / 2),
    ],
)
def test_distributions(write, node, mean, variance):
    logits = np.float32([[np.log(2), 0, -np.inf, 0]])
    model = graft.load(
        write(f"(float[1,N] x) => (float[] y) {{ drawn = {node} y = Cast <to = 1> (drawn) }}", logits=logits)
    )
    model.seed(1)
    y = model.run({"x": np.full((1, COUNT), 0.25, np.float32)})["y"]
    deviations = 5 / np.sqrt(COUNT)
    assert y.shape == (1, COUNT)
    assert abs(y.mean() - mean) < deviations * np.sqrt(variance)
    assert abs(y.var() - variance) < deviations * np.sqrt(2) * variance
    assert abs(np.corrcoef(y[0, 1:], y[0, :-1])[0, 1]) < deviations


def draws(path, seed=None):
    model = graft.load(path)
    if seed is not None:
        model.seed(seed)
    return [each.tobytes() for _ in range(2) for each in model.run({"x": np.zeros(9, np.float32)}).values()]


def test_each_node_and_each_run_draws_anew_and_a_seed_repeats_all(write):
    path = write(NOISE)
    assert draws(path, 7) == draws(path, 7)
    assert len({*draws(path, 7), *draws(path, 8), *draws(path), *draws(path)}) == 16


def test_a_seed_in_the_model_counts_unless_the_caller_has_one(write):
    path = write(NOISE.replace("Like(", "Like <seed = 3.0> ("))
    assert draws(path) == draws(path) != draws(path, 1)
