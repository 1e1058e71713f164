"""A local search over orders of the variables, in which each takes its best parents from those before it."""

from typing import NamedTuple

import numpy as np

from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.parents import REQUIRED, TIE, Families, best_parents, candidate_at
from cliquewise.kernels.rng import uniform_at

# The rows of `Ordering.state`. The first four are what a shake may have to undo.
ORDER = 0
PLACE = 1
_AVAILABLE = 2  # the mask of a variable's candidates that come before it
PARENTS = 3
_UNDONE = 4
TIER = 4  # -1 for a variable in none
FIRST_RIVAL = 5
LAST_RIVAL = 6  # one past it
_WAITING = 7  # a stack of the variables that may have a better place
_IS_WAITING = 8
_LIST = 9  # working space, as all that follow
_KEPT = 10
STATE_ROWS = _KEPT + _UNDONE
# The columns of `Ordering.rivals`.
_OTHER = 0
_AS_PARENT = 1  # the other's bit among this variable's candidates, or 0
_AS_CHILD = 2  # this variable's bit among the other's
# The places in `Ordering.counters`.
SEED = 0
_DRAWS = 1
_WAITERS = 2
COUNTERS = 3

_MOST_KICKS = 4  # in one shake
_KICKS_A_LEAP = 4  # the others turn one arrow round
_DRAWS_A_SHAKE = 2**20


class Ordering(NamedTuple):
    """A variable's rivals are its candidates, and those that have it as theirs. No other's place matters to it."""

    state: np.ndarray  # a column for each variable or place
    scores: np.ndarray  # of each family, and then as they were before the shake
    rivals: np.ndarray
    counters: np.ndarray


@inlined
def _draw(counters: np.ndarray, below: int) -> int:
    counters[_DRAWS] += 1
    return int(uniform_at(np.uint64(counters[SEED]), counters[_DRAWS]) * below)


@inlined
def _wake(state: np.ndarray, counters: np.ndarray, variable: int) -> None:
    if not state[_IS_WAITING, variable]:
        state[_IS_WAITING, variable] = 1
        state[_WAITING, counters[_WAITERS]] = variable
        counters[_WAITERS] += 1


@helper
def _offer(families: Families, ordering: Ordering, child: int, available: int) -> None:
    """Give the child its best parents among these. If they change, all concerned may have better places."""
    state = ordering.state
    mask, score = best_parents(families, child, available)
    concerned = mask | state[PARENTS, child]
    if mask != state[PARENTS, child]:
        _wake(state, ordering.counters, child)
        while concerned:
            _wake(state, ordering.counters, candidate_at(families.variables, child, concerned))
            concerned &= concerned - 1
    ordering.scores[0, child] = score
    state[_AVAILABLE, child] = available
    state[PARENTS, child] = mask


@helper
def _allowed_places(variables: np.ndarray, state: np.ndarray, rivals: np.ndarray, variable: int) -> tuple[int, int]:
    """The first and the last place to which it may move, by the required arrows and the tiers."""
    first = 0
    last = len(variables) - 1
    for entry in range(state[FIRST_RIVAL, variable], state[LAST_RIVAL, variable]):
        other = rivals[entry, _OTHER]
        if rivals[entry, _AS_PARENT] & variables[variable, REQUIRED]:
            first = max(first, state[PLACE, other] + 1)
        if rivals[entry, _AS_CHILD] & variables[other, REQUIRED]:
            last = min(last, state[PLACE, other] - 1)
    if state[TIER, variable] >= 0:
        for other in range(len(variables)):
            if 0 <= state[TIER, other] < state[TIER, variable]:
                first = max(first, state[PLACE, other] + 1)
            elif state[TIER, other] > state[TIER, variable]:
                last = min(last, state[PLACE, other] - 1)
    return first, last


@helper
def _move(families: Families, ordering: Ordering, variable: int, place: int) -> None:
    state = ordering.state
    rivals = ordering.rivals
    step = 1 if place > state[PLACE, variable] else -1
    for at in range(state[PLACE, variable], place, step):
        state[ORDER, at] = state[ORDER, at + step]
        state[PLACE, state[ORDER, at]] = at
    state[ORDER, place] = variable
    state[PLACE, variable] = place

    available = np.int64(0)
    for entry in range(state[FIRST_RIVAL, variable], state[LAST_RIVAL, variable]):
        other = rivals[entry, _OTHER]
        theirs = state[_AVAILABLE, other] | rivals[entry, _AS_CHILD]
        if state[PLACE, other] < place:
            available |= rivals[entry, _AS_PARENT]
            theirs ^= rivals[entry, _AS_CHILD]
        if theirs != state[_AVAILABLE, other]:
            _offer(families, ordering, other, theirs)
    _offer(families, ordering, variable, available)


@helper
def _list_rivals(state: np.ndarray, rivals: np.ndarray, variable: int) -> int:
    """List the variable's entries in `rivals` by their places, and return their number."""
    start = state[FIRST_RIVAL, variable]
    for entry in range(start, state[LAST_RIVAL, variable]):
        at = entry - start
        while at and state[PLACE, rivals[state[_LIST, at - 1], _OTHER]] > state[PLACE, rivals[entry, _OTHER]]:
            state[_LIST, at] = state[_LIST, at - 1]
            at -= 1
        state[_LIST, at] = entry
    return state[LAST_RIVAL, variable] - start


@helper
def _best_place(families: Families, ordering: Ordering, variable: int) -> int:
    """Try the variable in each stretch between two of its rivals. It stays where it is unless another is better."""
    state = ordering.state
    rivals = ordering.rivals
    here = state[PLACE, variable]
    first, last = _allowed_places(families.variables, state, rivals, variable)
    count = _list_rivals(state, rivals, variable)
    best = present = -np.inf
    best_start = best_stop = start = first
    others_gain = 0.0
    available = np.int64(0)
    for passed in range(count + 1):
        stop = last
        if passed < count:
            place = state[PLACE, rivals[state[_LIST, passed], _OTHER]]
            stop = min(place - (place > here), last)
        if start <= stop:
            value = others_gain + best_parents(families, variable, available)[1]
            if start <= here <= stop:
                present = value
            if value > best + TIE:
                best = value
                best_start = start
                best_stop = stop
        if stop == last:
            break
        entry = state[_LIST, passed]
        available |= rivals[entry, _AS_PARENT]
        if stop >= first:
            start = stop + 1
            other = rivals[entry, _OTHER]
            theirs = state[_AVAILABLE, other] | rivals[entry, _AS_CHILD]
            others_gain += best_parents(families, other, theirs ^ rivals[entry, _AS_CHILD])[1]
            others_gain -= best_parents(families, other, theirs)[1]
    return best_start + _draw(ordering.counters, best_stop - best_start + 1) if best > present + TIE else here


@helper
def _descend(families: Families, ordering: Ordering) -> None:
    state = ordering.state
    while ordering.counters[_WAITERS]:
        ordering.counters[_WAITERS] -= 1
        variable = state[_WAITING, ordering.counters[_WAITERS]]
        state[_IS_WAITING, variable] = 0
        place = _best_place(families, ordering, variable)
        if place != state[PLACE, variable]:
            _move(families, ordering, variable, place)


@helper
def _mark_ancestors(variables: np.ndarray, state: np.ndarray, child: int, first_place: int) -> None:
    """Mark, in the list, the child and those of its ancestors that come after this place."""
    for variable in range(len(variables)):
        state[_LIST, variable] = variable == child
    for place in range(state[PLACE, child], first_place, -1):
        variable = state[ORDER, place]
        mask = state[PARENTS, variable] * state[_LIST, variable]
        while mask:
            state[_LIST, candidate_at(variables, variable, mask)] = 1
            mask &= mask - 1


@helper
def _linked_at_random(ordering: Ordering, variable: int) -> int:
    """One of its parents or children, or itself if it has none."""
    state = ordering.state
    rivals = ordering.rivals
    count = 0
    for entry in range(state[FIRST_RIVAL, variable], state[LAST_RIVAL, variable]):
        other = rivals[entry, _OTHER]
        if rivals[entry, _AS_PARENT] & state[PARENTS, variable] or rivals[entry, _AS_CHILD] & state[PARENTS, other]:
            state[_LIST, count] = other
            count += 1
    return state[_LIST, _draw(ordering.counters, count)] if count else variable


@helper
def _kick(families: Families, ordering: Ordering, variable: int, near: int) -> None:
    """Send the variable anywhere, or turn its arrow with `near` round: the child and its ancestors go first."""
    state = ordering.state
    if near == variable or not _draw(ordering.counters, np.int64(_KICKS_A_LEAP)):
        first, last = _allowed_places(families.variables, state, ordering.rivals, variable)
        _move(families, ordering, variable, first + _draw(ordering.counters, last - first + 1))
        return
    start = min(state[PLACE, variable], state[PLACE, near])
    stop = max(state[PLACE, variable], state[PLACE, near])
    parent = state[ORDER, start]
    _mark_ancestors(families.variables, state, state[ORDER, stop], start)
    for place in range(start + 1, stop + 1):
        carried = state[ORDER, place]
        if state[_LIST, carried]:
            first = _allowed_places(families.variables, state, ordering.rivals, carried)[0]
            _move(families, ordering, carried, max(first, state[PLACE, parent]))


@helper
def _keep_or_undo(state: np.ndarray, scores: np.ndarray, keep: bool) -> None:
    for variable in range(scores.shape[1]):
        scores[int(keep), variable] = scores[1 - keep, variable]
    for row in range(_UNDONE):
        for variable in range(scores.shape[1]):
            state[row + _KEPT * keep, variable] = state[row + _KEPT * (1 - keep), variable]


@kernel
def improve_order(families: Families, ordering: Ordering, first_shake: int, last_shake: int) -> None:
    """Choose every family again, move variables until none has a better place, and then make these shakes.

    A shake is a few kicks close together, and then the same descent; it is undone if it lost. Its number decides its
    draws, so it can be made again once the sets that it passed over have come.
    """
    state = ordering.state
    rivals = ordering.rivals
    counters = ordering.counters
    count = len(families.variables)
    for variable in range(count):
        available = np.int64(0)
        for entry in range(state[FIRST_RIVAL, variable], state[LAST_RIVAL, variable]):
            if state[PLACE, rivals[entry, _OTHER]] < state[PLACE, variable]:
                available |= rivals[entry, _AS_PARENT]
        _offer(families, ordering, variable, available)
        _wake(state, counters, variable)
    _descend(families, ordering)

    _keep_or_undo(state, ordering.scores, np.bool_(True))
    for shake in range(first_shake, last_shake):
        counters[_DRAWS] = shake * _DRAWS_A_SHAKE
        variable = _draw(counters, count)
        for _ in range(1 + _draw(counters, np.int64(_MOST_KICKS))):
            near = _linked_at_random(ordering, variable)
            _kick(families, ordering, variable, near)
            variable = near
        _descend(families, ordering)
        gain = 0.0
        for variable in range(count):
            gain += ordering.scores[0, variable] - ordering.scores[1, variable]
        _keep_or_undo(state, ordering.scores, gain >= -TIE)
