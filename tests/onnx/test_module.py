"""The Python module itself."""

import gc
import threading
from pathlib import Path

import numpy as np
import pytest

import graft

DENSE = Path(__file__).parents[2] / "examples" / "dense_relu.json"
WEIGHTS = np.array([[1, -1]] * 4, np.float32)


def inputs(x):
    return {"1": x, "2": WEIGHTS, "3": np.zeros(2, np.float32)}


@pytest.mark.parametrize("order", ["C", "F", "gaps"])
def test_input_is_not_copied(order):
    x = np.ones((3, 8), np.float32)[:, ::2] if order == "gaps" else np.ones((3, 4), np.float32, order=order)
    model = graft.load(DENSE)
    assert model.run(inputs(x))["5"][2, 0] == 4
    x[2] = 2
    assert model.run({})["5"][2, 0] == 8


@pytest.mark.parametrize("x", [np.arange(4, dtype=">f4")[None], np.arange(4, dtype=np.float32)[None, ::-1]])
def test_other_arrays_are_converted(x):
    assert graft.load(DENSE).run(inputs(x))["5"].tolist() == [[6, 0]]


def test_output_outlives_its_model():
    result = graft.load(DENSE).run(inputs(np.ones((100000, 4), np.float32)), copy=False)["5"]
    gc.collect()
    assert result.sum() == 400000


def test_threads_may_share_a_model():
    model, sums = graft.load(DENSE), {}

    def work(number):
        x = np.full((number, 4), number, np.float32)
        sums[number] = {model.run(inputs(x))["5"].sum() for _ in range(200)}

    threads = [threading.Thread(target=work, args=(number,)) for number in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {1: {4}, 2: {16}, 3: {36}}


def test_failure_has_its_status_and_cause():
    with pytest.raises(graft.Error, match='no input named "x"') as caught:
        graft.load(DENSE).run({"x": WEIGHTS})
    assert caught.value.status == "not found"
