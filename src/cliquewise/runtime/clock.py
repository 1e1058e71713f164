"""When to stop: at the time limit, or at Ctrl-C.

The clock stands still while kernels compile, so a first run searches as long as a later one.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cliquewise.errors import notices_once, notify
from cliquewise.runtime.interrupts import current_interrupt, watching_interrupts

_TOLERATED_OVERRUN = 1.2
_SHARE_THAT_DOES_NOT_MATTER = 0.1

# The seconds spent in pauses, and when the present one began. One value, so that other threads see both or neither.
_pauses: tuple[float, float | None] = 0.0, None


def now() -> float:
    paused, since = _pauses
    return (time.monotonic() if since is None else since) - paused


def pause() -> None:
    global _pauses
    _pauses = _pauses[0], time.monotonic()


def resume() -> None:
    global _pauses
    _pauses = time.monotonic() - now(), None


class Deadline:
    """It passes when its time is up, and at once when the call that it was made in is interrupted."""

    def __init__(self, seconds: float | None = None) -> None:
        self.limited = seconds is not None
        self.time_limit = seconds  # the whole call's
        self.fraction = 1.0  # the part of that which this was planned as
        self._end = math.inf if seconds is None else now() + seconds
        self._interrupt = current_interrupt()

    @property
    def interrupted(self) -> bool:
        return self._interrupt.happened

    def left(self) -> float:
        return 0.0 if self.interrupted else max(self._end - now(), 0.0)

    def passed(self) -> bool:
        return self.left() == 0

    def affords(self, seconds: float) -> bool:
        """Whether work of this length, which cannot be stopped, would fit or would be too short to matter."""
        return not self.limited or seconds <= max(self.left(), _SHARE_THAT_DOES_NOT_MATTER * (self.time_limit or 0))

    def share(self, fraction: float, reserve: float = 0.0) -> "Deadline":
        """A deadline after this part of the time that is left once `reserve` seconds are set aside."""
        part = Deadline(max(self.left() - reserve, 0.0) * fraction if self.limited else None)
        part.time_limit = self.time_limit
        part.fraction = self.fraction * fraction
        part._interrupt = self._interrupt
        return part


@contextmanager
def supervised(time_limit: float | None) -> Iterator[Deadline]:
    """The deadline of a whole call. Each notice inside is given once, and one more tells of Ctrl-C or an overrun."""
    began = now()
    with notices_once(), watching_interrupts():
        deadline = Deadline(time_limit)
        yield deadline
        if deadline.interrupted:
            notify("Interrupted: this is the best result so far.")
        elif time_limit is not None and (taken := now() - began) > _TOLERATED_OVERRUN * time_limit:
            notify(
                f"This took {taken:.3g} s, and time_limit is {time_limit:g} s: reading the table, a first search "
                "and one fit always finish."
            )
