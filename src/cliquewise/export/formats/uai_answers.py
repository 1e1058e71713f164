"""The evidence files of the UAI competitions, and their answers: .MAR for posteriors, .PR for the evidence's mass."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.text import located
from cliquewise.export.formats.uai_words import Words
from cliquewise.model.variable import Label, Variable
from cliquewise.runtime.files import PathLike, read_bytes


@contextmanager
def _words_of(path: PathLike, heading: str | None = None) -> Iterator[Words]:
    content = read_bytes(path)
    with located(str(path)), (words := Words(content)).reading():
        if heading and words.take(1, heading) != [heading]:
            raise CliquewiseError(f"The file must start with {heading}.")
        yield words


def read_evidence(path: PathLike, variables: Sequence[Variable]) -> dict[str, Label]:
    """The file gives variables and states by position."""
    with _words_of(path) as words:
        # One case is a count and that many pairs, so an even length means that a number of cases comes first.
        if len(words) % 2 == 0 and (cases := words.whole("the number of cases")) != 1:
            raise CliquewiseError(f"The file is cut off, or holds {cases:,} cases. Give one case in a file.")
        states: dict[int, int] = {}
        for _ in range(words.whole("the number of observed variables")):
            position = words.whole("a variable", len(variables))
            name = variables[position].name
            state = words.whole(f"a state of {name!r}", len(variables[position].states))
            if states.setdefault(position, state) != state:
                raise CliquewiseError(f"{name!r} is observed in two states.")
    return {variables[position].name: variables[position].states[state] for position, state in states.items()}


def _number(words: Words, what: str) -> float:
    (word,) = words.take(1, what)
    try:
        return float(word)
    except ValueError:
        raise CliquewiseError(f"Expected {what}, but found {word[:40]!r}.") from None


def read_mar(path: PathLike) -> list[np.ndarray]:
    """Each variable's posterior."""
    with _words_of(path, "MAR") as words:
        return [
            np.array([_number(words, "a probability") for _ in range(words.whole("a number of states"))])
            for _ in range(words.whole("the number of variables"))
        ]


def read_pr(path: PathLike) -> float:
    """The natural logarithm of the evidence's mass. The file holds it to base 10."""
    with _words_of(path, "PR") as words:
        return _number(words, "a logarithm") * math.log(10)


def mar_distance(path: PathLike, posteriors: Sequence[np.ndarray]) -> float:
    theirs = read_mar(path)
    if [each.size for each in theirs] != [each.size for each in posteriors]:
        raise CliquewiseError(f"{path} is for another model: its variables or their states differ in number.")
    return float(np.abs(np.concatenate(theirs) - np.concatenate(posteriors)).max())


def pr_distance(path: PathLike, log_mass: float) -> float:
    """To base 10, as in the file."""
    theirs = read_pr(path)
    return 0.0 if theirs == log_mass else abs(theirs - log_mass) / math.log(10)


def mar_text(posteriors: Sequence[np.ndarray]) -> str:
    parts = (" ".join(map(repr, [posterior.size, *posterior.tolist()])) for posterior in posteriors)
    return f"MAR\n{len(posteriors)} {' '.join(parts)}\n"


def pr_text(log_mass: float) -> str:
    return f"PR\n{log_mass / math.log(10)!r}\n"
