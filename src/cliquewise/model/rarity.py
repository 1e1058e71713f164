"""What is rare, and what stands in for a rare number wherever one would be saved, shown or drawn."""

import numpy as np

# A value that fewer subjects have could be traced to them. Five is the usual floor for a cell of a published table.
FEWEST_SUBJECTS = 5

_GROUP = FEWEST_SUBJECTS  # neighbouring values that are blurred together
_CORE = _GROUP // 2 + 1  # the tightest of those: a majority, so that an outlier or a gap does not move the centre
_NUDGES = (-1, 1, -2, 2, -3, 3)  # steps of the grid; a longer move would distort a crowded column
_TAIL_REACHES = (1.0, 0.5, 0.25)  # of the usual spread of an outer group, tried until its end lies inside the range


def is_rare(subjects: np.ndarray) -> np.ndarray:
    """Whether each value is rare, from how many subjects have it. By default each row is a subject."""
    return np.asarray(subjects < FEWEST_SUBJECTS)


def blurred(points: np.ndarray, subjects: np.ndarray, grain: float = 0.0, at: np.ndarray | None = None) -> np.ndarray:
    """A stand-in for each of `points[at]`: itself if it is not rare, and otherwise a blend of its neighbours.

    `points` are a column's finite, distinct values, in order, and `subjects` says how many have each. The stand-ins
    never fall, lie on the grid of `grain` and inside the range, and owe nothing to how far out the last value lies.
    None equals a rare value, unless the grid is so full there that no place within three steps is free.
    `at` must not fall; by default it is every position.
    """
    at = np.arange(points.size) if at is None else np.asarray(at)
    rare = is_rare(subjects)
    if not rare[at].any():
        return points[at]
    shared = np.flatnonzero(~rare)
    if points.size < _GROUP and shared.size:
        return points[shared[np.abs(at[:, None] - shared).argmin(axis=1)]]
    walls = np.concatenate([[-np.inf], points[shared], [np.inf]])
    after = np.searchsorted(shared, at)
    values = _blends(points, at).clip(walls[after], walls[after + 1])
    values = avoiding(on_grid(values, grain), points, rare, grain)
    values = np.where(rare[at], values.clip(walls[after], walls[after + 1]), points[at])
    return np.maximum.accumulate(values)


def on_grid(values: np.ndarray, grain: float) -> np.ndarray:
    """The nearest multiples of `grain`, as the floats that their digits would be read as. A grain of 0 is no grid."""
    if not grain:
        return values
    # Dividing by 100 gives the nearest float to a price, where multiplying by 0.01 does not.
    scale = 10.0 ** len(np.format_float_positional(grain).partition(".")[2])
    return np.round(values / grain) * round(grain * scale) / scale + 0.0


def avoiding(values: np.ndarray, points: np.ndarray, rare: np.ndarray, grain: float) -> np.ndarray:
    """The values, with any that equals a rare point moved to a free place nearby, inside the range, if there is one."""

    def taken(candidates: np.ndarray) -> np.ndarray:
        places = np.searchsorted(points, candidates).clip(max=points.size - 1)
        return np.asarray(rare[places] & (points[places] == candidates))

    values = values.copy()
    waiting = np.flatnonzero(taken(values))
    for nudge in _NUDGES:
        if not waiting.size:
            break
        step = grain or np.spacing(values[waiting].astype(float))
        moved = on_grid(values[waiting] + nudge * step, grain)
        free = ~taken(moved) & (points[0] <= moved) & (moved <= points[-1])
        values[waiting[free]] = moved[free]
        waiting = waiting[~free]
    return values


def _blends(points: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Each position's place on a line through its group's centre, as steep as the gentler way to a neighbour's."""
    if points.size < _GROUP:
        return np.full(at.size, (points / points.size).sum())
    count = max(points.size // _GROUP, 2)
    centres = _centres(points, count)
    # Halves, because the difference of two floats can overflow.
    steps = np.concatenate([[np.inf], centres[1:] / 2 - centres[:-1] / 2, [np.inf]])
    groups = at * count // points.size
    rises = np.minimum(steps[:-1], steps[1:])[groups]
    centres = centres[groups]
    offsets = 2 * ((at + 0.5) * count / points.size - groups) - 1  # from -1 to 1 across a group
    rooms = np.where(offsets < 0, centres / 2 - points[0] / 2, points[-1] / 2 - centres / 2)
    reaches = np.zeros(at.size)
    for reach in reversed(_TAIL_REACHES):
        reaches[reach * rises / 2 < rooms] = reach
    return np.asarray(centres + offsets * reaches * rises)


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    """The mean of the tightest majority of each of so many groups. The first and the last group reach the ends."""
    starts = np.arange(count) * (points.size - _GROUP) // (count - 1)
    values = points[starts + np.arange(_GROUP)[:, None]]
    widths = values[_CORE - 1 :] / 2 - values[: _GROUP - _CORE + 1] / 2
    cores = points[starts + widths.argmin(axis=0) + np.arange(_CORE)[:, None]]
    return np.asarray((cores / _CORE).sum(axis=0).clip(cores[0], cores[-1]))
