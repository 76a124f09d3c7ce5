"""The ops of language models in com.microsoft, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graft
from conftest import assert_near, on_the_cpu, open_peer, random

HEADS, GROUPS, SIZE = 6, 2, 16


@pytest.fixture
def compare(tmp_path, engine):
    """Runs one node with exact shapes and with ranges. Inputs that are None are left out."""

    def compare_node(kind, inputs, outputs=1, weights=(), share=1e-4, **attributes):
        given = {f"in{i}": each for i, each in enumerate(inputs) if each is not None}
        feeds = {name: np.asarray(each) for name, each in given.items() if int(name[2:]) not in weights}
        stored = [
            each if isinstance(each, onnx.TensorProto) else numpy_helper.from_array(each)
            for name, each in given.items()
            if name not in feeds
        ]
        for tensor, number in zip(stored, (i for i in weights if inputs[i] is not None), strict=True):
            tensor.name = f"in{number}"
        ports = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [
                    f"{name}.{i}" if i < 3 and x.ndim > i + 1 or x.dtype.kind == "i" else size
                    for i, size in enumerate(x.shape)
                ],
            )
            for name, x in feeds.items()
        ]
        results = [helper.make_tensor_value_info(f"out{i}", onnx.TensorProto.FLOAT, None) for i in range(outputs)]
        names = [f"in{i}" if each is not None else "" for i, each in enumerate(inputs)]
        node = helper.make_node(kind, names, [each.name for each in results], domain="com.microsoft", **attributes)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        path = tmp_path / "node.onnx"
        onnx.save(
            helper.make_model(
                helper.make_graph([node], kind, ports, results, stored), opset_imports=opsets, ir_version=10
            ),
            path,
        )
        for shapes in "exact", "ranges":
            found = graft.load(path, engine, shapes).run(feeds)
            for result, right in zip(found.values(), open_peer(path).run(None, feeds), strict=True):
                assert_near(result, right, share)

    return compare_node


def tables(half):
    return np.cos(random(40, half) * 3), np.sin(random(40, half) * 3)


@on_the_cpu
@pytest.mark.parametrize(
    ("count", "past", "lengths"),
    [(5, 0, [5, 5]), (1, 9, [10, 10, 10]), (1, 9, [3, 10, 7]), (4, 6, [10]), (1, 20, [8, 5]), (20, 3, [23])],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"packed": True, "do_rotary": 1, "scale": 0.1},
        {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 2.0},
        {"local_window_size": 3, "bias": True},
        {"smooth_softmax": 1},
        {"sinks": True, "do_rotary": 1, "positions": True},
    ],
    ids=str,
)
def test_group_query_attention(compare, count, past, lengths, options):
    options, batch = dict(options), len(lengths)
    packed = random(batch, count, (HEADS + 2 * GROUPS) * SIZE)
    parts = (
        [packed, None, None]
        if options.pop("packed", 0)
        else np.split(packed, [HEADS * SIZE, (HEADS + GROUPS) * SIZE], 2)
    )
    caches = list(random(2, batch, GROUPS, past, SIZE))
    for i, length in enumerate(lengths if max(lengths) == past + count else []):
        caches[0][i, :, length:] = caches[1][i, :, length:] = 0  # a cache that grows in place keeps those rows
    positions = np.arange(batch * count).reshape(batch, count) + 2 if options.pop("positions", 0) else None
    bias = random(1, HEADS, count, max(lengths)) if options.pop("bias", 0) else None
    sinks = random(HEADS) if options.pop("sinks", 0) else None
    rotation = tables(SIZE // 2) if "do_rotary" in options else (None, None)
    inputs = [*parts, *caches, np.int32(lengths) - 1, np.int32(max(lengths)), *rotation, positions, bias, sinks]
    compare("GroupQueryAttention", inputs, 3, num_heads=HEADS, kv_num_heads=GROUPS, **options)


@on_the_cpu
@pytest.mark.parametrize(
    "mask", [None, np.int32([5, 2]), np.int32(random(2, 7) > -0.5), np.int32(random(2, 3, 7) > -1)]
)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention_with_a_past(compare, mask, unidirectional):
    parts, past = random(3, 2, 3, HEADS * SIZE), random(2, 2, HEADS, 4, SIZE)
    inputs = [*parts, random(3 * HEADS * SIZE), mask, random(2, 1, 3, 7), *past]
    compare("MultiHeadAttention", inputs, 3, num_heads=HEADS, unidirectional=unidirectional)


@on_the_cpu
def test_multi_head_attention_across(compare):
    queries = random(2, 3, HEADS * SIZE)
    compare(
        "MultiHeadAttention", [queries, random(2, 5, HEADS * SIZE), random(2, 5, HEADS * 8)], num_heads=HEADS, scale=0.3
    )
    compare("MultiHeadAttention", [queries, *random(2, 2, HEADS, 5, SIZE), random(3 * HEADS * SIZE)], num_heads=HEADS)


def test_multi_head_attention_packed(write):
    """ONNX Runtime has that only for CUDA."""
    packed = random(2, 5, HEADS, 3, SIZE)
    queries, keys, values = (packed[:, :, :, i].reshape(2, 5, -1) for i in range(3))
    node = f"com.microsoft.MultiHeadAttention<num_heads={HEADS}>"
    text = f"""(float[] q, float[] k, float[] v, float[] kv, float[] qkv) => (float[] a, float[] b, float[] c) {{
      a = {node}(q, k, v)  b = {node}(q, kv)  c = {node}(qkv) }}"""
    found = graft.load(write(text)).run(
        {"q": queries, "k": keys, "v": values, "kv": packed[:, :, :, 1:], "qkv": packed}
    )
    assert_near(found["b"], found["a"])
    assert_near(found["c"], found["a"])


@on_the_cpu
@pytest.mark.parametrize("positions", [np.int64([7]), np.int64([[3, 1, 4], [1, 5, 9]])])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(compare, positions, interleaved):
    compare("RotaryEmbedding", [random(2, 3, HEADS * SIZE), positions, *tables(SIZE // 2)], interleaved=interleaved)
    inputs = [random(2, HEADS, 3, SIZE), positions, *tables(4)]
    compare("RotaryEmbedding", inputs, interleaved=interleaved, num_heads=HEADS, rotary_embedding_dim=8)


@on_the_cpu
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_block_quantized_from_bytes(compare, bits, has_zero_points):
    zero_points = random(9, -(-3 * bits // 8), dtype=np.uint8) if has_zero_points else None
    inputs = [random(9, 48 * bits // 8, dtype=np.uint8), np.int64([[0, -1, 4], [8, 8, 2]]), random(9, 3), zero_points]
    compare("GatherBlockQuantized", inputs, weights=(0, 2, 3), bits=bits, block_size=16)


@on_the_cpu
@pytest.mark.parametrize("element", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 1), (0, 0), (1, 0)])
def test_gather_block_quantized_from_nibbles(compare, element, gathered, blocked):
    def nibbles(*shape):
        return helper.make_tensor(
            "", element, shape, random(-(-np.prod(shape) // 2), dtype=np.uint8).tobytes(), raw=True
        )

    blocks = [3 if axis == blocked else 40 for axis in range(2)]
    inputs = [nibbles(40, 40), np.int32([39, -2, 17]), random(*blocks), nibbles(*blocks)]
    compare(
        "GatherBlockQuantized", inputs, weights=(0, 2, 3), block_size=16, gather_axis=gathered, quantize_axis=blocked
    )


@pytest.mark.parametrize("rows", [1, 2, 3, 16, 50])
@pytest.mark.parametrize("block", [16, 32, 128])
def test_accuracy_level_4_is_within_a_step_of_each_block(write, rows, block):
    depth, columns = 256, 72
    fields, scales = random(columns, depth // block, block // 2, dtype=np.uint8), random(columns, depth // block)
    weights = (np.stack([fields & 15, fields >> 4], -1).reshape(columns, -1, block) - 8.0) * scales[..., None]
    weights, x = (
        weights.reshape(columns, depth).T,
        random(rows, depth) * np.logspace(-3, 3, rows, dtype=np.float32)[:, None],
    )
    steps = np.repeat(np.abs(x).reshape(rows, -1, 32).max(-1) / 127, 32, axis=1)
    for level, allowed in (0, 0), (4, steps / 2 @ np.abs(weights)):
        node = f"com.microsoft.MatMulNBits<K={depth}, N={columns}, block_size={block}, accuracy_level={level}>"
        path = write(f"(float[M,{depth}] x) => (float[] y) {{ y = {node}(x, b, s) }}", b=fields, s=scales)
        for shapes in "exact", "ranges":
            error = np.abs(graft.load(path, shapes=shapes).run({"x": x})["y"] - x @ weights)
            assert (error <= allowed + 20 * np.finfo(np.float32).eps * np.abs(x) @ np.abs(weights)).all()
