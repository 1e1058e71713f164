"""On a first run, compile the kernels that learning needs last in other processes, while this one compiles the rest.

Numba compiles on one thread. Each job here calls its kernels with next to no work, which leaves them in the cache.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.compiler import at_first_compilation
from cliquewise.runtime.threads import thread_count
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings

_TABLE = EncodedTable(tuple(Variable(name, (0, 1)) for name in "abc"), np.eye(3, dtype=np.uint8), None)
_MOST_FOR_EXACT = 15


def _messages() -> None:
    from cliquewise.fitting.gaps import GappedTable

    table = GappedTable(EncodedTable(_TABLE.variables, _TABLE.codes * np.uint8(255), None), 2**30)
    table.log_likelihood(engine := table.independent_model())
    table.completed(engine, np.random.default_rng(0))


def _trends() -> None:
    from cliquewise.kernels.trends import NO_TRENDS, offer_pair_trends, trend_gains, trend_scratch

    offer_pair_trends(NO_TRENDS, 0, trend_scratch(), np.empty((0, 0)))
    trend_gains(NO_TRENDS, np.empty((0, 2), np.int64), np.empty(0, np.int64), trend_scratch(), np.empty((2, 0)))


def _search(method: str) -> None:
    from cliquewise.search.chain import Chain, State
    from cliquewise.search.exact import exact

    dataset = table_dataset(_TABLE)
    problem = make_plan(dataset, Settings(score="bic")).problem(dataset, Deadline())
    if method == "exact":
        exact(problem)
    else:
        chain = Chain(problem, np.array([[1, 2], [0, 2], [0, 1]]), np.zeros(2048, np.int64), 0)
        next(chain.cool(State(0.0, problem.bounds.forbidden), 1.0, 1.0, 1.0, Deadline()))


_JOBS: dict[str, Callable[[], None]] = {
    "messages": _messages,
    "trends": _trends,
    "exact": lambda: _search("exact"),
    "anneal": lambda: _search("anneal"),
}


def _needed(dataset: Dataset, settings: Settings) -> list[str]:
    """In the order in which they are needed."""
    auto, small = settings.method == "auto" and dataset.table is not None, len(dataset.cards) <= _MOST_FOR_EXACT
    wanted = {
        "messages": dataset.has_gaps,
        "trends": settings.score_for(dataset).has_trends(dataset),
        "exact": settings.method == "exact" or (auto and small),
        "anneal": settings.method == "anneal" or (auto and not small and settings.treewidth not in (0, 1)),
    }
    return [job for job in _JOBS if wanted[job]] + ["messages"] * (auto and not dataset.has_gaps)


@contextmanager
def compiling_beside(dataset: Dataset, settings: Settings) -> Iterator[None]:
    """Nothing waits for those processes: a kernel that is not ready in time is compiled here as well."""
    # A frozen program's executable is no Python.
    spare = 0 if getattr(sys, "frozen", False) else thread_count() - 1

    def start() -> None:
        jobs, quiet = _needed(dataset, settings), subprocess.DEVNULL
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        for first in range(min(spare, len(jobs))):
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", __name__, *jobs[first::spare]]
                process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment)
                stack.enter_context(process)
                stack.callback(process.terminate)

    with ExitStack() as stack, at_first_compilation(start):
        yield


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _JOBS[name]()
