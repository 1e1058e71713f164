"""A Gibbs sampler over graphs, which reads only the features' correlations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.kernels.evidence import Prior
from cliquewise.kernels.link_sampler import MOST_FEATURES_AFRESH, Candidates, Chain, add_decisive, sweep_links
from cliquewise.kernels.regressions import Moments, Regressions, RegressionScratch, build_regressions, screen_residuals
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, spans
from cliquewise.search.graph.prior import first_prior, update_prior, update_settings

_PARTNERS_IN_ALL = 3600  # that a screening offers: every pair of up to 60 variables
_FEATURES_TIMES_PARTNERS = 20_000  # between columns of many labels, each pair is dear
_FEWEST_PARTNERS = 8
_FEWEST_SCREENINGS = 3
_MOST_SCREENINGS = 10
_FEW_NEW_LINKS = 0.01  # of the links: a screening that finds no more than these is the last
_SWEEPS_A_SCREENING = 5
_SWEEPS_A_REFRESH = 25  # after which the regressions are made afresh, with more room and no drift
_FEWEST_SWEEPS = 16
_MOST_SWEEPS = 200
_CYCLES_FOR_SWEEPS = 1e9
_SHARE_TO_DISCARD = 0.2
_AGREEMENT = 0.05  # in a probability
_SPARE_FEATURES = 12
_VARIABLES_TO_SEARCH = 64  # for the paths between a pair
_DECISIVE = 8.0  # log-odds
_CONTENDER = 0.02  # the least probability of a pair that may be the one to carry a doubtful link


@dataclass(frozen=True)
class Fixed:
    """What a search may not change."""

    required: frozenset[Edge]
    forbidden: frozenset[Edge]
    settled: tuple[int, ...] = ()  # variables between which only the required pairs are linked


@dataclass(frozen=True, eq=False)
class Proposal:
    """The pairs that were considered, and what is believed of each so far."""

    pairs: np.ndarray  # (pairs, 2), each ascending
    associations: np.ndarray  # how strongly each goes together, whatever else is known
    probabilities: np.ndarray
    linked: np.ndarray
    gains: np.ndarray  # in nats, given the other links
    prior: Prior

    def by_pair(self, figures: np.ndarray) -> dict[Edge, float]:
        """One of the arrays above, as a mapping."""
        return dict(zip(map(tuple, self.pairs.tolist()), figures.tolist()))

    def links(self) -> dict[Edge, float]:
        """Each link of the graph, with its gain."""
        return dict(zip(map(tuple, self.pairs[self.linked].tolist()), self.gains[self.linked].tolist()))


def _regressions(moments: Moments, links: np.ndarray, pairs: np.ndarray) -> tuple[Regressions, RegressionScratch]:
    """Each variable's regression on its neighbours, with room for as many again and for its largest candidate."""
    widths = np.diff(moments.first)
    variables = np.arange(widths.size)
    members = np.concatenate([np.column_stack([variables, variables]), links, links[:, ::-1]])
    sizes = np.bincount(members[:, 0], widths[members[:, 1]]).astype(np.int64)
    largest = np.zeros_like(sizes)
    np.maximum.at(largest, pairs.ravel(), widths[pairs[:, ::-1].ravel()])
    capacity = np.minimum(2 * (sizes + largest) + _SPARE_FEATURES, moments.first[-1])
    capacity = np.append(capacity, widths.max() + MOST_FEATURES_AFRESH)
    starts = np.concatenate([[0], np.cumsum(capacity)])
    cell_starts = np.concatenate([[0], np.cumsum(capacity**2)])
    views = len(moments.correlations)
    inverses = np.empty((views, cell_starts[-1]))
    features = np.empty(starts[-1], np.int64)
    regressions = Regressions(
        inverses, features, starts, cell_starts, capacity, np.zeros_like(capacity), np.full_like(capacity, views)
    )
    both = 2 * max(int(widths.max()), 1)
    scratch = RegressionScratch(
        slopes=np.empty((both // 2, int(capacity.max()))),
        blocks=np.empty((views, both, both)),
        places=np.empty(both, np.int64),
        variances=np.empty(both),
    )
    build_regressions(moments, regressions, members, scratch)
    return regressions, scratch


class _Sampler:
    def __init__(self, moments: Moments, fixed: Fixed, seed: int) -> None:
        self.moments = moments
        self.count = moments.first.size - 1
        self.prior = first_prior(self.count, moments.rows)
        partners = min(_PARTNERS_IN_ALL // self.count, _FEATURES_TIMES_PARTNERS // max(moments.first[-1], 1))
        self.partners = min(max(int(partners), _FEWEST_PARTNERS), self.count)
        self.sweeps = 0
        self._seed = np.uint64(seed)
        self._required = self._keys(np.array(sorted(fixed.required), np.int64).reshape(-1, 2))
        self._forbidden = self._keys(np.array(sorted(fixed.forbidden), np.int64).reshape(-1, 2))
        self._settled = np.isin(np.arange(self.count), fixed.settled)
        self._consider(self._required, self._required)

    def _keys(self, pairs: np.ndarray) -> np.ndarray:
        """A number for each pair whose ends both vary."""
        varies = np.diff(self.moments.first) > 0
        pairs = pairs[varies[pairs].all(axis=1)]
        return np.asarray(pairs.min(axis=1) * self.count + pairs.max(axis=1))

    def associations(self, pairs: np.ndarray) -> np.ndarray:
        """The sum of the squared correlations between each pair's features."""
        first = self.moments.first
        widths = np.diff(first)[pairs]
        cells = widths.prod(axis=1)
        pair = np.repeat(np.arange(len(pairs)), cells)
        down, across = np.divmod(np.arange(pair.size) - (np.cumsum(cells) - cells)[pair], widths[pair, 1])
        correlations = self.moments.correlations[0, first[pairs[pair, 0]] + down, first[pairs[pair, 1]] + across]
        return np.bincount(pair, correlations.astype(float) ** 2, len(pairs))

    def _consider(self, keys: np.ndarray, linked: np.ndarray) -> None:
        """Make these pairs the candidates. The strongest come first, so that the first sweep is a greedy search."""
        pairs = np.column_stack(np.divmod(keys, self.count))
        order = np.argsort(-self.associations(pairs).round(5), kind="stable")
        self.keys = keys[order]
        pairs = pairs[order]
        self.candidates = Candidates(
            ends=pairs,
            required=np.isin(self.keys, self._required),
            linked=np.isin(self.keys, linked),
            gains=np.zeros(keys.size),
            log_odds=np.zeros(keys.size),
            settings=np.zeros(keys.size, np.int64),
            shares=np.zeros((keys.size, self.prior.strengths.size)),
            end_gains=np.zeros(pairs.shape),
            signatures=np.zeros(pairs.shape, np.int64),
            incident=np.argsort(pairs.ravel(), kind="stable") // 2,
            starts=np.concatenate([[0], np.cumsum(np.bincount(pairs.ravel(), minlength=self.count))]),
        )
        self.refresh()

    def refresh(self) -> None:
        ends = self.candidates.ends
        links = ends[self.candidates.linked]
        regressions, scratch = _regressions(self.moments, links, ends)
        keys = np.random.default_rng(0).integers(1, 2**63, self.count)
        signatures = keys.copy()
        np.bitwise_xor.at(signatures, links, keys[links[:, ::-1]])
        owners = np.repeat(np.arange(self.count), np.diff(self.moments.first))
        marks = np.zeros(owners.size + self.count, np.int64)
        queue = np.empty(_VARIABLES_TO_SEARCH + 1, np.int64)
        self.chain = Chain(
            self.moments,
            regressions,
            scratch,
            self.candidates,
            self.prior,
            self._seed,
            keys,
            signatures,
            owners,
            marks,
            queue,
        )

    def screen(self) -> np.ndarray:
        """Add each variable's likeliest missing links to the candidates. Returns which candidates are new."""
        partners = np.full((self.count, self.partners), -1)
        scores = np.full(partners.shape, -np.inf)

        def scan(span: tuple[int, int]) -> None:
            buffers = np.empty(self.moments.first[-1], np.float32), np.empty(self.count)
            screen_residuals(self.moments, self.chain.regressions, span, *buffers, partners, scores)

        parallel_map(scan, spans(self.count, 256))
        variables, places = np.nonzero(partners >= 0)
        pairs = np.column_stack([variables, partners[variables, places]])
        offered = np.setdiff1d(self._keys(pairs[~self._settled[pairs].all(axis=1)]), self._forbidden)
        known = self.keys
        self._consider(np.union1d(known, offered), known[self.candidates.linked])
        return ~np.isin(self.keys, known)

    def sweep(self, thorough: bool = False) -> tuple[np.ndarray, int]:
        """One sweep, and then the prior that it suggests. Returns each pair's chance, and the links with no room."""
        probabilities = np.empty(self.keys.size)
        crowded = sweep_links(self.chain, self.sweeps, thorough, probabilities)
        self.sweeps += 1
        # A required link that the rows do not show says nothing of what links are like.
        shown = np.where(self.candidates.required & (self.candidates.log_odds < 0), 0, probabilities)
        update_prior(self.prior, np.einsum("p,ps->s", shown, self.candidates.shares), self.count)
        degrees = np.bincount(self.candidates.ends[self.candidates.linked].ravel())
        update_settings(self.prior, shown, self.candidates.settings, float(degrees @ (degrees - 1) / 2), self.count)
        return probabilities, crowded

    def cycles_a_sweep(self) -> float:
        """Roughly. It paces the sampler without reading a clock."""
        ends = self.candidates.ends
        products = (self.chain.regressions.sizes[ends] ** 2 * np.diff(self.moments.first)[ends[:, ::-1]]).sum(axis=1)
        looks = np.where(np.abs(self.candidates.log_odds) < 5, 1, 1 / 8)
        return float(looks @ (3000 + 2 * len(self.moments.correlations) * products)) + 1


def _find_candidates(sampler: _Sampler, deadline: Deadline) -> None:
    """Screen and sweep in turn, until screening brings next to nothing new."""
    every_pair = sampler.partners >= sampler.count - 1
    for screening in range(1, _MOST_SCREENINGS + 1):
        new = sampler.screen()
        for sweep in range(_SWEEPS_A_SCREENING):
            probabilities, crowded = sampler.sweep(thorough=sweep < 2)
            defer_interrupts()
            if deadline.passed() and sweep:
                return
        found = probabilities > 0.5
        complete = screening >= _FEWEST_SCREENINGS and (found & new).sum() <= _FEW_NEW_LINKS * found.sum()
        if not crowded and (every_pair or complete):
            return


def _after_burn_in(chances: list[np.ndarray]) -> np.ndarray:
    return np.array(chances[int(_SHARE_TO_DISCARD * len(chances)) :])


def _has_converged(chances: list[np.ndarray]) -> bool:
    """Whether the two halves of the sweeps so far agree on every pair."""
    early, late = np.array_split(_after_burn_in(chances), 2)
    return bool(np.abs(early.mean(axis=0) - late.mean(axis=0)).max(initial=0) <= _AGREEMENT)


def _mean_probabilities(sampler: _Sampler, deadline: Deadline, effort: float) -> np.ndarray:
    """Each pair's chance given the other links, averaged over the sweeps after the first few."""
    sweeps = max(int(effort * min(_CYCLES_FOR_SWEEPS / sampler.cycles_a_sweep(), _MOST_SWEEPS)), _FEWEST_SWEEPS)
    chances: list[np.ndarray] = []
    with progress("Sampling graphs") as show:
        for sweep in range(sweeps):
            if sweep % _SWEEPS_A_REFRESH == 0:
                if sweep and _has_converged(chances):
                    break
                sampler.refresh()
                show(f"{sweep / sweeps:.0%}")
            chances.append(sampler.sweep()[0])
            if deadline.passed():
                policy.give_up("The search was cut short, so the links' probabilities are rough.")
                break
    return np.asarray(_after_burn_in(chances).mean(axis=0))


def sample_graph(moments: Moments, fixed: Fixed, seed: int, deadline: Deadline, effort: float) -> Proposal:
    """Each pair's probability; and the graph of those above a half, with any link that it plainly lacks."""
    sampler = _Sampler(moments, fixed, seed)
    _find_candidates(sampler, deadline)
    probabilities = _mean_probabilities(sampler, deadline, effort)

    # Where near copies share a link that is surely there, none may reach a half. The likeliest then takes it.
    candidates = sampler.candidates
    candidates.linked[:] = probabilities >= 0.5
    sampler.refresh()
    order = np.argsort(-probabilities, kind="stable")
    contenders = order[~candidates.linked[order] & (probabilities[order] >= _CONTENDER)]
    add_decisive(sampler.chain, contenders, _DECISIVE)
    add_decisive(sampler.chain, np.flatnonzero(candidates.linked), np.inf)  # for their gains in the final graph
    associations = sampler.associations(candidates.ends)
    return Proposal(candidates.ends, associations, probabilities, candidates.linked, candidates.gains, sampler.prior)
