"""What a regularity is, and how those of one table fit together.

A derivation takes columns out of the model and works them out from the rest, for which it may bring hidden columns
of its own. A condition only turns draws away. So what is tight is derived, and what is loose is a condition.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.margins import Margin
from cliquewise.synthesis.subjects import Subjects

MOST_COLUMNS = 300  # that regularities are looked for among
_NATS_BEYOND_CHANCE = 8.0  # after allowing for the number of pairs that are looked at


def needed_among(columns: int) -> float:
    """A regularity is believed if chance would have broken it in so many subjects."""
    return 2 * math.log(columns + 1) + _NATS_BEYOND_CHANCE


@dataclass(frozen=True, eq=False)
class Derivation:
    target: Column
    inputs: Sequence[Column]
    compute: Callable[..., np.ndarray]  # from the values of the inputs
    is_lookup: bool = False  # it gives only stand-ins of real values


@dataclass(frozen=True, eq=False)
class Condition:
    phrase: str  # follows "go against"
    broken: Callable[[Cells], np.ndarray]


class Plan:
    def __init__(
        self, columns: Iterable[Column], subjects: Subjects, codes: Collection[Column], given: Collection[Column]
    ) -> None:
        self.columns = list(columns)
        self.subjects = subjects
        self.codes = codes
        self.given = given
        self.derivations: dict[Column, Derivation] = {}
        self.conditions: list[Condition] = []
        self.phrases: list[str] = []  # what was found, for the notice
        self.owners: dict[Column, Subjects] = {}
        self._margins: dict[Column, Margin] = {}
        self.needed = needed_among(len(self.columns))

    @property
    def free(self) -> list[Column]:
        """The columns that the model draws."""
        return [column for column in self.columns if column not in self.derivations]

    def margin(self, column: Column) -> Margin:
        if column not in self._margins:
            self._margins[column] = Margin(column, self.subjects, self.owners.get(column), column in self.codes)
        return self._margins[column]

    def set_owner(self, column: Column, codes: Column) -> None:
        """Count the column's holders by the codes that determine it."""
        self.owners[column] = Subjects.named_by(codes)
        self._margins.pop(column, None)

    def sources(self, column: Column) -> set[Column]:
        """The column, and all that it is worked out from."""
        inputs = self.derivations[column].inputs if column in self.derivations else ()
        return {column}.union(*map(self.sources, inputs))

    def can_derive(self, target: Column, inputs: Sequence[Column]) -> bool:
        if target in self.derivations or target in self.given:
            return False
        if any(target in self.sources(each) for each in inputs):
            return False
        return not self.subjects.is_constant(target) or all(map(self.subjects.is_constant, inputs))

    def derive(self, derivation: Derivation, phrase: str = "") -> None:
        for column in (derivation.target, *derivation.inputs):
            if column not in self.columns:
                self.columns.append(column)
        self.derivations[derivation.target] = derivation
        self.note(phrase)

    def require(self, condition: Condition, phrase: str = "") -> None:
        self.conditions.append(condition)
        self.note(phrase)

    def note(self, phrase: str) -> None:
        if phrase:
            self.phrases.append(phrase)

    def departures(self, column: Column) -> float:
        """How many subjects' worth of rows differ from the column's commonest value."""
        shares = np.bincount(column.codes, self.subjects.shares)
        return float(shares.sum() - shares.max())

    def completed(self, cells: Cells) -> Cells:
        """The free columns' cells, and all that follow from them."""
        cells = dict(cells)
        order = TopologicalSorter({target: each.inputs for target, each in self.derivations.items()})
        for column in order.static_order():
            if derivation := self.derivations.get(column):
                with np.errstate(all="ignore"):
                    cells[column] = derivation.compute(*(cells[each] for each in derivation.inputs))
        return cells
