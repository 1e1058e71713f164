"""Find the columns of whole numbers that are only codes, such as those of shops, from a sample of the rows.

Take another column's mean for each of the numbers. If the numbers are quantities, such means follow a trend, or
neighbours are alike. If they are codes, the means differ, and in an order that a shuffle would give as well.
"""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

from cliquewise.data.weights import are_repeats
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.identifiers import are_years

FEWEST_CODES = 7  # among fewer, any order looks like a curve
SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 1_000_000  # a wide table gives fewer rows...
_FEWEST_SAMPLE_ROWS = 2_000  # ...down to this many
_NEIGHBOURS = 20  # columns on each side of a candidate that it is set against
_FEWEST_ROWS = 5  # of a number whose means count
_DENSE = 3  # the most places in their range for each code, unless all have one length
_COMMON_SHARE = 0.05  # of the rows, for a label to be a feature
_DIFFERENCE_SCORE = 5.0  # deviations by which the means must differ, since many columns are tried
_LEAST_EFFECT = 0.01  # of a feature's variance
_ORDER_LEVEL = 0.01  # the chance that a test sees an order in true codes, which then stay numbers
_SMOOTH_SHARE = 0.8  # of the means' variance: a parabola or a step that explains so much is an order
_MOST_TO_LOOK_UP = 100_000  # places between the lowest number and the highest; in more, each row is searched for
_ROUNDING = 1e-3  # of sums in 32 bits

# From a variable's position, each sampled row's state, with -1 for a gap; and its number, with NaN.
SampledColumn = Callable[[int], tuple[np.ndarray, np.ndarray]]


def sample_rows(rows: int, columns: int, weights: np.ndarray | None) -> np.ndarray:
    """The positions of the rows to look at. They are the same for whole weights as for repeated rows."""
    size = min(SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // columns))
    ends = np.cumsum(weights) if weights is not None and are_repeats(weights) else None
    total = rows if ends is None else int(min(ends[-1], 2**62))
    chosen = np.arange(total) if total <= size else np.sort(np.random.default_rng(0).choice(total, size, replace=False))
    return chosen if ends is None else np.searchsorted(ends, chosen, "right")


def find_codes(variables: Sequence[Variable], candidates: Sequence[int], column: SampledColumn) -> list[int]:
    """The positions of those candidates, all columns of whole numbers, whose order the rows show to mean nothing."""
    column = cache(column)
    features_of = cache(lambda at: _features(variables[at], column(at)[0]))
    found: dict[int, np.ndarray] = {}
    numbered = {at: groups for at in candidates if (groups := _groups(column(at)[1])) is not None}
    # The densest first, so that of a product's code and its price, the code is found and explains the price.
    for at in sorted(numbered, key=lambda at: np.nanmax(column(at)[1]) - np.nanmin(column(at)[1])):
        groups = numbered[at]
        others = [
            other for other in range(len(variables))[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1] if other != at
        ]
        if not others or not _order_means_nothing(groups, np.vstack([features_of(other) for other in others])):
            continue
        labels = [column(other)[0] for other in others if not variables[other].ordered]
        if not any(_determines(states, groups) for states in (*labels, *found.values())):
            found[at] = groups
    return sorted(found)


def _groups(numbers: np.ndarray) -> np.ndarray | None:
    """Each row's position among the numbers that have enough rows, or -1. None if they do not look like codes."""
    values, counts = np.unique(numbers, return_counts=True)
    kept = (counts >= _FEWEST_ROWS) & ~np.isnan(values)
    known = values[~np.isnan(values)]
    pile = counts[kept].max(initial=0)  # such as the zeros of an amount, which say nothing of its other values
    if np.count_nonzero(kept) < FEWEST_CODES or 2 * (counts[kept].sum() - pile) < counts[: known.size].sum() - pile:
        return None
    if known[0] < 0 or are_years(known):
        return None
    one_length = len(f"{known[0]:.0f}") >= len(f"{known[-1]:.0f}") - (known[0] >= 100)
    if not one_length and known[-1] - known[0] > _DENSE * known.size * np.diff(known).min():
        return None
    groups = np.where(kept, np.cumsum(kept) - 1, -1)
    if known[-1] - known[0] > _MOST_TO_LOOK_UP:
        return groups[np.searchsorted(values, numbers)]
    by_number = np.full(int(known[-1] - known[0]) + 2, -1)
    by_number[(known - known[0]).astype(int)] = groups[: known.size]
    return by_number[np.fmax(numbers - known[0], -1).astype(int)]  # a gap takes the last place


def _features(variable: Variable, states: np.ndarray) -> np.ndarray:
    """(features, rows): the position on a scale, or a mark of each common label, less the mean. A gap has 0."""
    known = states >= 0
    if variable.missing_state is not None:
        known &= states != variable.missing_state
    if not known.any():
        return np.empty((0, states.size), np.float32)
    if variable.ordered or len(variable.states) == 2:
        features = states[None].astype(np.float32)
    else:
        common = np.flatnonzero(np.bincount(states[known]) >= _COMMON_SHARE * np.count_nonzero(known))
        features = (states == common[:, None]).astype(np.float32)
    features -= (features @ known.astype(np.float32) / np.count_nonzero(known))[:, None]
    features[:, ~known] = 0
    return features


def _determines(states: np.ndarray, groups: np.ndarray) -> bool:
    """Whether each label has one number, which is then a fact about the label, as a price is about a product."""
    both = (states >= 0) & (groups >= 0)
    pairs = np.unique(states[both] * (groups.max() + 1) + groups[both])
    return bool(2 * np.count_nonzero(both) > both.size and pairs.size == np.unique(states[both]).size)


def _order_means_nothing(groups: np.ndarray, features: np.ndarray) -> bool:
    rows = np.argsort(groups.astype(np.int16), kind="stable")[np.count_nonzero(groups < 0) :]  # so few, by a radix sort
    counts = np.bincount(groups[rows])
    features = features.take(rows, axis=1)
    features -= features.mean(axis=1, keepdims=True)
    means = np.add.reduceat(features, np.cumsum(counts) - counts, axis=1) / counts
    totals = np.einsum("ij,ij->i", features, features)
    varied = totals > _ROUNDING
    means, totals = means[varied], totals[varied]
    explained = means**2 @ counts / totals
    differing = _differ(explained, counts)
    if not differing.any():
        return False
    weights = np.minimum(counts, np.median(counts))  # so that one large shop does not decide
    deviations = (means - (means @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    smooth, ordered = _smoothness(deviations, weights)
    ordered |= differing & (smooth > _SMOOTH_SHARE)
    rough = _differ((deviations**2).sum(axis=1) / totals * (1 - smooth), counts)
    # Schools are often numbered district by district. That is an order of the list, and none of the numbers.
    fixed = explained > 1 - _ROUNDING
    ordered[fixed] |= np.array([_is_periodic(each) for each in means[fixed]], bool)
    return bool((rough & ~ordered).any() and not (ordered & ~fixed).any())


def _differ(explained: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether each feature's means differ by far more than chance, from the share of its variance that they explain."""
    between, within = counts.size - 1, counts.sum() - counts.size
    ratios = explained / between / np.maximum((1 - explained) / within, 1e-12)
    # Paulson's normal score of a ratio of variances.
    a, b = 2 / (9 * between), 2 / (9 * within)
    scores = ((1 - b) * np.cbrt(ratios) - (1 - a)) / np.sqrt(a + b * np.cbrt(ratios) ** 2)
    return np.asarray((scores > _DIFFERENCE_SCORE) & (explained - between / counts.sum() > _LEAST_EFFECT))


def _smoothness(deviations: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, the share of its means' variance in a parabola or a step; and whether a test sees an order."""
    size = weights.size
    roots = np.sqrt(weights)
    scaled = deviations / np.maximum(np.linalg.norm(deviations, axis=1, keepdims=True), 1e-12)
    parabolas = np.linalg.qr(np.vander(np.linspace(-1, 1, size), 3) * roots[:, None])[0]
    curve = np.minimum(((scaled @ parabolas) ** 2).sum(axis=1), 1)
    below = np.cumsum(weights)[:-1]
    step = (np.cumsum(scaled * roots, axis=1)[:, :-1] ** 2 / (below * (1 - below / weights.sum()))).max(axis=1)
    serial = np.einsum("ij,ij->i", scaled[:, 1:], scaled[:, :-1]) + 1 / size
    level = _ORDER_LEVEL / len(deviations)
    curved = (1 - curve) ** ((size - 3) / 2) < level  # the tail of Beta(1, (size - 3) / 2)
    alike = np.abs(serial) * np.sqrt(size) > NormalDist().inv_cdf(1 - level / 2)
    return np.maximum(curve, step), curved | alike


def _is_periodic(means: np.ndarray) -> bool:
    """As the weekday is in the number of a day."""
    periods = np.flatnonzero(np.isclose(means[1 : means.size // 2 + 1], means[0], atol=_ROUNDING)) + 1
    return any(np.allclose(means[period:], means[:-period], atol=_ROUNDING) for period in periods[:100])
