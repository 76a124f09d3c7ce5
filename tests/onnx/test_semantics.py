"""What ONNX defines differently from graft's ops or from opset to opset, and shapes that change."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest

import graft
from conftest import SOURCES, assert_like_peer, assert_near, command, random


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 3)])
def test_softmax_by_opset(write, opset, share):
    path = write("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }", opset)
    np.testing.assert_allclose(graft.load(path).run({"x": np.zeros((2, 3, 4), np.float32)})["y"], share, rtol=1e-6)


def test_nodes_in_any_order_and_empty_names(write):
    path = write("(float[3] x) => (float[3] y) { y = Neg(z) z = Clip(x, , high) }", high=np.float32(1))
    assert graft.load(path).run({"x": np.float32([-5, 0.5, 7])})["y"].tolist() == [5, -0.5, -1]


def test_slice_to_the_largest_end_with_computed_axes(write):
    path = write(
        """(float[N,M] x) => (float[?] y) {
          shape = Shape(x)  rank = Shape(shape)  axis = Sub(rank, one)
          tail = Slice(x, one, end, axis)
          count = Size(tail)  flat = Reshape(count, one)  y = Reshape(tail, flat) }""",
        one=[1],
        end=[2**63 - 1],
    )
    assert graft.load(path).run({"x": np.float32([[1, 2, 3], [4, 5, 6]])})["y"].tolist() == [2, 3, 5, 6]


def test_quantize_rounds_before_the_zero_point(write):
    path = write("(float[4] x) => (uint8[4] y) { y = QuantizeLinear(x, s, z) }", s=np.float32(0.5), z=np.uint8(1))
    assert graft.load(path).run({"x": np.float32([0.25, 0.75, 1.25, 1.75])})["y"].tolist() == [1, 3, 3, 5]


@pytest.mark.parametrize(("attribute", "expected"), [("", [448, -448]), (", saturate=0", [np.nan, np.nan])])
def test_cast_to_f8_saturates_by_default(write, attribute, expected):
    path = write(f"(float[2] x) => (float8e4m3fn[2] y) {{ y = Cast<to=17{attribute}>(x) }}")
    result = graft.load(path).run({"x": np.float32([1000, -1000])})["y"]
    assert result.dtype == ml_dtypes.float8_e4m3fn
    np.testing.assert_array_equal(result.astype(np.float32), expected)


def test_integers_keep_all_their_bits(write):
    path = write("(int64[2] x) => (int64[2] y) { z = Add(x, one) y = Gather(z, order) }", one=1, order=[1, 0])
    assert graft.load(path).run({"x": np.int64([2**62, -(2**53) - 2])})["y"].tolist() == [-(2**53) - 1, 2**62 + 1]


def test_if_follows_each_run(write):
    path = write(
        """(bool flag, float[N] x) => (float[?] y) {
          y = If(flag) <then_branch = a () => (float[?] twice) { twice = Concat<axis=0>(x, x) },
                        else_branch = b () => (float[?] negated) { negated = Neg(x) }> }"""
    )
    assert_like_peer(path, *({"flag": np.array(flag), "x": random(3)} for flag in (True, False, True)))


def test_a_shape_from_an_input_that_changes_in_place(write):
    model = graft.load(write("(float[6] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }"))
    inputs = {"x": random(6), "shape": np.int64([2, 3])}
    assert model.run(inputs)["y"].shape == (2, 3)
    inputs["shape"][:] = [6, 1]
    assert model.run(inputs)["y"].shape == (6, 1)


def test_more_shapes_than_a_program_keeps(write):
    path = write("(float[N,L,200] x) => (float[N,L,96] y) { z = MatMul(x, w) y = Relu(z) }", w=random(200, 96))
    assert_like_peer(path, *({"x": random(1 + length % 3, length, 200)} for length in [*range(40), 5, 39]))


def test_outputs_serve_as_the_next_inputs(write):
    text = "(float[2,P] past, float[2,1] x) => (float[2,?] all) { all = Concat<axis=1>(x, past) }"
    model, past = graft.load(write(text)), np.zeros((2, 0), np.float32)
    columns = random(2, 70)
    for i in reversed(range(70)):
        past = model.run({"past": past, "x": columns[:, i : i + 1]}, copy=False)["all"]
        np.testing.assert_array_equal(past, columns[:, i:])


def test_external_weights_behind_links(write, tmp_path):
    weights, x = random(300, 100), random(2, 300)
    model = onnx.load(write("(float[2,300] x) => (float[2,100] y) { y = MatMul(x, w) }", w=weights))
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(model, blobs / "model.onnx", save_as_external_data=True, location="weights")
    for name, blob in ("model.onnx", "1"), ("weights", "2"):
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../blobs/{blob}")
    assert_near(graft.load(snapshot / "model.onnx").run({"x": x})["y"], x @ weights)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<i4", ">u2"])
def test_the_command_takes_any_lossless_array(write, tmp_path, version, dtype):
    path = write("(int64[N,M] ids) => (int64[N,M] out) { out = Neg(ids) }")
    with open(tmp_path / "ids.npy", "wb") as file:
        np.lib.format.write_array(file, np.asfortranarray([[1, 2, 3], [4, 5, 600]], dtype), version)
    assert command("run", path, "--input", f"ids={tmp_path}/ids.npy", "--output", tmp_path).returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == [[-1, -2, -3], [-4, -5, -600]]


@pytest.mark.parametrize("subcommand", [["run"], ["check"], ["bench", "--seconds", "0.01"], ["explain"]])
def test_every_subcommand_takes_a_model(write, subcommand):
    path = write("(float[batch,8] x) => (float[batch,4] y) { y = MatMul(x, w) }", w=random(8, 4))
    result = command(*subcommand, path, "--shape", "batch=3")
    assert result.returncode == 0, result.stderr
    assert subcommand != ["explain"] or "input x: f32[batch,8]\noutput y: f32[batch,4]" in result.stdout


def test_an_input_with_a_default(write):
    """What was worked out from the default holds only while no other value is given."""
    text = """(float[2] x, float[2] g = {2, 3}, int64[1] n = {2}) => (float[?] y) {
      a = Neg(g) b = Mul(a, a) c = Tile(b, n) d = Tile(x, n) y = Add(c, d) }"""
    model, x = graft.load(write(text)), {"x": np.float32([1, 10])}
    assert (model.input_names, model.optional_input_names) == (["x"], ["g", "n"])
    runs = [{}, {"g": np.float32([5, 7])}, {}, {"n": np.int64([1])}, {"g": np.float32([0, 1]), "n": np.int64([1])}, {}]
    right = [[5, 19] * 2, [26, 59] * 2, [5, 19] * 2, [5, 19], [1, 11], [5, 19] * 2]
    assert [model.run(x | more)["y"].tolist() for more in runs] == right


def test_functions_with_attributes_optional_inputs_and_branches(write):
    path = write(
        """(float[3] x, bool flag) => (float[3] y, float[3] same, float[3] z) {
          t = Neg(x)  y, same = local.Outer<slope=0.5>(t, flag)  z = local.Inner(x, , top) }
        <domain: "local", opset_import: ["" : 21, "local" : 1]> Outer <slope> (a, c) => (b, a) {
          t = local.Inner<alpha: float = @slope>(a)
          b = If(c) <then_branch = p () => (float[3] x) { x = LeakyRelu<alpha: float = @slope>(t) },
                     else_branch = q () => (float[3] x) { x = Add(t, a) }> }
        <domain: "local", opset_import: ["" : 21]> Inner <alpha: float = 0.25> (a, low, high) => (b) {
          t = LeakyRelu<alpha: float = @alpha>(a)  b = Clip(t, low, high) }""",
        top=np.float32(1),
    )
    model, x = graft.load(path), np.float32([-4, 0, 8])
    for flag, right in (True, [4, 0, -2]), (False, [8, 0, -12]):
        outputs = model.run({"x": x, "flag": np.array(flag)})
        assert [each.tolist() for each in outputs.values()] == [right, [4, 0, -8], [-1, 0, 1]]


def test_a_function_has_its_own_opset(write):
    path = write(
        """(float[2,3,4] x) => (float[2,3,4] y) { y = local.Old(x) }
        <domain: "local", opset_import: ["" : 11]> Old (a) => (b) { b = Softmax<axis=1>(a) }"""
    )
    np.testing.assert_allclose(graft.load(path).run({"x": np.zeros((2, 3, 4), np.float32)})["y"], 1 / 12, rtol=1e-6)


def test_gemm_with_beta_zero_ignores_its_bias(run):
    found = run("y = Gemm<beta=0.0>(a, b, c)", a=np.float32([[1, 2]]), b=np.float32([[1], [3]]), c=np.float32([np.nan]))
    assert found.tolist() == [[7]]


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ik,kj->ij", [(2, 1), (3, 4)]),
        ("bikl,bklj->bij", [(1, 2, 3, 1), (2, 1, 5, 4)]),
        ("ii", [(4, 4)]),
        ("iji,j->ji", [(3, 2, 3), (2,)]),
        ("...iii->...i", [(2, 3, 3, 3)]),
    ],
)
def test_einsum_with_broadcast_sums_and_diagonals(run, equation, shapes):
    inputs = {f"x{i}": np.rint(random(*shape) * 9) for i, shape in enumerate(shapes)}
    found = run(f'y = Einsum<equation="{equation}">({", ".join(inputs)})', **inputs)
    np.testing.assert_array_equal(found, np.einsum(equation, *inputs.values()))


def test_every_attribute_of_a_listed_op_is_known(tmp_path):
    listed = set(re.findall(r"`(\w+)`", (SOURCES / "docs/onnx.md").read_text().split("## Ops")[1].split("\n## ")[0]))
    unknown = set()
    for schema in onnx.defs.get_all_schemas_with_history():
        is_in_use = schema.name in listed and not schema.domain and not schema.deprecated
        if (
            not is_in_use
            or onnx.defs.get_schema(schema.name, max(schema.since_version, 7)).since_version != schema.since_version
        ):
            continue
        for name, attribute in schema.attributes.items():
            node = onnx.helper.make_node(schema.name, ["x"], ["y"])
            node.attribute.add(name=name, type=int(attribute.type), s=attribute.default_value.s)
            ports = [[onnx.helper.make_tensor_value_info(port, 1, None)] for port in "xy"]
            opsets = [onnx.helper.make_opsetid("", max(schema.since_version, 7))]
            onnx.save(
                onnx.helper.make_model(onnx.helper.make_graph([node], "g", *ports), opset_imports=opsets),
                tmp_path / "m",
            )
            try:
                graft.load(tmp_path / "m")
            except graft.Error as error:
                unknown |= {name} if re.search("not supported|must be|ended with", str(error)) else set()
    assert unknown == {"sparse_value", "value_string", "value_strings"}


def test_a_weight_that_decides_a_shape_and_is_computed_with(run):
    nodes = "s = Add(x, w) n = NonZero(s) y = Gather(s, n)"
    assert run(nodes, weights={"w": np.float32(2)}, x=np.float32([1, -2, 3])).tolist() == [[3, 5]]


def test_a_scatter_leaves_its_data_to_other_readers(write):
    text = """(float[1,1,4] x, int64[1,1] at) => (float[] y, float[] z) {
      both = Concat<axis=2>(x, x)  negated = Neg(both)  y = ScatterND(both, at, negated)  z = MatMul(both, w) }"""
    assert_like_peer(write(text, w=random(8, 3)), {"x": random(1, 1, 4), "at": np.int64([[0]])})
