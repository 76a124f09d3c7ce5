"""MiniLM on the GPU backends alone, and arithmetic that a GPU's specification leaves loose."""

import os
from pathlib import Path

import numpy as np
import pytest

import graft
from conftest import skip_aloud


@pytest.mark.parametrize("engine", ["gpu_ocl", "gpu_vulkan"], indirect=True)
def test_minilm_matches_the_cpu(engine):
    path = Path(os.environ.get("MODELS", "")) / "minilm.onnx"
    if not path.exists():
        skip_aloud(f"{path} is missing")
    ids = np.arange(2000, 2021)[None]
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    found, expected = (
        graft.load(path, each, fallback=False).run(inputs)["last_hidden_state"] for each in (engine, "cpu")
    )
    assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()


def test_division_is_correctly_rounded(run):
    numbers = np.random.default_rng(0)
    a, b = (np.ldexp(numbers.uniform(-2, 2, 50_000), numbers.integers(-50, 50, 50_000)).astype("f") for _ in "ab")
    whole = np.arange(1, 3000, dtype="f")
    edges = np.float32([0, -0.0, 1, -3, 2**-126, 3e38, np.inf, np.nan])
    a = np.concatenate([a, whole, whole * 7.5, np.repeat(edges, 5)])
    b = np.concatenate([b, whole, whole, np.tile(np.float32([0, 1, 0.5, -np.inf, np.nan]), len(edges))])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(run("y = Div(a, b)", a=a, b=b), a / b)


def test_subnormal_halves_are_kept(run):
    x = np.uint16([0, 1, 2, 0x3FF, 0x400, 0x8000, 0x8001, 0x83FF]).view(np.float16)
    assert run("y = Cast<to=1>(x)", result=np.dtype("f"), x=x).tobytes() == x.astype("f").tobytes()
