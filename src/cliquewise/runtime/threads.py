"""Spread work over the cores.

Kernels release the GIL and run under a pool that lives for one call. Unlike numba's own threading, that survives
a fork and allows calls from several threads at once.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import TypeVar

from cliquewise.runtime.container import container_cores
from cliquewise.runtime.options import whole_number
from cliquewise.runtime.process import tuned_process

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or int(min(cores or 1, container_cores()))


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Use this many threads inside the block. None keeps the limit in force."""
    token = _limit.set(_limit.get() if threads is None else whole_number("threads", threads, 1))
    try:
        with tuned_process:
            yield
    finally:
        _limit.reset(token)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order. Work inside a pool has the caller's context, and starts no pool of its own."""
    items = list(items)
    threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if threads <= 1:
        return [work(item) for item in items]
    with thread_limit(1):
        context = copy_context()
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(lambda item: context.copy().run(work, item), items))
        finally:
            pool.shutdown(cancel_futures=True)


def spans(length: int, size: int) -> list[tuple[int, int]]:
    """Consecutive (start, stop) pairs of at most `size` that cover range(length)."""
    return list(pairwise([*range(0, length, size), length]))
