"""The Python module itself."""

import gc
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import graft
from conftest import in_new_process, random

DENSE = Path(__file__).parents[2] / "examples" / "dense_relu.json"
WEIGHTS = np.array([[1, -1]] * 4, np.float32)


def inputs(x):
    return {"1": x, "2": WEIGHTS, "3": np.zeros(2, np.float32)}


@pytest.mark.parametrize("order", ["C", "F", "gaps"])
def test_input_is_not_copied(order):
    x = np.ones((3, 8), np.float32)[:, ::2] if order == "gaps" else np.ones((3, 4), np.float32, order=order)
    model = graft.load(DENSE)
    for name, array in inputs(x).items():
        model.bind(name, array)
    assert model.run({})["5"][2, 0] == 4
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


def test_an_omitted_input_is_not_the_last_runs():
    model, ones = graft.load(DENSE), np.ones((1, 4), np.float32)
    model.run(inputs(ones))
    with pytest.raises(graft.Error, match="input 1 is not bound"):
        model.run({"2": WEIGHTS, "3": np.zeros(2, np.float32)})
    with pytest.raises(graft.Error, match="f32, and is given s8"):
        model.run(inputs(ones) | {"3": np.zeros(2, np.int8)})
    with pytest.raises(graft.Error, match="input 1 is not bound"):
        model.run({})


def test_a_bound_input_stays_and_a_given_one_wins_once():
    model, weights, ones = graft.load(DENSE), WEIGHTS.copy(), {"1": np.ones((1, 4), np.float32)}
    model.bind("2", weights)
    model.bind("3", np.zeros(2, np.float32))
    weights[:] = 9  # the graph calls it constant
    assert [model.run(ones | more)["5"][0, 0] for more in ({}, {"2": 2 * WEIGHTS}, {})] == [4, 8, 4]


def test_outputs_without_a_copy_keep_their_values():
    model = graft.load(DENSE)
    sizes = [1, 1, 1, 1, 100000, 3, 200000, 1, 1]
    kept = [model.run(inputs(np.full((rows, 4), i, np.float32)), copy=False)["5"][:, 0] for i, rows in enumerate(sizes)]
    del model
    gc.collect()
    assert [set(column) for column in kept] == [{4 * i} for i in range(len(sizes))]


def test_outputs_that_were_dropped_give_their_memory_back():
    model, addresses = graft.load(DENSE), set()
    for _ in range(50):
        result = model.run(inputs(np.ones((1000, 4), np.float32)), copy=False)["5"]
        addresses.add(result.ctypes.data)
    assert len(addresses) == 2


def test_an_error_can_be_pickled():
    with pytest.raises(graft.Error) as caught:
        graft.load("absent.onnx")
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (type(twin), twin.status, str(twin)) == (graft.Error, "invalid file", str(caught.value))


def test_a_fork_while_another_thread_runs_and_compiles(write):
    script = """
        import itertools, os, signal, sys, threading, time, graft, numpy as np
        model = graft.load(sys.argv[1])
        def is_right(rows):
            return bool((model.run({"x": np.ones((rows, 256), np.float32)})["y"] == 1).all())
        def work():
            for rows in itertools.cycle([*range(1, 100), *[900] * 20]):
                is_right(rows)
        threading.Thread(target=work, daemon=True).start()
        codes = set()
        for i in range(60):
            time.sleep(0.003)
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(0 if is_right(900) and is_right(200 + i) and graft.load(sys.argv[1]) else 1)
            codes.add(os.waitpid(child, 0)[1])
        print(codes, flush=True)
        os._exit(0)
    """
    layers = " ".join(f"x{i + 1} = MatMul(x{i or ''}, w)" for i in range(12))
    path = write(f"(float[N,256] x) => (float[N,256] y) {{ {layers} y = Relu(x12) }}", w=np.eye(256, dtype=np.float32))
    assert in_new_process(script, path) == "{0}"


@pytest.mark.parametrize("engine", ["gpu_ocl", "gpu_vulkan"], indirect=True)
def test_a_gpu_is_refused_in_the_child_of_a_fork(write, engine):
    script = """
        import os, signal, sys, graft, numpy as np
        model, inputs = graft.load(*sys.argv[1:]), {"x": np.ones((1, 8), np.float32)}
        model.run(inputs)
        if not (child := os.fork()):
            signal.alarm(60)
            for call in lambda: model.run(inputs), lambda: graft.load(*sys.argv[1:]):
                try:
                    call()
                except graft.Error as error:
                    print("before fork()" in str(error), flush=True)
            del model
            os._exit(0)
        print(os.waitpid(child, 0)[1], model.run(inputs)["y"].shape)
    """
    path = write("(float[1,8] x) => (float[1,4] y) { y = MatMul(x, w) }", w=random(8, 4))
    assert in_new_process(script, path, engine).split("\n") == ["True", "True", "0 (1, 4)"]
