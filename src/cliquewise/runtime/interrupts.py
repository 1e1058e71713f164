"""Ctrl-C. Until a call has a result worth keeping it raises KeyboardInterrupt, as anywhere else.

From then on the first Ctrl-C only makes every deadline of the call pass, on every thread, and a second one raises.
Other signals end the process as they always do.
"""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType

from cliquewise.runtime.signals import is_unhandled, on_main_thread, swap_handler

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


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
    interrupt = Interrupt()
    usual = signal.getsignal(signal.SIGINT)

    def handle(number: int, frame: FrameType | None) -> None:
        assert callable(usual)
        try:
            usual(number, frame)  # a program's own handler decides whether this is an interrupt at all
        except KeyboardInterrupt:
            again = interrupt.happened
            interrupt.happened = True
            if again or not interrupt.deferred:
                raise

    token = _current.set(interrupt)
    with ExitStack() as stack:
        stack.callback(_current.reset, token)
        if callable(usual) and on_main_thread():
            stack.callback(swap_handler, signal.SIGINT, usual)
            swap_handler(signal.SIGINT, handle)
        yield


@contextmanager
def cleaning_up_if_killed() -> Iterator[None]:
    """A signal that would end the process at once first unwinds the block, so that its scratch files are removed."""
    borrowed = [number for number in _ENDING_SIGNALS if on_main_thread() and is_unhandled(number)]
    received: list[int] = []

    def give_back() -> None:
        for number in borrowed:
            signal.signal(number, signal.SIG_DFL)

    def unwind(number: int, frame: FrameType | None) -> None:
        give_back()  # a second signal does not wait
        received.append(number)
        current_interrupt().happened = True  # other threads stop too
        raise SystemExit(128 + number)

    try:
        for number in borrowed:
            signal.signal(number, unwind)
        yield
    finally:
        give_back()
        if received:
            signal.raise_signal(received[0])
