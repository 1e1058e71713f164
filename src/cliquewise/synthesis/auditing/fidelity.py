"""How faithful synthetic rows are. None of this bears on an audit's verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cliquewise.model.rarity import is_rare
from cliquewise.synthesis.auditing.leaks import row_keys
from cliquewise.synthesis.auditing.neighbours import Distance, Search
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import Column
from cliquewise.synthesis.regularities.orders import pairs_of
from cliquewise.synthesis.regularities.plan import needed_among
from cliquewise.synthesis.subjects import Subjects

_MOST_TO_CLASSIFY = 20_000
_MOST_TO_MEASURE = 2000
_MOST_NEIGHBOURS = 8000
_MOST_LABELS = 250  # that a booster takes
_MANY_CLASSES = 10  # from which a booster, with a tree for each, gets fewer rounds
_FOLDS = 3
_LARGEST = 1e300


class Boosters:
    """Boosted trees on some columns. Rare and new labels count as one, since invented ones are meant to differ."""

    def __init__(self, columns: Sequence[Column], subjects: Subjects) -> None:
        self._columns = list(columns)
        self._common = {column: common_values(column, subjects, _MOST_LABELS) for column in columns if column.is_label}

    def _values(self, column: Column, sample: Sample) -> np.ndarray:
        values = sample.cells[column]
        if not column.is_label:
            return values.clip(-_LARGEST, _LARGEST)
        common = self._common[column]
        codes = np.where(np.isin(values, common), np.searchsorted(common, values), common.size)
        return np.where(np.isnan(values), np.nan, codes)

    def _matrix(self, columns: Sequence[Column], sample: Sample) -> np.ndarray:
        return np.column_stack([self._values(column, sample) for column in columns])

    def detection(self, real: Sample, synthetic: Sample, rng: np.random.Generator) -> float:
        """The area under the curve of a booster that tells them apart. Equal rows, or a subject's, share a fold."""
        from sklearn.metrics import roc_auc_score

        samples = [each.some(_MOST_TO_CLASSIFY, rng) for each in (real, synthetic)]
        count = min(map(len, samples))
        samples = [each.take(np.arange(count)) for each in samples]
        values = np.vstack([self._matrix(self._columns, each) for each in samples])
        truth = np.arange(2 * count) >= count
        groups = np.concatenate([samples[0].subjects, -1 - samples[1].subjects])
        if np.unique(groups).size == groups.size:
            groups = np.concatenate([row_keys(each.cells, self._columns) for each in samples])
        folds = rng.permutation(2 * count)[np.unique(groups, return_inverse=True)[1]] % _FOLDS
        scores = np.full(2 * count, 0.5)
        for fold in range(_FOLDS):
            inside = folds == fold
            if np.unique(truth[~inside]).size == 2 and inside.any():
                fitted = _booster(self._columns, True).fit(_blank_free(values[~inside]), truth[~inside])
                scores[inside] = fitted.predict_proba(values[inside])[:, 1]
        return float(roc_auc_score(truth, scores))

    def error(self, target: Column, training: Sample, test: Sample) -> float:
        """The root mean squared error for a number, and the share that is wrong for a label."""
        others = [column for column in self._columns if column is not target]
        training = training.take(np.flatnonzero(~np.isnan(training.cells[target]))[:_MOST_TO_CLASSIFY])
        test = test.take(np.flatnonzero(~np.isnan(test.cells[target]))[:_MOST_TO_CLASSIFY])
        if not (len(training) > 1 and len(test) and others):
            return float("nan")
        is_number = not target.is_label and target.distinct.size > 2
        rounds = 100 if is_number or target.distinct.size < _MANY_CLASSES else 10
        known, truth = self._values(target, training), self._values(target, test)
        if not (is_number or target.is_label):
            known, truth = target.places(known), target.places(truth)
        booster = _booster(others, not is_number).set_params(early_stopping=False, max_iter=rounds)
        guesses = booster.fit(_blank_free(self._matrix(others, training)), known).predict(self._matrix(others, test))
        return float(np.sqrt(np.mean((guesses - truth) ** 2)) if is_number else np.mean(guesses != truth))


def common_values(column: Column, subjects: Subjects, most: int) -> np.ndarray:
    """The commonest of those that are not rare, in order."""
    holders = subjects.holders(column)
    commonest = np.argsort(-holders, kind="stable")[:most]
    return column.distinct[np.sort(commonest[~is_rare(holders[commonest])])]


def _booster(columns: Sequence[Column], classifying: bool) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if classifying else HistGradientBoostingRegressor
    return kind(categorical_features=[column.is_label for column in columns], random_state=0)


def _blank_free(values: np.ndarray) -> np.ndarray:
    """The booster refuses a column of nothing but gaps."""
    return np.where(np.isnan(values).all(axis=0), 0, values)


def copied_share(columns: Sequence[Column], real: Sample, rows: Sample) -> float:
    return float(np.isin(row_keys(rows.cells, columns), row_keys(real.cells, columns)).mean())


def closeness(
    columns: Sequence[Column], real: Sample, synthetic: Sample, held_out: Sample | None, rng: np.random.Generator
) -> float:
    """The share of synthetic rows that lie nearer to a real row than to one of as many held-out rows.

    With none held out, how often a synthetic row lies nearer to the real ones than a real one does to the others.
    """

    def distances(probes: Sample, among: Sample, own: bool = False) -> np.ndarray:
        return Search(Distance(), columns, among).nearest(probes, own)[:, 0].round(5)

    synthetic = synthetic.some(_MOST_TO_MEASURE, rng)
    if held_out is None:
        to_real = distances(synthetic, real)[:, None]
        to_others = distances(real.some(_MOST_TO_MEASURE, rng), real, own=True)
    else:
        samples = [each.some(_MOST_NEIGHBOURS, rng) for each in (real, held_out)]
        as_many = np.arange(min(map(len, samples)))
        to_real, to_others = (distances(synthetic, each.take(as_many)) for each in samples)
    return float(np.mean((to_real < to_others) + 0.5 * (to_real == to_others)))


def broken_orders(
    columns: Sequence[Column], subjects: Subjects, synthetic: Sample
) -> list[tuple[Column, Column, float]]:
    """Two columns that the real rows keep in order beyond chance, and the share of the synthetic rows that do not."""
    with np.errstate(all="ignore"):
        pairs = [pair for pair in pairs_of(list(columns), subjects.shares, needed_among(len(columns))) if pair.ordered]
    shares = [float((synthetic.cells[pair.low] > synthetic.cells[pair.high]).mean()) for pair in pairs]
    found = [(pair.low, pair.high, share) for pair, share in zip(pairs, shares) if share]
    return sorted(found, key=lambda each: -each[2])
