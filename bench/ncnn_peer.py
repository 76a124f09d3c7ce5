"""Runs gpu.py's product and ResNet-50 on ncnn's Vulkan backend, in strict f32."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]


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
        return "Gemm", f"5=1 6=1 8={data[1].shape[1]} 9={len(data[1])} 10=-1", data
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


def open_net(path: Path, device: str) -> Callable[[Array], Array]:
    numbers = [at for at in range(ncnn.get_gpu_count()) if ncnn.get_gpu_info(at).device_name() == device]
    if not numbers:
        raise RuntimeError("it lacks this device")
    text, data = to_ncnn(onnx.load(path).graph)
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.set_vulkan_device(numbers[0])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.param").write_text(text)
        Path(folder, "net.bin").write_bytes(data)
        if net.load_param(f"{folder}/net.param") or net.load_model(f"{folder}/net.bin"):
            raise RuntimeError("it cannot load the model")

    def run(x: Array) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in", ncnn.Mat(x[0] if x.ndim == 4 else x))
            return np.array(extractor.extract("out")[1])

    return run
