"""One line of progress on standard error, for a terminal only."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.4
_REDRAW_SECONDS = 0.1
_CLEAR_LINE = "\r\x1b[K"


def _draw(text: str) -> None:
    sys.stderr.write(_CLEAR_LINE + text[: shutil.get_terminal_size().columns - 1])
    sys.stderr.flush()


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def announce(message: str) -> None:
    """A line that stays, above any progress."""
    if sys.stderr is not None:
        print((_CLEAR_LINE if on_terminal() else "") + message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows how far the work is. Quick work shows nothing, and the line is wiped at the end."""
    visible = on_terminal() and threading.current_thread() is threading.main_thread()
    next_draw = time.monotonic() + _QUIET_SECONDS
    drawn = False

    def show(state: str) -> None:
        nonlocal next_draw, drawn
        if visible and time.monotonic() >= next_draw:
            _draw(f"{title}: {state}")
            next_draw = time.monotonic() + _REDRAW_SECONDS
            drawn = True

    try:
        yield show
    finally:
        if drawn:
            _draw("")
