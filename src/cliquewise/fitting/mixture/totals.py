"""One round of EM for a finished run, from sums that any number of parts of a table add to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.fitting.mixture.normals import fit_normals
from cliquewise.inference.mixture.runs import families_of, group_lengths
from cliquewise.model.mixture import Classes, Run, Setting
from cliquewise.model.rarity import FEWEST_SUBJECTS

_ROWS_FOR_THE_OLD = 16.0  # imagined for each row of a table, from the one before, which is already smooth
_LEAST_CHANCE = 1e-30


@dataclass(frozen=True, eq=False)
class Totals:
    sizes: np.ndarray  # of the classes
    counts: np.ndarray  # (cells, classes)
    products: np.ndarray  # (classes, terms + normals, the same): the lower triangle

    def __add__(self, other: Totals) -> Totals:
        return Totals(self.sizes + other.sizes, self.counts + other.counts, self.products + other.products)


def refitted(classes: Classes, run: Run, totals: Totals, setting: Setting) -> Run:
    """The run with the parameters that these totals give, and its whole weight as it was."""
    lengths = group_lengths(families_of(run.tree, classes.levels))
    tables = totals.counts + _ROWS_FOR_THE_OLD * run.tables
    tables /= np.repeat(np.add.reduceat(tables, np.cumsum(lengths) - lengths), lengths, axis=0)
    means, roots = fit_normals(classes, totals.products, setting) if classes.scales else (run.means, run.roots)
    kept = np.flatnonzero(totals.sizes >= min(FEWEST_SUBJECTS, totals.sizes.max()))
    weights = totals.sizes * (run.weights.sum() / totals.sizes[kept].sum())
    arrays = weights, tables.clip(_LEAST_CHANCE), means, roots
    return Run(run.tree, *(each.take(kept, axis=-1).astype(np.float32) for each in arrays))
