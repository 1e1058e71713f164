"""Arithmetic that holds in every row: sums and differences, products, and flags of which exactly one is set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from cliquewise.model.bins import DAY
from cliquewise.model.rarity import on_grid
from cliquewise.synthesis.columns import LABEL, MOMENTS, Column
from cliquewise.synthesis.regularities.plan import MOST_COLUMNS, Derivation, Plan

_MOST_ROWS = 2000  # that a relation is sought in. It is then held to them all
_SPARE_ROWS = 15  # more than the columns, or some would be a sum of the others by necessity
_MOST_GAP_PATTERNS = 12
_MOST_UNEXPLAINED = 0.05  # of a column's deviation, that rounding may account for
_STANDARD_ERRORS = 6  # from zero, for a term to belong
_FLOAT_SLACK = 2e-7  # relative: what single precision loses in a sum
_MOST_FACTORS, _ROWS_FOR_PRODUCTS = 60, 12  # columns that products are sought among, and rows that screen them


def _dependent_sets(values: np.ndarray) -> Iterator[list[int]]:
    """The positions of each small set of columns in which one is all but a linear function of the others."""
    scaled = values / np.abs(values).max(axis=0).clip(1e-300)
    centred = scaled - scaled.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    standard = centred / lengths.clip(1e-300)
    products = standard.T @ standard
    basis: list[int] = []
    inverse = np.empty((0, 0))  # of the products of the basis
    for at in np.flatnonzero(np.ptp(values, axis=0)).tolist():
        slopes = inverse @ products[basis, at]
        unexplained = float(np.sum((standard[:, at] - standard[:, basis] @ slopes) ** 2))
        if unexplained < _MOST_UNEXPLAINED**2:
            errors = np.sqrt(max(unexplained, 1e-16) / (len(values) - len(basis)) * np.abs(inverse.diagonal()))
            yield [*(basis[term] for term in np.flatnonzero(np.abs(slopes) > _STANDARD_ERRORS * errors)), at]
        if unexplained > 1e-11:
            edge = np.append(-slopes, 1)
            inverse = np.pad(inverse, (0, 1)) + np.outer(edge, edge) / unexplained
            basis.append(at)


def _samples(columns: Sequence[Column]) -> Iterator[tuple[list[Column], np.ndarray]]:
    """Columns, with rows in which all of them are known: first those with the fewest gaps, then around each other."""
    by_gaps = sorted(columns, key=lambda column: -np.count_nonzero(column.known))
    waiting = list(by_gaps)
    for _ in range(_MOST_GAP_PATTERNS):
        if not waiting:
            break
        known = waiting[0].known
        chosen: list[Column] = []
        for column in by_gaps:
            if np.count_nonzero(known & column.known) > len(chosen) + _SPARE_ROWS:
                known = known & column.known
                chosen.append(column)
        waiting = [column for column in waiting[1:] if column not in chosen]
        if len(chosen) > 1:
            rows = _spaced(np.flatnonzero(known))
            yield chosen, np.column_stack([column.values[rows] for column in chosen])


def _spaced(rows: np.ndarray) -> np.ndarray:
    return rows[:: rows.size // _MOST_ROWS + 1]


def find_flags(plan: Plan) -> None:
    """Columns of two values, of which exactly one is set in each row, are drawn as one label."""
    flags = [column for column in plan.free[:MOST_COLUMNS] if column.codes.max() == 1 and column not in plan.given]
    if len(flags) < 3:
        return
    values = np.unique(np.column_stack([flag.codes.astype(np.int8) for flag in flags]), axis=0)
    for members in _dependent_sets(values[_spaced(np.arange(len(values)))].astype(float)):
        group = [flags[at] for at in members]
        if len(group) > 2 and not any(flag in plan.derivations for flag in group):
            _derive_flags(plan, group)


def _derive_flags(plan: Plan, group: Sequence[Column]) -> None:
    codes = np.column_stack([flag.codes for flag in group])
    patterns, which = np.unique(codes, axis=0, return_inverse=True)
    # Among three or more, each flag's odd value out is the one that it is set with.
    is_set = patterns != np.median(patterns, axis=0)
    if len(patterns) != len(group) or (is_set.sum(axis=0) != 1).any() or (is_set.sum(axis=1) != 1).any():
        return
    choice = Column(" or ".join(flag.name for flag in group), which.ravel().astype(float), LABEL)
    if plan.departures(choice) > plan.needed:
        for flag, pattern in zip(group, patterns.T):
            values = np.append(flag.distinct, np.nan)[pattern]
            plan.derive(Derivation(flag, [choice], partial(_chosen, values)))
        plan.note(f"exactly one of {', '.join(flag.name for flag in group)} is set")


def _chosen(values: np.ndarray, choices: np.ndarray) -> np.ndarray:
    return values[choices.astype(np.int64)]


def find_sums(plan: Plan) -> None:
    quantities = [column for column in plan.columns[:MOST_COLUMNS] if column.is_quantity]
    # One that is a mere function of another number would only offer the same relation in other words.
    quantities = [column for column in quantities if len(plan.sources(column).intersection(quantities)) == 1]
    samples = list(_samples(quantities))
    if not all(column.known.all() for column in quantities):  # a total may count a gap as nothing
        rows = _spaced(np.arange(quantities[0].values.size))
        values = np.column_stack([column.values[rows] for column in quantities])
        samples += [(quantities, np.nan_to_num(values))] * (rows.size > len(quantities) + _SPARE_ROWS)
    for columns, values in samples:
        for members in _dependent_sets(values):
            if len(members) > 1:
                _derive_sum(plan, [columns[at] for at in members], values[:, members])


def _derive_sum(plan: Plan, members: Sequence[Column], values: np.ndarray) -> None:
    """The member that is derived is the total, if it can be: the one that is alone on its side, or the widest."""
    centred = values - values.mean(axis=0)
    spreads = centred.std(axis=0)
    weights = np.linalg.svd(centred / spreads, full_matrices=False)[2][-1] / spreads
    allies = [np.count_nonzero(np.sign(weights) == np.sign(weight)) for weight in weights]
    for at in np.lexsort((-np.abs(weights) * spreads, allies)):
        target = members[at]
        inputs = [member for member in members if member is not target]
        if plan.departures(target) <= plan.needed or not plan.can_derive(target, inputs):
            continue
        terms = np.delete(values, at, axis=1)
        for slopes in _round_readings(np.delete(-weights / weights[at], at)):
            constant = float(on_grid(np.median(values[:, at] - terms @ slopes, keepdims=True), target.grain)[0])
            slack = _rounding(target, inputs, slopes)
            constant *= abs(constant) > slack
            formula = partial(_sum, slopes, constant)
            if derive_formula(plan, target, inputs, formula, slack, _sum_phrase(target, inputs, slopes, constant)):
                return


def _round_readings(slopes: np.ndarray) -> Iterator[np.ndarray]:
    """Whole numbers and their inverses first, and then ever more digits."""
    yield np.array([np.round(slope) if abs(slope) > 0.75 else 1 / np.round(1 / slope) for slope in slopes])
    for digits in (2, 3, 4, 6):
        yield np.array([float(f"{slope:.{digits}g}") for slope in slopes])


def _rounding(target: Column, inputs: Sequence[Column], slopes: np.ndarray) -> float:
    """How far a sum may be off because each of its cells was rounded. Never so far that it would fit by chance."""
    grains = target.grain + np.abs(slopes) @ [column.grain for column in inputs]
    slack = min(0.5001 * grains, _MOST_UNEXPLAINED * float(np.nanstd(target.values)))
    return float(slack + _FLOAT_SLACK * np.ptp(target.distinct))


def _sum(slopes: np.ndarray, constant: float, *terms: np.ndarray) -> np.ndarray:
    return np.asarray(slopes @ np.array(terms) + constant)


def _sum_phrase(target: Column, inputs: Sequence[Column], slopes: np.ndarray, constant: float) -> str:
    parts = [f"{constant:g}"] if constant else []
    for column, slope in sorted(zip(inputs, slopes), key=lambda term: term[1] < 0):
        in_days = slope * DAY ** ((column.kind in MOMENTS) - (target.kind in MOMENTS))
        factor = "" if np.isclose(abs(in_days), 1) else f"{abs(in_days):g} * "
        parts.append(f"{'-' if slope < 0 else '+'} {factor}{column.name}")
    return f"{target.name} = {' '.join(parts).removeprefix('+ ')}"


def find_products(plan: Plan) -> None:
    """Products come before quotients, since the quotient of a product only holds to within rounding."""
    numbers = [column for column in plan.columns if column.is_quantity and column.kind == "number"][:_MOST_FACTORS]
    for (sign, operation), target in product((("*", np.multiply), ("/", np.divide)), numbers):
        if target.is_discrete or plan.departures(target) <= plan.needed:
            continue
        rows = np.flatnonzero(np.nan_to_num(target.values))
        rows = rows[:: rows.size // _ROWS_FOR_PRODUCTS + 1]
        values = np.array([column.values[rows] for column in numbers])
        slack = _rounding(target, [], np.empty(0))
        with np.errstate(all="ignore"):
            misses = np.abs(operation(values[:, None], values[None]) - target.values[rows])
        for first, second in zip(*np.nonzero(~(misses > slack).any(axis=2) & (misses <= slack).any(axis=2))):
            inputs = [numbers[first], numbers[second]]
            if plan.can_derive(target, inputs):
                phrase = f"{target.name} = {inputs[0].name} {sign} {inputs[1].name}"
                derive_formula(plan, target, inputs, operation, slack, phrase)


def derive_formula(
    plan: Plan, target: Column, inputs: Sequence[Column], formula: Callable[..., np.ndarray], slack: float, phrase: str
) -> bool:
    """Derive the target if the formula gives it in every row that has all its cells. Returns whether it does."""
    with np.errstate(all="ignore"):
        computed = formula(*(column.values for column in inputs))
    checked = np.isfinite(computed) & target.known
    if (np.abs(computed - target.values)[checked] > slack).any():
        return False
    if (np.isfinite(computed) == target.known).all():
        if plan.subjects.count(checked) <= plan.needed:
            return False
        plan.derive(Derivation(target, inputs, lambda *cells: _finite(formula(*cells), target)), phrase)
        return True

    # Where a cell is lacking, what the rest leave unexplained is drawn as a column of its own.
    fills = [np.nanmedian(column.values) * (column.kind in MOMENTS) for column in inputs]

    def without_gaps(cells: Sequence[np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = formula(*(np.nan_to_num(each, nan=fill) for each, fill in zip(cells, fills)))
        return np.where(np.isfinite(values), values, 0)

    def compute(rest: np.ndarray, *cells: np.ndarray) -> np.ndarray:
        return on_grid(without_gaps(cells) + rest * ~np.isfinite(formula(*cells)), target.grain)

    rest = target.values - without_gaps([column.values for column in inputs])
    rest = on_grid(np.where(np.abs(rest) <= slack, 0, rest), target.grain)
    if plan.subjects.count(rest == 0) <= plan.needed:
        return False
    plan.derive(Derivation(target, [Column(f"the rest of {target.name}", rest), *inputs], compute), phrase)
    return True


def _finite(values: np.ndarray, target: Column) -> np.ndarray:
    return on_grid(np.where(np.isfinite(values), values, np.nan), target.grain)
