"""A conditional table given by its terms: a few hundred numbers from which a hundred thousand cells follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cliquewise.model.factors import aligned_to, logarithm


@dataclass(frozen=True, eq=False)
class Effect:
    """What the states of some parents add to the child's logits."""

    parents: tuple[int, ...]
    logits: np.ndarray  # an axis for the child, and then one for each of these parents
    # Where only some joint states add anything: their flat positions, for which the logits have one axis.
    states: np.ndarray | None = None

    def table(self, cards: Sequence[int]) -> np.ndarray:
        """The logits, for every joint state."""
        if self.states is None:
            return self.logits
        table = np.zeros([len(self.logits), *(cards[parent] for parent in self.parents)])
        table.reshape(len(table), -1)[:, self.states] = self.logits
        return table


@dataclass(frozen=True, eq=False)
class Product:
    """What the product of two parents' scores adds to the child's logits."""

    parents: tuple[int, int]
    scores: tuple[np.ndarray, np.ndarray]  # of each parent's states
    slopes: np.ndarray  # for each of the child's states


@dataclass(frozen=True, eq=False)
class Blend:
    """Counts that are mixed with a logit, which stands for `size` rows at each joint state of the parents."""

    size: float
    cells: np.ndarray  # the flat positions that have rows, in a table with the child first and then the parents
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Conditional:
    """P(child | parents): a multinomial logit, perhaps blended with counts."""

    child: int
    parents: tuple[int, ...]
    effects: tuple[Effect, ...] = ()
    products: tuple[Product, ...] = ()
    floor: float = 0.0  # the share of the logit's probability that is spread evenly
    blend: Blend | None = None

    @property
    def family(self) -> tuple[int, ...]:
        """The axes of its table."""
        return (self.child, *self.parents)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        effects = sum(effect.logits.size for effect in self.effects)
        products = sum(each.slopes.size + each.scores[0].size + each.scores[1].size for each in self.products)
        return effects + products + (2 * self.blend.cells.size if self.blend else 0)

    def _logits(self, cards: Sequence[int]) -> np.ndarray:
        family = self.family
        terms = [((self.child, *effect.parents), effect.table(cards)) for effect in self.effects]
        for product in self.products:
            table = np.multiply.outer(product.slopes, np.outer(*product.scores))
            terms.append(((self.child, *product.parents), table))
        # Terms of the last axes come first, so most sums are over a small part of the table and have long runs.
        terms.sort(key=lambda term: -min(map(family.index, term[0][1:]), default=len(family)))
        logits = np.zeros([1] * len(family))
        for scope, table in terms:
            logits = logits + aligned_to(table, scope, family)
        return np.broadcast_to(logits, [cards[member] for member in family])

    def table(self, cards: Sequence[int]) -> np.ndarray:
        """The probabilities, with an axis for each of `family`."""
        logits = self._logits(cards)
        table = np.exp(logits - logits.max(axis=0), order="C")
        table *= (1 - self.floor) / table.sum(axis=0)
        table += self.floor / len(table)
        if self.blend is not None:
            table *= self.blend.size
            table.reshape(-1)[self.blend.cells] += self.blend.counts
            table /= table.sum(axis=0)
        return np.asarray(table)


def clique_logs(cards: Sequence[int], clique: Sequence[int], conditionals: Sequence[Conditional]) -> np.ndarray:
    """The logarithm of the conditionals' product, with an axis for each of the clique."""
    logs = np.zeros([cards[member] for member in clique])
    for conditional in conditionals:
        logs += aligned_to(logarithm(conditional.table(cards)), conditional.family, clique)
    return logs
