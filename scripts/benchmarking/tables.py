"""Results, and their Markdown tables."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from benchmarking.sampling import Series

MEGABYTE = 10**6
MEMORY_PER_INPUT_BYTE = 3
MEMORY_ALLOWANCE = 16 * MEGABYTE


def significant(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


def time_cell(series: Series) -> str:
    unit, scale = ("s", 1) if series.seconds >= 1 else ("ms", 1e3) if series.seconds >= 1e-3 else ("µs", 1e6)
    return f"{significant(series.seconds * scale)} {unit} ±{series.spread:.0%}"


def size_cell(size: int | None) -> str:
    return "n/a" if size is None else f"{significant(size / MEGABYTE)} MB"


def met_cell(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def runs_cell(*sides: Series) -> str:
    return "/".join(str(len(side.samples)) for side in sides)


@dataclass(frozen=True)
class Speedup:
    TITLE: ClassVar = "Against the peers"
    COLUMNS: ClassVar = ("Work", "Against", "fxfit", "Peer", "Speed-up", "At least", "Met", "Peak memory", "Runs")
    work: str
    against: str
    ours: Series
    theirs: Series
    at_least: float

    def cells(self) -> list[str]:
        ratio = self.theirs.seconds / self.ours.seconds
        sides = (self.ours, self.theirs)
        peaks = " / ".join(size_cell(side.peak_bytes) for side in sides) if self.ours.peak_bytes else "n/a"
        verdict = [f"{significant(ratio)}x", f"{self.at_least:g}x", met_cell(ratio >= self.at_least)]
        return [self.work, self.against, *map(time_cell, sides), *verdict, peaks, runs_cell(*sides)]


@dataclass(frozen=True)
class Overhead:
    TITLE: ClassVar = "Against a base"
    COLUMNS: ClassVar = ("Work", "Base", "Time", "Base time", "Ratio", "At most", "Met", "Runs")
    work: str
    against: str
    ours: Series
    base: Series
    at_most: float

    def cells(self) -> list[str]:
        ratio = self.ours.seconds / self.base.seconds
        sides = (self.ours, self.base)
        verdict = [f"{significant(ratio)}x", f"{self.at_most:g}x", met_cell(ratio <= self.at_most)]
        return [self.work, self.against, *map(time_cell, sides), *verdict, runs_cell(*sides)]


@dataclass(frozen=True)
class Footprint:
    TITLE: ClassVar = "Peak memory"
    COLUMNS: ClassVar = ("Input", "JSON or text", "Peak", "At most", "Met")
    work: str
    text: Path
    ours: Series

    def cells(self) -> list[str]:
        size, peak = self.text.stat().st_size, self.ours.peak_bytes
        limit = MEMORY_PER_INPUT_BYTE * size + MEMORY_ALLOWANCE
        return [self.work, *map(size_cell, (size, peak, limit)), met_cell(peak is not None and peak <= limit)]


Result = Speedup | Overhead | Footprint


def markdown_tables(results: Sequence[Result]) -> str:
    sections = []
    for kind in (Speedup, Overhead, Footprint):
        if rows := [result.cells() for result in results if isinstance(result, kind)]:
            head, *body = (f"| {' | '.join(cells)} |" for cells in (kind.COLUMNS, *rows))
            sections.append("\n".join([f"### {kind.TITLE}\n", head, "|---" * len(kind.COLUMNS) + "|", *body]))
    return "\n\n".join(sections)


def describe_machine() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory / 2**30:.0f} GiB, load average {os.getloadavg()[0]:.1f} at the start"
    )


def describe_peers() -> str:
    installed = [package for name in ("torch", "optree") for package in importlib.metadata.distributions(name=name)]
    return ", ".join([f"Python {platform.python_version()}", *(f"{each.name} {each.version}" for each in installed)])
