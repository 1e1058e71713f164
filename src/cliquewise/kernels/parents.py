"""A variable's best parents among those that are available to it.

A family scores s(parents and child) - s(parents), less a cost for each arrow, so networks that state the same
independences score the same. Nothing is counted here: a set whose score is not known is requested, and passed over
until it has come. A set of parents is a mask over the child's candidates.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.bits import lowest_bit
from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.rng import scramble

MOST_CANDIDATES = 62  # of one variable: a mask is a signed word
TIE = 1e-7  # nats: scores that differ by less differ by rounding
# The columns of `Families.variables`, after those of the candidates.
REQUIRED = MOST_CANDIDATES  # a mask
HIDDEN = MOST_CANDIDATES + 1  # a mask of two parents that tell nothing apart
WORD = MOST_CANDIDATES + 2  # random bits: a set's key is the XOR of its members' words
# The columns of a cache. A cache's length is a power of two, and key 0 is an empty slot.
_KEY = 0
_MASK = 1
_LAST_ROUND = 2  # in which a choice holds: one that passed over a set must be made again
CHOICE_COLUMNS = 3
# The places in `Families.tallies`.
REQUESTS = 0
ROUND = 1
_MISSES = 2
TALLIES = 3
_PROBES = 8  # a full stretch of a cache forgets its first entry
_FOREVER = 2**62


class Families(NamedTuple):
    """Few arrays, since numba passes each by value at every call."""

    variables: np.ndarray  # a row for each: its candidates, and the columns above
    arrow_costs: np.ndarray  # an arrow costs the sum for its two ends
    sets: np.ndarray  # a cache
    set_scores: np.ndarray  # for each of its slots; NaN until the score has come
    choices: np.ndarray  # a cache: for a child and those that are available to it, its best parents
    choice_scores: np.ndarray
    requests: np.ndarray  # a row for each wanted set: its key, and then its members, padded with -1
    tallies: np.ndarray


@inlined
def _slot_of(cache: np.ndarray, key: int) -> int:
    """Where the key is, or else where it may be put."""
    last = len(cache) - 1
    for probe in range(_PROBES):
        slot = (key + probe) & last
        if cache[slot, _KEY] == key or not cache[slot, _KEY]:
            return slot
    return key & last


@kernel
def remember_sets(families: Families, scores: np.ndarray) -> None:
    """Take the scores of the sets that were requested, and begin a new round."""
    for index in range(scores.size):
        slot = _slot_of(families.sets, families.requests[index, 0])
        families.sets[slot, _KEY] = families.requests[index, 0]
        families.set_scores[slot] = scores[index]
    families.tallies[REQUESTS] = 0
    families.tallies[ROUND] += 1


@inlined
def candidate_at(variables: np.ndarray, child: int, mask: int) -> int:
    """The first of those in the mask."""
    return variables[child, lowest_bit(np.uint64(mask))]


@helper
def _request(request: np.ndarray, variables: np.ndarray, key: int, child: int, mask: int, with_child: bool) -> None:
    request[:] = -1
    request[0] = key
    if with_child:
        request[1] = child
    for place in range(1 + with_child, request.size):
        if mask:
            request[place] = candidate_at(variables, child, mask)
            mask &= mask - 1


@inlined
def _set_score(families: Families, key: int, child: int, mask: int, with_child: bool) -> float:
    slot = _slot_of(families.sets, key)
    if families.sets[slot, _KEY] != key:
        index = families.tallies[REQUESTS]
        if index == len(families.requests):
            return np.nan
        _request(families.requests[index], families.variables, key, child, mask, with_child)
        families.tallies[REQUESTS] += 1
        families.sets[slot, _KEY] = key
        families.set_scores[slot] = np.nan
    return families.set_scores[slot]


@helper
def _family_score(families: Families, child: int, mask: int) -> float:
    """-inf for a family that is too large, or not known yet."""
    key = np.int64(0)
    cost = 0.0
    size = 1
    rest = mask
    while rest:
        parent = candidate_at(families.variables, child, rest)
        key ^= families.variables[parent, WORD]
        cost += families.arrow_costs[child] + families.arrow_costs[parent]
        size += 1
        rest &= rest - 1
    if size >= families.requests.shape[1]:
        return -np.inf
    together = _set_score(families, key ^ families.variables[child, WORD], child, mask, np.bool_(True))
    parents = _set_score(families, key, child, mask, np.bool_(False)) if mask else 0.0
    if math.isnan(together) or math.isnan(parents):
        families.tallies[_MISSES] += 1
        return -np.inf
    return together - parents - cost if parents > -np.inf else -np.inf


@helper
def _grow_and_shrink(families: Families, child: int, mask: int, available: int) -> tuple[int, float]:
    """Add the best parent while one pays, drop one that no longer does, and so on until neither helps."""
    score = _family_score(families, child, mask)
    growing = True
    while True:
        best = mask
        movable = available & ~mask if growing else mask & ~families.variables[child, REQUIRED]
        while movable:
            flip = movable & -movable
            movable ^= flip
            value = _family_score(families, child, mask ^ flip)
            if value > score + TIE:
                best = mask ^ flip
                score = value
        if best == mask and not growing:
            return mask, score
        growing = best != mask
        mask = best


@helper
def best_parents(families: Families, child: int, available: int) -> tuple[int, float]:
    """Their mask, and the family's score."""
    variables = families.variables
    choices = families.choices
    hidden = variables[child, HIDDEN]
    key = np.int64(scramble(np.uint64(variables[child, WORD] + available)))
    slot = _slot_of(choices, key)
    if choices[slot, _KEY] != key or choices[slot, _LAST_ROUND] < families.tallies[ROUND]:
        misses = families.tallies[_MISSES]
        mask, score = _grow_and_shrink(families, child, variables[child, REQUIRED], available)
        if hidden & ~mask and not hidden & ~available:
            other, value = _grow_and_shrink(families, child, variables[child, REQUIRED] | hidden, available)
            if value > score + TIE:
                mask = other
                score = value
        choices[slot, _KEY] = key
        choices[slot, _MASK] = mask
        choices[slot, _LAST_ROUND] = _FOREVER if families.tallies[_MISSES] == misses else families.tallies[ROUND]
        families.choice_scores[slot] = score if score > -np.inf else 0.0  # required parents stand, whatever they score
    return choices[slot, _MASK], families.choice_scores[slot]
