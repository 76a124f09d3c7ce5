"""The benchmark's graphs.

usage: workloads.py FOLDER     (writes each as NAME.json, which `graft bench` takes)
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from json_graph import JsonGraph
from layers import Layers, Mask, Value


def stored(net: Layers, x: Value, dtype: str) -> Value:
    return net.quantize(x) if dtype == "u8" else x


def matmul(net: Layers, dtype: str) -> Value:
    return stored(net, net.activate(net.dense(net.input(dtype, 1024, 1024), 1024), "relu"), dtype)


def conv3x3(net: Layers) -> Value:
    return net.activate(net.convolve(net.input("f32", 1, 256, 56, 56), 256, 3), "relu")


def add_layernorm(net: Layers) -> Value:
    return net.normalise(net.add(net.input("f32", 4096, 1024), net.input("f32", 4096, 1024)))


def gated_mlp(net: Layers, x: Value, dense: Callable[[Value, int], Value], hidden: int) -> Value:
    return dense(net.multiply(net.activate(dense(x, hidden), "silu"), dense(x, hidden)), x.shape[-1])


def mlp_decode(net: Layers) -> Value:
    return gated_mlp(net, net.input("f32", 1, 4096), partial(net.dense_of_4_bits, group=128), 11008)


def mlp_prefill(net: Layers) -> Value:
    return gated_mlp(net, net.input("bf16", 128, 2048), partial(net.dense, has_bias=False), 5632)


def self_attention(net: Layers, dtype: str, shape: tuple[int, ...], mask: Mask) -> Value:
    return net.attend(net.input(dtype, *shape), net.input(dtype, *shape), net.input(dtype, *shape), mask)


def gqa_decode(net: Layers) -> Value:
    keys, values = (net.input("f32", 1, 8, 1, 4096, 128) for _ in range(2))
    return net.attend(net.input("f32", 1, 8, 4, 1, 128), keys, values, "added")


def bert_base(net: Layers, dtype: str) -> Value:
    length, width, heads = 128, 768, 12
    x = net.input(dtype, 1, length, width)
    for _ in range(12):
        queries, keys, values = (
            net.transpose(net.reshape(net.dense(x, width), 1, length, heads, width // heads), 0, 2, 1, 3)
            for _ in range(3)
        )
        joined = net.reshape(net.transpose(net.attend(queries, keys, values, "added"), 0, 2, 1, 3), *x.shape)
        x = net.normalise(net.add(net.dense(joined, width), x))
        x = net.normalise(net.add(net.dense(net.activate(net.dense(x, 4 * width), "gelu"), width), x))
    return x


def resnet50(net: Layers, dtype: str) -> Value:
    def rectified(x: Value) -> Value:
        return stored(net, net.activate(x, "relu"), dtype)

    x = stored(net, net.max_pool(rectified(net.convolve(net.input(dtype, 1, 3, 224, 224), 64, 7, 2)), 3, 2), dtype)
    for width, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            stride = 1 if block else first_stride
            shortcut = x if block else stored(net, net.convolve(x, 4 * width, 1, stride), dtype)
            inner = rectified(net.convolve(rectified(net.convolve(x, width, 1)), width, 3, stride))
            x = rectified(net.add(net.convolve(inner, 4 * width, 1), shortcut))
    return x


def mobilenet_v2(net: Layers) -> Value:
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    x = net.activate(net.convolve(net.input("f32", 1, 3, 224, 224), 32, 3, 2), "relu6")
    for expansion, channels, blocks, first_stride in stages:
        for block in range(blocks):
            wide = expansion * x.shape[1]
            inner = net.activate(net.convolve(x, wide, 1), "relu6") if expansion > 1 else x
            inner = net.activate(net.convolve(inner, wide, 3, 1 if block else first_stride, wide), "relu6")
            inner = net.convolve(inner, channels, 1)
            x = net.add(inner, x) if block else inner
    return net.activate(net.convolve(x, 1280, 1), "relu6")


WORKLOADS: dict[str, Callable[[Layers], Value]] = {
    "add-layernorm-f32": add_layernorm,
    "bert-base-bf16": partial(bert_base, dtype="bf16"),
    "bert-base-f32": partial(bert_base, dtype="f32"),
    "conv3x3-f32": conv3x3,
    "gqa-decode-f32": gqa_decode,
    "matmul-bf16": partial(matmul, dtype="bf16"),
    "matmul-f32": partial(matmul, dtype="f32"),
    "matmul-int8": partial(matmul, dtype="u8"),
    "mlp-decode-int4": mlp_decode,
    "mlp-prefill-bf16": mlp_prefill,
    "mobilenetv2-f32": mobilenet_v2,
    "resnet50-bf16": partial(resnet50, dtype="bf16"),
    "resnet50-f32": partial(resnet50, dtype="f32"),
    "resnet50-int8": partial(resnet50, dtype="u8"),
    "sdpa-causal-bf16": partial(self_attention, dtype="bf16", shape=(1, 8, 2048, 128), mask="causal"),
    "sdpa-causal-f32": partial(self_attention, dtype="f32", shape=(1, 8, 2048, 128), mask="causal"),
    "sdpa-masked-f32": partial(self_attention, dtype="f32", shape=(1, 16, 384, 64), mask="added"),
}


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        sys.exit(__doc__)
    Path(arguments[0]).mkdir(parents=True, exist_ok=True)
    for name, build in WORKLOADS.items():
        graph = JsonGraph()
        build(graph)
        Path(arguments[0], f"{name}.json").write_text(graph.text())


if __name__ == "__main__":
    main(sys.argv[1:])
