"""Ctrl-C. Until a call has a result worth keeping it raises KeyboardInterrupt, as anywhere else.

From then on the first Ctrl-C only makes every deadline of the call pass, on every thread, and a second one raises.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType


@dataclass
class Interrupt:
    happened: bool = False
    deferred: bool = False


class Stopped(KeyboardInterrupt):
    """Ends work that has no result until it is finished. A caller with an earlier result catches it."""


_current: ContextVar[Interrupt | None] = ContextVar("interrupt", default=None)


def current_interrupt() -> Interrupt:
    return _current.get() or Interrupt()


def defer_interrupts() -> None:
    """There is now a result worth keeping, and every long loop from here on looks at a deadline."""
    current_interrupt().deferred = True


def stop_if_interrupted() -> None:
    if current_interrupt().happened:
        raise Stopped


@contextmanager
def watching_interrupts() -> Iterator[None]:
    """A block inside another shares its interrupt."""
    if _current.get():
        yield
        return
    interrupt, usual = Interrupt(), signal.getsignal(signal.SIGINT)

    def handle(number: int, frame: FrameType | None) -> None:
        assert callable(usual)
        try:
            usual(number, frame)  # a program's own handler decides whether this is an interrupt at all
        except KeyboardInterrupt:
            again, interrupt.happened = interrupt.happened, True
            if again or not interrupt.deferred:
                raise

    handling = callable(usual) and threading.current_thread() is threading.main_thread()
    token = _current.set(interrupt)
    try:
        if handling:
            signal.signal(signal.SIGINT, handle)
        yield
    finally:
        if handling:
            signal.signal(signal.SIGINT, usual)
        _current.reset(token)
