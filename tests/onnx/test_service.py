"""What a service needs of the Python module and of the C interface."""

import ctypes
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import graft
from conftest import assert_near, in_new_process, random, traced
from graft._abi import Desc, library
from graft._handles import Handle, check

LAYER = "(float[batch,8] x) => (float[batch,8] y) { y = MatMul(x, w) }"
CHAIN = " ".join(f"x{i + 1} = MatMul(x{i or ''}, w)" for i in range(3000))
ENDLESS = {
    "loop": """(float[N,512] x) => (float[N,512] y) {
        y = Loop(rounds, "", x) <body = step (int64 i, bool go, float[] s) => (bool on, float[] t) {
          on = Identity(go)  t = MatMul(s, w) }> }""",
    "chain": f"(float[N,512] x) => (float[N,512] x3000) {{ {CHAIN} }}",
}


@pytest.fixture(params=ENDLESS)
def slow_model(request, write):
    """With the inputs of a run that would take minutes."""
    path = write(ENDLESS[request.param], w=np.eye(512, dtype=np.float32), rounds=np.int64(3000))
    return graft.load(path), {"x": random(8000, 512)}


def assert_stays_usable(model):
    assert_near(*model.run({"x": random(1, 512)}).values(), random(1, 512))


def test_a_timeout_ends_a_run(slow_model):
    model, inputs = slow_model
    with pytest.raises(graft.Error, match="timeout of 0.2 s") as caught:
        model.run(inputs, timeout=0.2)
    assert caught.value.status == "cancelled"
    assert_stays_usable(model)


def test_ctrl_c_ends_a_run(slow_model, capfd):
    model, inputs = slow_model
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        model.run(inputs)
    signal.signal(signal.SIGINT, previous)
    assert any(each.name == "_watch" for each in caught.traceback) and not capfd.readouterr().err
    assert_stays_usable(model)


def test_a_thread_runs_beside_another_and_cancel_ends_that(slow_model):
    model, inputs = slow_model
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(model.run, inputs)
        while not pending.running():
            time.sleep(0.01)
        time.sleep(0.1)
        assert_stays_usable(model)
        assert not pending.done()
        model.cancel()
        assert pending.exception().status == "cancelled"


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_model_from_bytes(write, kind):
    model = graft.load(kind(write(LAYER, w=random(8, 8)).read_bytes()), threads=1)
    assert_near(model.run({"x": random(2, 8)})["y"], random(2, 8) @ random(8, 8))


@pytest.mark.parametrize(
    ("given", "message"),
    [({"path": b""}, "empty"), ({"path": b"\x08\x07\x3a\x7f"}, "cut short"), ({"threads": 0}, "threads is 0")],
)
def test_a_bad_load_is_named(write, given, message):
    with pytest.raises(graft.Error, match=message):
        graft.load(**{"path": write(LAYER, w=random(8, 8))} | given)


def test_ports_and_metadata(write):
    path = write(
        "(int64[batch,3,?] a, seq(float[2]) b, bool[] c, float w) => (float y) { y = Neg(w) }", w=np.float32(1)
    )
    proto = onnx.load(path)
    proto.producer_name = "maker"
    onnx.helper.set_model_props(proto, {"labels": "cat,dog"})
    model = graft.load(proto.SerializeToString())
    assert model.inputs == [
        graft.Port("a", "int64", ("batch", 3, None)),
        graft.Port("b", "float32", (2,), True),
        graft.Port("c", "bool", None),
    ]
    assert (model.optional_inputs, model.outputs) == (
        [graft.Port("w", "float32", ())],
        [graft.Port("y", "float32", ())],
    )
    assert (
        model.metadata.items()
        >= {"producer_name": "maker", "graph_name": "main", "opset": "21", "labels": "cat,dog"}.items()
    )
    assert graft.__version__.count(".") == 2


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("last", ["Neg(h)", "Compress<axis=1>(h, all)"])
def test_only_the_wanted_outputs_are_computed(write, last, copy):
    text = f"""(float[N,8] x, bool[8] all) => (float[N,8] a, float[N,8] b, float[N,8] c) {{
        a = Relu(x)  h = MatMul(x, w)  b = {last}  c = Abs(b) }}"""
    model = graft.load(write(text, w=random(8, 8)))
    for rows, wanted in enumerate([["a"], None, ["c", "a"], ["a"], ["b"], ["a"], None], 2):
        x = random(rows, 8)
        with traced() as events:
            found = model.run({"x": x, "all": [True] * 8}, copy, outputs=wanted)
        expected = {"a": x.clip(0), "b": x @ random(8, 8) * (-1 if "Neg" in last else 1), "c": abs(x @ random(8, 8))}
        assert list(found) == (wanted or ["a", "b", "c"])
        assert any("matmul" in each for each in events) == (wanted != ["a"])
        for name, array in found.items():
            assert_near(array, expected[name])
    with pytest.raises(graft.Error, match='no output named "z"'):
        model.run({"x": x, "all": [True] * 8}, outputs=["z"])


def test_lists_take_the_inputs_type_if_that_holds_them(write):
    model = graft.load(write("(int32[N] i, float f) => (float[N] y) { c = Cast<to=1>(i)  y = Mul(c, f) }"))
    assert model.run({"i": [1, 2], "f": 0.5})["y"].tolist() == [0.5, 1]
    for wrong in [1.5], [1 << 40], [[1], [2, 3]], ["1"]:
        with pytest.raises(graft.Error, match="input i is int32"):
            model.run({"i": wrong, "f": 1})


class Foreign:
    def __init__(self, array, device=1):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: (device, 0)


def test_a_dlpack_tensor_is_read_in_place(write):
    model, x = graft.load(write(LAYER, w=np.eye(8, dtype=np.float32))), random(8, 6).T[::2]
    assert_near(model.run({"x": Foreign(x[::-1])})["y"], x[::-1])
    model.bind("x", Foreign(x))
    x += 1
    assert_near(model.run({})["y"], x)
    with pytest.raises(graft.Error, match="on a device"):
        model.run({"x": Foreign(x, 2)})


def test_close_frees_the_model_and_leaves_its_outputs(write):
    script = """
        import sys, graft, numpy as np
        def mapped():
            return sum("(deleted)" in line for line in open("/proc/self/maps"))
        with graft.load(sys.argv[1]) as model:
            y, during = model.run({"x": np.ones((1, 8), np.float32)}, copy=False)["y"], mapped()
        try:
            model.run({})
        except graft.Error as error:
            print(during - mapped(), y.sum(), error)
    """
    assert in_new_process(script, write(LAYER, w=np.eye(8, dtype=np.float32))) == "1 8.0 the model is closed"


@pytest.mark.parametrize("last", ["Identity(h)", "Compress<axis=1>(h, all)"])
def test_tensors_of_the_engine_as_bindings(write, engine, last):
    api = library()
    path = write(f"(float[N,8] x) => (float[N,8] y) {{ h = MatMul(x, w)  y = {last} }}", w=random(8, 8), all=[True] * 8)
    opened = Handle(api.graft_engine_destroy, api.graft_engine_open, engine.encode())
    program = Handle(api.graft_program_destroy, api.graft_program_load, bytes(path), opened.pointer)
    context = Handle(api.graft_context_destroy, api.graft_context_create, program.pointer)
    for rows in 3, 5, 6:  # exact, and then padded
        desc: Desc = api.graft_desc_dense(0, 1, 2, (ctypes.c_int64 * 2)(rows, 8))
        x, y = (
            Handle(api.graft_tensor_destroy, api.graft_tensor_create, opened.pointer, ctypes.byref(desc)) for _ in "xy"
        )
        check(api.graft_context_bind_tensor(context.pointer, b"x", x.pointer))
        check(api.graft_context_bind_output_tensor(context.pointer, b"y", y.pointer))
        for given in random(rows, 8), -random(rows, 8):
            found, size = np.zeros_like(given), ctypes.c_size_t(given.nbytes)
            check(api.graft_tensor_write(x.pointer, given.ctypes, size))
            check(api.graft_context_run(context.pointer))
            check(api.graft_tensor_read(y.pointer, found.ctypes, size))
            assert_near(found, given @ random(8, 8))
