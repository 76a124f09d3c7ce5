import contextlib
import ctypes
import functools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

import graft
from graft._abi import library

SOURCES = Path(__file__).parents[2]
CPU_BACKEND = "cpu_neon" if os.uname().machine == "aarch64" else "cpu_avx"
CPU_ENGINES = ["cpu", "reference"]

# For what the reader turns into many ops that have tests of their own: a software GPU takes seconds to build each.
on_the_cpu = pytest.mark.parametrize("engine", CPU_ENGINES)
# For what the GPU backends decline: their engine hands it to the CPU.
with_fallback = pytest.mark.parametrize("engine", [*CPU_ENGINES, "gpu"])


def skip_aloud(reason):
    print(f"\nSKIP: {reason}", file=sys.__stdout__)
    pytest.skip(reason)


def write_model(path, text, opset=21, **weights):
    """`text` is a graph in ONNX's own syntax, and then any functions."""
    head = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "local" : 1]>'
    model = onnx.parser.parse_model(f"{head} main {text}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(data), name) for name, data in weights.items())
    onnx.save(model, path)
    return path


def random(*shape, dtype=np.float32):
    generator = np.random.default_rng([len(shape), *shape])
    if np.dtype(dtype).kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def open_peer(path):
    """Unoptimised, so that each op has its defined meaning."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # a failure is raised anyway
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def assert_near(found, expected, share=1e-4):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    largest = np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * largest)


def assert_like_peer(path, *runs):
    model, peer = graft.load(path), open_peer(path)
    for inputs in runs:
        for found, expected in zip(model.run(inputs).values(), peer.run(None, inputs), strict=True):
            assert_near(found, expected)


def command(*arguments, **variables):
    return subprocess.run(["graft", *map(str, arguments)], capture_output=True, text=True, env=os.environ | variables)


@functools.cache
def list_backends():
    return command("backends").stdout


def type_name(dtype):
    return np.dtype(dtype).name.replace("float32", "float").replace("float64", "double")


def in_new_process(script, *arguments, **variables):
    """What a Python script prints. A hang or a crash fails the test."""
    environment = os.environ | {"PYTHONPATH": f"{SOURCES}/python:{SOURCES}/tests/onnx"} | variables
    call = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(call, capture_output=True, text=True, env=environment, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def explain(path, *options):
    """The backends in use, and the kinds of the ops."""
    result = command("explain", path, "--json", *options)
    assert result.returncode == 0, result.stdout
    partitions = json.loads(result.stdout)["partitions"]
    return {each["backend"] for each in partitions}, [op["kind"] for each in partitions for op in each["ops"]]


@pytest.fixture(scope="session", autouse=True)
def _own_kernel_cache(tmp_path_factory):
    os.environ.setdefault("GRAFT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"


def pytest_collection_modifyitems(items):
    """The GPU backends share their kernels. So unless GRAFT_TEST_ALL is set, they take turns at a test of both."""
    twins = {}
    for item in items:
        if "gpu_" in item.name and item.path.name != "test_gpu.py" and not os.environ.get("GRAFT_TEST_ALL"):
            twins.setdefault(item.nodeid.replace("gpu_ocl", "").replace("gpu_vulkan", ""), []).append(item)
    for turn, pair in enumerate(each for each in twins.values() if len(each) == 2):
        items.remove(pair[turn % 2])


@pytest.fixture(params=[*CPU_ENGINES, "gpu_ocl", "gpu_vulkan"])
def engine(request):
    if request.param.startswith("gpu") and f" {request.param}:0 " not in list_backends():
        skip_aloud(f"the tests on {request.param} need a device")
    return request.param


@pytest.fixture
def run(write, engine):
    """Runs nodes on each backend, and gives y. The keywords are the inputs, and y has the type of the first."""

    def run_nodes(nodes, opset=21, result=None, weights=None, **inputs):
        inputs = {name: np.asarray(array) for name, array in inputs.items()}
        ports = ", ".join(f"{type_name(array.dtype)}[] {name}" for name, array in inputs.items())
        text = f"({ports}) => ({type_name(result or next(iter(inputs.values())).dtype)}[] y) {{ {nodes} }}"
        return graft.load(write(text, opset, **weights or {}), engine, fallback=engine == "gpu").run(inputs)["y"]

    return run_nodes


@pytest.fixture
def write(tmp_path):
    return lambda text, opset=21, **weights: write_model(tmp_path / "model.onnx", text, opset, **weights)


class _Trace(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("event", ctypes.c_int),
        ("is_cache_hit", ctypes.c_bool),
        ("partition_id", ctypes.c_uint64),
        ("backend", ctypes.c_char_p),
        ("kernel", ctypes.c_char_p),
    )


@contextlib.contextmanager
def traced():
    """Gives a list that gets "compile" or "load" for each partition, and the name of each kernel that runs."""
    events = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(_Trace))
    def listen(_, record):
        if record[0].event != 1:
            events.append(
                record[0].kernel.decode() if record[0].event else "load" if record[0].is_cache_hit else "compile"
            )

    library().graft_trace_listen(listen, None)
    try:
        yield events
    finally:
        library().graft_trace_listen(None, None)
