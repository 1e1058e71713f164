"""Mixtures that differ as the truth might differ from the one that was learned, for multiple imputation.

Each is fitted afresh with the learned settings: to the training rows under random weights (Rubin's Bayesian
bootstrap) or, if those are not at hand, to as many rows drawn from the mixture, with as many gaps.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.points import RawPoints
from cliquewise.fitting.mixture.scales import training_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.mixture import Classes, Scale
from cliquewise.runtime.clock import Deadline
from cliquewise.training.mixture.runs import Runs, Sample
from cliquewise.training.mixture.train import fitting_rows

_RUNS = 2  # one run's classes are noisier than the rows warrant
_FEWEST_ROUNDS = 50
_MORE_CLASSES, _ROWS_A_CLASS, _MOST_CLASSES = 4, 25, 64
_REACH = 2.0  # in normal scores
_MOST_ROWS = 100_000


def _gap_counts(model: CompiledModel) -> np.ndarray:
    gaps = {column.name: column.gaps for column in model.record.columns}
    return np.array([gaps.get(each.name, 0) * (None not in each.states) for each in model.variables])


def is_training_table(model: CompiledModel, table: EncodedTable) -> bool:
    same_gaps = ((table.codes == gap_code(table.codes)).sum(axis=1) == _gap_counts(model)).all()
    return bool(same_gaps and np.isclose(fitting_rows(table).row_weights.sum(), model.record.rows or 0))


def _extended(scale: Scale) -> Scale:
    """Values that are missing at random may lie past those that were seen, but not past zero or a shared value."""
    bins, reach = (
        scale.bins,
        np.interp(scale.scores[[0, -1]] + [1, -1], scale.scores, scale.values) - scale.values[[0, -1]],
    )
    low, high = scale.values[[0, -1]] - _REACH * reach
    walls = [0.0, *scale.atoms] if bins.kind in ("number", "duration") else [bins.lows[0], bins.highs[-1]]
    values, scores = scale.values, scale.scores
    if not any(low <= wall <= values[0] - 1e-12 + (bins.grain or 0) for wall in walls) and values[0] > low:
        values, scores, bins = (
            np.append(low, values),
            np.append(scores[0] - _REACH, scores),
            replace(bins, lows=(min(low, bins.lows[0]), *bins.lows[1:])),
        )
    if not any(values[-1] - (bins.grain or 0) <= wall <= high for wall in walls) and values[-1] < high:
        values, scores, bins = (
            np.append(values, high),
            np.append(scores, scores[-1] + _REACH),
            replace(bins, highs=(*bins.highs[:-1], max(high, bins.highs[-1]))),
        )
    return replace(scale, values=values, scores=scores, bins=bins)


def redrawn(model: CompiledModel, table: EncodedTable | None, rng: np.random.Generator) -> Classes:
    classes = model.record.distribution
    assert isinstance(classes, Classes)
    if table is not None:
        table = fitting_rows(table)
        rows, units = (
            training_rows(classes, table, rng),
            table.design.clusters if table.design else np.arange(table.rows),
        )
        weights = table.row_weights * rng.exponential(size=units.max() + 1)[units]
    else:
        count = int(np.clip(model.record.rows or 2, 2, _MOST_ROWS))
        drawn = model.engine.draw(count, NO_EVIDENCE, rng)
        gaps = rng.random(drawn.codes.shape) < (_gap_counts(model) / (model.record.rows or 1)).clip(0, 0.9)[:, None]
        points = {at: RawPoints(np.where(gaps[at], np.nan, own)) for at, own in drawn.points.items()}
        table = EncodedTable(
            model.variables, np.where(gaps, gap_code(drawn.codes), drawn.codes), None, raw_points=points
        )
        rows, weights = training_rows(classes, table, rng), np.ones(count)
    runs, setting = Runs(classes, Sample.of(rows, weights), int(rng.integers(2**62))), classes.fit.setting
    if classes.fit.parameters is None:  # the setting that predicts best is too smooth for intervals, which need no bias
        count = max(
            setting.classes, min(_MORE_CLASSES * max(setting.classes, 2), len(rows) // _ROWS_A_CLASS, _MOST_CLASSES)
        )
        setting = replace(
            setting, classes=count, numbers=min(setting.numbers, 1.0), rounds=max(setting.rounds, _FEWEST_ROUNDS)
        )
    classes = replace(classes, scales={at: _extended(scale) for at, scale in classes.scales.items()})
    return replace(
        classes, runs=tuple(filter(None, (runs.fit(setting, number, Deadline())[0] for number in range(_RUNS))))
    )
