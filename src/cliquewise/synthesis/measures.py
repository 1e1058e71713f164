"""How synthetic rows differ from real ones, and how near they lie to them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code

_MOST_TO_CLASSIFY, _MOST_TO_MEASURE, _MOST_NEIGHBOURS = 20_000, 2000, 8000
_MOST_LABELS, _MOST_INDICATORS = 250, 30
_FOLDS = 3
_FEWEST_FOR_AN_ORDER = 30


def _numbers(table: EncodedTable) -> list[int]:
    return [at for at, variable in enumerate(table.variables) if variable.numeric and at in table.points]


def matrix(table: EncodedTable) -> np.ndarray:
    """(rows, variables): numbers as they are and labels as codes, with NaN for a gap or a label that is new."""
    values = np.where(table.codes == gap_code(table.codes), np.nan, table.codes)
    for at in _numbers(table):
        values[at] = table.points[at].clip(-1e300, 1e300)
    return values.T


def _some(values: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return values[rng.permutation(len(values))[:most]]


def _booster(table: EncodedTable, columns: Sequence[int], classifying: bool) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    labels = [at not in _numbers(table) and table.cards[at] <= _MOST_LABELS for at in columns]
    kind = HistGradientBoostingClassifier if classifying else HistGradientBoostingRegressor
    return kind(categorical_features=labels, random_state=0)


def detection(table: EncodedTable, real: np.ndarray, synthetic: np.ndarray, rng: np.random.Generator) -> float:
    """The area under the curve of a boosted classifier that tells them apart. Equal rows share a fold."""
    from sklearn.metrics import roc_auc_score

    count = min(len(real), len(synthetic), _MOST_TO_CLASSIFY)
    values, truth = np.vstack([_some(each, count, rng) for each in (real, synthetic)]), np.arange(2 * count) >= count
    kinds = np.unique(_keys(values), return_inverse=True)[1]
    folds, scores, columns = rng.permutation(2 * count)[kinds] % _FOLDS, np.full(2 * count, 0.5), range(values.shape[1])
    for fold in range(_FOLDS):
        if np.unique(truth[folds != fold]).size == 2 and (folds == fold).any():
            fitted = _booster(table, columns, True).fit(_blank_free(values[folds != fold]), truth[folds != fold])
            scores[folds == fold] = fitted.predict_proba(values[folds == fold])[:, 1]
    return float(roc_auc_score(truth, scores))


def _blank_free(values: np.ndarray) -> np.ndarray:
    """The booster refuses a column of nothing but gaps."""
    return np.where(np.isnan(values).all(axis=0), 0, values)


def prediction_error(table: EncodedTable, target: int, training: np.ndarray, test: np.ndarray) -> float:
    """Of a booster: the root mean squared error for a number, and the share that is wrong for a label."""
    training, test = (each[~np.isnan(each[:, target])][:_MOST_TO_CLASSIFY] for each in (training, test))
    others, number = (
        [at for at in range(test.shape[1]) if at != target],
        target in _numbers(table) and table.cards[target] > 2,
    )
    if not (len(training) > 1 and len(test) and others):
        return float("nan")
    booster = _booster(table, others, not number).set_params(
        early_stopping=False, max_iter=100 if number or table.cards[target] < 10 else 10
    )
    guesses = booster.fit(_blank_free(training[:, others]), training[:, target]).predict(test[:, others])
    return float(np.sqrt(np.mean((guesses - test[:, target]) ** 2)) if number else np.mean(guesses != test[:, target]))


def _keys(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(np.nan_to_num(values + 0.0, nan=-1.2345e300))
    return values.view(f"V{8 * values.shape[1]}").ravel()


def copied_share(real: np.ndarray, rows: np.ndarray) -> float:
    return float(np.isin(_keys(rows), _keys(real)).mean())


def closeness(
    table: EncodedTable, real: np.ndarray, synthetic: np.ndarray, held_out: np.ndarray | None, rng: np.random.Generator
) -> float:
    """The share of synthetic rows that lie nearer to a real row than to one of as many held-out rows.

    With none held out, how often a synthetic row lies nearer to the real ones than a real one does to the others.
    """
    from sklearn.neighbors import NearestNeighbors

    numbers = _numbers(table)

    def coordinates(values: np.ndarray) -> np.ndarray:
        columns = []
        for at, (own, column) in enumerate(zip(real.T, values.T)):
            if at in numbers and (known := own[~np.isnan(own)]).size:
                columns += [
                    np.nan_to_num((column - known.mean()) / (known.std() or 1)),
                    *[np.isnan(column)] * (known.size < own.size),
                ]
            else:
                states, counts = np.unique(own, return_counts=True)
                columns += [column == state for state in states[np.argsort(-counts)[:_MOST_INDICATORS]]]
        return np.column_stack(columns).astype(float)

    def distances(rows: np.ndarray, among: np.ndarray, rank: int = 0) -> np.ndarray:
        finder = NearestNeighbors(n_neighbors=rank + 1, metric="manhattan").fit(coordinates(among))
        return np.asarray(finder.kneighbors(coordinates(rows))[0][:, rank].round(9))

    synthetic = _some(synthetic, _MOST_TO_MEASURE, rng)
    if held_out is None:
        ours, theirs = distances(synthetic, real)[:, None], distances(_some(real, _MOST_TO_MEASURE, rng), real, 1)
    else:
        count = min(len(real), len(held_out), _MOST_NEIGHBOURS)
        ours, theirs = (distances(synthetic, _some(each, count, rng)) for each in (real, held_out))
    return float(np.mean((ours < theirs) + 0.5 * (ours == theirs)))


def broken_orders(table: EncodedTable, real: np.ndarray, synthetic: np.ndarray) -> list[tuple[int, int, float]]:
    """Two numbers of one kind, the first never above the second though their ranges overlap; and the share that is."""
    kinds = {at: bins.kind if (bins := table.variables[at].bins) else "number" for at in _numbers(table)[:100]}
    found = []
    for low, high in permutations(kinds, 2):
        both = ~np.isnan(real[:, low] + real[:, high])
        if (
            kinds[low] == kinds[high]
            and both.sum() >= _FEWEST_FOR_AN_ORDER
            and (real[both, low] <= real[both, high]).all()
        ):
            by_chance = (real[both, low] > np.roll(real[both, high], both.sum() // 2)).sum()
            if by_chance >= 10 and (share := float((synthetic[:, low] > synthetic[:, high]).mean())):
                found.append((low, high, share))
    return sorted(found, key=lambda each: -each[2])
