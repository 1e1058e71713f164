"""polars' threads do not survive a fork, and a child that waits for them waits for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from cliquewise.errors import CliquewiseError

_at_risk = _orphaned = False


def _look_for_threads() -> None:
    global _at_risk
    _at_risk = "polars" in sys.modules
    if _at_risk and sys.platform == "linux":
        with suppress(OSError):
            _at_risk = any(name.read_bytes().startswith(b"polars") for name in Path("/proc/self/task").glob("*/comm"))


def _after_fork() -> None:
    global _orphaned
    _orphaned |= _at_risk


def require_own_threads() -> None:
    if _orphaned:
        raise CliquewiseError(
            "This process was forked after a table had been read, and would hang in polars. Start it by spawn: "
            "multiprocessing.get_context('spawn')."
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads, after_in_child=_after_fork)
