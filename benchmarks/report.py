"""The rows as a Markdown table, and as a plot."""

import os
import platform
import textwrap
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import Row, number
from sandbox.tools import kubernetes_version

HEADER = (
    "| work | median | lowest to highest | target | holds | behind the figure |\n|---|---|---|---|---|---|"
)
_HOLDS, _MISSES = "#2a7f62", "#c8442f"


def line(row: Row) -> str:
    spread = f"{number(min(row.figures))} to {number(max(row.figures))}" if len(row.figures) > 1 else ""
    holds = "" if row.target is None else "**no**" if row.misses else "yes"
    cells = row.work, _amount(row.median, row), spread, _target(row), holds, row.detail
    return f"| {' | '.join(cells)} |"


def table(rows: Sequence[Row]) -> str:
    machine = (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, Kubernetes {kubernetes_version()}."
    )
    return "\n".join([HEADER, *map(line, rows), "", machine, ""])


def plot(rows: Sequence[Row], path: Path) -> None:
    """Rows have different units, so each is drawn as its distance from its own target."""
    from matplotlib.figure import Figure

    judged = [(row, row.target) for row in reversed(rows) if row.target]
    figure = Figure(figsize=(11, 1.2 + 0.45 * len(judged)), layout="constrained")
    axes = figure.subplots()
    for height, (row, target) in enumerate(judged):
        low, middle, high = (
            min(max(target.headroom(each), 1 / 4), 16)
            for each in (min(row.figures), row.median, max(row.figures))
        )
        colour = _MISSES if row.misses else _HOLDS
        axes.plot([low, high], [height, height], color=colour, alpha=0.4, linewidth=4)
        axes.plot(middle, height, "o", color=colour)
        label = f"{_amount(row.median, row)} ({_target(row)})"
        axes.annotate(label, (middle, height), xytext=(0, 6), textcoords="offset points", ha="center", size=8)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set(xlim=(1 / 6, 24), ylim=(-0.6, len(judged)))
    axes.set_xticks([1 / 4, 1 / 2, 1, 2, 4, 8, 16], ["1/4", "1/2", "target", "2", "4", "8", "16 or more"])
    axes.set_yticks(range(len(judged)), [textwrap.fill(row.work, 60) for row, _ in judged], size=8)
    axes.set_xlabel("times better than the target: the median, and the range of the repeats")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def _amount(value: float, row: Row) -> str:
    return f"{number(value)}x" if row.unit == "x" else f"{number(value)} {row.unit}"


def _target(row: Row) -> str:
    if row.target is None:
        return ""
    return f"at {'most' if row.target.is_ceiling else 'least'} {_amount(row.target.limit, row)}"
