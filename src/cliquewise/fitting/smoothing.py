"""From the cliques' counts to their conditional tables."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.model.forest import Forest, table_ends


class Estimator(Protocol):
    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest: ...


@dataclass(frozen=True)
class FlatPrior:
    """Add `size` imagined rows, spread evenly over all joint states. With none, this is the projected distribution."""

    size: float

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        cells = np.diff(table_ends(cards, tree.cliques))
        smoothed = np.repeat(self.size / cells, cells)
        smoothed += counts
        return Forest.from_counts(cards, tree, smoothed)
