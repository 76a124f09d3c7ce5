"""Checks and times real models on each GPU, beside the CPU and other runtimes, and writes a report to send in.

FOLDER has each model as NAME.onnx or NAME/model.onnx; export_models.py makes those that it lacks. The error is the
norm of the difference from graft's result on the CPU, over that result's norm. Times are medians in ms, of a run or
of one token after a prompt, with the copies of inputs and results. Each runtime has a process of its own, and they
take turns. A ratio above 1 is in the GPU's favour. The exit status is 1 if graft fails or disagrees anywhere.

The peers are those that are installed: ONNX Runtime on the CPU, and on a Vulkan device ncnn and llama.cpp. That needs
its llama-bench, and the same checkpoint as NAME.gguf or NAME/model.gguf, in f32 or Q4_0 (from its
convert_hf_to_gguf.py and llama-quantize). It keeps its defaults, such as a KV cache of f16.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from export_models import made
from models import Runner, open_onnxruntime, token_ids
from numpy.typing import NDArray

Array = NDArray[Any]
Ports = dict[str, list[int]]  # the inputs' shapes, with 0 for an open size
Job = Callable[[Runner, Ports], Iterator[Array]]

ROUNDS, SECONDS, PATIENCE_SECONDS = 3, 1.0, 1200
PROMPT, TOKENS = 32, 8  # the tokens of each round
COLUMNS = (
    "model | device | error | time | graft on the CPU | ONNX Runtime on the CPU | ratio | peer on the device | ratio"
    " | launches | tokens/s | weights, GB/s | ops left to the CPU"
)


def repeat(inputs: dict[str, Array], run: Runner) -> Iterator[Array]:
    while True:
        yield next(iter(run(inputs).values()))


def on_noise(run: Runner, ports: Ports) -> Iterator[Array]:
    ((name, shape),) = ports.items()
    return repeat({name: np.random.default_rng(1).standard_normal([size or 1 for size in shape], np.float32)}, run)


def encode(run: Runner, ports: Ports) -> Iterator[Array]:
    ids = token_ids(128)
    return repeat({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}, run)


def decode(run: Runner, ports: Ports) -> Iterator[Array]:
    """All runtimes get the same tokens, whatever they predict. Whisper's cache of the sound is written once."""
    caches = {name: shape for name, shape in ports.items() if name.startswith("past")}
    inputs: dict[str, Array] = {name: np.zeros([1, *shape[1:]], np.float32) for name, shape in caches.items()}
    if "encoder_hidden_states" in ports:
        shape = 1, 1500, ports["encoder_hidden_states"][2]
        inputs["encoder_hidden_states"] = np.random.default_rng(1).standard_normal(shape, np.float32)
    ids = token_ids(PROMPT + 2 + ROUNDS * TOKENS)
    for start, end in itertools.pairwise(itertools.chain([0], itertools.count(PROMPT))):
        inputs["input_ids"], inputs["attention_mask"] = ids[:, start:end], np.ones((1, end), np.int64)
        inputs["position_ids"], inputs["cache_position"] = np.arange(start, end)[None], np.arange(start, end)
        inputs["use_cache_branch"] = np.array([start > 0])
        outputs = run({name: inputs[name] for name in ports})
        for name in caches:
            if not start or ".encoder." not in name:
                inputs[name] = outputs[name.replace("past_key_values", "present")]
        yield outputs["logits"]


class Case(NamedTuple):
    file: str
    job: Job
    tolerance: float = 1e-3  # where activations are rounded, a difference in the last bit can become a whole step
    peer: str = ""


CASES = {
    "f32 product, 1024³": Case("product", on_noise, peer="ncnn"),
    "MiniLM f32": Case("minilm", encode),
    "MiniLM f16": Case("minilm_fp16", encode, 1e-2),
    "MiniLM int8": Case("minilm_quantized", encode, 0.3),  # ONNX Runtime differs from itself by 0.1, unoptimised
    "MiniLM int4": Case("minilm_q4", encode),
    "ResNet-50 f32": Case("resnet50", on_noise, peer="ncnn"),
    "ResNet-50 QDQ": Case("resnet50_qdq", on_noise, 0.1),
    "SmolLM2 f32": Case("smollm2_optimum", decode, peer="llama.cpp"),
    "SmolLM2 int4": Case("smollm2_q4", decode, peer="llama.cpp"),
    "Whisper's encoder": Case("whisper_encoder", on_noise),
    "Whisper's decoder": Case("whisper_decoder", decode),
}


class Device(NamedTuple):
    engine: str
    name: str
    is_software: bool


def open_graft(engine: str, path: Path) -> Runner:
    import graft

    model = graft.load(path, engine)
    return lambda inputs: model.run(inputs, copy=False)


def open_ncnn(device: str, path: Path) -> Runner:
    from ncnn_peer import open_net

    run = open_net(path, device)
    return lambda inputs: {"out": run(*inputs.values())}


# These run in a child, which has one job.

steps: Iterator[Array]


def start(opener: Callable[[Path], Runner], path: Path, job: Job, ports: Ports) -> Array:
    """Gives the third result, which for a decoder depends on a cache that has grown."""
    global steps
    steps = job(opener(path), ports)
    return np.array(next(itertools.islice(steps, 2, None)), np.float64).ravel()


def time_steps(is_decoder: bool) -> list[float]:
    times: list[float] = []
    while len(times) < TOKENS if is_decoder else sum(times) < SECONDS * 1e3:
        begin = time.perf_counter()
        next(steps)
        times.append((time.perf_counter() - begin) * 1e3)
    return times


def trace(engine: str, path: Path, job: Job, ports: Ports) -> tuple[int, str]:
    """The launches of one run, and the ops that it leaves to other backends."""
    os.environ["GRAFT_VERBOSE"] = "2"
    with tempfile.NamedTemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        start(partial(open_graft, engine), path, job, ports)
        earlier = os.path.getsize(log.name)
        next(steps)
        text = Path(log.name).read_bytes()[earlier:].decode(errors="replace")
    lines = [line.split(",") for line in text.splitlines() if line.startswith("graft,")]
    backend = engine.partition(":")[0]
    left = Counter(op for line in lines if line[1] == "execute" and line[3] != backend for op in line[5].split())
    launches = sum(line[1] == "kernel" and line[3] == backend for line in lines)
    return launches, ", ".join(f"{count} {op}" for op, count in left.most_common()) or "none"


def impatiently(function: Callable[..., Any], *arguments: object) -> Any:
    signal.alarm(PATIENCE_SECONDS)
    try:
        return function(*arguments)
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: {error}") from None  # not every exception can be pickled
    finally:
        signal.alarm(0)


class Child(ProcessPoolExecutor):
    """After a failure it keeps the reason, and answers None."""

    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.failure = ""
        self.result: Array | None = None
        self.times: list[float] = []

    def ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return None if self.failure else self.submit(impatiently, function, *arguments).result()
        except BrokenProcessPool:
            self.failure = "crashed or hung"
        except RuntimeError as error:
            self.failure = " ".join(str(error).replace("|", "/").split())[:200]
        return None

    def milliseconds(self) -> float:
        return statistics.median(self.times) if self.times and not self.failure else np.nan

    def cell(self) -> str:
        return f"failed: {self.failure}" if self.failure else figure(self.milliseconds())

    def error(self, right: "Child") -> float:
        if self.result is None or right.result is None or self.result.shape != right.result.shape:
            return np.nan
        return float(np.linalg.norm(self.result - right.result) / np.linalg.norm(right.result))


def output_of(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} ends with {done.returncode}: {done.stderr.strip()[-120:]}")
    return done.stdout


def time_llama(program: str, device: str, path: Path) -> list[float]:
    """It numbers devices in its own way, and takes a software one only by number. Its first pass builds shaders."""
    for number in "01234567":
        if device in output_of(program, "--list-devices", GGML_VK_VISIBLE_DEVICES=number):
            options = f"-dev Vulkan0 -ngl 999 -p 0 -d {PROMPT + TOKENS} -n {TOKENS} -r 2 -o json".split()
            report = output_of(program, "-m", path.absolute(), *options, GGML_VK_VISIBLE_DEVICES=number)
            return [json.loads(report)[0]["samples_ns"][-1] / TOKENS / 1e6]
    raise RuntimeError("it lacks this device")


def inspect(folder: Path, name: str) -> tuple[Path, Ports, float]:
    """Gives the bytes of the weights that a run reads whole too, which are unknown if the model has branches."""
    os.dup2(2, 1)  # exporters print
    path = made(folder, name)
    graph = onnx.load(path, load_external_data=False).graph
    ports = {each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim] for each in graph.input}
    read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
    weights = [each for each in graph.initializer if each.name in read]
    size = sum(np.prod(each.dims) * onnx.helper.tensor_dtype_to_np_dtype(each.data_type).itemsize for each in weights)
    return path, ports, np.nan if any(node.op_type == "If" for node in graph.node) else float(size)


def figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def race(case: Case, path: Path, ports: Ports, devices: list[Device], llama: str | None) -> dict[str, Child]:
    """The children are named after their engine, or `peer of` that."""
    openers: dict[str, Callable[[Path], Runner]] = {"cpu": partial(open_graft, "cpu")}
    timers: dict[str, Callable[[], list[float]]] = {}
    if find_spec("onnxruntime"):
        openers["onnxruntime"] = open_onnxruntime
    for engine, name, _ in devices:
        openers[engine] = partial(open_graft, engine)
        if engine.startswith("gpu_vulkan") and case.peer == "ncnn" and find_spec("ncnn"):
            openers[f"peer of {engine}"] = partial(open_ncnn, name)
        if engine.startswith("gpu_vulkan") and case.peer == "llama.cpp" and llama:
            if (weights := path.with_suffix(".gguf")).exists():
                timers[f"peer of {engine}"] = partial(time_llama, llama, name, weights)
            else:
                print(f"llama.cpp is left out, as there is no {weights}", file=sys.stderr)
    timers |= dict.fromkeys(openers, partial(time_steps, case.job is decode))
    with ExitStack() as stack:
        children = {name: stack.enter_context(Child()) for name in timers}
        for name, opener in openers.items():
            children[name].result = children[name].ask(start, opener, path, case.job, ports)
        for name in [*timers] * ROUNDS:
            time.sleep(0.1)  # the last one's threads spin for a while
            children[name].times += children[name].ask(timers[name]) or []
    return children


def rows(title: str, folder: Path, devices: list[Device], llama: str | None) -> Iterator[tuple[list[str], bool]]:
    """Each device's cells, and whether its result is right."""
    case = CASES[title]
    with Child() as maker:
        model = maker.ask(inspect, folder, case.file)
    if not model:
        yield [title, "", f"no model: {maker.failure}"], False
        return
    path, ports, weight_bytes = model
    children = race(case, path, ports, devices, llama)
    cpu, onnxruntime = children["cpu"], children.get("onnxruntime")
    for device in devices:
        ours, peer = children[device.engine], children.get(f"peer of {device.engine}")
        if ours.failure:
            yield [title, device.engine, ours.cell()], False
            continue
        error, spent = ours.error(cpu), ours.milliseconds()
        verdict = "unchecked" if cpu.failure else f"{error:.0e}" + ("" if error <= case.tolerance else " **wrong**")
        cells = [title, device.engine, verdict, ours.cell(), cpu.cell()]
        if peer and peer.error(cpu) > case.tolerance:
            peer.failure = "its result differs"
        for label, other in ("", onnxruntime), (f"{case.peer} ", peer):
            cells += [label + other.cell(), figure(other.milliseconds() / spent)] if other else ["", ""]
        with Child() as tracer:
            launches, left = tracer.ask(trace, device.engine, path, case.job, ports) or ("", tracer.cell())
        rate = 1e3 / spent if case.job is decode else np.nan
        yield [*cells, str(launches), figure(rate), figure(rate * weight_bytes / 1e9), left], error <= case.tolerance


def find_devices(graft: str) -> list[Device]:
    return [
        Device(f"{backend['name']}:{number}", device["name"], device["software"])
        for backend in json.loads(output_of(graft, "backends", "--json"))["backends"]
        if backend["name"].startswith("gpu")
        for number, device in enumerate(backend["devices"])
    ]


def driver_of(graft: str, engine: str) -> str:
    """An entry of the disk cache names it, after a head of 32 bytes."""
    graph = Path(__file__).parents[1] / "examples/dense_relu.json"
    with tempfile.TemporaryDirectory() as folder:
        try:
            output_of(graft, "run", graph, "--engine", engine, GRAFT_CACHE_DIR=folder)
            return next(Path(folder).glob("*/*")).read_bytes()[32:].partition(b"\0")[0].decode(errors="replace")
        except (RuntimeError, StopIteration, subprocess.TimeoutExpired):
            return "unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="parts of the models' names")
    parser.add_argument("--engine", default="", help="such as gpu_vulkan or gpu_ocl:1; by default all")
    parser.add_argument("--graft", default="graft", help="the command")
    parser.add_argument("--llama", default=shutil.which("llama-bench"), help="the program llama-bench")
    parser.add_argument("--output", type=Path, default=Path(os.devnull), help="a file for a copy of the report")
    given = parser.parse_args()
    titles = [title for title in CASES if any(word.lower() in title.lower() for word in given.only)]
    if not titles:
        sys.exit("--only takes parts of these names:\n" + "\n".join(CASES))
    if not shutil.which(given.graft):
        sys.exit(f"there is no command {given.graft}; name it with --graft")
    devices = [
        each for each in find_devices(given.graft) if given.engine in ("", each.engine, each.engine.split(":")[0])
    ]
    if not devices:
        sys.exit("there is no such GPU; `graft backends` lists the devices")
    is_right = True
    with given.output.open("w", encoding="utf-8") as report:

        def write(line: str) -> None:
            for file in sys.stdout, report:
                print(line, file=file, flush=True)

        version = output_of(given.graft, "--version").strip()
        write(f"{version}, with {len(os.sched_getaffinity(0))} processors. Times are in ms.")
        write("\n| device | name | software | driver |\n|---|---|---|---|")
        for engine, name, is_software in devices:
            write(f"| {engine} | {name} | {'yes' if is_software else 'no'} | {driver_of(given.graft, engine)} |")
        write(f"\n| {COLUMNS} |\n{'|---' * len(COLUMNS.split('|'))}|")
        for title in titles:
            for cells, agrees in rows(title, given.folder, devices, given.llama):
                write(f"| {' | '.join(cells)} |")
                is_right &= agrees
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
