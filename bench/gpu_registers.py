#!/usr/bin/env python3
"""Compiles the main GPU kernels for AMD's RDNA 3 and NVIDIA's sm_80 and sm_90, without a GPU, and lists what they use.

GRAFT is the command. The exit status is 1 if one of its kernels spills, has a stack frame or does not compile.
Occupancy is the share of a multiprocessor's threads that fit. A graph's kernels are numbered in the order of building.

AMD: RADV compiles the Vulkan shaders, on Mesa's imitation of a kernel driver. That needs Mesa 25, such as the packages
mesa-vulkan-drivers, mesa-drm-shim, libdrm2 and libdrm-amdgpu1 of Debian's bookworm-backports. Install them, or unpack
each with `dpkg -x PACKAGE FOLDER`. --ggml adds the shaders that ggml chooses for such work on that device, and names
the program test-backend-ops of a llama.cpp with Vulkan (in Debian, libggml0 and libggml0-backend-vulkan).

NVIDIA: PoCL gives the OpenCL sources, clang-19 and libclc-19 turn them into PTX, and ptxas (in the CUDA toolkit, or
nvidia-cuda-nvcc on PyPI) assembles that. NVIDIA's own OpenCL compiler may differ. CLANG, LIBCLC and PTXAS name others.
"""

import argparse
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

CLANG = os.environ.get("CLANG", "clang-19")
LIBCLC = os.environ.get("LIBCLC", "/usr/lib/clc/nvptx64--nvidiacl.bc")
PTXAS = os.environ.get("PTXAS", "ptxas")
SHARED_KIB = {"sm_80": 164, "sm_90": 228}  # of a multiprocessor
SIDE = 4096
# PoCL reports its threads as compute units, and its second cache as local memory.
POCL_AS_A100 = {
    "POCL_MAX_PTHREAD_COUNT": "108",
    "POCL_MAX_WORK_GROUP_SIZE": "1024",
    "HWLOC_SYNTHETIC": "numa:1(memory=16GB) l3:1 l2:2(size=49152) core:1 pu:1",
}

Tensor = dict[str, Any]


class Graph:
    def __init__(self) -> None:
        self.ops: list[dict[str, Any]] = []
        self.count = 0

    def input(self, dtype: str, *shape: int) -> Tensor:
        self.count += 1
        return {"id": self.count, "dtype": dtype, "shape": shape}

    def constant(self, dtype: str, *shape: int) -> Tensor:
        return self.input(dtype, *shape) | {"property_type": "constant"}

    def op(self, kind: str, *inputs: Tensor, dtype: str = "", **attributes: object) -> Tensor:
        self.count += 1
        result = {"id": self.count, "dtype": dtype or inputs[-1]["dtype"]}
        values = {name: {"value": value} for name, value in attributes.items()}
        self.ops.append({"id": self.count, "kind": kind, "attrs": values, "inputs": inputs, "outputs": [result]})
        return result


def dense(g: Graph) -> None:
    g.op("GELU", g.op("MatMul", g.input("f32", 512, SIDE), g.constant("f32", SIDE, SIDE), g.constant("f32", SIDE)))


def product(dtype: str, rows: int, g: Graph) -> None:
    g.op("MatMul", g.input(dtype, rows, SIDE), g.constant(dtype, SIDE, SIDE))


def byte_product(g: Graph) -> None:
    x = g.op("Dequantize", g.input("u8", 512, SIDE), dtype="f32", scales=[0.1], zps=[128])
    g.op("MatMul", x, g.op("Dequantize", g.constant("s8", SIDE, SIDE), dtype="f32", scales=[0.01]))


def quantized_vector(dtype: str, block: int, g: Graph) -> None:
    codes, scales = g.constant(dtype, SIDE, SIDE), g.constant("f32", SIDE, SIDE // block)
    weights = g.op("DynamicDequantize", codes, scales, qtype="per_group", group_shape=[1, block])
    g.op("MatMul", g.input("f32", 1, SIDE), weights, transpose_b=True)


def convolution(stride: int, g: Graph) -> None:
    window = {"strides": [stride] * 2, "pads_begin": [1, 1], "pads_end": [1, 1], "dilations": [1, 1]}
    operands = g.input("f32", 1, 256, 56, 56), g.constant("f32", 256, 256, 3, 3), g.constant("f32", 256)
    g.op("ReLU", g.op("Convolution", *operands, dtype="f32", data_format="NCX", weights_format="OIX", **window))


def attention(dtype: str, head: int, queries: int, keys: int, g: Graph) -> None:
    q, k, v = (g.input(dtype, 1, 32, length, head) for length in (queries, keys, keys))
    scores = g.op("Multiply", g.op("MatMul", q, k, transpose_b=True), g.constant(dtype, 1))
    if queries == 1:
        scores = g.op("Add", scores, g.input(dtype, 1, 1, 1, keys))
    else:
        row, column = (g.op("GenIndex", scores, dtype="s32", axis=axis) for axis in (2, 3))
        scores = g.op("Select", g.op("GreaterEqual", row, column, dtype="boolean"), scores, g.constant(dtype, 1))
    g.op("MatMul", g.op("SoftMax", scores, axis=3), v)


def layer_norm(g: Graph) -> None:
    g.op("LayerNorm", g.input("f32", 512, 1024), g.constant("f32", 1024), g.constant("f32", 1024), keep_stats=False)


def softmax(g: Graph) -> None:
    g.op("SoftMax", g.input("f32", 1024, 1024))


def chain(g: Graph) -> None:
    x, y, z = (g.input("f32", 512, SIDE) for _ in range(3))
    g.op("Add", g.op("Multiply", g.op("Multiply", x, g.op("Sigmoid", x)), y), z)


class Work(NamedTuple):
    build: Callable[[Graph], None]
    ggml: tuple[str, ...] = ()  # the mode, the op and a pattern for the nearest case of test-backend-ops


def ggml_product(dtype: str, rows: int) -> tuple[str, ...]:
    return "perf", "MUL_MAT", f"type_a={dtype},type_b=f32,m=4096,n={rows},k=14336,"


def ggml_attention(head: int, queries: int) -> tuple[str, ...]:
    shape = rf"hsk={head},hsv={head},nh=4,nr23=\[1,1\],kv=1024,nb={queries},"
    return "test", "FLASH_ATTN_EXT", shape + "mask=1,sinks=0,max_bias=0.0+,logit_softcap=0.0+,prec=f32,type_K=f16,"


WORKS = {
    "f32 product, bias, GELU": Work(dense, ggml_product("f32", 512)),
    "f16 product": Work(partial(product, "f16", 512), ggml_product("f16", 512)),
    "int8 product": Work(byte_product, ggml_product("q8_0", 512)),
    "3×3 convolution": Work(partial(convolution, 1)),
    "strided convolution": Work(partial(convolution, 2)),
    "int4 matrix-vector": Work(partial(quantized_vector, "s4", 32), ggml_product("q4_0", 1)),
    "int8 matrix-vector": Work(partial(quantized_vector, "s8", SIDE), ggml_product("q8_0", 1)),
    "f16 matrix-vector": Work(partial(product, "f16", 1), ggml_product("f16", 1)),
    "f32 causal attention, head 64": Work(partial(attention, "f32", 64, 1024, 1024)),
    "f32 causal attention, head 128": Work(partial(attention, "f32", 128, 1024, 1024)),
    "f16 causal attention, head 64": Work(partial(attention, "f16", 64, 1024, 1024), ggml_attention(64, 75)),
    "f16 causal attention, head 128": Work(partial(attention, "f16", 128, 1024, 1024), ggml_attention(128, 75)),
    "f32 attention, one query, head 64": Work(partial(attention, "f32", 64, 1, 2048)),
    "f16 attention, one query, head 128": Work(partial(attention, "f16", 128, 1, 2048), ggml_attention(128, 1)),
    "LayerNorm": Work(layer_norm, ("test", "NORM", r"ne=\[1025,5,4,3\],v=0")),
    "SoftMax": Work(softmax, ("test", "SOFT_MAX", r"f32,ne=\[1024,1024,1,1\],mask=0,sinks=0")),
    "element-wise chain": Work(chain),
}


class Usage(NamedTuple):
    kernel: str
    target: str
    registers: int
    spills: int  # registers
    stack: int
    shared: int
    occupancy: float


def output_of(*command: str | Path, check: bool = True, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} ends with {done.returncode}: {done.stderr.strip()[:300]}")
    return done.stderr + done.stdout


def number(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def radv_variables(root: Path) -> dict[str, str]:
    shim = next(root.absolute().glob("usr/lib/*/libamdgpu_noop_drm_shim.so"), None)
    driver = next(root.absolute().glob("usr/share/vulkan/icd.d/radeon_icd*.json"), None)
    if not shim or not driver:
        sys.exit(f"{root} lacks RADV or Mesa's DRM shim; see --help")
    return {
        "LD_PRELOAD": str(shim),
        "LD_LIBRARY_PATH": ":".join(filter(None, [str(shim.parent), os.environ.get("LD_LIBRARY_PATH")])),
        "VK_ICD_FILENAMES": str(driver),
        "VK_DRIVER_FILES": str(driver),
        "AMDGPU_GPU_ID": "navi31",
        "RADV_DEBUG": "nocache",
    }


def radv_usage(kernel: str, report: str) -> Usage:
    """RADV counts the waves of a SIMD as if they had 32 lanes. ggml prints the same report, indented."""
    fields = "VGPRs", "Spilled .GPRs", "Scratch size", "LDS size", "Subgroups per SIMD"
    registers, spills, stack, shared, waves = (
        number(rf"(?m)^(?:ggml_vulkan: *)?{each}: (\d+)", report) for each in fields
    )
    return Usage(kernel, "RDNA 3", registers, spills, stack, shared, waves / 32)


def explain(graft: str, graph: Path, backend: str, **variables: str) -> str:
    command = graft, "explain", graph, "--engine", f"{backend}:0", "--no-fallback"
    return output_of(*command, check=True, GRAFT_CACHE_DIR=str(graph.parent), **variables)


def on_amd(graft: str, graph: Path, radv: dict[str, str]) -> Iterator[Usage]:
    log = explain(graft, graph, "gpu_vulkan", **radv | {"RADV_DEBUG": "nocache,shaderstats"})
    for count, report in enumerate(log.split("*** SHADER STATS ***")[1:], 1):
        yield radv_usage(str(count), report)


def ggml_on_amd(program: str, case: tuple[str, ...], radv: dict[str, str]) -> Iterator[Usage]:
    """Its tests fail, as the device computes nothing."""
    command = program, case[0], "-b", "Vulkan0", "-o", case[1], "-p", case[2]
    log = output_of(*command, check=False, GGML_VK_PIPELINE_STATS="_", **radv)
    for report in log.split("pipeline stats for ")[1:]:
        yield radv_usage("ggml's " + report.split(":")[0], report)


def nvidia_occupancy(target: str, threads: int, registers: int, shared: int) -> float:
    """Each quarter of a multiprocessor has 512 registers a lane, given out in eights. A group costs a further KiB."""
    warps = -(-threads // 32)
    by_registers = 4 * (512 // (-(-registers // 8) * 8)) // warps
    return min(32, 64 // warps, by_registers, SHARED_KIB[target] * 1024 // (shared + 1024)) * warps / 64


def write_ptx(source: Path, ptx: Path) -> int:
    """Gives the threads of a group, which bound the registers. Clang leaves them out of the PTX."""
    clang = CLANG, "-target", "nvptx64-nvidia-nvcl", "-march=sm_80", "-O3", "-w", "-S"
    code = source.with_suffix(".ll")
    library = "-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC
    output_of(*clang, "-x", "cl", "-cl-std=CL1.2", *library, "-emit-llvm", source, "-o", code)
    node = re.findall(r"!reqd_work_group_size (!\d+)", code.read_text())[0]
    threads = number(node + r" = !\{i32 (\d+)", code.read_text())
    output_of(*clang, code, "-o", ptx)
    ptx.write_text(re.sub(r"(\.entry \w+\([^)]*\))\s*\{", rf"\1 .reqntid {threads} {{", ptx.read_text()))
    return threads


def on_nvidia(graft: str, graph: Path) -> Iterator[Usage]:
    """A source is the end of a key in the disk cache."""
    explain(graft, graph, "gpu_ocl", GRAFT_GPU_OCL_TILES="gpu", GRAFT_GPU_OCL_EXTENSIONS="0", **POCL_AS_A100)
    source, ptx = graph.with_suffix(".cl"), graph.with_suffix(".ptx")
    for count, path in enumerate(sorted(graph.parent.glob("*/*.cl"), key=os.path.getmtime), 1):
        entry = path.read_bytes()
        source.write_bytes(entry[32 : 32 + struct.unpack_from("Q", entry, 8)[0]].partition(b"\0")[2])
        threads = write_ptx(source, ptx)
        for target in SHARED_KIB:
            report = output_of(PTXAS, "-v", f"-arch={target}", ptx, "-o", graph.with_suffix(".cubin"))
            fields = "registers", "bytes spill stores", "bytes stack frame", "bytes smem"
            registers, spilled, stack, shared = (number(rf"(\d+) {each}", report) for each in fields)
            occupancy = nvidia_occupancy(target, threads, registers, shared)
            yield Usage(str(count), target, registers, spilled // 4, stack, shared, occupancy)


def print_rows(name: str, usages: Iterator[Usage]) -> bool:
    """Gives whether there are kernels, and all keep their values in registers."""
    try:
        rows = list(usages)
        if not rows:
            raise RuntimeError("no kernel was built")
    except (OSError, RuntimeError) as error:
        print(f"| {name} | failed: {' '.join(str(error).split())} |", flush=True)
        return False
    for row in rows:
        print(f"| {name}", *row[:-1], f"{row.occupancy:.0%} |", sep=" | ", flush=True)
    return not any(row.spills or row.stack for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graft")
    parser.add_argument("--mesa", type=Path, default=Path("/"))
    parser.add_argument("--ggml")
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--for", dest="maker", choices=["amd", "nvidia"])
    given = parser.parse_args()
    names = [name for name in WORKS if any(word in name for word in given.only)]
    if not names:
        sys.exit("--only takes parts of these names:\n" + "\n".join(WORKS))
    radv = radv_variables(given.mesa) if given.maker != "nvidia" else {}
    print(
        "| work | kernel | target | registers | spilled | stack bytes | shared bytes | occupancy |\n" + "|---" * 8 + "|"
    )
    is_clean = True
    for name in names:
        graph = Graph()
        WORKS[name].build(graph)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.json")
            path.write_text(json.dumps({"graph": graph.ops}))
            if radv:
                is_clean &= print_rows(name, on_amd(given.graft, path, radv))
            if radv and given.ggml and WORKS[name].ggml:
                print_rows(name, ggml_on_amd(given.ggml, WORKS[name].ggml, radv))
            if given.maker != "amd":
                is_clean &= print_rows(name, on_nvidia(given.graft, path))
    sys.exit(not is_clean)


if __name__ == "__main__":
    main()
