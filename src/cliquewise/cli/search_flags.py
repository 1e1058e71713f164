"""The options of the search, as flags."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from cliquewise.cli.common import Memory, Threads
from cliquewise.errors import CliquewiseError


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _pair(text: str) -> tuple[str, ...]:
    import csv

    names = tuple(next(csv.reader([text], skipinitialspace=True), ()))
    if len(names) != 2:
        raise CliquewiseError(f"Write a link as two names with a comma between them, such as age,income; not {text!r}.")
    return names


@Parameter(name="*", group="Search")
@dataclass
class SearchFlags:
    """Those that `learn` and `sweep` share."""

    method: Literal["auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato"] | None = None
    "By default exact where that is quick, else greedy and then annealing."
    score: Literal["bic", "aic", "bdeu", "g-test", "entropy", "predictive"] | None = None
    "By default bic for data, and entropy for an exact distribution."
    threshold: float | None = None
    "For entropy: the least information, in nats, that earns a link."
    alpha: float | None = None
    "For g-test: the chance of any false link."
    lookahead: int | None = None
    "Let the greedy search add up to this many links at once."
    prune: bool = False
    "After the greedy search, remove the links that have become needless."
    time_limit: float | None = None
    "Seconds to spend."
    seed: int | None = None
    "The same table and seed give the same model, unless there is a time limit."
    smoothing: str | None = None
    "The size of the flat prior, or hierarchical."
    required: list[str] | None = None
    "A link that must be there, as A,B. May be repeated."
    forbidden: list[str] | None = None
    "A link that must not be there, as A,B. May be repeated."
    order: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    "For kutato: the variables, causes first."
    rounding: Literal["mixed", "undamped", "damped", "labelled", "labelled-ilp"] | None = None
    "For windmill: the variant."
    bootstrap: int | None = None
    "Learn again on this many resamples, to see which links are stable."
    max_cells: int | None = None
    "The largest table that a clique may have; 100000 by default."
    memory_limit: Memory = None
    threads: Threads = None

    def options(self) -> dict[str, Any]:
        """Those that were set, as `learn` takes them."""
        from cliquewise.api.building import load

        def pairs(texts: list[str]) -> list[tuple[str, ...]]:
            return [_pair(text) for text in texts]

        readers: dict[str, Any] = {"validation": number_or_text, "smoothing": number_or_text, "start": load}
        readers |= {"required": pairs, "forbidden": pairs}
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: readers[name](value) if name in readers else value
            for name, value in given.items()
            if value is not None and value is not False
        }


@dataclass
class _Width:
    """A base of its own, so that the help lists it first."""

    treewidth: int | None = None
    "No clique has more than one variable over this. By default the score decides."


@Parameter(name="*", group="Search")
@dataclass
class LearnFlags(SearchFlags, _Width):
    validation: str | None = None
    "A table, or a share of the rows such as 0.2, on which to tune the model for prediction."
    sample_size: float | None = None
    "The number of rows that probabilities stand for."
    start: str | None = None
    "A saved model to search from."
    certify: bool = False
    "Also prove how close the model is to the best possible."
    samples: int | None = None
    "Learn from this many rows drawn from a model, not from its exact marginals."
