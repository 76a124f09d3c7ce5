"""The files that graft reads and writes: no change to them, and no failure, spoils a result."""

import json
import os
import resource
import subprocess

import numpy as np
import onnx
import pytest

from conftest import SOURCES, assert_near, command, in_new_process, random

PAIR = "(float[N] a, float[M] b) => (float[N] first, float[M] second) { first = Neg(a) second = Neg(b) }"


@pytest.mark.parametrize("damage", ["overwrite", "truncate"])
@pytest.mark.parametrize(
    ("columns", "is_external", "folder"),
    [(100, False, ""), (100, True, ""), (20000, False, ""), (20000, True, "/absent")],
)
def test_a_loaded_model_no_longer_needs_its_files(write, tmp_path, damage, columns, is_external, folder):
    """The large ones are copied to a file, or without a folder for that to memory."""
    script = """
        import pathlib, sys, graft, numpy as np
        folder = pathlib.Path(sys.argv[1])
        model = graft.load(folder / "model.onnx")
        for file in list(folder.iterdir()):
            with open(file, "r+b") as opened:
                opened.truncate(0) if sys.argv[2] == "truncate" else opened.write(b"\\xff" * file.stat().st_size)
        print([set(model.run({"x": np.ones((rows, 256), np.float32)})["y"].ravel().tolist()) for rows in (50, 1, 50)])
    """
    nodes = "c = Constant<value=float{1}>() p = MatMul(x, w) y = Add(p, c)"
    text = f"(float[N,256] x) => (float[N,{columns}] y) {{ {nodes} }}"
    path = write(text, w=np.ones((256, columns), np.float32))
    model = onnx.load(path)
    model.graph.node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.float32(1)))
    onnx.save(model, path, save_as_external_data=is_external, location="data", size_threshold=0, convert_attribute=True)
    assert in_new_process(script, tmp_path, damage, TMPDIR=folder) == "[{257.0}, {257.0}, {257.0}]"


def test_mapping_is_an_option(write):
    script = "import sys, graft; model = graft.load(sys.argv[1]); print(sys.argv[1] in open('/proc/self/maps').read())"
    path = write(PAIR)
    assert (in_new_process(script, path), in_new_process(script, path, GRAFT_MAP_MODELS="1")) == ("False", "True")


@pytest.mark.parametrize("subcommand", ["run", "check", "explain"])
@pytest.mark.parametrize("is_model", [True, False])
def test_a_pipe_is_read_once(write, subcommand, is_model):
    text = "(float[2,300] x) => (float[2,100] y) { y = MatMul(x, w) }"
    path = write(text, w=random(300, 100)) if is_model else SOURCES / "examples/dense_relu.json"
    piped = subprocess.run(
        ["graft", subcommand, "/dev/stdin"], input=path.read_bytes(), capture_output=True, check=True
    )
    assert piped.stdout.decode() == command(subcommand, path).stdout.replace(str(path), "/dev/stdin")


def give(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [f"--input={name}={folder}/{name}.npy" for name in arrays]


def test_a_forgotten_input_is_no_random_one(write, tmp_path):
    call = ["run", write(PAIR), *give(tmp_path, a=random(3)), "--output", tmp_path / "out"]
    result = command(*call)
    assert result.returncode == 3 and "this input is missing: b;" in result.stderr
    assert not (tmp_path / "out").exists()
    assert "random data (seed 1): b" in command(*call, "--seed", "1").stdout


def test_an_input_with_a_default_is_not_forgotten(write, tmp_path):
    path = write("(float[2] x, float[2] g = {2, 3}) => (float[2] y) { y = Mul(x, g) }")
    for given, right in ({}, [2, 3]), ({"g": np.float32([5, 7])}, [5, 7]):
        assert (
            command("run", path, *give(tmp_path, x=np.float32([1, 1]), **given), "--output", tmp_path).returncode == 0
        )
        assert np.load(tmp_path / "y.npy").tolist() == right


def with_small_files(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    return subprocess.run(["graft", *map(str, arguments)], capture_output=True, text=True, preexec_fn=limit)


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("obstacle", ["size", "folder"])
def test_outputs_are_written_all_or_none(write, tmp_path, obstacle):
    call, out = (
        ["run", write(PAIR), "--shape", "N=1", "--shape", "M=1000", "--output", tmp_path / "out"],
        tmp_path / "out",
    )
    assert command(*call).returncode == 0
    if obstacle == "folder":
        (out / "second.npy").unlink()
        (out / "second.npy").mkdir()
    before = contents(out)
    result = (command if obstacle == "folder" else with_small_files)(*call, "--seed", "2")
    assert result.returncode == 3 and "cannot write" in result.stderr and "second.npy" in result.stderr
    assert contents(out) == before and "written" not in result.stdout


def test_a_failed_trace_leaves_the_older_one(write, tmp_path):
    call = ["bench", write(PAIR), "--seconds", "0", "--trace", tmp_path / "trace.json"]
    assert command(*call).returncode == 0
    before = contents(tmp_path)
    assert with_small_files(*call).returncode == 3
    assert contents(tmp_path) == before


def test_a_trace_goes_through_a_link_or_into_a_pipe(write, tmp_path):
    call = ["bench", write(PAIR), "--seconds", "0", "--trace"]
    (tmp_path / "target").touch()
    (tmp_path / "link").symlink_to("target")
    assert command(*call, tmp_path / "link").returncode == 0
    assert (tmp_path / "link").is_symlink() and json.loads((tmp_path / "target").read_text())["traceEvents"]
    assert "traceEvents" in command(*call, "/dev/stderr").stderr


def test_long_names_get_files_of_their_own(write, tmp_path):
    names = ["出力" * 100 + "a", "出力" * 100 + "b", "x" * 251]
    nodes = " ".join(f'"{name}" = Mul(a, w{i})' for i, name in enumerate(names))
    ports = ", ".join(f'float[3] "{name}"' for name in names)
    path = write(f"(float[3] a) => ({ports}) {{ {nodes} }}", **{f"w{i}": np.float32(i) for i in range(3)})
    result = command("run", path, *give(tmp_path, a=random(3)), "--output", tmp_path / "out", "--json")
    outputs = json.loads(result.stdout)["outputs"]
    for i, output in enumerate(outputs):
        assert_near(np.load(output["file"]), random(3) * i)
    assert len(os.listdir(tmp_path / "out")) == 3 and outputs[2]["file"].endswith(f"/{names[2]}.npy")


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Shape(x) c = ConstantOfShape<value=float[1]{2}>(s) y = Add(x, c)",
        "small, large = Split(w, sizes) a = Slice(large, zero, one) b = Slice(small, zero, one) c = Add(x, a) "
        "n = Shape(x) d = Slice(large, zero, n) e = Add(c, d) y = Add(e, b)",
    ],
)
def test_new_shapes_leak_nothing(write, nodes):
    script = """
        import ctypes, sys, graft, numpy as np
        class Info(ctypes.Structure):
            _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
        describe_heap = ctypes.CDLL(None).mallinfo2
        describe_heap.restype = Info
        model, used = graft.load(sys.argv[1], shapes="exact"), []
        for length in range(4000, 2000, -1):
            model.run({"x": np.zeros(length, np.float32)})
            if length in (3500, 2001):
                used.append(describe_heap().field7 + describe_heap().field4)
        print(used[1] - used[0])
    """
    path = write(f"(float[N] x) => (float[N] y) {{ {nodes} }}", w=random(9000), sizes=[1000, 8000], zero=[0], one=[1])
    # The smallest leak would be 32 bytes for each of the 1500 shapes.
    assert int(in_new_process(script, path, GRAFT_NUM_THREADS="1")) < 1500 * 16
