"""Runs real models on graft and on ONNX Runtime, and compares results, times and memory.

usage: models.py FOLDER [CASE...]     (FOLDER is from export_models.py; a CASE is a part of a row's name)

Each runtime gets a process of its own, in alternating rounds. A ratio above 1 is in graft's favour.
"""

import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Runner = Callable[[Arrays], Arrays]
Job = Callable[[Runner], NDArray[Any]]

ROUNDS, SECONDS, TOLERANCE = 3, 1.5, 1e-4
CACHE_PARTS = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]


def open_graft(path: Path) -> Runner:
    import graft

    model = graft.load(path)
    return lambda inputs: model.run(inputs, copy=False)


def open_onnxruntime(path: Path) -> Runner:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def token_ids(length: int) -> NDArray[Any]:
    return np.random.default_rng(length).integers(1000, 30000, (1, length))


def encode(length: int) -> Job:
    ids = token_ids(length)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return lambda run: run(inputs)["last_hidden_state"]


def classify() -> Job:
    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)
    return lambda run: run({"pixel_values": image})["logits"]


def generate(prompt_length: int, steps: int) -> Job:
    prompt = token_ids(prompt_length)

    def job(run: Runner) -> NDArray[Any]:
        ids, seen = prompt, 0
        outputs: Arrays = {f"present.{part}": np.zeros((1, 12, 0, 64), np.float32) for part in CACHE_PARTS}
        for _ in range(steps):
            positions = np.arange(seen, seen + ids.shape[1])[None]
            seen += ids.shape[1]
            past = {f"past_key_values.{part}": outputs[f"present.{part}"] for part in CACHE_PARTS}
            mask = np.ones((1, seen), np.int64)
            outputs = run({"input_ids": ids, "attention_mask": mask, "position_ids": positions, **past})
            ids = outputs["logits"][:, -1:].argmax(-1)
        return outputs["logits"]

    return job


CASES: dict[str, tuple[str, Callable[[], Job]]] = {
    "MiniLM, 7 tokens": ("minilm", lambda: encode(7)),
    "MiniLM, 64 tokens": ("minilm", lambda: encode(64)),
    "MiniLM, 256 tokens": ("minilm", lambda: encode(256)),
    "ResNet-50": ("resnet50", classify),
    "ViT-base": ("vit", classify),
    "distilgpt2, a prompt of 64": ("distilgpt2", lambda: generate(64, 1)),
    "distilgpt2, 80 steps": ("distilgpt2", lambda: generate(8, 80)),
}
RUNTIMES = {"onnxruntime": open_onnxruntime, "graft": open_graft}


@dataclass
class Sample:
    result: NDArray[Any]
    first_ms: float  # from opening the file
    run_ms: float
    peak_mib: float


def milliseconds(job: Job, run: Runner) -> float:
    start = time.perf_counter()
    job(run)
    return (time.perf_counter() - start) * 1e3


def sample(folder: Path, case: str, runtime: str) -> Sample:
    name, make_job = CASES[case]
    job = make_job()
    __import__(runtime)
    start = time.perf_counter()
    run = RUNTIMES[runtime](folder / f"{name}.onnx")
    result = job(run).copy()
    first_ms = (time.perf_counter() - start) * 1e3
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS * 1e3:
        times.append(milliseconds(job, run))
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return Sample(result, first_ms, statistics.median(times), peak_kib / 1024)


def in_child(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(folder: Path, case: str) -> tuple[float, float]:
    """Prints a row, and gives the ratio of speeds and the error."""
    rounds = [[in_child(sample, folder, case, runtime) for runtime in RUNTIMES] for _ in range(ROUNDS)]
    run, first, peak = (
        [statistics.median(getattr(each[side], field) for each in rounds) for side in (0, 1)]
        for field in ("run_ms", "first_ms", "peak_mib")
    )
    theirs, ours = (each.result for each in rounds[0])
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    times = f"{run[0]:.2f} | {run[1]:.2f} | {run[0] / run[1]:.2f} | {first[0]:.0f} / {first[1]:.0f}"
    print(f"| {case} | {times} | {peak[0]:.0f} / {peak[1]:.0f} | {error:.0e} |", flush=True)
    return run[0] / run[1], error


def main(arguments: list[str]) -> None:
    cases = [case for case in CASES if any(part in case for part in arguments[1:] or [""])]
    if not arguments or not cases:
        sys.exit(__doc__)
    folder = Path(arguments[0])
    print("| model | ONNX Runtime | graft | ratio | first result | peak MiB | error |\n|---|---|---|---|---|---|---|")
    ratios, errors = zip(*(compare(folder, case) for case in cases), strict=True)
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios):.2f}")
    if not all(error <= TOLERANCE for error in errors):
        sys.exit(f"a result differs by more than {TOLERANCE} of the largest value")


if __name__ == "__main__":
    main(sys.argv[1:])
