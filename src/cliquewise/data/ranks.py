"""Columns as levels of rank, and the features that stand for them in a correlation.

A number is cut into far more levels than it has bins. Those levels say nearly all that its ranks do, and a database
can count them.
"""

from __future__ import annotations

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.points import RankPoints, state_points
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans

_NORMAL = NormalDist()
_LEVEL_SHARES = np.array([_NORMAL.cdf(z) for z in np.linspace(-3.3, 3.3, 63)])
_MOST_CUTS_TO_COMPARE = 127
_VALUES_A_BLOCK = 4096
_FEWEST_ROWS = 5  # of a state with an indicator


def has_trend(variable: Variable) -> bool:
    """Whether a trend says less than its table. Between two states there is no difference."""
    return variable.ordered and len(variable.states) - (variable.states[-1] is None) >= 3 - (variable.bins is not None)


def ranked(variable: Variable, counts: np.ndarray) -> Variable:
    """A binned variable with each bin cut finer, given its rows in each bin. The cuts are even in normal scores."""
    bins = variable.bins
    if bins is None or not bins.profiles or len(bins) > _LEVEL_SHARES.size:
        return variable
    ends = np.cumsum([0, *counts[: len(bins)]]) / max(counts[: len(bins)].sum(), 1e-300)
    cuts = set(bins.cuts)
    for state in np.flatnonzero(np.diff(ends) > 0).tolist():
        shares = (_LEVEL_SHARES - ends[state]) / (ends[state + 1] - ends[state])
        # Rounding keeps the last bit of a sum, which depends on its order, from moving a cut across a value.
        inner = bins.quantiles(state, shares[(shares > 0) & (shares < 1)].round(9))
        cuts.update(inner[inner > bins.lows[state]].tolist())
    if bins.step:
        cuts = {float(np.ceil(cut / bins.step) * bins.step) for cut in cuts}
    lows = (bins.lows[0], *sorted(cuts))
    finer = replace(bins, cuts=lows[1:], lows=lows, highs=lows, medians=lows, profiles=())
    states = (*(f"level {level}" for level in range(len(finer))), *variable.states[len(bins) :])
    return replace(variable, states=states, bins=finer)


def _cuts_passed(cuts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many cuts each value reaches. For so few, comparing with all is quicker than a search."""
    if cuts.size > _MOST_CUTS_TO_COMPARE:
        return np.searchsorted(cuts, values, "right")
    blocks = (values[start:stop] >= cuts[:, None] for start, stop in spans(values.size, _VALUES_A_BLOCK))
    return np.concatenate([block.view(np.uint8).sum(axis=0, dtype=np.uint8) for block in blocks])


def level_codes(table: EncodedTable, position: int) -> tuple[np.ndarray, int]:
    """Each row's level, and their number. An unknown value has that number."""
    variable = table.variables[position]
    codes = table.codes[position]
    count = len(variable.states)
    gaps = codes == gap_code(codes)
    if position in table.raw_points and (finer := ranked(variable, np.bincount(codes, table.weights, count))).bins:
        raw = table.raw_points[position]
        count = len(finer.states)
        cuts = np.array(finer.bins.cuts)
        known = raw.values == raw.values
        levels = np.where(known, _cuts_passed(cuts, raw.values), count).astype(codes.dtype)
        levels = levels if raw.index is None else levels.take(raw.index)
        if not known.all():  # a gap that was filled with a bin, or that has a state
            by_state = np.searchsorted(cuts, state_points(variable), "right")
            by_state[len(variable.bins or ()) :] = count - 1
            levels = np.where(levels == count, by_state.take(codes, mode="clip"), levels).astype(codes.dtype)
        codes = levels
    return np.where(gaps, codes.dtype.type(count), codes), count


def points_of_levels(finer: Variable, levels: np.ndarray) -> RankPoints:
    """Points that have these levels, for rows whose own values are not kept."""
    values = np.full(gap_code(levels) + 1, np.nan)
    values[: len(finer.states)] = state_points(finer)
    return RankPoints(values, levels)


def states_of_levels(variable: Variable, finer: Variable, levels: np.ndarray) -> np.ndarray:
    states = np.full(gap_code(levels) + 1, gap_code(levels), levels.dtype)
    states[: len(finer.states)] = np.searchsorted(
        variable.bins.cuts if variable.bins else (), state_points(finer), "right"
    )
    states[: len(finer.states)] += np.isnan(state_points(finer))  # the gaps' state follows the last bin
    return states.take(levels)


def mid_ranks(counts: np.ndarray) -> np.ndarray:
    """Of each level, as a share of the rows and one."""
    return np.asarray((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))


def normal_quantiles(shares: np.ndarray) -> np.ndarray:
    """The standard library's: scipy's would cost a first command its import."""
    return np.fromiter(map(_NORMAL.inv_cdf, shares.tolist()), float)


def normal_scores(counts: np.ndarray) -> np.ndarray:
    return normal_quantiles(mid_ranks(counts))


def orthonormal(terms: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Columns of a value for each level, centred, and each made uncorrelated with those before it.

    One that adds nothing is dropped.
    """
    shares = counts / max(counts.sum(), 1e-300)
    kept = np.ones((counts.size, 1))
    for term in terms.T:
        rest = term - kept @ (kept.T @ (shares * term))
        if (variance := shares @ rest**2) > 1e-9 * (shares @ term**2):
            kept = np.column_stack([kept, rest / np.sqrt(variance)])
    return kept[:, 1:]


def level_features(
    variable: Variable, counts: np.ndarray, curves: int = 2, most_indicators: int = 32, rarest_first: bool = False
) -> np.ndarray:
    """(levels, features). For a trend: the normal score, then curves in the rank, then a mark of the gaps' state.

    A label's span the same space in any order. With `rarest_first`, each rare state has a feature nearly to itself,
    whose skew then tells how little a coincidence of two such states means.
    """
    if not has_trend(variable):
        common = np.argsort(-counts.round(6), kind="stable")[:most_indicators]
        common = common[(counts[common] >= _FEWEST_ROWS) | (np.count_nonzero(counts) == 2)]
        if rarest_first:
            common = common[::-1]
        return orthonormal((np.arange(counts.size)[:, None] == common).astype(float), counts)
    valued = counts.size - (variable.states[-1] is None)
    terms = np.zeros((counts.size, curves + 2))
    own = counts[:valued]
    centred = 2 * mid_ranks(own) - 1
    for column, term in enumerate([normal_scores(own), *(centred ** (2 + power) for power in range(curves))]):
        terms[:valued, column] = term - term @ own / max(own.sum(), 1e-300)
    terms[valued:, -1] = 1
    return orthonormal(terms, counts)
