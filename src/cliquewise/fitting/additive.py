"""Shrink each conditional table toward a logit with few parameters, in which the parents' effects add up.

Ordered states enter by smooth functions of their normal scores, so a cell with no row borrows from its neighbours.
The table is that logit blended with the counts, in the proportion that best predicts each row from the others.
A parent that is in the clique only to close a cycle counts for as much as the rows show, which is often nothing.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.junction import Clique, Edge, JunctionForest
from cliquewise.data.ranks import has_trend, normal_scores, orthonormal
from cliquewise.fitting.logit import fit_logit, prior_scales, probabilities
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.model.conditionals import Blend, Conditional, Effect, Product, clique_logs
from cliquewise.model.factors import margin
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable
from cliquewise.runtime.policy import give_up
from cliquewise.runtime.threads import parallel_map

# Prior standard deviations, in logits.
_POWERS = (1.5, 0.4, 0.2, 0.1)  # of a trend, and of each further power of the normal score
_LABEL = 1.0
_ROUGHNESS = 0.1  # of one ordered state's departure from the curve
_PRODUCT = 0.1  # of two parents' trends together
_GRAPH_PRODUCT = 0.2  # the same where a graph gave the cliques, so that they were not chosen to fit well
_JOINT_LABELS = 0.4
_CONSTANT = 30.0
# A column of so many labels, such as countries, has small groups that differ widely, so its links get a wider prior.
_MANY_LABELS = 20
_LOOSE = 2.5

_NO_EFFECT = 1e-9
_MOST_INDICATORS = 64  # rarer states get their effects from the counts alone
_MOST_CONDITIONS = 6000  # a logit is fitted to the commonest joint states of the parents
_BLENDS = 2.0 ** np.arange(-1, 14)
_FLOOR = 0.1  # of a row, spread evenly, so that a steep logit makes nothing impossible
_NO_ROW = 1e-2  # a smaller count is a trace that EM left
_ROWS_A_CELL = 10  # a table of labels with so many needs no logit
_MOST_LABEL_LOGITS = 1000  # each takes a millisecond or two, and a table of baskets may want 100,000
_NATS_A_COUNT = 0.003  # counts are kept only where they predict this much better, for each that must be stored
# Counts of single rows give those rows away. Each nat by which they favour a training row over a new one costs so many.
_COST_OF_OPTIMISM = 0.2
_FEW_CELLS = 256  # in a smaller table, any gain pays for the counts
# Curves and roughness are allowed as much as above at so many rows, and by the fourth root less or more with others.
_USUAL_ROWS = 10_000
_FLEXIBILITY = (0.5, 1.4)
_CELLS_FOR_THREADS = 20_000  # in a clique, on average; smaller fits hold the GIL for most of their time


class _Prior(NamedTuple):
    flexibility: float = 1.0  # a factor on curves and roughness
    product: float = _PRODUCT
    nats_a_count: float = -math.inf
    cost_of_optimism: float = 0.0


def _commonest(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]


def _indicators(counts: np.ndarray, scale: float) -> np.ndarray:
    """(states, terms): a mark for each of the commonest states."""
    return scale * (np.arange(counts.size)[:, None] == _commonest(counts))


def _features(variable: Variable, counts: np.ndarray, flexibility: float) -> np.ndarray:
    """(states, terms), scaled so that each term's effect has a standard normal prior. A trend comes first."""
    if not has_trend(variable):
        return _indicators(counts, _LABEL)
    valued = counts.size - (variable.states[-1] is None)
    smoothed = counts[:valued] + 1e-3 * (counts.sum() + 1) / valued
    powers = normal_scores(smoothed)[:, None] ** np.arange(1, len(_POWERS) + 1)
    curves = orthonormal(powers, smoothed).clip(-6, 6)
    terms = np.zeros((counts.size, curves.shape[1] + counts.size - valued))
    terms[:valued, : curves.shape[1]] = curves * _POWERS[: curves.shape[1]]
    terms[:, 1:] *= flexibility
    terms[valued:, -1] = _POWERS[0]
    return np.hstack([terms, _indicators(counts, flexibility * _ROUGHNESS)])


def _fewest(features: np.ndarray) -> np.ndarray:
    """As few terms as give the differences between states the same prior. The constant takes what they share."""
    axes, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return np.asarray((axes * sizes)[:, sizes > _NO_EFFECT])


class _Family:
    """A child's counts under the joint states of its parents that have rows, which are its conditions."""

    def __init__(self, child: int, parents: Sequence[int], table: np.ndarray) -> None:
        """`table` has an axis for the child, and then one for each parent."""
        self.child = child
        self.parents = tuple(parents)
        self.table = table
        flat = table.reshape(len(table), -1)
        self.sizes = flat.sum(axis=0)
        used = np.flatnonzero(self.sizes >= min(_NO_ROW, self.sizes.max()))
        if used.size > _MOST_CONDITIONS:
            used = used[np.argsort(-self.sizes[used], kind="stable")[:_MOST_CONDITIONS]]
        self.counts = flat.take(used, axis=1)
        self.states = dict(zip(parents, np.unravel_index(used, table.shape[1:]))) if parents else {}

    def given(self, parents: Sequence[int]) -> _Family:
        """With only these of its parents."""
        if len(parents) == len(self.parents):
            return self
        return _Family(self.child, parents, margin(self.table, (self.child, *self.parents), (self.child, *parents)))

    def counts_blend(self, size: float) -> Blend:
        cells = np.flatnonzero(self.table > _NO_ROW**2)
        return Blend(size, cells, self.table.take(cells))


class _Coding(NamedTuple):
    """How the variables enter every logit of a forest."""

    features: Mapping[int, np.ndarray]
    scores: Mapping[int, np.ndarray]  # of the states of each variable that has a trend
    prior: _Prior


class _Logit:
    """The terms of a child's logit. `scales` has a factor on the prior of each parent that it uses."""

    def __init__(self, family: _Family, scales: Mapping[int, float], coding: _Coding) -> None:
        features, scores, self._prior = coding
        self.family = family.given([parent for parent in family.parents if parent in scales])
        parents = self.family.parents
        self._features = {parent: scales[parent] * features[parent] for parent in parents}
        self._scores = {parent: scales[parent] * scores[parent] for parent in parents if parent in scores}
        self._labels = tuple(parent for parent in parents if parent not in scores and scales[parent] >= 1)
        self._joint = None
        if len(self._labels) > 1:
            sizes = margin(self.family.sizes.reshape(self.family.table.shape[1:]), parents, self._labels)
            self._joint_shape = sizes.shape
            self._joint = _commonest(sizes.ravel())
        self._design = self.design(self.family)
        self.effects = fit_logit(self._design, self.family.counts, features[family.child])

    def design(self, family: _Family) -> np.ndarray:
        """(terms, conditions), for a family that has at least this logit's parents."""
        states = family.states
        rows = [np.full(family.counts.shape[1], _CONSTANT)]
        rows += [features.T.take(states[parent], axis=1) for parent, features in self._features.items()]
        trends = [scores[states[parent]] for parent, scores in self._scores.items()]
        rows += [self._prior.product * a * b for a, b in combinations(trends, 2)]
        if self._joint is not None:
            joint = np.ravel_multi_index(tuple(states[label] for label in self._labels), self._joint_shape)
            rows.append(_JOINT_LABELS * (self._joint[:, None] == joint))
        return np.vstack(rows)

    def _terms(self) -> tuple[tuple[Effect, ...], tuple[Product, ...]]:
        """The effects, in the order of the design's rows, as tables over states."""
        effects = [Effect((), _CONSTANT * self.effects[:, 0])]
        row = 1
        for parent, features in self._features.items():
            effects.append(Effect((parent,), self.effects[:, row : row + features.shape[1]] @ features.T))
            row += features.shape[1]
        products = []
        for a, b in combinations(self._scores, 2):
            slopes = self._prior.product * self.effects[:, row]
            products.append(Product((a, b), (self._scores[a], self._scores[b]), slopes))
            row += 1
        if self._joint is not None:
            effects.append(Effect(self._labels, _JOINT_LABELS * self.effects[:, row:], self._joint))
        return tuple(effects), tuple(products)

    def conditional(self) -> Conditional:
        """The logit, blended with the counts if that predicts each row better from the others."""
        family = self.family
        floor = _FLOOR / (family.sizes.sum() + 1)
        filled = np.nonzero(family.counts > _NO_ROW)
        smooth = (1 - floor) * probabilities(self.effects, self._design)[filled] + floor / len(family.counts)
        counts = family.counts[filled]
        sizes = family.counts.sum(axis=0)[filled[1]]
        left_out = np.minimum(counts, 1)
        blends = _BLENDS[::-1, None]
        gains = np.log(((counts - left_out) / smooth + blends) / (sizes - left_out + blends)) @ counts
        if family.table.size > _FEW_CELLS and self._prior.cost_of_optimism:
            optimism = np.log((counts / smooth + blends) / (sizes + blends)) @ counts - gains
            gains -= self._prior.cost_of_optimism * optimism
        blend = None
        if family.table.size <= _FEW_CELLS or gains.max() > self._prior.nats_a_count * counts.size:
            blend = family.counts_blend(float(blends[gains.argmax(), 0]))
        return Conditional(family.child, family.parents, *self._terms(), float(floor), blend)


@dataclass(frozen=True, eq=False)
class Additive:
    """`links` are the pairs that the tables fit in full. Any other pair of a clique counts for what the rows show.

    With None, the cliques are taken to have been paid for by the rows, so those of labels alone need no logit.
    """

    variables: Sequence[Variable]
    links: frozenset[Edge] | None = None

    @cached_property
    def _ordered(self) -> list[bool]:
        return [has_trend(variable) for variable in self.variables]

    def _linked(self, a: int, b: int) -> bool:
        return self.links is None or (min(a, b), max(a, b)) in self.links

    def _scale(self, child: int, parent: int) -> float:
        """Of a link's prior."""
        labels = [len(self.variables[end].states) for end in (child, parent) if not self._ordered[end]]
        return _LOOSE if self.links is not None and max(labels, default=0) >= _MANY_LABELS else 1.0

    def _prior(self, rows: float) -> _Prior:
        if self.links is None:
            return _Prior()
        flexibility = float(np.clip((rows / _USUAL_ROWS) ** 0.25, *_FLEXIBILITY))
        return _Prior(flexibility, _GRAPH_PRODUCT, _NATS_A_COUNT, _COST_OF_OPTIMISM)

    def _is_thin(self, clique: Clique, cells: int, rows: float) -> bool:
        """Whether a clique of labels has cells that its rows and links do not pay for."""
        if self.links is None or len(clique) == 1:
            return False
        return _ROWS_A_CELL * cells > rows or not all(self._linked(a, b) for a, b in combinations(clique, 2))

    def _with_logits(self, forest: Forest, rows: float) -> list[int]:
        """The cliques that get logits. The others have a flat prior."""
        cells = np.diff(forest.ends).tolist()
        with_trends = []
        of_labels = []
        for index, clique in enumerate(forest.tree.cliques):
            if len(clique) > 1 and any(self._ordered[member] for member in clique):
                with_trends.append(index)
            elif self._is_thin(clique, cells[index], rows):
                of_labels.append(index)
        if len(of_labels) > _MOST_LABEL_LOGITS:
            give_up(
                f"Of {len(of_labels):,} thin tables of labels, only the {_MOST_LABEL_LOGITS:,} largest were shrunk."
            )
            of_labels = sorted(of_labels, key=lambda index: -cells[index])[:_MOST_LABEL_LOGITS]
        return sorted(with_trends + of_labels)

    def _conditional(self, family: _Family, coding: _Coding) -> Conditional:
        child = family.child
        if not family.parents or len(family.table) == 1:
            return Conditional(child, (), blend=family.given(()).counts_blend(1.0))
        scales = {parent: self._scale(child, parent) for parent in family.parents if self._linked(child, parent)}
        logit = _Logit(family, scales, coding)
        unlinked = [parent for parent in family.parents if parent not in scales]
        if unlinked:
            design = logit.design(family)
            blocks = [coding.features[parent].T.take(family.states[parent], axis=1) for parent in unlinked]
            fitted = probabilities(logit.effects, design)
            found = prior_scales(design, family.counts, coding.features[child], fitted, blocks)
            needed = {parent: scale for parent, scale in zip(unlinked, found) if scale}
            if needed:
                logit = _Logit(family, scales | needed, coding)
        return logit.conditional()

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        forest = FlatPrior(1.0)(cards, tree, counts)
        rows = float(forest.part(counts, 0).sum())
        wanted = self._with_logits(forest, rows)
        prior = self._prior(rows)
        features = {}
        scores = {}
        for vertex in {vertex for index in wanted for vertex in tree.cliques[index]}:
            home = tree.homes[vertex]
            table = np.moveaxis(forest.part(counts, home), tree.cliques[home].index(vertex), 0)
            totals = table.reshape(cards[vertex], -1).sum(axis=1)
            terms = _features(self.variables[vertex], totals, prior.flexibility)
            features[vertex] = _fewest(terms)
            if self._ordered[vertex]:
                scores[vertex] = terms[:, 0] / _POWERS[0]
        coding = _Coding(features, scores, prior)

        def fit_clique(index: int) -> tuple[Conditional, ...]:
            clique = tree.cliques[index]
            table = forest.part(counts, index)
            conditionals: list[Conditional] = []
            for place in reversed(range(len(tree.separators[index]), len(clique))):
                child_first = np.ascontiguousarray(np.moveaxis(table, -1, 0))
                conditionals.insert(0, self._conditional(_Family(clique[place], clique[:place], child_first), coding))
                table = child_first.sum(axis=0)
            forest.part(forest.log_table, index)[...] = clique_logs(cards, clique, conditionals)
            return tuple(conditionals)

        is_large = counts.size > _CELLS_FOR_THREADS * len(wanted)
        fitted = parallel_map(fit_clique, wanted) if is_large else map(fit_clique, wanted)
        return forest.with_terms(dict(zip(wanted, fitted)))
