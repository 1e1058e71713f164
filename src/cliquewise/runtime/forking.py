"""polars' threads do not survive a fork, and a child that waits for them waits for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from cliquewise.errors import CliquewiseError

_WORKER_NAME = re.compile(rb"polars-\d|async-executor")  # importing polars starts another thread, which nothing awaits

_at_risk = False  # the parent of a fork had those threads
_orphaned = False


def _look_for_threads() -> None:
    """Only Linux tells the names of threads. Elsewhere, having imported polars is taken for having used it."""
    global _at_risk
    _at_risk = "polars" in sys.modules
    if _at_risk and sys.platform == "linux":
        with suppress(OSError):
            _at_risk = any(_WORKER_NAME.match(name.read_bytes()) for name in Path("/proc/self/task").glob("*/comm"))


def _after_fork() -> None:
    global _orphaned
    _orphaned |= _at_risk


def require_own_threads() -> None:
    """For use before polars: an error in place of a hang."""
    if _orphaned:
        raise CliquewiseError(
            "This process was forked after polars had been used, and would hang in it. Start it by spawn: "
            "multiprocessing.get_context('spawn')."
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads, after_in_child=_after_fork)
