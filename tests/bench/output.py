"""Results as Markdown, ready for docs/performance.md."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path


def figure(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.{0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 2}f}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
    lines = [headings, ["---"] + ["---:"] * (len(headings) - 1), *[[figure(cell) for cell in row] for row in rows]]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def machine() -> None:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(f"{models[0]}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}\n", flush=True)
