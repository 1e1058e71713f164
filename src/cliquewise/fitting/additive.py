"""Shrink each conditional table toward a logit with few parameters, in which the conditions' effects add up.

Ordered states enter by smooth functions of their normal scores, so a cell with no row borrows from its neighbours.
The table is that logit blended with the counts, in the proportion that best predicts each row from the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.ranks import has_trend, normal_scores, orthonormal
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import parallel_map

# Prior standard deviations, in logits: of a trend, of each further power, and so on.
_POWERS = (1.5, 0.4, 0.2, 0.1)
_LABEL, _ROUGHNESS, _PRODUCT, _JOINT_LABELS, _CONSTANT = 1.0, 0.1, 0.1, 0.4, 30.0
_MOST_INDICATORS = 64
_MOST_CONDITIONS = 6000  # the logit is fitted to the commonest joint states of the conditions
_STEPS, _MEMORY, _TOLERANCE = 60, 8, 0.02  # nats
_BLENDS = 2.0 ** np.arange(-1, 14)
_FLOOR = 0.1  # of a row, spread evenly, so that a steep logit makes nothing impossible


def _indicators(counts: np.ndarray, scale: float) -> np.ndarray:
    common = np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]
    return scale * (np.arange(counts.size)[:, None] == common)


def _terms(variable: Variable, counts: np.ndarray) -> np.ndarray:
    """(states, terms), scaled so that each term's effect has a standard normal prior. A trend comes first."""
    if not has_trend(variable):
        return _indicators(counts, _LABEL)
    valued = counts.size - (variable.states[-1] is None)
    own = counts[:valued] + 1e-3 * (counts.sum() + 1) / valued
    powers = orthonormal(normal_scores(own)[:, None] ** np.arange(1, len(_POWERS) + 1), own).clip(-6, 6)
    terms = np.zeros((counts.size, powers.shape[1] + counts.size - valued))
    terms[:valued, : powers.shape[1]] = powers * _POWERS[: powers.shape[1]]
    terms[valued:, -1] = _POWERS[0]
    return np.hstack([terms, _indicators(counts, _ROUGHNESS)])


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    logits = logits - logits.max(axis=0)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))


def _minimise(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int) -> np.ndarray:
    """Limited-memory BFGS from zero, for a convex loss whose curvature is near the identity."""
    point, history = np.zeros(size), list[tuple[np.ndarray, np.ndarray, float]]()
    value, slope = loss(point)
    for _ in range(_STEPS):
        direction, parts = -slope, []
        for step, change, overlap in reversed(history):
            parts.append(step @ direction / overlap)
            direction = direction - parts[-1] * change
        direction = direction * (history[-1][2] / (history[-1][1] @ history[-1][1]) if history else 1.0)
        for (step, change, overlap), part in zip(history, reversed(parts)):
            direction = direction + (part - change @ direction / overlap) * step
        if -slope @ direction < _TOLERANCE:
            break
        while (trial := loss(point + direction))[0] > value + 1e-4 * slope @ direction + 1e-12 * abs(value):
            direction = direction / 3
        if (overlap := direction @ (trial[1] - slope)) > 0:
            history = [*history[1 - _MEMORY :], (direction, trial[1] - slope, overlap)]
        point, (value, slope) = point + direction, trial
    return point


def _fit_logit(design: np.ndarray, counts: np.ndarray, child: np.ndarray) -> np.ndarray:
    """From (terms, conditions) and (states, conditions): the (states, terms) that give logits. Term 0 is constant."""
    sizes, totals = counts.sum(axis=0), counts.sum(axis=1) + 1 / len(counts)
    shares = totals / totals.sum()
    # At the start the curvature is a Kronecker product, which these two rotations make diagonal.
    across, right = np.linalg.eigh((design * sizes) @ design.T)
    down, left = np.linalg.eigh(child.T @ (np.diag(shares) - np.outer(shares, shares)) @ child)
    scale = 1 / np.sqrt(1 + np.outer(down.clip(0), across.clip(0)))
    turned, child, offset = right.T @ design, child @ left, np.log(shares)[:, None]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        effects = point.reshape(scale.shape) * scale
        logs = _log_softmax(offset + (child @ effects) @ turned)
        slope = child.T @ ((np.exp(logs) * sizes - counts) @ turned.T) + effects
        return float(np.vdot(effects, effects) / 2 - np.vdot(counts, logs)), (slope * scale).ravel()

    effects = child @ (_minimise(loss, scale.size).reshape(scale.shape) * scale) @ right.T
    effects[:, 0] += offset[:, 0] / _CONSTANT
    return np.asarray(effects)


def _best_blend(counts: np.ndarray, smooth: np.ndarray) -> float:
    """The imagined rows that the logit is worth at each joint state of the conditions."""
    filled = np.nonzero(counts > 1e-2)
    own, sizes = counts[filled], counts.sum(axis=0)[filled[1]]
    one, blends = np.minimum(own, 1), _BLENDS[:, None]
    worth = np.log((own - one + blends * smooth[filled]) / (sizes - one + blends)) @ own
    return float(_BLENDS[::-1][worth[::-1].argmax()])


@dataclass(frozen=True, eq=False)
class Additive:
    variables: Sequence[Variable]

    def _design(self, parents: Sequence[int], table: np.ndarray, terms: dict[int, np.ndarray]) -> np.ndarray:
        states = np.indices(table.shape[:-1]).reshape(len(parents), -1)
        rows = [terms[parent].T.take(own, axis=1) for parent, own in zip(parents, states)]
        ordered = [has_trend(self.variables[parent]) for parent in parents]
        trends = [each[:1] / _POWERS[0] for each, trend in zip(rows, ordered) if trend]
        rows += [_PRODUCT * a * b for a, b in combinations(trends, 2)]
        if len(labels := np.flatnonzero(~np.array(ordered))) > 1:
            joint = np.ravel_multi_index(tuple(states[labels]), [table.shape[label] for label in labels])
            rows.append(
                _indicators(np.bincount(joint, table.sum(axis=-1).ravel()), _JOINT_LABELS).T.take(joint, axis=1)
            )
        return np.vstack([np.full(states.shape[1], _CONSTANT), *rows])

    def _log_conditional(self, family: Sequence[int], table: np.ndarray, terms: dict[int, np.ndarray]) -> np.ndarray:
        counts = np.ascontiguousarray(table.reshape(-1, table.shape[-1]).T)
        sizes, states = counts.sum(axis=0), len(counts)
        smooth, blend = np.full(counts.shape, 1 / states), 1.0
        if len(family) > 1 and states > 1:
            used = np.argsort(-sizes, kind="stable")[: min(_MOST_CONDITIONS, max((sizes > 1e-2).sum(), 1))]
            design, seen = self._design(family[:-1], table, terms), counts.take(used, axis=1)
            smooth = np.exp(_log_softmax(_fit_logit(design.take(used, axis=1), seen, terms[family[-1]]) @ design))
            floor = _FLOOR / (sizes.sum() + 1)
            smooth = (1 - floor) * smooth + floor / states
            blend = _best_blend(seen, smooth.take(used, axis=1))
        return np.asarray(np.log((counts + blend * smooth) / (sizes + blend)).T.reshape(table.shape))

    def __call__(self, cards: tuple[int, ...], tree: JunctionForest, counts: np.ndarray) -> Forest:
        forest, terms = FlatPrior(1.0)(cards, tree, counts), {}
        trending = [any(has_trend(self.variables[each]) for each in clique) for clique in tree.cliques]
        wanted = [index for index, clique in enumerate(tree.cliques) if trending[index] and len(clique) > 1]
        for vertex in {vertex for index in wanted for vertex in tree.cliques[index]}:
            home = tree.homes[vertex]
            table = np.moveaxis(forest.part(counts, home), tree.cliques[home].index(vertex), 0)
            terms[vertex] = _terms(self.variables[vertex], table.reshape(cards[vertex], -1).sum(axis=1))

        def fit_clique(index: int) -> None:
            clique, table, out = tree.cliques[index], forest.part(counts, index), forest.part(forest.log_table, index)
            out[...] = 0
            for child in range(len(tree.separators[index]), len(clique)):
                later = tuple(range(child + 1, len(clique)))
                out += np.expand_dims(self._log_conditional(clique[: child + 1], table.sum(axis=later), terms), later)

        parallel_map(fit_clique, wanted)
        return forest
