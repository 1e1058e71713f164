"""Multiple imputation: each table is filled by a mixture that differs as the truth might from the one learned.

Each such mixture is fitted afresh with the learned settings, to as many rows as training had. They are the table's own
under random weights (Rubin's Bayesian bootstrap), as far as it is as long and as complete as the training table was.
Rows drawn from the learned mixture make up the rest. So one rule serves the training table and any other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.points import RawPoints
from cliquewise.errors import no_notices
from cliquewise.fitting.mixture.scales import training_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.engine import MixtureEngine
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.model.mixture import Classes, Scale, Setting
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.threads import parallel_map
from cliquewise.training.mixture.products import classes_with_products, table_with_products, telling_products
from cliquewise.training.mixture.runs import Runs, Sample
from cliquewise.training.mixture.train import fitting_rows, known_shares

_RUNS = 2  # one run's classes are noisier than the rows warrant
# The setting that predicts best is too smooth for intervals, which need no bias. So there are more classes, less
# shrinkage and more rounds.
_MORE_CLASSES = 2
_ROWS_A_CLASS = 25
_MOST_CLASSES = 64
_MOST_SHRINKAGE = 1.0
_FEWEST_ROUNDS = 50
_REACH = 2.0  # in normal scores, by which a scale goes on past its ends
_LEAST_KNOWN = 0.1  # of a variable in an old model, whose gaps were counted without the weights
_MOST_DRAWN_ROWS = 100_000  # with fewer than training had, intervals are a little wide


def _extended(scale: Scale) -> Scale:
    """Values that are missing at random may lie past those that were seen, but not past zero or a shared value."""
    bins = scale.bins
    values = scale.values
    scores = scale.scores
    walls = [0.0, *scale.atoms] if bins.kind in ("number", "duration") else [bins.lows[0], bins.highs[-1]]
    # Each end goes on as steeply as it rose over its last unit of score.
    low = values[0] - _REACH * scale.tail_lengths[0]
    high = values[-1] + _REACH * scale.tail_lengths[1]
    if low < values[0] and not any(low <= wall < values[0] + bins.grain for wall in walls):
        values = np.append(low, values)
        scores = np.append(scores[0] - _REACH, scores)
        bins = replace(bins, lows=(min(low, bins.lows[0]), *bins.lows[1:]))
    if high > values[-1] and not any(values[-1] - bins.grain <= wall <= high for wall in walls):
        values = np.append(values, high)
        scores = np.append(scores, scores[-1] + _REACH)
        bins = replace(bins, highs=(*bins.highs[:-1], max(high, bins.highs[-1])))
    return replace(scale, values=values, scores=scores, bins=bins)


def _unbiased_setting(classes: Classes, rows: float) -> Setting:
    """The setting to fit so many rows with. A latent class model keeps its own."""
    setting = classes.fit.setting
    if classes.fit.parameters is not None:
        return setting
    more_classes = min(_MORE_CLASSES * max(setting.classes, 2), int(rows / _ROWS_A_CLASS), _MOST_CLASSES)
    return replace(
        setting,
        classes=max(setting.classes, more_classes),
        numbers=min(setting.numbers, _MOST_SHRINKAGE),
        rounds=max(setting.rounds, _FEWEST_ROUNDS),
    )


def _known_in_training(model: CompiledModel, classes: Classes) -> np.ndarray:
    """For each variable, the share of the training rows that had it."""
    if classes.fit.known:
        return np.array(classes.fit.known)
    gaps = {column.name: column.gaps for column in model.record.columns}  # all that format version 2 keeps
    unknown = np.array([gaps.get(each.name, 0) * (None not in each.states) for each in model.variables])
    return np.asarray(1 - unknown / (model.record.rows or 1)).clip(_LEAST_KNOWN, 1)


def _rows_to_refit(
    table: EncodedTable, size: float, known: np.ndarray, absent: Sequence[int], rng: np.random.Generator
) -> EncodedTable:
    """Up to `size` of the table's rows, and fewer in proportion as some column is emptier than it was in training.

    Rows that all lack a column could form classes of their own, which would know nothing of it.
    """
    table = fitting_rows(table)
    completeness = np.delete(known_shares(table) / known.clip(1e-9), list(absent)).min(initial=1.0)
    share = completeness * min(size / table.row_weights.sum(), 1)
    return table.take(np.sort(rng.permutation(table.rows)[: max(round(share * table.rows), 1)]))


def _bootstrap_weights(table: EncodedTable, rng: np.random.Generator) -> np.ndarray:
    """Random weights with the mean of the table's own. A cluster's rows go together; repeated rows do not."""
    if table.design is None:
        return rng.gamma(table.row_weights)
    clusters = table.design.clusters
    return np.asarray(table.row_weights * rng.exponential(size=clusters.max() + 1)[clusters])


def _drawn_table(model: CompiledModel, count: int, known: np.ndarray, rng: np.random.Generator) -> EncodedTable:
    """So many rows that the model draws, with this share of each variable's cells known."""
    rows = model.engine.draw(count, NO_EVIDENCE, rng)
    rows = rows.hiding_cells(rng.random(rows.codes.shape) >= known[:, None])
    points = {member: RawPoints(values) for member, values in rows.points.items()}
    return EncodedTable(model.variables, rows.codes, None, raw_points=points)


def _refitted(classes: Classes, table: EncodedTable, drawn: EncodedTable, rng: np.random.Generator) -> Classes:
    """A mixture of the table under random weights, together with the drawn rows."""
    rows = Scored.joined([training_rows(classes, table, rng), training_rows(classes, drawn, rng)])
    weights = np.concatenate([_bootstrap_weights(table, rng), drawn.row_weights])
    runs = Runs(classes, Sample.of(rows, weights), int(rng.integers(2**62)))
    setting = _unbiased_setting(classes, len(rows))
    fitted = (runs.fit(setting, number, Deadline())[0] for number in range(_RUNS))
    return replace(classes, runs=tuple(filter(None, fitted)))


@dataclass(frozen=True, eq=False)
class Refit:
    """The mixture that fills one copy of a table."""

    classes: Classes  # with the products among its variables
    with_products: Callable[[EncodedTable], EncodedTable]
    budget: int

    def completed(self, table: EncodedTable, rng: np.random.Generator) -> Rows:
        """The rows with their gaps drawn."""
        engine = MixtureEngine(self.classes, self.budget)
        [filled] = engine.drawn_completions(Rows.of(self.with_products(table)), 1, rng).copies
        count = len(table.variables)
        return Rows(filled.codes[:count], {member: filled.points[member] for member in filled.points if member < count})


def refits(
    model: CompiledModel, table: EncodedTable, absent: Sequence[int], copies: int, rng: np.random.Generator
) -> list[Refit]:
    """One for each of so many copies of the table. The `absent` variables are those that it has no column for."""
    classes = model.record.distribution
    assert isinstance(classes, Classes)
    size = model.record.rows or 1
    known = _known_in_training(model, classes)
    sample = _rows_to_refit(table, size, known, absent, rng)
    lacking = int(np.clip(round(size - sample.row_weights.sum()), 0, _MOST_DRAWN_ROWS))

    classes = replace(classes, scales={at: _extended(scale) for at, scale in classes.scales.items()})
    pairs = [] if classes.fit.setting.apart else telling_products(classes, sample)
    with_products = partial(table_with_products, classes, pairs=pairs)
    unfitted = classes_with_products(classes, pairs)
    sample = with_products(sample)

    def refit(stream: np.random.Generator) -> Refit:
        drawn = with_products(_drawn_table(model, lacking, known, stream))
        return Refit(_refitted(unfitted, sample, drawn, stream), with_products, model.budget)

    with no_notices():
        return parallel_map(refit, rng.spawn(copies))
