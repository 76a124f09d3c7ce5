#!/usr/bin/env python3
"""Estimates with llvm-mca how busy the inner loops of cpu_neon's products keep the multiply units.

usage: arm_model.py build-arm/.libs/cpu_neon.so

These are a model's figures for data in the first cache, not timings. A loop's peak is the cycles that the same model
gives its multiplications alone. The exit status is 1 if a loop spills or is below 90% of its peak.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

OBJDUMP = os.environ.get("OBJDUMP", "aarch64-linux-gnu-objdump")
LLVM_MCA = os.environ.get("LLVM_MCA", "llvm-mca-19")
TARGET = 0.9
ITERATIONS = 200


class Product(NamedTuple):
    kind: str
    instruction: str
    processors: tuple[str, ...]


# What each processor is given. N1 has neither matrices nor bf16, and widens bf16 to f32.
PRODUCTS = (
    Product("f32", "fmla", ("neoverse-n1", "neoverse-v1", "neoverse-v2")),
    Product("int8", "sdot", ("neoverse-n1",)),
    Product("int8", "smmla", ("neoverse-v1", "neoverse-v2")),
    Product("bf16", "bfmmla", ("neoverse-v1", "neoverse-v2")),
)


def inner_loops(library: str, functions: str) -> Iterator[list[str]]:
    """The bodies of the loops that have no branch inside, in the functions whose names match."""
    listing = subprocess.check_output([OBJDUMP, "-d", "--no-show-raw-insn", library], text=True)
    for function in listing.split("\n\n"):
        if not re.match(rf"\w+ <({functions})", function):
            continue
        run: dict[int, str] = {}
        for address, text in re.findall(r"^ *(\w+):\t(.*)$", function, re.M):
            instruction = text.split("//")[0].strip().replace("\t", " ")
            branch = re.match(r"((?:b|b\.\w+|bl|cbn?z|tbn?z) .*?)(\w+) <", instruction)
            if not branch:
                run[int(address, 16)] = instruction
                continue
            start = int(branch[2], 16)
            if start in run:
                yield [line for at, line in run.items() if at >= start] + [branch[1] + "."]
            run = {}


def cycles(loop: list[str], processor: str) -> float:
    command = [LLVM_MCA, "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / ITERATIONS


def multiplications(loop: list[str], instruction: str) -> list[str]:
    return [line for line in loop if line.startswith(instruction + " ")]


def is_full_tile(loop: list[str], instruction: str) -> bool:
    """Whether it keeps 24 sums, and takes its operands as they are."""
    sums = {line.split()[1] for line in multiplications(loop, instruction)}
    return len(sums) == 24 and not any(re.match(r"fcvtl|scvtf|shl|[us]xtl|ld1r|dup", line) for line in loop)


def main(library: str) -> int:
    loops = list(inner_loops(library, "multiply|sum_prepared"))
    is_met = True
    print("| product | instruction | processor | share of the peak | spills |\n|---|---|---|---|---|")
    for kind, instruction, processors in PRODUCTS:
        tiles = [loop for loop in loops if is_full_tile(loop, instruction)]
        if not tiles:
            sys.exit(f"{library} has no loop with 24 sums of {instruction}")
        spills = max(sum("[sp" in line or line.startswith("st") for line in loop) for loop in tiles)
        for processor in processors:
            share = min(
                cycles(multiplications(loop, instruction), processor) / cycles(loop, processor) for loop in tiles
            )
            print(f"| {kind} | {instruction.upper()} | {processor} | {share:.0%} | {spills} |")
            is_met = is_met and share >= TARGET and not spills
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
