"""MiniLM on the GPU backends alone."""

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
    found, expected = (graft.load(path, each).run(inputs)["last_hidden_state"] for each in (engine, "cpu"))
    assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()
