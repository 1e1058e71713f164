"""The errors that a user can cause, and the notices that say what was done on their behalf."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice


class CliquewiseError(ValueError):
    """The base of every error that a user can cause."""


class ImpossibleEvidenceError(CliquewiseError):
    """The evidence has probability zero under the model."""


class TooLargeError(CliquewiseError):
    """The job was refused because it is past a stated limit."""


class Notice(UserWarning):
    """Something was done that the user did not spell out. Silence it like any warning."""


_said: ContextVar[set[str] | None] = ContextVar("said", default=None)
_silent: ContextVar[tuple[str, ...]] = ContextVar("silent", default=())
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def notify(message: str) -> None:
    said = _said.get()
    if message.startswith(_silent.get()) or message in (said or ()):
        return
    if said is not None:
        said.add(message)
    if (held := _held.get()) is None:
        warnings.warn(message, Notice, stacklevel=2)
    else:
        held.append(message)


@contextmanager
def held_notices() -> Iterator[list[str]]:
    """The list of the notices inside the block, which are not given: the caller says which rows they are about."""
    messages: list[str] = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)


@contextmanager
def notices_once() -> Iterator[None]:
    said = _said.get()
    token = _said.set(set() if said is None else said)
    try:
        yield
    finally:
        _said.reset(token)


@contextmanager
def no_notices(about: str = "") -> Iterator[None]:
    """For a trial or a resample: what is true of it may not be true of the result. `about` is how they begin."""
    token = _silent.set((*_silent.get(), about))
    try:
        yield
    finally:
        _silent.reset(token)


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few items, quoted, and a count of the rest."""
    items = list(items)
    shown = ", ".join(repr(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def not_found(subject: str, wanted: object, known: Iterable[object]) -> CliquewiseError:
    """The error for a mistyped name or label: `subject` reads like "There is no column"."""
    known = list(known)
    by_spelling = {str(item).casefold(): item for item in known}
    nearest = difflib.get_close_matches(str(wanted).casefold(), by_spelling, n=1)
    hint = f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
    return CliquewiseError(f"{subject} {wanted!r}.{hint} Choose from {listing(known)}.")
