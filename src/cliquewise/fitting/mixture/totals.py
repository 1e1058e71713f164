"""One round of EM for a finished run, from sums that any number of parts of a table add to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.fitting.mixture.normals import fit_normals
from cliquewise.inference.mixture.runs import families_of, group_lengths
from cliquewise.model.mixture import Classes, Run
from cliquewise.model.rarity import FEWEST_SUBJECTS

_ROWS_FOR_THE_OLD = 16.0  # at least, imagined for each row of a table, from the one before, which is already smooth
_LEAST_CHANCE = 1e-30


@dataclass(frozen=True, eq=False)
class Totals:
    sizes: np.ndarray  # of the classes
    counts: np.ndarray  # (cells, classes)
    products: np.ndarray  # (classes, terms + normals, the same): the lower triangle

    def __add__(self, other: Totals) -> Totals:
        return Totals(self.sizes + other.sizes, self.counts + other.counts, self.products + other.products)

    def scaled(self, factor: float) -> Totals:
        return Totals(factor * self.sizes, factor * self.counts, factor * self.products)


def refitted(classes: Classes, run: Run, totals: Totals) -> tuple[Run, Totals]:
    """The run with the parameters that the totals give. Both lose any class of too few rows to hide them."""
    kept = np.flatnonzero(totals.sizes >= min(FEWEST_SUBJECTS, totals.sizes.max()))
    totals = Totals(totals.sizes[kept], totals.counts[:, kept], totals.products[kept])
    lengths = group_lengths(families_of(run.tree, classes.levels))
    tables = totals.counts + max(classes.fit.setting.tables, _ROWS_FOR_THE_OLD) * run.tables[:, kept]
    tables /= np.repeat(np.add.reduceat(tables, np.cumsum(lengths) - lengths), lengths, axis=0)
    normals = run.means[..., kept], run.roots[..., kept]
    if classes.scales:
        normals = fit_normals(classes, totals.products, classes.fit.setting)
    weights = totals.sizes * (run.weights.sum() / totals.sizes.sum())
    arrays = weights, tables.clip(_LEAST_CHANCE), *normals
    return Run(run.tree, *(each.astype(np.float32, order="C") for each in arrays)), totals
