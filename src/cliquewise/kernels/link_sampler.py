"""Gibbs sweeps over the links of any graph, under the pseudo-likelihood of the features."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.evidence import CHORD, CLIQUE, Prior, log_bayes_factor
from cliquewise.kernels.jit import helper, inlined, kernel
from cliquewise.kernels.regressions import (
    Moments,
    Regressions,
    RegressionScratch,
    add_neighbour,
    has_room,
    regression_gain,
    remove_neighbour,
)
from cliquewise.kernels.rng import scramble, uniform_at

_SETTLED = 5.0  # log-odds past which a pair is seldom looked at again
_SWEEPS_A_LOOK = 8
_NEIGHBOUR, _REACHED, _VISITED = range(1, 4)
MOST_FEATURES_AFRESH = 24  # a larger separator is too dear to regress on for one look
_DEAR = 200_000  # products, for one look from one end. Such a link is seldom offered to a rival
_MISFIT = 0.1  # of a gain: rivals that differ by less are both in doubt
_MOST_MISFIT = 30.0  # nats
_TWIN_GAIN = 0.2  # nats a row: ends of so strong a link can stand in for each other


class Candidates(NamedTuple):
    """The pairs that the sampler considers, strongest first."""

    ends: np.ndarray  # (pairs, 2)
    required: np.ndarray
    linked: np.ndarray
    gains: np.ndarray  # at the last look
    log_odds: np.ndarray  # at the last look, given the other links
    settings: np.ndarray  # at the last look
    shares: np.ndarray  # (pairs, strengths): the posterior of its strength, were it linked
    end_gains: np.ndarray  # (pairs, 2): the last gain from each end that was given all its other neighbours
    signatures: np.ndarray  # the same shape: of those neighbours. While they stay, so does the gain
    incident: np.ndarray  # the pairs of each variable, from `starts`
    starts: np.ndarray


class Chain(NamedTuple):
    moments: Moments
    regressions: Regressions
    scratch: RegressionScratch
    candidates: Candidates
    prior: Prior
    seed: np.uint64
    keys: np.ndarray  # a random word for each variable
    signatures: np.ndarray  # for each variable, the exclusive or of its own key and its neighbours'
    owners: np.ndarray  # each feature's variable
    marks: np.ndarray  # scratch: 0 for each feature and each variable
    queue: np.ndarray  # scratch: its size bounds a search for paths


@inlined
def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(log_odds, -700.0)))


@inlined
def _far_end(candidates: Candidates, pair: int, variable: int) -> int:
    return candidates.ends[pair, 0] + candidates.ends[pair, 1] - variable


@helper
def _setting(chain: Chain, a: int, b: int) -> int:
    """Which of the SETTINGS a pair is in. A neighbour is counted by its first feature."""
    state = chain.regressions
    first = chain.moments.first
    marks = chain.marks
    around_a = state.features[state.starts[a] : state.starts[a] + state.sizes[a]]
    around_b = state.features[state.starts[b] : state.starts[b] + state.sizes[b]]
    for feature in around_a:
        marks[feature] = feature == first[chain.owners[feature]]
    marks[first[a]] = marks[first[b]] = 0
    common = 0
    for feature in around_b:
        common += marks[feature]
        marks[feature] *= 2
    setting = min(common, CLIQUE)
    for feature in around_b:
        if setting == CLIQUE and marks[feature] == 2:
            shared = 0
            start = state.starts[chain.owners[feature]]
            for other in state.features[start : start + state.sizes[chain.owners[feature]]]:
                shared += marks[other] == 2
            setting = CHORD if shared < common else CLIQUE
    for feature in around_a:
        marks[feature] = 0
    return setting


@helper
def _separator(chain: Chain, variable: int, other: int) -> int:
    """List in `queue` the variable's neighbours by which the other can reach it, and return their number.

    -1 stands for all of them, also where a short search cannot tell.
    """
    state = chain.regressions
    marks = chain.marks
    queue = chain.queue
    around = state.features[state.starts[variable] : state.starts[variable] + state.sizes[variable]]
    unreached = 0
    for feature in around:
        owner = chain.owners[feature]
        unreached += marks[owner] == 0 and owner != variable and owner != other
        marks[owner] = _NEIGHBOUR
    marks[variable] = marks[other] = _VISITED
    queue[0] = other
    head = 0
    tail = 1
    room = queue.size - 1
    while head < tail and unreached and tail < room:
        start = state.starts[queue[head]]
        for place in range(start + 1, start + state.sizes[queue[head]]):  # with no branch, for none can be foreseen
            owner = chain.owners[np.uint64(state.features[np.uint64(place)])]
            mark = marks[np.uint64(owner)]
            is_new = (mark == 0) & (tail < room)
            marks[np.uint64(owner)] = mark + (mark == _NEIGHBOUR) * (_REACHED - _NEIGHBOUR) + is_new * _VISITED
            unreached -= mark == _NEIGHBOUR
            queue[np.uint64(tail)] = owner
            tail += is_new
        head += 1
    for visited in queue[:tail]:
        marks[visited] = 0
    count = features = 0
    for feature in around:
        owner = chain.owners[feature]
        if marks[owner] == _REACHED:
            features += chain.moments.first[owner + 1] - chain.moments.first[owner]
            queue[min(count, queue.size - 1)] = owner
            count += 1
        marks[owner] = 0
    return count if unreached and tail < room and features <= MOST_FEATURES_AFRESH else -1


@helper
def _gain(chain: Chain, pair: int, end: int) -> float:
    """What the other adds to the variable's regression on the neighbours that stand between them.

    The remaining neighbours would hide part of the link, and can explain none of it.
    """
    state = chain.regressions
    candidates = chain.candidates
    variable = candidates.ends[pair, end]
    other = candidates.ends[pair, 1 - end]
    count = _separator(chain, variable, other)
    slot = variable
    rest = chain.signatures[variable] ^ (chain.keys[other] if candidates.linked[pair] else 0)
    if count < 0 and candidates.signatures[pair, end] == rest:
        return float(candidates.end_gains[pair, end])
    if count >= 0:
        slot = state.sizes.size - 1
        state.sizes[slot] = 0
        state.views[slot] = len(chain.moments.correlations)
        add_neighbour(chain.moments, state, slot, variable, chain.scratch)
        for neighbour in chain.queue[:count]:
            add_neighbour(chain.moments, state, slot, neighbour, chain.scratch)
    gain = regression_gain(chain.moments, state, slot, variable, other, chain.scratch)
    if count < 0:
        candidates.signatures[pair, end] = rest
        candidates.end_gains[pair, end] = gain
    return float(gain)


@inlined
def _work(chain: Chain, variable: int, other: int) -> int:
    """About how many products it takes to add the other to the variable's regression."""
    return chain.regressions.sizes[variable] ** 2 * (chain.moments.first[other + 1] - chain.moments.first[other])


@helper
def _look(chain: Chain, pair: int) -> None:
    """Work out the pair's odds given the other links, from the mean gain of its two regressions.

    A very large regression is spared where the other shows no more than chance does.
    """
    moments = chain.moments
    candidates = chain.candidates
    a = candidates.ends[pair, 0]
    b = candidates.ends[pair, 1]
    freedom = np.float64((moments.first[a + 1] - moments.first[a]) * (moments.first[b + 1] - moments.first[b]))
    work_a = _work(chain, a, b)
    work_b = _work(chain, b, a)
    cheaper = np.int64(work_b < work_a)
    gain = 0.0
    for done in range(2):
        gain += (_gain(chain, pair, cheaper ^ done) - gain) / (1 + done)
        if not candidates.linked[pair] and max(work_a, work_b) > _DEAR and gain < freedom / 2 + math.sqrt(2 * freedom):
            break
    evidence = log_bayes_factor(gain, freedom, chain.prior, candidates.shares[pair])
    candidates.gains[pair] = gain
    candidates.settings[pair] = _setting(chain, a, b)
    candidates.log_odds[pair] = chain.prior.log_odds[candidates.settings[pair]] + evidence


@inlined
def _fits(chain: Chain, pair: int) -> bool:
    a = chain.candidates.ends[pair, 0]
    b = chain.candidates.ends[pair, 1]
    return has_room(chain.moments, chain.regressions, a, b) and has_room(chain.moments, chain.regressions, b, a)


@helper
def _flip(chain: Chain, pair: int) -> None:
    candidates = chain.candidates
    for end in range(2):
        variable = candidates.ends[pair, end]
        other = candidates.ends[pair, 1 - end]
        chain.signatures[variable] ^= chain.keys[other]
        if candidates.linked[pair]:
            remove_neighbour(chain.moments, chain.regressions, variable, other)
        else:
            add_neighbour(chain.moments, chain.regressions, variable, other, chain.scratch)
    candidates.linked[pair] = not candidates.linked[pair]


@inlined
def _uniform(chain: Chain, pair: int, sweep: int, purpose: int) -> float:
    """A draw that depends on the pair's ends and not on its place, so that rounding in the order changes nothing."""
    ends = chain.candidates.ends[pair]
    stream = scramble(chain.seed + np.uint64(ends[0] * 0x100000000 + ends[1]))
    return uniform_at(stream, 4 * sweep + purpose)


@helper
def _rival(chain: Chain, pair: int, sweep: int) -> int:
    """An unlinked pair that has one end of this link and a near copy of the other, or -1."""
    candidates = chain.candidates
    kept = candidates.ends[pair, sweep % 2]
    replaced = _far_end(candidates, pair, kept)
    twin = -1
    luck = -1.0
    for link in candidates.incident[candidates.starts[replaced] : candidates.starts[replaced + 1]]:
        if link != pair and candidates.linked[link] and candidates.gains[link] > _TWIN_GAIN * chain.moments.rows:
            draw = _uniform(chain, link, sweep, 1)
            if draw > luck:
                twin = _far_end(candidates, link, replaced)
                luck = draw
    if twin >= 0:
        for rival in candidates.incident[candidates.starts[kept] : candidates.starts[kept + 1]]:
            if _far_end(candidates, rival, kept) == twin and not candidates.linked[rival] and _fits(chain, rival):
                return rival
    return -1


@helper
def _exchange(chain: Chain, pair: int, rival: int, sweep: int) -> None:
    """Draw which of two pairs has the link. One at a time, neither could take it from the other."""
    log_odds = chain.candidates.log_odds
    _flip(chain, pair)
    _look(chain, pair)
    _look(chain, rival)
    # A link that can be put in either way fits better in one by the chance of how each variable is scaled.
    misfit = min(_MISFIT * chain.candidates.gains[rival], _MOST_MISFIT)
    stays = _uniform(chain, pair, sweep, 2) < _probability((log_odds[pair] - log_odds[rival]) / (1 + misfit))
    _flip(chain, pair if stays else rival)
    _look(chain, rival if stays else pair)


@helper
def _sweep(chain: Chain, sweep: int, thorough: bool, probabilities: np.ndarray) -> int:
    candidates = chain.candidates
    crowded = 0
    for pair in range(probabilities.size):
        turn = (sweep + candidates.ends[pair, 0] + candidates.ends[pair, 1]) % _SWEEPS_A_LOOK == 0
        if thorough or turn or abs(candidates.log_odds[pair]) < _SETTLED:
            _look(chain, pair)
        probabilities[pair] = 1.0 if candidates.required[pair] else _probability(candidates.log_odds[pair])
        if (_uniform(chain, pair, sweep, 0) < probabilities[pair]) != candidates.linked[pair]:
            if candidates.linked[pair] or _fits(chain, pair):
                _flip(chain, pair)
            else:
                crowded += 1
    for pair in range(probabilities.size):
        a = candidates.ends[pair, 0]
        b = candidates.ends[pair, 1]
        turn = (sweep // 2 + a + b) % _SWEEPS_A_LOOK == 0 or max(_work(chain, a, b), _work(chain, b, a)) <= _DEAR
        if turn and candidates.linked[pair] and not candidates.required[pair]:
            rival = _rival(chain, pair, sweep)
            if rival >= 0:
                _exchange(chain, pair, rival, sweep)
    return crowded


@kernel
def _advance(
    chain: Chain, order: np.ndarray, least_log_odds: float, sweep: int, thorough: bool, probabilities: np.ndarray
) -> int:
    """Both jobs below, since a kernel for each would take two seconds more to compile."""
    for pair in order:
        _look(chain, pair)
        if chain.candidates.log_odds[pair] >= least_log_odds and _fits(chain, pair):
            _flip(chain, pair)
    return int(_sweep(chain, sweep, thorough, probabilities))


def sweep_links(chain: Chain, sweep: int, thorough: bool, probabilities: np.ndarray) -> int:
    """Draw each pair given the others, and note its chance. Returns how many links found no room."""
    return int(_advance(chain, np.empty(0, np.int64), 0.0, sweep, thorough, probabilities))


def add_decisive(chain: Chain, order: np.ndarray, least_log_odds: float) -> None:
    """Link each of these pairs in turn whose odds, given the links so far, are at least so high."""
    _advance(chain, order, least_log_odds, 0, False, np.empty(0))
