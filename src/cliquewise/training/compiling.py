"""On a first run, a second process compiles a job's later kernels while this one does the earlier.

Numba compiles on one thread. The second process calls them on a tiny table, which leaves them in the cache.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from cliquewise.chordal.cover import Cover
from cliquewise.chordal.junction import junction_forest
from cliquewise.data.dataset import table_dataset
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.source import padded
from cliquewise.fitting.gaps import GappedTable
from cliquewise.inference.rows import draw
from cliquewise.model.mixture import Classes, Run
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.compiler import at_first_compilation
from cliquewise.runtime.threads import thread_count
from cliquewise.scoring.objective import rule_scorer
from cliquewise.search.graph.count_tests import CountTests, Question

_BUDGET = 2**30  # bytes


@contextmanager
def compiling_beside(later_kernels: Callable[[], None]) -> Iterator[None]:
    """Nothing waits for the second process: a kernel that is not ready in time is compiled here as well."""

    def start() -> None:
        if thread_count() == 1 or getattr(sys, "frozen", False):  # a frozen program's executable is no Python
            return
        paths = os.pathsep.join(path for path in sys.path if isinstance(path, str) and path)
        code = f"import gc; gc.disable(); import {__name__} as module; module.{later_kernels.__name__}()"
        command = [sys.executable, "-P", "-c", code]
        environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
        quiet = subprocess.DEVNULL
        with suppress(OSError):
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment)
            stack.enter_context(process)
            stack.callback(process.terminate)

    with ExitStack() as stack, at_first_compilation(start):
        yield


def later_kernels_of_a_graph() -> None:
    """Those that need no counts come first, since the other process begins with the kernels that count."""
    rng = np.random.default_rng(0)
    Cover([2, 2, 2], range(3), max_cells=4).hold([(0, 1), (0, 2), (1, 2)], Deadline())

    variables = tuple(Variable(name, (0, 1)) for name in "abc")
    codes = np.eye(3, dtype=np.uint8)
    gapped = GappedTable(EncodedTable(variables, codes * gap_code(codes), None), _BUDGET)
    engine = gapped.independent_model()
    gapped.completed(engine, rng)
    gapped.expected_counts(engine)
    draw(engine, 1, rng)

    dataset = table_dataset(EncodedTable(variables, codes, None))
    CountTests(dataset, dataset.source, 1).ask([Question((0, 1), ())])
    scorer = rule_scorer(dataset.source)
    scorer.pair_gains(0, 1, max_cells=3)
    scorer.link_gains(padded([(0, 1)]))


def later_kernels_of_a_mixture() -> None:
    """Those that answer rows, since the other process begins with those of EM."""
    from cliquewise.inference.mixture.cases import Scored
    from cliquewise.inference.mixture.runs import CompiledRun

    run = Run(junction_forest([set()]), np.ones(1), np.full((2, 1), 0.5), np.zeros((1, 1, 1)), np.ones((1, 1, 1)))
    engine = CompiledRun(Classes((2,), {}, (), (run,)), run, 1.0)
    first = np.zeros(1, np.int64)
    rows = Scored(np.zeros((1, 1), np.int32), np.zeros((1, 1)), first)
    engine.weigh(rows)
    engine.draw_labels(rows, first, np.random.default_rng(0))
