"""Leave out each cell of a row in turn, under all the classes of one run of a mixture.

Nothing is worked out afresh that a cell cannot change. A label's posterior needs only the families that hold it and the
one direction in which it moves the means, and a number's only its own row of the precision. So all the cells of a row
cost a few times what its likelihood does.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.class_forest import ClassTables, Families, ForestScratch, cell_of, collect, distribute
from cliquewise.kernels.gaussians import Gaussians, GaussianScratch, add_products, condition
from cliquewise.kernels.jit import helper, kernel

_REACH = 30.0  # nats behind the likeliest class, past which a class is left out of a cell's posterior
LEFT_OUT_LANES = 13
_ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)
_ROOT_OF_A_HALF = math.sqrt(0.5)


class Roles(NamedTuple):
    """What each variable is to a run."""

    first_holder: np.ndarray  # into `holders` and `strides`, and then their length
    holders: np.ndarray  # the families that hold each variable, in turn
    strides: np.ndarray  # of the variable in each of those
    numbers: np.ndarray  # its place among the numbers, or -1
    shifts: np.ndarray  # its place among a row's terms, or -1 if it is no shifter
    covariates: np.ndarray  # its place among the covariates, or -1
    values: np.ndarray  # (slots): of each level of a covariate


class Cells(NamedTuple):
    """Rows in which no shifter is a gap."""

    levels: np.ndarray  # (rows, variables); -1 for a gap
    normals: np.ndarray  # (rows, numbers + covariates); NaN where there is none
    terms: np.ndarray  # (rows, 1 + shifters)
    label_logs: np.ndarray  # (rows, classes): of the class and the levels together
    owners: np.ndarray  # for each row, its row of the `Masses`


class Masses(NamedTuple):
    """Each cell's posterior so far, divided by the exponential of its peak."""

    peaks: np.ndarray  # (owners, variables)
    levels: np.ndarray  # (owners, slots)
    borders: np.ndarray  # (owners, numbers, 2): given; the scores just above and just below the cell's value
    sides: np.ndarray  # the same shape: the mass of ordinary values below the first border, and above the second


class Leaving(NamedTuple):
    """A normal law, with what it takes to move its means. A row's density is the whole law's over the covariates'."""

    law: Gaussians
    pushes: np.ndarray  # (terms, columns, classes): the precision times each term of the means
    gaussian: GaussianScratch
    push: np.ndarray  # (columns, classes): the same for one move
    solved: np.ndarray  # the unknown columns of that, divided by the Cholesky factor of their precision


class LeftOutScratch(NamedTuple):
    forest: ForestScratch
    ratios: np.ndarray  # (most levels, classes): the row's chance with each level in the cell, over that with its own
    lanes: np.ndarray  # (LEFT_OUT_LANES, classes)
    solved: np.ndarray  # (numbers, classes)
    marks: np.ndarray  # bool (families); all false between cells
    nearby: np.ndarray  # (families)
    slots: np.ndarray  # (slots)


@helper
def _nearby_families(families: Families, roles: Roles, row: np.ndarray, variable: int, scratch: LeftOutScratch) -> int:
    """List, in order, the families that hold a hidden variable or are joined to it by gaps. Return how many."""
    marks = scratch.marks
    nearby = scratch.nearby
    nearby[0] = families.homes[variable]
    marks[nearby[0]] = True
    count = 1
    done = 0
    while done < count:
        family = nearby[done]
        done += 1
        for member in families.members[family, : families.sizes[family]]:
            if row[member] >= 0:
                continue
            for holder in roles.holders[roles.first_holder[member] : roles.first_holder[member + 1]]:
                if not marks[holder]:
                    marks[holder] = True
                    nearby[count] = holder
                    count += 1
    for end in range(count):  # an insertion sort, since the list is short
        family = nearby[end]
        marks[family] = False
        at = end
        while at and nearby[at - 1] > family:
            nearby[at] = nearby[at - 1]
            at -= 1
        nearby[at] = family
    return count


@helper
def _ratios_beside_gaps(
    families: Families, tables: ClassTables, roles: Roles, row: np.ndarray, variable: int, scratch: LeftOutScratch
) -> None:
    """Hide the cell, and pass messages among the families nearby."""
    ratios = scratch.ratios
    forest = scratch.forest
    span = families.cards[variable]
    level = row[variable]
    row[variable] = -1
    nearby = scratch.nearby[: _nearby_families(families, roles, row, variable, scratch)]
    weights = scratch.lanes[7]
    collect(families, nearby, tables, row, 0, forest, weights)
    weights[:] = 1.0
    distribute(families, nearby, row, weights, forest, scratch.slots)
    row[variable] = level
    forest.notes[4, variable] = level
    home = families.homes[variable]
    ratios[:span] = 0.0
    for cell in range(forest.notes[1, home]):
        add_products(ratios[cell % span], forest.pool[forest.notes[0, home] + cell], weights, 1.0)


@helper
def _level_ratios(
    families: Families, tables: ClassTables, roles: Roles, row: np.ndarray, variable: int, scratch: LeftOutScratch
) -> None:
    """Fill the ratios of one cell, from the forest alone."""
    ratios = scratch.ratios
    span = families.cards[variable]
    level = row[variable]
    ratios[:span] = 1.0
    if span == 1:
        return
    for at in range(roles.first_holder[variable], roles.first_holder[variable + 1]):
        family = roles.holders[at]
        least = 0
        for member in families.members[family, : families.sizes[family]]:
            least = min(least, row[member])
        if least < 0:
            _ratios_beside_gaps(families, tables, roles, row, variable, scratch)
            break
        first = cell_of(families, family, row) - level * roles.strides[at]
        for state in range(span):
            ratio = ratios[state]
            chances = tables.chances[first + state * roles.strides[at]]
            for lane in range(ratio.size):
                ratio[lane] *= chances[lane]
        if (at - roles.first_holder[variable]) % 8 == 7:  # a hub's product could underflow
            _divide_by_level(ratios, span, level, scratch.lanes[7])
    _divide_by_level(ratios, span, level, scratch.lanes[7])


@helper
def _divide_by_level(ratios: np.ndarray, span: int, level: int, inverses: np.ndarray) -> None:
    for lane in range(inverses.size):
        inverses[lane] = 1 / max(ratios[level, lane], 1e-280)
    for state in range(span):
        ratio = ratios[state]
        for lane in range(inverses.size):
            ratio[lane] *= inverses[lane]


@helper
def _number_given_the_rest(
    whole: Leaving, scores: np.ndarray, number: int, scratch: LeftOutScratch, logs: np.ndarray
) -> None:
    """After `condition`, put one score's mean and precision given the others in lanes 2 and 3.

    A known score's density is taken out of `logs`, but for the constant factor, whose inverse goes in lane 4.
    """
    law = whole.law
    gaussian = whole.gaussian
    order = gaussian.order
    unknown = order[scores.size]
    known = not math.isnan(scores[number])
    means = scratch.lanes[2]
    precisions = scratch.lanes[3]
    factors = scratch.lanes[4]
    means[:] = 0.0
    precisions[:] = 0.0
    for at in range(unknown):
        solved = scratch.solved[at]
        source = law.precision[order[at], number]
        unit = 1.0 if order[at] == number else 0.0
        for lane in range(solved.size):
            solved[lane] = source[lane] if known else unit
        for before in range(at):
            add_products(solved, gaussian.factor[at, before], scratch.solved[before], -1.0)
        pivot = gaussian.factor[at, at]
        for lane in range(solved.size):
            solved[lane] *= pivot[lane]
        add_products(means, solved, gaussian.pulls[at], -1.0)
        add_products(precisions, solved, solved, 1.0)
    if not known:
        for lane in range(means.size):
            means[lane] += gaussian.offsets[number, lane]
            precisions[lane] = 1 / precisions[lane]
            factors[lane] = 1.0
        return
    for other in order[unknown : scores.size]:
        add_products(means, law.precision[number, other], gaussian.offsets[other], 1.0)
    diagonal = law.precision[number, number]
    for lane in range(means.size):
        precisions[lane] = diagonal[lane] - precisions[lane]
        residual = means[lane] / precisions[lane]
        logs[lane] += 0.5 * residual * means[lane]
        means[lane] = scores[number] - residual
        factors[lane] = _ROOT_OF_TWO_PI / math.sqrt(precisions[lane])


@helper
def _exponentials(logs: np.ndarray, floor: float, weights: np.ndarray) -> float:
    """Fill `weights` with exp(logs - peak), where the peak is at least `floor`. Return the peak."""
    peak = floor
    for value in logs:
        peak = max(peak, value)
    for lane in range(logs.size):
        weights[lane] = math.exp(logs[lane] - peak) if logs[lane] > peak - _REACH else 0.0
    return peak


@helper
def _raise_peak(families: Families, masses: Masses, owner: int, variable: int, number: int, peak: float) -> float:
    """Make a cell's peak at least this. Return what turns weights that have this peak into the cell's masses."""
    before = masses.peaks[owner, variable]
    if peak == before:
        return 1.0
    if peak < before:
        return math.exp(peak - before)
    shrinking = math.exp(before - peak)
    masses.peaks[owner, variable] = peak
    for slot in range(families.slots[variable], families.slots[variable + 1]):
        masses.levels[owner, slot] *= shrinking
    if number >= 0:
        masses.sides[owner, number, 0] *= shrinking
        masses.sides[owner, number, 1] *= shrinking
    return 1.0


@helper
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for lane in range(left.size):
        total += left[lane] * right[lane]
    return total


@helper
def _add_sides(
    masses: Masses, owner: int, number: int, weights: np.ndarray, scale: float, scratch: LeftOutScratch
) -> None:
    """Add the ordinary values on each side of the cell's own."""
    upper = masses.borders[owner, number, 0]
    lower = masses.borders[owner, number, 1]
    for lane in range(weights.size):
        if weights[lane] > 0:
            mean = scratch.lanes[2, lane]
            steepness = _ROOT_OF_A_HALF * math.sqrt(scratch.lanes[3, lane])
            half = 0.5 * scale * weights[lane] * scratch.ratios[0, lane]
            masses.sides[owner, number, 0] += half * math.erfc((mean - upper) * steepness)
            masses.sides[owner, number, 1] += half * math.erfc((lower - mean) * steepness)


@helper
def _add_move(leaving: Leaving, push: np.ndarray, sign: float, slopes: np.ndarray, bends: np.ndarray) -> None:
    """After `condition`: moving the means by t times a vector adds t slopes - t² bends / 2 to the log-density.

    `push` is the precision times the vector. The caller adds their product to `bends`.
    """
    gaussian = leaving.gaussian
    order = gaussian.order
    columns = len(push)
    unknown = order[columns]
    for at in range(unknown):
        solved = leaving.solved[at]
        source = push[order[at]]
        for lane in range(solved.size):
            solved[lane] = source[lane]
        for before in range(at):
            add_products(solved, gaussian.factor[at, before], leaving.solved[before], -1.0)
        pivot = gaussian.factor[at, at]
        for lane in range(solved.size):
            solved[lane] *= pivot[lane]
        add_products(slopes, solved, gaussian.pulls[at], -sign)
        add_products(bends, solved, solved, -sign)
    for column in order[unknown:columns]:
        add_products(slopes, push[column], gaussian.offsets[column], sign)


@helper
def _add_covariate(leaving: Leaving, column: int, sign: float, slopes: np.ndarray, bends: np.ndarray) -> None:
    """The move of one column's mean."""
    push = leaving.law.precision[column]
    for lane in range(bends.size):
        bends[lane] += sign * push[column, lane]
    _add_move(leaving, push, sign, slopes, bends)


@helper
def _add_shift(leaving: Leaving, old: int, new: int, sign: float, slopes: np.ndarray, bends: np.ndarray) -> None:
    """The move from one term of the means to another."""
    means = leaving.law.means
    for column in range(len(leaving.push)):
        push = leaving.push[column]
        for lane in range(push.size):
            push[lane] = leaving.pushes[new, column, lane] - leaving.pushes[old, column, lane]
        add_products(bends, push, means[new, column], sign)
        add_products(bends, push, means[old, column], -sign)
    _add_move(leaving, leaving.push, sign, slopes, bends)


@helper
def _cross(whole: Leaving, push: np.ndarray, number: int, known: bool, scratch: LeftOutScratch) -> None:
    """In lane 12: how a move changes an unknown score's mean, or the pull of the other columns on a known one."""
    crossed = scratch.lanes[12]
    for lane in range(crossed.size):
        crossed[lane] = push[number, lane] if known else 0.0
    for at in range(whole.gaussian.order[len(push)]):
        add_products(crossed, scratch.solved[at], whole.solved[at], -1.0 if known else 1.0)


@helper
def _leave_out_mover(
    families: Families,
    whole: Leaving,
    given: Leaving,
    roles: Roles,
    cells: Cells,
    index: int,
    variable: int,
    scratch: LeftOutScratch,
    masses: Masses,
) -> None:
    """Each level of a shifter or a covariate moves the means, and so weighs the classes afresh.

    Lane 5 has the row's logs, without the score of the cell if it has one.
    """
    owner = cells.owners[index]
    own = cells.levels[index, variable]
    number = roles.numbers[variable]
    covariate = roles.covariates[variable]
    first = families.slots[variable]
    score = cells.normals[index, number] if number >= 0 else np.nan
    known = not math.isnan(score)
    means = scratch.lanes[2]
    precisions = scratch.lanes[3]
    weights = scratch.lanes[6]
    logs = scratch.lanes[9]
    slopes = scratch.lanes[10]
    bends = scratch.lanes[11]
    crossed = scratch.lanes[12]
    for level in range(families.cards[variable]):
        if covariate < 0 or level == 0:  # a covariate's moves all have one direction
            slopes[:] = 0.0
            bends[:] = 0.0
            push = whole.push
            if covariate >= 0:
                column = len(whole.push) - len(given.push) + covariate
                push = whole.law.precision[column]
                _add_covariate(whole, column, 1.0, slopes, bends)
                _add_covariate(given, covariate, -1.0, slopes, bends)
            else:
                term = cells.terms[index, roles.shifts[variable]]
                _add_shift(whole, term, term - own + level, 1.0, slopes, bends)
                _add_shift(given, term, term - own + level, -1.0, slopes, bends)
            if number >= 0:
                _cross(whole, push, number, known, scratch)
        step = roles.values[first + own] - roles.values[first + level] if covariate >= 0 else 1.0
        for lane in range(logs.size):
            logs[lane] = scratch.lanes[5, lane] + step * (slopes[lane] - 0.5 * step * bends[lane])
        for lane in range(logs.size if known else 0):
            change = step * crossed[lane]
            logs[lane] += change * (0.5 * change / precisions[lane] - score + means[lane])
        peak = _exponentials(logs, masses.peaks[owner, variable], weights)
        for lane in range(logs.size if known else 0):
            weights[lane] *= scratch.lanes[4, lane]
        scale = _raise_peak(families, masses, owner, variable, number, peak)
        masses.levels[owner, first + level] += scale * _dot(weights, scratch.ratios[level])
        if number >= 0 and level == 0:
            for lane in range(0 if known else logs.size):
                means[lane] += step * crossed[lane]
            _add_sides(masses, owner, number, weights, scale, scratch)


@kernel
def leave_cells_out(
    families: Families,
    tables: ClassTables,
    whole: Leaving,
    given: Leaving,
    roles: Roles,
    cells: Cells,
    scratch: LeftOutScratch,
    masses: Masses,
) -> None:
    """Add the run's part in the posterior of each known cell, given the others of its row, to the `masses`."""
    row_logs = scratch.lanes[0]
    row_weights = scratch.lanes[1]
    logs = scratch.lanes[5]
    covariate_logs = scratch.lanes[8]
    numbers = len(whole.push) - len(given.push)
    for index in range(len(cells.levels)):
        row = cells.levels[index]
        normals = cells.normals[index]
        owner = cells.owners[index]
        for variable in range(row.size):
            scratch.forest.notes[4, variable] = row[variable]
        covariate_logs[:] = 0.0
        condition(given.law, normals[numbers:], cells.terms[index], given.gaussian, covariate_logs)
        for lane in range(row_logs.size):
            row_logs[lane] = cells.label_logs[index, lane] - covariate_logs[lane]
        condition(whole.law, normals, cells.terms[index], whole.gaussian, row_logs)
        row_peak = _exponentials(row_logs, -np.inf, row_weights)
        for variable in range(row.size):
            if row[variable] < 0:
                continue
            number = roles.numbers[variable]
            _level_ratios(families, tables, roles, row, variable, scratch)
            for lane in range(logs.size):
                logs[lane] = row_logs[lane]
            if number >= 0:
                _number_given_the_rest(whole, normals, number, scratch, logs)
            if roles.shifts[variable] >= 0 or roles.covariates[variable] >= 0:
                _leave_out_mover(families, whole, given, roles, cells, index, variable, scratch, masses)
                continue
            weights = row_weights
            peak = row_peak
            if number >= 0:
                weights = scratch.lanes[6]
                peak = _exponentials(logs, masses.peaks[owner, variable], weights)
                for lane in range(logs.size):
                    weights[lane] *= scratch.lanes[4, lane]
            scale = _raise_peak(families, masses, owner, variable, number, peak)
            for level in range(families.cards[variable]):
                masses.levels[owner, families.slots[variable] + level] += scale * _dot(weights, scratch.ratios[level])
            if number >= 0:
                _add_sides(masses, owner, number, weights, scale, scratch)
