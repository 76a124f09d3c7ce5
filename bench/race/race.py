"""Times the workloads on graft and its peers, and prints the table of docs/performance.md.

Each figure comes from a process of its own, so that one runtime's idle threads cannot slow another. The runtimes take
turns, and a figure is the best round's median, as noise only ever slows a round. A ratio is the fastest peer's time
over graft's, and the error is graft's largest difference from oneDNN, over the largest result.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from graph_abi import Session
from json_graph import JsonGraph
from layers import Unsupported
from onnx_graph import OnnxGraph
from workloads import WORKLOADS

Run = Callable[[], Any]


def json_graph_of(workload: str) -> JsonGraph:
    graph = JsonGraph()
    WORKLOADS[workload](graph)
    return graph


def open_graph_abi(workload: str, library: str) -> Run:
    session = Session(library, json_graph_of(workload))
    session.fill()
    return session.run


def onnx_model_of(workload: str, takes_bf16: bool) -> tuple[OnnxGraph, bytes]:
    graph = OnnxGraph(takes_bf16)
    return graph, graph.model(WORKLOADS[workload](graph))


def open_onnxruntime(workload: str, _: str) -> Run:
    import onnxruntime

    graph, model = onnx_model_of(workload, takes_bf16=False)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, graph.feeds)


def open_openvino(workload: str, _: str) -> Run:
    import openvino

    core = openvino.Core()
    graph, model = onnx_model_of(workload, "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))
    settings = {"INFERENCE_PRECISION_HINT": "bf16" if graph.is_bf16 else "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda: request.infer(graph.feeds, share_inputs=True, share_outputs=True)


def open_pytorch(workload: str, _: str) -> Run:
    """Only for attention alone, which is one kernel of PyTorch's. It has no graph to fuse for the rest."""
    graph = json_graph_of(workload)
    products = [op for op in graph.ops if op.kind == "MatMul"]
    if len(products) != 2 or not any(op.kind == "SoftMax" for op in graph.ops):
        raise Unsupported
    import torch

    dtype = torch.bfloat16 if products[0].output.dtype == "bf16" else torch.float32
    operands = *products[0].inputs, products[1].inputs[1]
    queries, keys, values = (torch.rand(each.shape, dtype=dtype).flatten(1, -3) for each in operands)
    is_causal = any(op.kind == "Select" for op in graph.ops)
    mask = None if is_causal else torch.rand(1, 1, 1, keys.shape[-2], dtype=dtype)
    attend = torch.nn.functional.scaled_dot_product_attention
    return lambda: attend(queries, keys, values, mask, is_causal=is_causal, enable_gqa=True)


RUNTIMES = {
    "oneDNN": open_graph_abi,
    "ONNX Runtime": open_onnxruntime,
    "OpenVINO": open_openvino,
    "PyTorch": open_pytorch,
    "graft": open_graph_abi,
}


def measure(runtime: str, workload: str, library: str, seconds: float) -> tuple[float, Any]:
    """The median in milliseconds, which is infinite if the runtime cannot run it, and the result if it is an array."""
    try:
        run = RUNTIMES[runtime](workload, library)
    except Unsupported:
        return np.inf, None
    result, times = run(), list[float]()
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3, result.astype(np.float32) if isinstance(result, np.ndarray) else None


def race(workload: str, runtimes: list[str], given: argparse.Namespace) -> float:
    """Prints a row, and gives its ratio."""
    times, results = dict.fromkeys(runtimes, np.inf), {}
    for turn in range(given.rounds):
        for runtime in (each for each in runtimes if not turn or times[each] < np.inf):
            library = given.graft if runtime == "graft" else given.onednn
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                found, results[runtime] = child.submit(measure, runtime, workload, library, given.seconds).result()
            times[runtime] = min(times[runtime], found)
    ratio, theirs = min(times[peer] for peer in runtimes[:-1]) / times["graft"], results.get("oneDNN")
    error = np.inf if theirs is None else np.abs(results["graft"] - theirs).max() / np.abs(theirs).max()
    cells = [f"{each:.2f}" for each in (*times.values(), ratio)] + [f"{error:.0e}"]
    print(f"| {workload} | {' | '.join(cells).replace('inf', '-')} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graft", help="the path of libgraft-dnnl.so")
    parser.add_argument("onednn", help="the path of libdnnl.so")
    parser.add_argument("--only", default="", help="a part of the workloads' names")
    parser.add_argument("--peers", nargs="+", choices=list(RUNTIMES)[:-1], default=list(RUNTIMES)[:-1])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.7, help="for each runtime in a round")
    given = parser.parse_args()
    runtimes, workloads = [*given.peers, "graft"], [name for name in WORKLOADS if given.only in name]
    if not workloads:
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    print(f"| workload | {' | '.join(runtimes)} | ratio | error |\n{'|---' * (len(runtimes) + 3)}|")
    ratios = [ratio for name in workloads if (ratio := race(name, runtimes, given)) < np.inf]
    if ratios:
        print(f"\ngeometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
