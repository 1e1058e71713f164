"""A distribution on a junction forest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.model.conditionals import Conditional
from cliquewise.model.factors import cells_of


def table_ends(cards: Sequence[int], sets: Sequence[Sequence[int]]) -> np.ndarray:
    """Where each set's table starts when they are laid end to end, and then where the last one stops."""
    return np.cumsum([0, *(cells_of(cards, members) for members in sets)], dtype=np.int64)


def row_lengths(cards: Sequence[int], tree: JunctionForest) -> np.ndarray:
    """For each state of each separator in turn, the number of cells that it has in its clique's table."""
    columns = [cells_of(cards, residual) for residual in tree.residuals]
    return np.repeat(columns, [cells_of(cards, separator) for separator in tree.separators])


@dataclass(frozen=True, eq=False)
class Forest:
    """The product, over the cliques, of P(residual | separator).

    Logarithms of conditionals cannot underflow, where marginals would. A separator state that cannot occur has no
    conditional: its cells are all -inf.
    """

    cards: tuple[int, ...]
    tree: JunctionForest
    log_table: np.ndarray  # every clique's table, end to end, last axis fastest
    # For the cliques whose tables follow from terms: the conditional of each new variable. It is no argument, so that a
    # copy with other tables cannot keep terms that are not its own.
    terms: Mapping[int, tuple[Conditional, ...]] = field(default_factory=dict, init=False)

    @classmethod
    def from_counts(cls, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> "Forest":
        """From the cliques' counts or marginals, end to end."""
        lengths = row_lengths(cards, tree)
        totals = np.add.reduceat(counts, np.cumsum(lengths) - lengths)
        table = np.repeat(np.where(totals > 0, totals, 1.0), lengths)
        np.divide(counts, table, out=table)
        with np.errstate(divide="ignore"):
            return cls(cards, tree, np.log(table, out=table))

    def with_terms(self, terms: Mapping[int, tuple[Conditional, ...]]) -> "Forest":
        """The same tables, with the terms that gave them."""
        forest = Forest(self.cards, self.tree, self.log_table)
        object.__setattr__(forest, "terms", terms)
        return forest

    @cached_property
    def ends(self) -> np.ndarray:
        return table_ends(self.cards, self.tree.cliques)

    @cached_property
    def short_terms(self) -> dict[int, int]:
        """For the cliques whose terms have fewer numbers than their tables do: how many."""
        sizes = {clique: sum(each.size for each in terms) for clique, terms in self.terms.items()}
        return {clique: size for clique, size in sizes.items() if size < self.ends[clique + 1] - self.ends[clique]}

    def part(self, flat: np.ndarray, clique: int) -> np.ndarray:
        """One clique's table, with an axis for each variable, from an array laid out like `log_table`."""
        shape = [self.cards[member] for member in self.tree.cliques[clique]]
        return flat[self.ends[clique] : self.ends[clique + 1]].reshape(shape)

    def family_tables(self, floor: float = 0.0) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Each of the tree's families in turn, the child last, with P(child | parents): 0 for impossible parents.

        The `floor` is first added to every cell of each clique.
        """
        for index, clique in enumerate(self.tree.cliques):
            joint = np.exp(self.part(self.log_table, index)) + floor
            for child in range(len(self.tree.separators[index]), len(clique)):
                family = joint.sum(axis=tuple(range(child + 1, len(clique))))
                totals = family.sum(axis=-1, keepdims=True)
                yield clique[: child + 1], family / np.where(totals > 0, totals, 1)
