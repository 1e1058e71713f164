"""What a mixture says of each cell of a row, given the others."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from cliquewise.data.encoded import gap_code
from cliquewise.inference.mixture.batches import Batches, Parts
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.protocol import LeftOut, Rows
from cliquewise.kernels.left_out import Masses
from cliquewise.model.mixture import ORDINARY, Scale


def _borders(scale: Scale, points: np.ndarray) -> np.ndarray:
    """(rows, 2): the scores just above and just below each value. An ordinary one past an end counts as at that end."""
    borders = np.column_stack([scale.borders(points, above=True), scale.borders(points)])
    ordinary = scale.kinds_of(points) == ORDINARY
    borders[ordinary] = borders[ordinary].clip([scale.scores[0], -np.inf], [np.inf, scale.scores[-1]])
    return borders


def _tails(scale: Scale, points: np.ndarray, kinds: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """For each row, from the masses of a number's kinds, and of its ordinary values on each side of the row's own."""
    atoms = kinds[:, 1 : 1 + scale.atoms.size]
    low_side = sides[:, 0] + (atoms * (scale.atoms <= points[:, None])).sum(axis=1)
    high_side = sides[:, 1] + (atoms * (scale.atoms >= points[:, None])).sum(axis=1)
    tails = 2 * np.minimum(low_side, high_side) / (kinds[:, 0] + atoms.sum(axis=1))
    return np.where(np.isnan(points), kinds[:, -1] / kinds.sum(axis=1), np.minimum(tails, 1))


def _tails_of_hidden(batches: Batches, others: Scored, member: int, points: np.ndarray) -> np.ndarray:
    """For rows in which a number has been hidden, the tails at its values."""
    scale = batches.classes.scales[member]
    borders = _borders(scale, points)

    def work(parts: Parts, span: slice) -> np.ndarray:
        count = span.stop - span.start
        kinds = np.bincount(parts.owners * scale.kinds + parts.kinds, parts.weights, count * scale.kinds)
        above, below = (borders[span][parts.owners].T - parts.means) / parts.spreads
        weights = parts.weights * (parts.kinds == ORDINARY)
        sides = [np.bincount(parts.owners, weights * ndtr(ends), count) for ends in (above, -below)]
        return _tails(scale, points[span], kinds.reshape(count, scale.kinds), np.column_stack(sides))

    return np.concatenate([np.empty(0), *batches.of_number(others, member, work)])


def _left_out_in_turn(batches: Batches, rows: Rows) -> LeftOut:
    """With a pass for each variable, since the kernel knows no ranges of numbers."""
    classes = batches.classes
    found = LeftOut({}, {})
    for member, codes in enumerate(rows.codes):
        known = np.flatnonzero(codes != gap_code(codes))
        others = scored(classes, rows.take(known).hiding(member))[0]
        if member in classes.scales:
            found.tails[member] = np.full(len(rows), np.nan)
            found.tails[member][known] = _tails_of_hidden(batches, others, member, rows.points[member][known])
        else:
            found.labels[member] = np.full((len(rows), classes.cards[member]), np.nan)
            found.labels[member][known] = batches.of_label(others, member)[0]
    return found


def left_out(batches: Batches, rows: Rows) -> LeftOut:
    """Each label's posterior and each number's tail, given the other cells of its row."""
    if batches.narrowing.numbers:
        return _left_out_in_turn(batches, rows)
    classes = batches.classes
    cases = scored(classes, rows)[0]
    slots = np.cumsum([0, *classes.levels])
    borders = np.zeros((len(cases), len(classes.scales), 2))
    for number, (member, scale) in enumerate(classes.scales.items()):
        borders[:, number] = _borders(scale, rows.points[member])
    peaks = np.full(cases.levels.shape, -np.inf)
    masses = Masses(peaks, np.zeros((len(cases), slots[-1])), borders, np.zeros(borders.shape))

    def work(part: Scored, span: slice) -> None:
        for run in batches.runs:
            run.leave_cells_out(part, Masses(*(each[span] for each in masses)), batches.narrowing.likelihoods)

    batches.each(cases, work, classes.shifters)
    found = LeftOut({}, {})
    numbers = {member: number for number, member in enumerate(classes.scales)}
    with np.errstate(invalid="ignore"):  # a gap has no mass
        for member, table in enumerate(np.split(masses.levels, slots[1:-1], axis=1)):
            if member in numbers:
                sides = masses.sides[:, numbers[member]]
                found.tails[member] = _tails(classes.scales[member], rows.points[member], table, sides)
            else:
                found.labels[member] = table / table.sum(axis=1, keepdims=True)
    return found
