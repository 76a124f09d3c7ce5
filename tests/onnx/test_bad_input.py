"""Each fault gives a message that names the cause and what was expected."""

import numpy as np
import onnx
import pytest
from onnx import helper

import graft
from conftest import command, random

PRODUCT = "(float[N,300] x) => (float[N,100] y) { y = MatMul(x, w) }"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 120000\n"


def refusal(path, inputs=None):
    with pytest.raises(graft.Error) as caught:
        model = graft.load(path)
        if inputs is not None:
            model.run(inputs)
    return f"{caught.value.status}: {caught.value}"


def test_every_truncation(write):
    path = write("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=random(2))
    whole = path.read_bytes()
    for length in range(1, whole.index(b"\x42\x04\x0a\x00") + 1):  # up to the list of opsets
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path)


def test_a_pointer_in_place_of_the_model(tmp_path):
    (tmp_path / "model.onnx").write_text(POINTER)
    assert "Git LFS pointer" in refusal(tmp_path / "model.onnx")


def with_external_data(write, location):
    path = write(PRODUCT, w=random(300, 100))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is expected in"), ("x" * 99, "needs 120000 bytes"), (POINTER, "Git LFS pointer")]
)
def test_bad_external_data(write, tmp_path, content, cause):
    if content:
        (tmp_path / "other").write_text(content)
    message = refusal(with_external_data(write, "other"))
    assert cause in message and 'tensor "w"' in message and "other" in message


@pytest.mark.parametrize("location", ["{folder}/weights", "../{folder.name}/weights", "sub/../weights"])
def test_external_data_stays_in_the_folder(write, tmp_path, location):
    (tmp_path / "sub").mkdir()
    assert "must be in the model's folder" in refusal(with_external_data(write, location.format(folder=tmp_path)))


def test_all_unsupported_ops_at_once(write):
    path = write("(float[2,2] x) => (float y) { a = MaxRoiPool(x) b = MaxRoiPool(a) c = my.Own(b) y = Det(c) }")
    result = command("explain", path)
    assert result.returncode == 4
    assert 'MaxRoiPool (2 nodes, as "a"), my.Own (1 node, "c"), Det (1 node, "y")' in result.stderr


@pytest.mark.parametrize("opset", [6, 30])
def test_opset_out_of_range(write, opset):
    assert f"opset {opset}, and opsets 7 to 29" in refusal(write("(float x) => (float y) { y = Neg(x) }", opset))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": random(1, 300)}, 'no input named "z"; its inputs are: x'),
        ({"x": random(1, 30)}, "input x is f32[N,300], and is given f32[1,30]"),
        ({"x": random(300)}, "input x is f32[N,300], and is given f32[300]"),
        ({"x": random(1, 300, dtype=np.int8)}, "s8"),
        ({}, "input x is not bound"),
    ],
)
def test_wrong_inputs(write, inputs, message):
    assert message in refusal(write(PRODUCT, w=random(300, 100)), inputs)


def test_a_failed_run_leaves_the_model_usable(write):
    model = graft.load(write("(int64[N] ids) => (float[N] y) { y = Gather(w, ids) }", w=np.float32([5, 6])))
    with pytest.raises(graft.Error, match="index 2"):
        model.run({"ids": np.int64([0, 2])})
    assert model.run({"ids": np.int64([-1, 0])})["y"].tolist() == [6, 5]


def test_sizes_that_do_not_fit_name_the_node(write):
    path = write("(float[N] a, float[N] b) => (float[N] y) { [sum] y = Add(a, b) }")
    assert 'node "sum" (Add)' in refusal(path, {"a": random(2), "b": random(3)})


def test_a_lossy_array_is_named(write, tmp_path):
    path = write("(int32[1] ids) => (int32[1] y) { y = Neg(ids) }")
    np.save(tmp_path / "ids.npy", np.int64([2**40]))
    result = command("run", path, "--input", f"ids={tmp_path}/ids.npy")
    assert result.returncode == 3 and "1099511627776" in result.stderr and "s32" in result.stderr


def test_a_cycle(write):
    assert "cycle" in refusal(write("(float x) => (float y) { y = Add(x, z) z = Neg(y) }"))


def test_the_limit_of_rank(write):
    shape = ",".join("1" * 13)
    assert "the limit is 12" in refusal(write(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}"))


def test_the_limit_of_nesting(write):
    body = "y0 = Not(x)"
    for depth in range(16):
        other = f"b () => (bool z{depth}) {{ z{depth} = Not(x) }}"
        body = f"y{depth + 1} = If(x) <then_branch = a () => (bool y{depth}) {{ {body} }}, else_branch = {other}>"
    assert "nested more than 16 deep" in refusal(write(f"(bool x) => (bool y16) {{ {body} }}"))


def test_the_limit_of_nodes(write):
    path = write("(float x) => (float y) { y = Neg(x) }")
    more = onnx.ModelProto(graph=onnx.GraphProto(node=[helper.make_node("Neg", [], [])] * 1000))
    path.write_bytes(path.read_bytes() + more.SerializeToString() * 1000)  # protobuf merges them
    assert "more than 1000000 nodes" in refusal(path)


@pytest.mark.parametrize(
    ("node", "opset", "message"),
    [
        ("Relu<alpha=0.1>(x)", 21, '(Relu): its attribute "alpha" is not supported'),
        ("Softmax<axis=0, temperature=2.0>(x)", 21, '"temperature" is not supported'),
        ("com.microsoft.Gelu<approximate=1>(x)", 21, '"approximate" is not supported'),
        ("ReduceSum<axes=[0]>(x)", 13, '"axes" ended with opset 12, and the model has 13'),
        ("Clip<max=1.0>(x)", 11, '"max" ended with opset 10'),
        ("LeakyRelu<alpha=1>(x)", 21, '"alpha" must be a float'),
        ("Softmax<axis=0, axis=1>(x)", 21, '"axis" stands twice'),
        ('Gelu<approximate="sigmoid">(x)', 21, '"approximate" is "sigmoid", and graft knows none|tanh'),
        ("MaxPool(x)", 21, 'needs the attribute "kernel_shape"'),
        (
            "If(x) <then_branch = a () => (float z) { z = Neg<up=1>(x) }, else_branch = b () => (float x) {}>",
            21,
            '"up"',
        ),
    ],
)
def test_an_attribute_is_never_ignored(write, node, opset, message):
    assert message in refusal(write(f"(float[2,2] x) => (float[2,2] y) {{ y = {node} }}", opset))


def test_an_input_from_a_later_opset_is_not_ignored(write):
    path = write("(float[1,1] x) => (float[1] y) { y = Squeeze(x, axes) }", 11, axes=[0])
    assert "before opset 13, axes is an attribute" in refusal(path, {"x": random(1, 1)})


def function(name, body):
    return f'<domain: "local", opset_import: ["" : 21, "local" : 1]> {name} (a) => (b) {{ {body} }}'


def test_a_function_that_calls_itself(write):
    path = write("(float x) => (float y) { y = local.F(x) }" + function("F", "b = local.F(a)"))
    assert "call themselves" in refusal(path)


def test_functions_that_double_without_end(write):
    levels = [function(f"F{i}", f"c = local.F{i + 1}(a) b = local.F{i + 1}(c)") for i in range(50)]
    path = write("(float x) => (float y) { y = local.F0(x) }" + "".join(levels) + function("F50", "b = Neg(a)"))
    assert "functions expand to more than 1000000 nodes" in refusal(path)


@pytest.mark.parametrize("link", ["other", "sub/other"])
def test_external_data_cannot_leave_through_a_link(write, tmp_path, tmp_path_factory, link):
    path, outside = with_external_data(write, link), tmp_path_factory.mktemp(tmp_path.name)
    (tmp_path / "weights").rename(outside / "other")
    (tmp_path / link.split("/")[0]).symlink_to(outside if "/" in link else outside / "other")
    assert f"is a link to {outside}/other, and must be in the model's folder" in refusal(path)


def test_a_name_cannot_steer_the_terminal(write):
    path = write("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model, name = onnx.load(path), "é\n\x1b[2J\x9b\u202e"
    model.graph.node[0].name = model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.node[0].output[0] = model.graph.output[0].name = name * 2
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, path)
    results = [command(*call, path) for call in (["run"], ["explain"], ["run", "--shape", "z=1"])]
    for result in results:
        assert r"é\x0a\x1b[2J\xc2\x9b\xe2\x80\xae" in result.stdout + result.stderr
    for result in *results, command("explain", "--dot", path), command("explain", "--json", path):
        assert not {"\x1b", "\x9b", "\u202e"} & set(result.stdout + result.stderr)
    assert graft.load(path).run({name: np.float32([2])})[name * 2] == -2
