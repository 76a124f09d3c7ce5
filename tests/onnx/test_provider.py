"""graft as an execution provider, against ONNX Runtime's own."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import graft.ort
from conftest import assert_near, in_new_process, open_peer, random, traced

NAME = "GraftExecutionProvider"
LAYER = "(float[N,64] x) => (float[N,64] y) { h = MatMul(x, w)  y = Relu(h) }"


def open_session(path, options=None, **choices):
    graft.ort.register()
    options = options or onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=[(NAME, choices)], enable_fallback=False)


def who_ran(path, inputs, **choices):
    """The ops that ran, with "graft" for a fused node. The results have to be the host's."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, f"{path}.profile"
    session = open_session(path, options, **choices)
    for found, expected in zip(session.run(None, inputs), open_peer(path).run(None, inputs), strict=True):
        if expected.dtype.kind == "f":
            assert_near(found, expected)
        else:
            np.testing.assert_array_equal(found, expected)
    with open(session.end_profiling()) as file:
        events = [each["args"] for each in json.load(file) if "provider" in each.get("args", {})]
    return ["graft" if each["provider"] == NAME else each["op_name"] for each in events]


def test_the_module_follows_the_hosts_convention():
    assert (graft.ort.get_ep_name(), graft.ort.get_ep_names()) == (NAME, [NAME])
    assert os.path.isfile(graft.ort.get_library_path())


def test_minilm_runs_whole_at_changing_lengths():
    path = f"{os.environ['MODELS']}/minilm.onnx"
    ours, peer = open_session(path), open_peer(path)
    for shape in (1, 5), (2, 9), (3, 30), (2, 11):
        ids = np.random.default_rng(0).integers(1000, 9000, shape)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        with traced() as events:
            assert_near(ours.run(None, inputs)[0], peer.run(None, inputs)[0])
        assert sum(each.startswith("attention") for each in events) == 6


def test_what_graft_lacks_stays_with_the_host(write):
    text = """(float[N,8,8] x) => (float[N,8] y, string[N] s) {
        a = MatMul(x, w)  d = Det(a)  p = Sign(d)  s = Cast<to=8>(p)  b = Cast<to=11>(a)  c = Sin(b)  e = Cast<to=1>(c)
        f = Add(e, a)  scaled = DequantizeLinear(q, scale)  g = MatMul(f, scaled)
        y = ReduceSum<keepdims=0>(g, axes) }"""
    path = write(text, w=random(8, 8), q=random(8, 8, dtype=np.int8), scale=np.float32(0.1), axes=[1])
    ran = who_ran(path, {"x": random(3, 8, 8)})
    assert ran.count("graft") == 2 and {"Det", "Sin"} <= set(ran) and not {"MatMul", "DequantizeLinear"} & set(ran)


def test_a_scrap_is_left_unless_it_is_asked_for(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
        main (float[N,2] x) => (float[N,1] y) {
          a = Relu(x)  b = ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[3.0, 4.0]>(a)  c = Neg(b)
          y = ai.onnx.ml.LinearRegressor<coefficients=[1.0, 2.0], intercepts=[0.5]>(c) }""")
    onnx.save(model, path := tmp_path / "pipeline.onnx")
    assert who_ran(path, {"x": random(5, 2)}) == ["Relu", "Scaler", "Neg", "LinearRegressor"]
    assert who_ran(path, {"x": random(5, 2)}, scraps="take") == ["graft", "Scaler", "graft", "LinearRegressor"]


def test_the_body_of_a_loop_is_taken_with_outer_values(write):
    text = """(float[2,8] x, float[8] b) => (float[2,8] y) {
        y = Loop(rounds, "", x) <body = step (int64 i, bool go, float[2,8] s) => (bool on, float[2,8] t) {
          on = Identity(go)  m = MatMul(s, w)  n = Add(m, b)  t = Tanh(n) }> }"""
    ran = who_ran(write(text, w=random(8, 8), rounds=np.int64(3)), {"x": random(2, 8), "b": random(8)})
    assert ran.count("graft") == 3 and "MatMul" not in ran


def test_attributes_of_every_type_and_results_whose_size_varies(write):
    text = """(float[N,1,4] x) => (float[N,2,1,3] y, int64[3,?] found, float[N,1,4] z) {
        y = RNN<hidden_size=3, direction="bidirectional", activations=["Tanh", "LeakyRelu"],
          activation_alpha=[0.2], clip=2.0>(x, w, r)
        shape = Shape(x)  half = ConstantOfShape<value=float[1] {0.5}>(shape)  above = Greater(x, half)
        found = NonZero(above)  t = Transpose<perm=[2,1,0]>(x)  u = Sin(t)  z = Transpose<perm=[2,1,0]>(u) }"""
    assert who_ran(write(text, w=random(2, 3, 4), r=random(2, 3, 3)), {"x": random(5, 1, 4)}) == ["graft"]


def test_an_initializer_that_is_an_input_can_be_given(write):
    path = write(LAYER.replace(" x)", " x, float[64,64] w)", 1), w=random(64, 64))
    for more in {}, {"w": np.eye(64, dtype=np.float32)}:
        assert who_ran(path, {"x": random(2, 64)} | more) == ["graft"]


def test_runs_may_be_concurrent(write):
    path = write(LAYER, w=random(64, 64))
    ours, peer, inputs = open_session(path), open_peer(path), [{"x": random(1 + i % 37, 64)} for i in range(300)]
    with ThreadPoolExecutor(4) as pool:
        for found, given in zip(pool.map(lambda each: ours.run(None, each), inputs), inputs, strict=True):
            assert_near(found[0], peer.run(None, given)[0])


def run_bound(session, inputs, outputs):
    binding = session.io_binding()
    for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)


def test_a_bound_output_may_be_the_input(write):
    path, x = write(LAYER, w=random(64, 64)), random(500, 64)
    expected = open_peer(path).run(None, {"x": x})[0]
    run_bound(open_session(path), {"x": x}, {"y": x})
    assert_near(x, expected)


GROUPED = """(float[1,S,32] q, float[1,S,16] k, float[1,S,16] v, float[1,2,P,8] keys, float[1,2,P,8] values,
    int32[1] last, int32 total) => (float[1,S,32] y, float[1,2,T,8] new_keys, float[1,2,T,8] new_values) {
    y, new_keys, new_values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
      q, k, v, keys, values, last, total) }"""


@pytest.mark.parametrize("room", [0, 64])
def test_a_kv_cache_that_grows_or_is_one_shared_buffer(write, room):
    path, total, generator = write(GROUPED), 0, np.random.default_rng(0)
    ours, peer = open_session(path), open_peer(path)
    own, right = ([np.zeros((1, 2, rows, 8), np.float32) for _ in "kv"] for rows in (room, 0))
    for count in [5, *[1] * 20, 3, 1]:
        total += count
        step = {
            name: generator.standard_normal((1, count, width), np.float32)
            for name, width in zip("qkv", (32, 16, 16), strict=True)
        }
        step |= {"last": np.int32([total - 1]), "total": np.array(total, np.int32)}
        expected, *right = peer.run(None, step | {"keys": right[0], "values": right[1]})
        found, inputs = np.empty_like(expected), step | {"keys": own[0], "values": own[1]}
        if room:
            run_bound(ours, inputs, {"y": found, "new_keys": own[0], "new_values": own[1]})
        else:
            found, *own = ours.run(None, inputs)
        assert_near(found, expected)
        np.testing.assert_array_equal(np.array(own)[..., :total, :], right)


def test_terminate_ends_a_run_inside_a_fused_node(write):
    layers = " ".join(f"x{i + 1} = MatMul(x{i or ''}, w)" for i in range(1000))
    session = open_session(
        write(f"(float[N,512] x) => (float[N,512] x1000) {{ {layers} }}", w=np.eye(512, dtype=np.float32))
    )
    options = onnxruntime.RunOptions()
    with traced() as events:

        def terminate_soon():
            while len(events) < 3:
                time.sleep(0.001)
            options.terminate = True

        threading.Thread(target=terminate_soon, daemon=True).start()
        with pytest.raises(Exception, match="terminate flag"):
            session.run(None, {"x": random(4000, 512)}, options)
    assert len(events) < 1000
    assert_near(session.run(None, {"x": random(1, 512)})[0], random(1, 512))


@pytest.mark.parametrize("threads", [1, 2])
def test_it_starts_no_threads_of_its_own(write, threads):
    script = """
        import os, sys, numpy as np, onnxruntime, graft.ort
        graft.ort.register()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(sys.argv[2])
        before = len(os.listdir("/proc/self/task"))
        session = onnxruntime.InferenceSession(sys.argv[1], options, providers=graft.ort.get_ep_names())
        session.run(None, {"x": np.ones((9000, 64), np.float32)})
        print(len(os.listdir("/proc/self/task")) - before + 1)
    """
    assert in_new_process(script, write(LAYER, w=random(64, 64)), threads) == str(threads)


def test_options_choose_the_engine_and_the_math_mode(write, engine):
    path, inputs = write(LAYER, w=random(64, 64)), {"x": random(32, 64)}
    assert who_ran(path, inputs, engine=engine) == ["graft"]
    with traced() as events:
        open_session(path, engine=engine, math="int8").run(None, inputs)
    assert any("s8" in each for each in events) == (engine == "cpu")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"math": "fast"}, "one of: strict"),
        ({"engine": "absent"}, "absent"),
        ({"speed": "1"}, 'no option "speed"'),
        ({"threads": "x"}, "a number"),
    ],
)
def test_a_wrong_option_is_named(write, choices, message):
    with pytest.raises(Exception, match=message):
        open_session(write(LAYER, w=random(64, 64)), **choices)


def test_bad_input_is_named_and_the_session_stays_usable(write):
    session = open_session(write("(int64[N] i) => (float[N,4] y) { y = Gather(w, i) }", w=random(9, 4)))
    with pytest.raises(Exception, match="INVALID_ARGUMENT.*graft: .*77"):
        session.run(None, {"i": np.int64([77])})
    assert_near(session.run(None, {"i": np.int64([2])})[0], random(9, 4)[2:3])
