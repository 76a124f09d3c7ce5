"""What a vendor's backend gets: the device template on the engine npu, and the example's own ops."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import graft
from conftest import CPU_BACKEND, assert_near, command, in_new_process, open_peer, random, skip_aloud
from decoders import FORMS, write_decoder

BUILD = Path(os.environ.get("GRAFT_LIBRARY", "")).parent.parent.parent
NPU, OWN_OPS = BUILD / "tests/npu/.libs", BUILD / "tests/own/.libs"
LAYER = "(float[batch,length,8] x) => (float[batch,length,8] y) { h = MatMul(x, w)  y = Softmax<axis=1>(h) }"
RUN_LENGTHS = """
    import sys, numpy as np, graft, conftest
    model, peer = graft.load(sys.argv[1], "npu", fallback=False), conftest.open_peer(sys.argv[1])
    with conftest.traced() as events:
        for length in eval(sys.argv[2]):
            x = {"x": conftest.random(1, length, 8)}
            conftest.assert_near(model.run(x)["y"], peer.run(None, x)[0])
    print(events.count("compile"), events.count("load"))
"""


@pytest.fixture
def npu(tmp_path):
    return {"GRAFT_BACKEND_PATH": str(NPU), "GRAFT_CACHE_DIR": str(tmp_path / "cache")}


def compiled_and_loaded(path, lengths, variables):
    return [int(word) for word in in_new_process(RUN_LENGTHS, path, lengths, **variables).split()]


def entries(variables):
    return sorted(Path(variables["GRAFT_CACHE_DIR"]).glob("executables/*"))


def test_few_compilations_serve_all_lengths_and_the_next_process(write, npu):
    path = write(LAYER, w=random(8, 8))
    assert compiled_and_loaded(path, "[*range(1, 500, 5), *[77] * 20]", npu) == [4, 0]
    slowed = npu | {"GRAFT_MY_BACKEND_COMPILE_MS": "1000"}
    assert compiled_and_loaded(path, "range(512, 0, -7)", slowed) == [0, 4]


def test_other_weights_and_another_build_are_compiled_anew(write, npu, tmp_path):
    assert compiled_and_loaded(write(LAYER, w=random(8, 8)), "[5]", npu) == [1, 0]
    changed = random(8, 8)
    changed[7, 7] += 1
    path = write(LAYER, w=changed)
    assert compiled_and_loaded(path, "[5]", npu) == [1, 0]
    shutil.copy(NPU / "my_backend.so", tmp_path)
    moved = npu | {"GRAFT_BACKEND_PATH": str(tmp_path)}
    assert compiled_and_loaded(path, "[5]", moved) == [0, 1]
    with open(tmp_path / "my_backend.so", "ab") as file:
        file.write(b"a later build")
    assert compiled_and_loaded(path, "[5]", moved) == [1, 0]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-9] + b"x" * 9, lambda data: b""])
def test_a_damaged_entry_is_compiled_again(write, npu, damage):
    path = write(LAYER, w=random(8, 8))
    compiled_and_loaded(path, "[5]", npu)
    [entry] = entries(npu)
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiled_and_loaded(path, "[5]", npu) == [1, 0]
    assert compiled_and_loaded(path, "[5]", npu) == [0, 1]


def test_the_command_fills_the_cache_ahead_of_time(write, npu):
    path = write(LAYER, w=random(8, 8))
    ranges = ["--shape", "batch=1..6", "--shape", "length=1..200", "--json"]
    first = json.loads(command("compile", path, *ranges, **npu).stdout)
    assert (first["engine"], first["ranges"], first["compiled"], len(entries(npu))) == ("npu", 12, 12, 12)
    assert json.loads(command("compile", path, "--shape", "x=1..6x1..200x8", "--json", **npu).stdout)["compiled"] == 0
    assert compiled_and_loaded(path, "[1, 2, 33, 200]", npu) == [0, 4]
    assert "only `graft compile` takes a range" in command("run", path, *ranges, **npu).stderr
    assert "--shape needs" in command("compile", path, "--shape", "length=9..2", **npu).stderr


@pytest.mark.parametrize(("variable", "value"), [("GRAFT_CACHE_DIR", "/dev/null"), ("GRAFT_DISK_CACHE_CAPACITY", "0")])
def test_a_cache_that_takes_nothing_fails_only_that_command(write, npu, variable, value):
    path, variables = write(LAYER, w=random(8, 8)), npu | {variable: value}
    result = command("compile", path, **variables)
    assert result.returncode == 3 and variable in result.stderr
    assert compiled_and_loaded(path, "[5]", variables) == [1, 0]


def test_a_graphs_constant_is_baked_again_when_it_is_bound_again(npu):
    script = """
        import sys, numpy as np, graft
        model = graft.load(sys.argv[1], "npu", fallback=False)
        inputs = {each.name: np.ones(each.shape, "f") for each in model.inputs}
        for factor in 1, 2, 1:
            model.bind("2", inputs["2"] * factor)
            print(next(iter(model.run({"1": inputs["1"], "3": inputs["3"] * 0}).values())).max() / len(inputs["2"]))
    """
    example = Path(__file__).parents[2] / "examples/dense_relu.json"
    assert in_new_process(script, example, **npu).split() == ["1.0", "2.0", "1.0"]


@pytest.mark.parametrize("engine", ["npu", "my_backend"])
def test_only_what_it_lacks_runs_on_the_cpu(write, npu, engine):
    text = "(float[1,4,9] x) => (float[1,4,9] y) { a = Relu(x)  b = Tanh(a)  c = Conv(b, w)  d = Exp(c)  y = Abs(d) }"
    path = write(text, w=random(4, 4, 1))
    partitions = json.loads(command("explain", path, "--engine", engine, "--json", **npu).stdout)["partitions"]
    assert [each["backend"] for each in partitions] == ["my_backend", CPU_BACKEND, "my_backend"]
    assert [op["kind"] for op in partitions[1]["ops"]] == ["Convolution"]
    assert "1 ops ran on the CPU" in command("check", path, "--engine", engine, **npu).stdout
    refused = command("run", path, "--engine", engine, "--no-fallback", **npu)
    assert refused.returncode == 4 and "it lacks the primitive IR_CONV" in refused.stderr


def test_an_op_that_is_declined_only_at_compilation_leaves_alone(npu, tmp_path):
    def tensor(number, dtype="f32"):
        return {"id": number, "dtype": dtype}

    ops = [{"id": i, "kind": "Tanh", "inputs": [tensor(i)], "outputs": [tensor(i + 1)]} for i in range(5)]
    ops[2] |= {"kind": "Dropout", "inputs": [tensor(2), tensor(7, "s64"), tensor(8, "s64"), tensor(9)]}
    (tmp_path / "graph.json").write_text(json.dumps({"graph": ops}))
    shapes = [word for shape in ("0=5x7", "7=1", "8=1", "9=1") for word in ("--shape", shape)]
    script = """
        import sys, numpy as np, graft
        inputs = {"0": np.ones((5, 7), "f"), "7": np.int64([1]), "8": np.int64([0]), "9": np.float32([0.5])}
        found, expected = (graft.load(sys.argv[1], each).run(inputs)["5"] for each in ("npu", "cpu"))
        assert np.allclose(found, expected)
    """
    assert command("check", tmp_path / "graph.json", "--engine", "npu", *shapes, **npu).returncode == 0
    in_new_process(script, tmp_path / "graph.json", **npu, GRAFT_DUMP=str(tmp_path / "dumps"))
    dumps = [json.loads(each.read_text())["graph"] for each in (tmp_path / "dumps").glob("partition-*")]
    assert sorted(len(each) for each in dumps) == [1, 2, 2, 5]


def test_engine_kinds_are_apart(npu):
    assert "there is no NPU 0" in command("ops", "--engine", "npu").stderr
    assert "the engine kinds are cpu, gpu and npu" in command("ops", "--engine", "tpu", **npu).stderr
    alone = npu | {"GRAFT_BACKENDS": "my_backend,reference"}
    assert "there is no GPU 0" in command("ops", "--engine", "gpu", **alone).stderr


@pytest.mark.parametrize("form", FORMS)
def test_a_decoder_runs_on_it(write, npu, form):
    script = """
        import sys, graft, conftest, decoders
        model, peer, outputs = graft.load(sys.argv[1], "npu", fallback=False), conftest.open_peer(sys.argv[1]), None
        with conftest.traced() as events:
            for ids in [[3, 1, 4, 1, 5]], *([[i]] for i in range(9)):
                inputs = decoders.step(ids, outputs)
                outputs = model.run(inputs, copy=False)
                for found, expected in zip(outputs.values(), peer.run(None, inputs)):
                    conftest.assert_near(found, expected)
        print(events.count("compile"))
    """
    assert in_new_process(script, write_decoder(write, form), **npu) == "2"


def test_minilm_runs_on_it_through_the_provider(npu):
    path = Path(os.environ.get("MODELS", "")) / "minilm.onnx"
    if not path.exists():
        skip_aloud(f"{path} is missing")
    script = """
        import sys, numpy as np, conftest, test_provider
        session, peer = test_provider.open_session(sys.argv[1], engine="npu"), conftest.open_peer(sys.argv[1])
        with conftest.traced() as events:
            for length in 9, 4, 20:
                ids = np.arange(2000, 2000 + length)[None]
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                conftest.assert_near(session.run(None, inputs)[0], peer.run(None, inputs)[0])
    """
    in_new_process(script, path, **npu)
    assert len(entries(npu)) == 1


def run_with_own_ops(path, tmp_path, **inputs):
    """The outputs, and the kinds of the ops that the example has run."""
    np.savez(tmp_path / "in.npz", **inputs)
    given = [path, "--input", tmp_path / "in.npz"]
    result = command("run", *given, "--output", tmp_path / "out.npz", GRAFT_BACKEND_PATH=str(OWN_OPS))
    assert result.returncode == 0, result.stderr
    partitions = json.loads(command("explain", *given, "--json", GRAFT_BACKEND_PATH=str(OWN_OPS)).stdout)["partitions"]
    kinds = [op["kind"] for each in partitions if each["backend"] == "own_ops" for op in each["ops"]]
    return list(np.load(tmp_path / "out.npz").values()), kinds


@pytest.mark.parametrize("count", [1, 2, 5])
def test_an_own_op_has_several_outputs_and_any_number_of_inputs(write, tmp_path, count):
    arrays = {f"x{i}": random(3, i + 4)[:, :4].copy() for i in range(count)}
    ports, names = ", ".join(f"float[n,4] {name}" for name in arrays), ", ".join(arrays)
    text = f"""({ports}) => (float[n,4] low, float[n,4] high, float[n,4] alone) {{
        low, high = com.example.Extremes({names})  unread, alone = com.example.Extremes({names}, x0) }}"""
    found, kinds = run_with_own_ops(write(text), tmp_path, **arrays)
    stack = np.stack(list(arrays.values()))
    np.testing.assert_array_equal(found, [stack.min(0), stack.max(0), stack.max(0)])
    assert kinds == ["com.example.Extremes"] * 2


def test_a_backend_adds_a_standard_op_that_graft_lacks(write, tmp_path):
    path, x = write("(float[3,4,4] x) => (float[3] y) { y = Det(x) }"), random(3, 4, 4)
    with pytest.raises(graft.Error, match="not supported: Det"):
        graft.load(path)
    [found], kinds = run_with_own_ops(path, tmp_path, x=x)
    assert_near(found, np.linalg.det(x))
    assert kinds == ["ai.onnx.Det"]
    older = write("(float[3,4,4] x) => (float[3] y) { y = Det(x) }", opset=10)
    assert "not supported: Det" in command("run", older, GRAFT_BACKEND_PATH=str(OWN_OPS)).stderr


@pytest.mark.parametrize(
    ("node", "is_taken"),
    [
        ("all, y = LSTM<hidden_size=3>(x, w, r)", True),
        ('"", "", y = LSTM<hidden_size=3, direction="forward">(x, w, r, "", "", h, h)', True),
        ('all, y = LSTM<hidden_size=3, direction="reverse">(x, w, r)', False),
        ("all, y = LSTM<hidden_size=3, clip=0.5>(x, w, r)", False),
        ('all, y = LSTM<hidden_size=3>(x, w, r, "", lengths)', False),
    ],
)
def test_a_backend_takes_a_standard_op_whole_where_it_can(write, tmp_path, node, is_taken):
    weights = {"w": random(1, 12, 5), "r": random(1, 12, 3), "h": random(1, 2, 3), "lengths": np.int32([4, 2])}
    path, x = write(f"(float[n,2,5] x) => (float[1,2,3] y) {{ {node} }}", **weights), random(4, 2, 5)
    [found], kinds = run_with_own_ops(path, tmp_path, x=x)
    assert_near(found, open_peer(path).run(None, {"x": x})[0])
    assert kinds == ["ai.onnx.LSTM"] * is_taken
