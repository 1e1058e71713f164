"""The UAI formats have no grammar beyond counts: each file is a run of words, taken in order."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.text import decoded, located

_COMMENT = re.compile(r"#[^\n]*")  # not in the specification, but aGrUM writes them


class Words:
    def __init__(self, content: bytes) -> None:
        self._text = _COMMENT.sub("", decoded(content))
        self._words = self._text.split()
        self._latest = self._next = 0

    def __len__(self) -> int:
        return len(self._words)

    @property
    def unfinished(self) -> str | None:
        """The last word, if nothing follows it: a file that is cut inside a word ends so."""
        return self._words[-1] if self._words and not self._text[-1].isspace() else None

    @property
    def latest(self) -> list[str]:
        """What `take` last returned."""
        return self._words[self._latest : self._next]

    def take(self, count: int, what: str) -> list[str]:
        """`what` reads like "the number of variables"."""
        self._latest, self._next = self._next, self._next + count
        if self._next > len(self._words):
            self._latest = len(self._words) - 1
            raise CliquewiseError(f"The file ends too soon for {what}. It may have been cut off.")
        return self._words[self._latest : self._next]

    def whole(self, what: str, below: int | None = None) -> int:
        (word,) = self.take(1, what)
        if not (word.isdecimal() and len(word) < 100) or (below is not None and int(word) >= below):
            bound = "" if below is None else f" below {below:,}"
            raise CliquewiseError(f"Expected {what}, a whole number{bound}, but found {word[:40]!r}.")
        return int(word)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Give any error in the block the line of the latest word. The block must take every word."""
        try:
            yield
            if self._next < len(self._words):
                raise CliquewiseError(f"Expected the end of the file, but found {self.take(1, 'more')[0][:40]!r}.")
        except CliquewiseError:
            totals = accumulate(len(line.split()) for line in self._text.split("\n"))
            with located(next(line for line, total in enumerate(totals, 1) if total > self._latest)):
                raise
