"""Times graft's Vulkan backend beside ncnn's, both in strict f32 on Vulkan device 0.

usage: vulkan.py [RESNET50.onnx]     (from export_models.py; needs ncnn and onnx)
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import graft

Array = NDArray[Any]
SIDE, ROUNDS = 1024, 3


def product_model(path: Path) -> None:
    weights = np.random.default_rng(1).standard_normal((SIDE, SIDE), np.float32)
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [SIDE, SIDE]) for name in "xy"]
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "product", ports[:1], ports[1:], [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def ncnn_layer(node: Any, weights: dict[str, Array]) -> tuple[str, str, list[Array]]:
    """A node of those two models as ncnn's type, parameters and data. A zero before weights says that they are f32."""
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    data = [np.zeros(1, np.float32), *(weights[name] for name in node.input if name in weights)]
    if node.op_type == "Conv":
        window = f"1={given['kernel_shape'][0]} 3={given['strides'][0]} 4={given['pads'][0]}"
        return "Convolution", f"0={len(data[1])} {window} 5=1 6={data[1].size}", data
    if node.op_type == "MaxPool":
        return "Pooling", f"0=0 1={given['kernel_shape'][0]} 2={given['strides'][0]} 3={given['pads'][0]} 5=1", []
    if node.op_type == "Gemm":
        return "InnerProduct", f"0={len(data[1])} 1=1 2={data[1].size}", data
    if node.op_type == "MatMul":
        return "Gemm", f"5=1 6=1 8={SIDE} 9={SIDE} 10=-1", data
    plain = {"Relu": "ReLU", "Add": "BinaryOp", "GlobalAveragePool": "Pooling", "Flatten": "Flatten"}
    return plain[node.op_type], "0=1 4=1" if node.op_type == "GlobalAveragePool" else "", []


def to_ncnn(graph: Any) -> tuple[str, bytes]:
    """ncnn wants a Split for each blob with two readers, and a ReLU as a parameter of its convolution."""
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    weights |= {node.output[0]: weights[node.input[0]] for node in graph.node if node.op_type == "Identity"}
    nodes = [node for node in graph.node if node.op_type != "Identity"]
    readers = [name for node in nodes for name in node.input]
    lines, data, blobs = ["Input in 0 1 in"], b"", {graph.input[0].name: ["in"]}
    for number, node in enumerate(nodes):
        kind, parameters, arrays = ncnn_layer(node, weights)
        inputs = [blobs[name].pop() for name in node.input if name not in weights]
        result = "out" if node is nodes[-1] else f"b{number}"
        if kind == "ReLU" and lines[-1].startswith("Convolution") and f" {inputs[0]} 0=" in lines[-1]:
            lines[-1] += " 9=1"
            result = inputs[0]
        else:
            lines.append(f"{kind} n{number} {len(inputs)} 1 {' '.join(inputs)} {result} {parameters}")
        data += b"".join(array.tobytes() for array in arrays)
        blobs[node.output[0]] = [result]
        if readers.count(node.output[0]) == 2:
            blobs[node.output[0]] = [f"{result}a", f"{result}b"]
            lines.append(f"Split s{number} 1 2 {result} {result}a {result}b")
    blob_count = sum(int(line.split()[3]) for line in lines)
    return "\n".join(["7767517", f"{len(lines)} {blob_count}", *lines, ""]), data


def open_ncnn(path: Path, folder: Path) -> Callable[[Array], Array]:
    text, data = to_ncnn(onnx.load(path).graph)
    (folder / "net.param").write_text(text)
    (folder / "net.bin").write_bytes(data)
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.set_vulkan_device(0)
    if net.load_param(str(folder / "net.param")) or net.load_model(str(folder / "net.bin")):
        sys.exit("ncnn cannot load the model")

    def run(x: Array) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in", ncnn.Mat(x[0] if x.ndim == 4 else x))
            return np.array(extractor.extract("out")[1])

    return run


def compare(name: str, path: Path, shape: tuple[int, ...], folder: Path) -> None:
    x = np.random.default_rng(2).standard_normal(shape, np.float32)
    model = graft.load(path, engine="gpu_vulkan")

    def run_graft(x: Array) -> Array:
        return np.asarray(model.run({model.input_names[0]: x})[model.output_names[0]])

    runners = [open_ncnn(path, folder), run_graft]
    theirs, ours = (run(x).ravel() for run in runners)
    if not np.abs(ours - theirs).max() <= 1e-3 * np.abs(theirs).max():
        sys.exit(f"the results of {name} differ")
    times: list[list[float]] = [[], []]
    for side in [0, 1] * ROUNDS:
        start = time.perf_counter()
        runners[side](x)
        times[side].append((time.perf_counter() - start) * 1e3)
    medians = [statistics.median(each) for each in times]
    print(f"| {name} | {medians[0]:.0f} | {medians[1]:.0f} | {medians[0] / medians[1]:.2f} |", flush=True)


def main(arguments: list[str]) -> None:
    if not ncnn.get_gpu_count():
        sys.exit("ncnn finds no Vulkan device")
    print(f"On {ncnn.get_gpu_info(0).device_name()}:\n\n| work | ncnn | graft | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        product_model(folder / "product.onnx")
        compare(f"f32 product, {SIDE}³", folder / "product.onnx", (SIDE, SIDE), folder)
        for path in arguments:
            compare("ResNet-50", Path(path), (1, 3, 224, 224), folder)


if __name__ == "__main__":
    main(sys.argv[1:])
