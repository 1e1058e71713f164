"""Put a model together from what a file declares, with the checks that every format shares."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from graphlib import CycleError

import numpy as np

from cliquewise.chordal.patterns import undecided_links
from cliquewise.errors import CliquewiseError, TooLargeError, listing, not_found, notify
from cliquewise.export.formats.export import NOT_CAUSES
from cliquewise.model.factors import Factor, FactorSet, cells_of
from cliquewise.model.graph import LearnedArrows
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Label, Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.tables.limits import MAX_STATES

Scope = tuple[int, ...]

ROUNDING = 1e-3  # how far from 1 a row may sum without a notice
_COARSE_ROUNDING = 0.05  # and without an error
_MOST_AXES = 60  # numpy allows 64
_BYTES_A_CELL = 32  # the table, and its copies while it is checked and normalised


def _repeated(items: Sequence[Hashable]) -> Hashable:
    return Counter(items).most_common(1)[0][0]


class Assembly:
    """Declare the variables, then add the tables, then take `bayesian_network` or `markov_network`."""

    def __init__(self, budget: int) -> None:
        self.variables: list[Variable] = []
        self.cards: list[int] = []
        self._budget, self._cells = budget, 0
        self._positions: dict[str, int] = {}
        self._factors: list[Factor] = []

    def declare(self, name: str, states: Sequence[Label]) -> None:
        if name in self._positions:
            raise CliquewiseError(f"The variable {name!r} is declared twice.")
        if not states:
            raise CliquewiseError(f"The variable {name!r} has no states.")
        if len(states) > MAX_STATES:
            raise TooLargeError(f"The variable {name!r} has {len(states):,} states, and the limit is {MAX_STATES:,}.")
        if len(set(states)) < len(states):
            raise CliquewiseError(f"The variable {name!r} has the state {_repeated(states)!r} twice.")
        self._positions[name] = len(self.variables)
        self.variables.append(Variable(name, tuple(states)))
        self.cards.append(len(states))

    def family(self, child: str, parents: Sequence[str]) -> Scope:
        """The scope of a conditional table: the parents, then the child."""
        if child not in self._positions:
            raise not_found("There is a table for the unknown variable", child, self._positions)
        for parent in parents:
            if parent not in self._positions:
                raise not_found(f"{child!r} has the unknown parent", parent, self._positions)
        return self.scope([*parents, child])

    def scope(self, names: Sequence[str]) -> Scope:
        """The positions of a table's variables. Room for the table is set aside, or refused, before it is read."""
        scope = tuple([self._positions[name] for name in names])
        if len(scope) > _MOST_AXES:
            raise TooLargeError(f"{self.subject(scope)} has {len(scope)} variables; the limit is {_MOST_AXES}.")
        if len(set(scope)) < len(scope):
            raise CliquewiseError(f"{self.subject(scope)} names {_repeated(names)!r} twice.")
        self._cells += cells_of(self.cards, scope)
        if self._cells * _BYTES_A_CELL > self._budget:
            require_memory(self._cells * _BYTES_A_CELL, self._budget, f"{self.subject(scope)}, with those before it,")
        return scope

    def shape(self, scope: Scope) -> list[int]:
        return [self.cards[member] for member in scope]

    def subject(self, scope: Scope) -> str:
        names = [self.variables[member].name for member in scope]
        return f"The table of {listing(names[-1:]) or 'no variable'}" + (
            f" by {listing(names[:-1], 4)}" if names[1:] else ""
        )

    def numbers(self, scope: Scope, words: Sequence[str]) -> np.ndarray:
        try:
            return np.array(words, np.float64)
        except ValueError as error:
            word = str(error).partition(": ")[2]
            raise CliquewiseError(f"{self.subject(scope)} has something that is no number: {word:.40}.") from None

    def checked(self, scope: Scope, values: np.ndarray, count: int) -> np.ndarray:
        """Numbers that belong to this scope's table, of which there must be `count`."""
        if values.size != count:
            raise CliquewiseError(f"{self.subject(scope)} has {values.size:,} numbers where it needs {count:,}.")
        if count and not (values.min() >= 0 and values.max() < np.inf):
            wrong = values[~((values >= 0) & (values < np.inf))][0]
            raise CliquewiseError(f"{self.subject(scope)} has a number that is negative or not finite: {wrong}.")
        return values

    def add(self, scope: Scope, values: np.ndarray) -> None:
        """A table whose last variable varies fastest."""
        table = self.checked(scope, values, cells_of(self.cards, scope)).reshape(self.shape(scope))
        self._factors.append(Factor(scope, table))

    def add_conditional(self, scope: Scope, values: np.ndarray, weights: bool = False) -> None:
        """Like `add`, with each row scaled to sum to 1. Unless they are `weights`, rows must nearly do so already."""
        rows = self.checked(scope, values, cells_of(self.cards, scope)).reshape(-1, self.cards[scope[-1]])
        with np.errstate(over="ignore"):
            totals = rows.sum(axis=1)
        misses = np.where(totals > 0, abs(totals - 1), np.inf)
        worst = int(misses.argmax())
        if misses[worst] > ROUNDING:
            fault = f"{self.subject(scope)} sums to {totals[worst]:.6g}{self.row_name(scope, worst)}, not to 1"
            if misses[worst] == np.inf or (misses[worst] > _COARSE_ROUNDING and not weights):
                raise CliquewiseError(f"{fault}.")
            notify(f"{fault}. Each of its rows was scaled to sum to 1.")
        self._factors.append(Factor(scope, (rows / totals[:, None]).reshape(self.shape(scope))))

    def row_name(self, scope: Scope, row: int) -> str:
        """Reads like " for ('yes', 'no')", and is empty for a table without parents."""
        states = np.unravel_index(row, self.shape(scope[:-1]))
        labels = [self.variables[parent].states[state] for parent, state in zip(scope, states)]
        return f" for ({listing(labels)})" if labels else ""

    def add_uniform(self, scope: Scope) -> None:
        notify(f"{self.subject(scope)} is not given. Every state was made equally likely.")
        self.add(scope, np.full(self.shape(scope), 1 / self.cards[scope[-1]]))

    def unused(self) -> list[int]:
        """The variables that are in no table."""
        return sorted(set(range(len(self.cards))).difference(*(factor.scope for factor in self._factors)))

    def markov_network(self) -> ModelRecord:
        return self._record(directed=False)

    def bayesian_network(self, name: str = "") -> ModelRecord:
        """The file's `name` for the network tells whether its arrows are only ours."""
        tables = Counter(factor.scope[-1] for factor in self._factors)
        for position, variable in enumerate(self.variables):
            if not tables[position]:
                raise CliquewiseError(f"The variable {variable.name!r} has no table.")
            if tables[position] > 1:
                raise CliquewiseError(f"The variable {variable.name!r} has {tables[position]} tables.")
        network = FactorSet(tuple(self.cards), tuple(self._factors), True)
        try:
            network.parents_first()
        except CycleError as error:
            cycle = " -> ".join(repr(self.variables[member].name) for member in error.args[1])
            raise CliquewiseError(f"The arcs form a cycle: {cycle}.") from None
        learned = LearnedArrows(undecided_links(network.parents)) if NOT_CAUSES in name else None
        return replace(self._record(directed=True), learned_arrows=learned)

    def _record(self, directed: bool) -> ModelRecord:
        if not self.variables:
            raise CliquewiseError("It declares no variable.")
        return ModelRecord(tuple(self.variables), FactorSet(tuple(self.cards), tuple(self._factors), directed))
