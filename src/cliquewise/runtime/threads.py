"""Spread work over the cores.

Kernels release the GIL and run under a pool that lives for one call. Unlike numba's own threading, that survives
a fork and allows calls from several threads at once.

BLAS is held to one thread meanwhile. Its own threads spin while they wait for each other, so that on a busy machine
our many small products would take twenty times as long.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from cliquewise.runtime.container import container_cores
from cliquewise.runtime.options import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _blas() -> Any:
    import numpy  # noqa: F401 - only a library that is loaded can be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """The setting is the process's, so it is made by the first call to enter and undone by the last to leave."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._undo.enter_context(_blas().limit(limits=1))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undo.close()


_one_blas_thread = _OneBlasThread()


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or int(min(cores or 1, container_cores()))


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Use this many threads inside the block. None keeps the limit in force."""
    token = _limit.set(_limit.get() if threads is None else whole_number("threads", threads, 1))
    try:
        with _one_blas_thread:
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
