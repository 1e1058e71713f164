"""Clocks, a memory gauge and Markdown tables."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Size = TypeVar("Size")

# The tests run every benchmark at a size that only shows that it still works.
TINY = bool(os.environ.get("CLIQUEWISE_TINY"))


def sized(real: Size, tiny: Size) -> Size:
    """A count, a time limit or a list of tables: the real one, or that for the tests."""
    return tiny if TINY else real


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def best_seconds(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """Turn about, so that none gains from a quiet spell. The first round is the warm-up."""
    times = [[timed(work)[1] for work in works] for _ in range(sized(rounds + 1, 1))]
    return np.min(times[-rounds:], axis=0).tolist()


def peak_megabytes() -> float:
    """Linux starts a child's `ru_maxrss` at its parent's, so there the process's own mark is read."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return work(*arguments), peak_megabytes()


def alone(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result of the work in a fresh process, and that whole process's peak of memory in MB."""
    if TINY:
        return _with_peak(work, *arguments)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def figure(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else np.format_float_positional(number, 3, False, False, "-")


def row(*cells: object) -> None:
    print(f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def ratios() -> None:
    """Begin a table of `report` rows."""
    table("work", "beside", "ours", "theirs", "ratio", "target")


def report(work: str, beside: str, ours: float, peer: float, at_most: float | None, unit: str = "s") -> None:
    target = "" if at_most is None else f"≤ {at_most:g}" + ("" if ours / peer <= at_most else ", **missed**")
    row(work, beside, f"{figure(ours)} {unit}", f"{figure(peer)} {unit}", ours / peer, target)
