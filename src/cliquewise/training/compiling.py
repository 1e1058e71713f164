"""On a first run of the default search, a second process compiles the later kernels while this one does the sampler's.

Numba compiles on one thread. The second process learns from a tiny table, which leaves its kernels in the cache.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from cliquewise.chordal.cover import Cover
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.compiler import at_first_compilation
from cliquewise.runtime.threads import thread_count


@contextmanager
def compiling_beside() -> Iterator[None]:
    """Nothing waits for the second process: a kernel that is not ready in time is compiled here as well."""

    def start() -> None:
        if thread_count() == 1 or getattr(sys, "frozen", False):  # a frozen program's executable is no Python
            return
        paths = os.pathsep.join(path for path in sys.path if isinstance(path, str) and path)
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
        quiet = subprocess.DEVNULL
        with suppress(OSError):
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment)
            stack.enter_context(process)
            stack.callback(process.terminate)

    with ExitStack() as stack, at_first_compilation(start):
        yield


def _use_later_kernels() -> None:
    from cliquewise.tables.options import TableOptions
    from cliquewise.training.settings import Settings
    from cliquewise.training.train import train

    # This comes first since it needs no counts, whose kernels the other process is at.
    Cover([2, 2, 2], range(3), max_cells=4).hold([(0, 1), (0, 2), (1, 2)], Deadline())

    policy.MOST_LABELS_TO_CORRELATE = 0  # so that the sampler is passed over
    rng = np.random.default_rng(0)
    cells = (rng.normal(size=(3, 300)).cumsum(axis=0) > 0).astype(float)
    cells[0, :10] = np.nan
    record = train(dict(zip("abc", cells)), TableOptions(), Settings(threads=1))
    CompiledModel(record).engine.draw(1, NO_EVIDENCE, rng)


if __name__ == "__main__":
    _use_later_kernels()
