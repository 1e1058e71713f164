"""Borrow the process's signals, and leave them as they were."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

Handler = Callable[[int, FrameType | None], object]

_ACTION_BYTES = 256  # more than a struct sigaction takes on any system


def on_main_thread() -> bool:
    """Only there may a handler be set."""
    return threading.current_thread() is threading.main_thread()


def is_unhandled(number: int) -> bool:
    """Whether the signal has its default action. Python alone does not know of a handler that a library set in C."""
    current_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    return signal.getsignal(number) is signal.SIG_DFL and current_handler(number) is None


def swap_handler(number: int, handler: Handler) -> None:
    """Replace one Python handler by another, and keep what the system calls first.

    polars puts a handler of its own before Python's, which stops a query. `signal.signal` alone would remove it.
    """
    if os.name != "posix":
        signal.signal(number, handler)
        return
    sigaction = ctypes.CDLL(None).sigaction
    action = ctypes.create_string_buffer(_ACTION_BYTES)
    sigaction(number, None, action)
    signal.signal(number, handler)
    sigaction(number, action, None)
