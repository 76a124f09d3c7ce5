"""MiniLM on the GPU backends alone."""

import os
from pathlib import Path

import numpy as np
import pytest

import graft


@pytest.mark.parametrize("engine", ["gpu_ocl", "gpu_vulkan"])
def test_minilm_matches_the_cpu(engine, tmp_path, monkeypatch):
    path = Path(os.environ.get("MODELS", "")) / "minilm.onnx"
    monkeypatch.setenv("GRAFT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
    try:
        model = graft.load(path, engine)
    except graft.Error as error:
        print(f"\nSKIP: MiniLM on {engine} needs MODELS and a device: {error}")
        pytest.skip(str(error))
    ids = np.arange(2000, 2021)[None]
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    found, expected = (each.run(inputs)["last_hidden_state"] for each in (model, graft.load(path)))
    assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()
