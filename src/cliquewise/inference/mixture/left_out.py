"""What a mixture says of each cell of a row, given the others."""

from __future__ import annotations

import numpy as np

from cliquewise.inference.mixture.batches import Batches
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


def left_out(batches: Batches, rows: Rows) -> LeftOut:
    """Each label's posterior and each number's tail, given the other cells of its row."""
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
            run.leave_cells_out(part, Masses(*(each[span] for each in masses)))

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
