"""What the training rows say about a model, and how its tables were made from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cliquewise.model.effects import LinkEffect


@dataclass(frozen=True)
class PairTable:
    """The training rows in each cell of two variables' table, the second's states varying fastest."""

    pair: tuple[int, int]
    counts: tuple[float, ...]


@dataclass(frozen=True)
class Assessment:
    """What the training rows say about the model."""

    effects: tuple[LinkEffect, ...] = ()
    pairs_checked: int = 0
    pairs_off: int = 0  # whose tables in the data are further from the model's than chance allows
    seen: tuple[float, ...] = ()  # the share of the rows that has each variable; empty for a plain, whole table
    state_rows: tuple[tuple[float, ...], ...] = ()  # in a survey, the effective size for each state's proportion
    degrees: int = 0  # of freedom, in a survey
    state_degrees: tuple[tuple[int, ...], ...] = ()  # the same for each state's rows, in a survey of clusters
    predictability: tuple[float | None, ...] = ()  # of each variable, from its neighbours
    effect_omissions: tuple[str, ...] = ()  # sentences on what the effects had to do without
    pair_tables: tuple[PairTable, ...] = ()  # of the pairs that the model fits worst, or of all if they are few
    # How many times the variance of chance the model's squared error is, in the other pairs. 0 if it was not measured.
    pair_dispersion: float = 0.0


class Deferred:
    """An assessment that is made when it is first wanted, so that a quick search stays quick. It holds the rows."""

    def __init__(self, work: Callable[[], Assessment] | Assessment) -> None:
        self._work = work

    def __call__(self) -> Assessment:
        work = self._work
        self._work = done = work if isinstance(work, Assessment) else work()
        return done

    def __reduce__(self) -> tuple[type, tuple[Assessment]]:
        return Deferred, (self(),)


@dataclass(frozen=True, eq=False)
class Smoothing:
    """How the tables were made from the counts, so that they can be made again with more."""

    kind: str  # "flat", "hierarchical" or "additive"
    size: float  # of the flat prior, or the scale of the interactions
    # Of the cliques. None where the tables give them back, or where cells outnumber rows, so that counts would be rows.
    counts: np.ndarray | None = None
    links: frozenset[tuple[int, int]] | None = None  # the pairs that additive tables fit in full
