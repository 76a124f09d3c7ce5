"""Runs the simulated accelerator's own op from an ONNX model and from a JSON graph."""

import json

import numpy as np
import onnx
from onnx import helper

import graft

x = np.array([-1, 2], np.float32)
ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in "xy"]
nodes = [
    helper.make_node("Scale", ["x"], ["s"], domain="com.example", factor=2.5),
    helper.make_node("Abs", ["s"], ["y"]),
]
onnx.save(helper.make_model(helper.make_graph(nodes, "custom", ports[:1], ports[1:])), "custom.onnx")
assert graft.load("custom.onnx", "gpu").run({"x": x})["y"].tolist() == [2.5, 5]

op = {"id": 0, "kind": "com.example.Scale", "attrs": {"factor": {"value": 3}}}
op |= {"inputs": [{"id": 1, "dtype": "f32"}], "outputs": [{"id": 2, "dtype": "f32"}]}
with open("custom.json", "w") as file:
    json.dump({"graph": [op]}, file)
assert graft.load("custom.json", "gpu").run({"1": x})["2"].tolist() == [-3, 6]
