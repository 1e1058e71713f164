"""The effects and tests of many links at once, where every variable has two states. Wide tables have thousands."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, stdtrit

from cliquewise.statistics.effects import LEAST_ERROR
from cliquewise.statistics.independence import BY_STRATUM, ROWS_A_STRATUM, SHARES, TREND

_FEWEST_ROWS = 5  # in each state
_LEAST_VARIANCE = 1e-6


def _effects(cells: np.ndarray, states: np.ndarray) -> np.ndarray:
    rows = cells.sum(axis=1)
    shares = cells / rows[:, None]
    values = states - (shares @ states.T)[:, :, None]
    covariance = (values * shares[:, None]) @ values.mT
    spreads, axes = np.linalg.eigh(covariance[:, 2:, 2:])
    inverse = (axes / np.maximum(spreads, _LEAST_VARIANCE)[:, None]) @ axes.mT
    left = values[:, :2] - covariance[:, :2, 2:] @ inverse @ values[:, 2:]
    variances = (left**2 * shares[:, None]).sum(axis=2)
    a, b = np.moveaxis(left / np.sqrt(variances)[:, :, None], 1, 0)
    value, spare = (a * b * shares).sum(axis=1), rows - len(states) - 1
    variance = ((a * b - value[:, None] * (a * a + b * b) / 2) ** 2 * shares).sum(axis=1) / spare
    reach = stdtrit(spare, 0.975) * np.maximum(np.sqrt(variance) / (1 - value**2), LEAST_ERROR / np.sqrt(spare))
    plain = np.hstack([spreads, variances, 1 - value[:, None] ** 2]).min(axis=1) > _LEAST_VARIANCE
    return np.where(plain, [value, np.tanh(np.arctanh(value) - reach), np.tanh(np.arctanh(value) + reach)], np.nan)


def _p_values(tables: np.ndarray) -> np.ndarray:
    """From (links, 2, 2, strata). The trend's part is then the Cochran-Mantel-Haenszel test."""
    sizes = tables.sum(axis=(1, 2))
    held = np.where(sizes > 0, sizes, 1)
    a, b = tables[:, 1].sum(axis=1) / held, tables[:, :, 1].sum(axis=1) / held
    excess = tables[:, 1, 1] - sizes * a * b
    chance = a * (1 - a) * b * (1 - b) * sizes**2 / np.maximum(sizes - 1, 0.5)
    trend = chdtrc(1, excess.sum(axis=1) ** 2 / chance.sum(axis=1))
    large = (sizes >= ROWS_A_STRATUM) / held
    length, mean = (excess**2 * large).sum(axis=1), (chance * large).sum(axis=1)
    freedom = mean**2 / ((chance * large) ** 2).sum(axis=1)
    both = np.minimum(trend / SHARES[TREND], chdtrc(freedom, freedom * length / mean) / SHARES[BY_STRATUM])
    stratified = (np.count_nonzero(large, axis=1) > 1) & (mean > 0)
    return np.asarray(np.where(stratified, np.minimum(both * (SHARES[TREND] + SHARES[BY_STRATUM]), 1), trend))


def judge_two_state_links(cells: np.ndarray) -> np.ndarray:
    """From each link's flat table of (a, b, conditions...), its effect, low, high and p-value.

    A link with a NaN among them needs the general way, as one with a rare state does.
    """
    members = cells.shape[1].bit_length() - 1
    states, tables = np.indices((2,) * members, float).reshape(members, -1), cells.reshape(len(cells), 2, 2, -1)
    plain = (cells @ np.vstack([states, 1 - states]).T).min(axis=1) >= _FEWEST_ROWS
    plain &= 2 * np.count_nonzero(tables.sum(axis=(1, 2)), axis=1) + members + 4 < cells.sum(axis=1)
    found = np.full((len(cells), 4), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        found[plain] = np.vstack([_effects(cells[plain], states), _p_values(tables[plain])]).T
    return found
