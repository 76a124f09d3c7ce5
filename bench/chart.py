#!/usr/bin/env python3
"""Draws the README's chart from the manual's table of encoders at changing lengths.

usage: chart.py            prints it
       chart.py --check    fails unless the README has it
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SECTION = "### Encoders at changing lengths"
CELLS_PER_UNIT = 30
EIGHTHS = " ▏▎▍▌▋▊▉"


def read_ratios() -> dict[str, float]:
    section = (ROOT / "docs/performance.md").read_text(encoding="utf-8").split(SECTION)[1].split("\n#")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")] for line in section.splitlines() if line.startswith("|")
    )
    return {row[0]: float(row[header.index("ratio")]) for row in rows}


def bar(ratio: float, full: str) -> str:
    cells, eighths = divmod(round(ratio * CELLS_PER_UNIT * 8), 8)
    return full * cells + EIGHTHS[eighths].strip()


def draw(ratios: dict[str, float]) -> str:
    rows = [(name, ratio, "█") for name, ratio in sorted(ratios.items(), key=lambda item: -item[1])]
    rows.append(("the faster peer", 1, "░"))
    width = max(len(name) for name, _, _ in rows)
    return "\n".join(f"{name:<{width}}  {ratio:.2f} {bar(ratio, full)}" for name, ratio, full in rows)


if __name__ == "__main__":
    chart = draw(read_ratios())
    if not sys.argv[1:]:
        print(chart)
    elif sys.argv[1:] != ["--check"]:
        sys.exit(__doc__)
    elif chart not in (ROOT / "README.md").read_text(encoding="utf-8"):
        sys.exit("The README's chart is not that of docs/performance.md. Run bench/chart.py.")
