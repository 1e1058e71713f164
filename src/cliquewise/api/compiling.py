"""Compile the kernels ahead by running a small job of each kind, in processes: numba compiles on one thread."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from typing import Any

import numpy as np

from cliquewise.errors import no_notices
from cliquewise.runtime.threads import thread_count, thread_limit

_ROWS = 900
_EVERY_LABEL: dict[str, Any] = {"min_count": 0, "types": {"e": "label"}}
_MANY_COLUMNS = 2100  # past which the default search takes other kernels
_BASKETS = 400_000  # enough for a table to stay sparse


def _table(labels: int) -> dict[str, Any]:
    """With more than 255 labels, codes take two bytes, and the kernels that read them are compiled again."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(4, _ROWS)).cumsum(axis=0)
    gapped = np.where(rng.random(_ROWS) < 0.1, np.nan, numbers[0])
    return {
        "a": gapped,
        "b": numbers[1],
        "c": numbers[2] > 0,
        "d": numbers[3] > 0,
        "f": [f"f{at % 3}" for at in range(_ROWS)],
        "e": [f"e{at % labels}" for at in range(_ROWS)],
    }


def _searches(table: dict[str, Any]) -> None:
    from cliquewise.api.learn import learn

    learn(table, **_EVERY_LABEL)
    learn(table, arrows=True, **_EVERY_LABEL)
    learn(table, method="exact", **_EVERY_LABEL)
    learn(table, method="anneal", time_limit=0.3, **_EVERY_LABEL)
    learn(table, method="greedy", score="ebic", survey_weights=np.linspace(1, 2, _ROWS), **_EVERY_LABEL)


def _questions(table: dict[str, Any]) -> None:
    from cliquewise.api.fit import fit

    network = fit(table, [("a", "b"), ("b", "c"), ("d", "e")], smoothing="hierarchical", **_EVERY_LABEL)
    network.query(["a", "c"], {"d": True})
    network.most_likely()
    network.sample(1)
    network.impute(table)


def _mixtures(table: dict[str, Any]) -> None:
    from cliquewise.api.mixture import learn_mixture

    mixture = learn_mixture(table, classes=2, treewidth=1, time_limit=0.3)
    mixture.sample(1)
    mixture.query("c", {"f": {"f0", "f1"}})
    mixture.impute(table)
    mixture.surprise(table)


def _others(_: dict[str, Any]) -> None:
    from scipy import sparse

    from cliquewise.api.building import from_factors
    from cliquewise.api.learn import learn

    rng = np.random.default_rng(0)
    learn(rng.normal(size=(_ROWS, 1)) + rng.normal(size=(_ROWS, 3)), max_cells=30)  # a triangle that does not fit
    entries = rng.integers(_BASKETS, size=_BASKETS // 10), rng.integers(100, size=_BASKETS // 10)
    sold = sparse.csr_array((np.ones(entries[0].size, bool), entries), (_BASKETS, 100))
    learn(sold)
    learn(sold, method="greedy")
    learn(sold, method="greedy", score="bdeu")  # which takes the kernel for any sparse table
    learn(rng.random((200, _MANY_COLUMNS)) < 0.3, time_limit=0.3)
    learn(sold[:50_000], method="greedy")
    network = from_factors([(("a", "b", "c"), np.ones((2, 2, 2)))])
    learn(network, method="anneal", time_limit=0.1)
    learn(network, method="exact")


def _lone_kernels(_: dict[str, Any]) -> None:
    """Those whose jobs need OpenDP, or a long table."""
    from cliquewise.kernels.lookups import add_lookups
    from cliquewise.kernels.margins import spread_axes, sum_axes

    for margins in (sum_axes, spread_axes):
        margins(np.empty((0, 5), np.int64), np.empty(0))
    add_lookups(np.empty((0, 0)), np.empty(0, np.int64), np.empty((0, 0), np.uint8), np.empty((0, 0)))


def _run(job: Callable[[dict[str, Any]], None], labels: int) -> None:
    # Each process would say that it is compiling, and with threads would start another beside it.
    with no_notices(), redirect_stderr(None), thread_limit(1):
        job(_table(labels))


_JOBS = (
    (_searches, 3),
    (_mixtures, 3),
    (_questions, 3),
    (_others, 3),
    (_searches, 300),
    (_questions, 300),
    (_lone_kernels, 3),
)


def compile_ahead() -> None:
    """Leave the kernels of the usual jobs in the cache."""
    with ProcessPoolExecutor(min(thread_count(), len(_JOBS)), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_run, *zip(*_JOBS)))
