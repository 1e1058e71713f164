"""Two settings of the whole process, which we change while a call of ours runs.

BLAS gets one thread. Its own spin while they wait for each other, so that on a busy machine our many small products
would take twenty times as long. And full collections of garbage are made rare: each takes a tenth of a second or more,
which also misleads a timed search about how long its steps are.
"""

import gc
import sys
import threading
from contextlib import ExitStack
from functools import cache
from typing import Any

_PASSES_A_FULL_COLLECTION = 1000  # over the younger objects, where Python has 10


def blas() -> Any:
    """threadpoolctl's controller of numpy's BLAS, and of scipy's once that is in use."""
    return _controller("scipy.linalg" in sys.modules)


@cache
def _controller(with_scipy: bool) -> Any:
    import numpy  # noqa: F401 - only a library that is loaded can be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Tuning:
    """The first call to enter changes the settings, and the last to leave puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._undo = ExitStack()
        self._held = None

    def __enter__(self) -> None:
        with self._lock:
            controller = blas()
            if not self._calls or controller is not self._held:
                self._undo.enter_context(controller.limit(limits=1))
                self._held = controller
            if not self._calls:
                young, middle, old = gc.get_threshold()
                gc.set_threshold(young, middle, max(old, _PASSES_A_FULL_COLLECTION))
                self._undo.callback(gc.set_threshold, young, middle, old)
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undo.close()


tuned_process = _Tuning()
