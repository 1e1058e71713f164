"""A mixture: a hidden class, and in each class a junction forest on the labels and a normal law on the numbers.

A number is a normal score, by its `Scale`. In the forest it stands as its kind: an ordinary value, one of the values
that many rows share, or the state of gaps. A few labels, the shifters, also move the numbers' means. In a wide
table others do so as covariates: each state has a value, which joins the scores in the normal law. That law is used
only for the scores given the covariates, since the forest gives the labels their chances.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.model.bins import Bins

ORDINARY = 0


@dataclass(frozen=True, eq=False)
class Scale:
    """A rising, broken line from a number's ordinary values to normal scores.

    Past an end it goes on as a logarithm, so that a far value is rare without swamping the rest of its row.
    """

    values: np.ndarray
    scores: np.ndarray
    atoms: np.ndarray  # the shared values, ascending
    gap_state: bool
    bins: Bins

    @property
    def kinds(self) -> int:
        return 1 + self.atoms.size + self.gap_state

    @cached_property
    def tail_lengths(self) -> np.ndarray:
        """For the low end and the high one, how far the values go in the last unit of score before it."""
        inner = np.interp(self.scores[[0, -1]] + [1, -1], self.scores, self.values)
        return np.asarray(np.maximum(np.abs(self.values[[0, -1]] - inner), np.diff(self.values).min()))

    def scored(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the logarithm of the line's slope there. The slope itself may be past what a float holds."""
        inside = np.clip(points, self.values[0], self.values[-1])
        piece = np.clip(np.searchsorted(self.values, inside, "right") - 1, 0, self.values.size - 2)
        widths = np.diff(self.values)
        rises = np.diff(self.scores)
        scores = self.scores[piece] + (inside - self.values[piece]) / widths[piece] * rises[piece]
        log_slopes = (np.log(rises) - np.log(widths))[piece]

        lengths = self.tail_lengths[np.asarray(points > inside, int)]
        with np.errstate(over="ignore"):
            log_reaches = np.log(lengths + np.abs(points - inside))
        scores = scores + np.sign(points - inside) * (log_reaches - np.log(lengths))
        return scores, np.where(points == inside, log_slopes, -log_reaches)

    def valued(self, scores: np.ndarray) -> np.ndarray:
        """Back again, but never past the ends."""
        return np.asarray(np.interp(scores, self.scores, self.values).clip(self.bins.lows[0], self.bins.highs[-1]))

    def on_grid(self, points: np.ndarray) -> np.ndarray:
        """Ordinary values, at the column's own step."""
        ends = self.bins.rounded(self.values[[0, -1]] + np.array([0.01, -0.01]) * (self.bins.grain or self.bins.step))
        return np.asarray(self.bins.rounded(points).clip(*ends))

    def borders(self, points: np.ndarray, above: bool = False) -> np.ndarray:
        """The scores just below these values, or just above. What lies past an end counts as at that end."""
        if grain := self.bins.grain or self.bins.step:
            points = (np.floor(points / grain + 1e-7) + 0.5 if above else np.ceil(points / grain - 1e-7) - 0.5) * grain
        slack = 1e-6 * (grain or 0.0)
        scores = np.where(points <= self.values[0] + slack, -np.inf, self.scored(points)[0])
        return np.where(points >= self.values[-1] - slack, np.inf, scores)

    @cached_property
    def bin_borders(self) -> np.ndarray:
        return np.array([-np.inf, *self.borders(np.array(self.bins.cuts)), np.inf])

    @cached_property
    def bins_of_kinds(self) -> np.ndarray:
        """For each kind but the ordinary one, its state."""
        return np.array([0, *np.searchsorted(self.bins.cuts, self.atoms, "right"), len(self.bins)])

    def kinds_of(self, points: np.ndarray) -> np.ndarray:
        """For points that are known."""
        kinds = np.zeros(points.size, np.int32)
        for kind, atom in enumerate(self.atoms.tolist(), 1):
            kinds[points == atom] = kind
        return kinds


@dataclass(frozen=True, eq=False)
class Run:
    """Classes that share one forest. Each array has the classes on its last axis, and is kept in single precision."""

    tree: JunctionForest
    weights: np.ndarray  # in proportion to the classes' shares of the whole mixture
    tables: np.ndarray  # for each of the tree's families in turn, P(child | parents), the child's state fastest
    means: np.ndarray  # (terms, normals): a constant, and then what each state of each shifter adds
    roots: np.ndarray  # (normals, normals): the lower Cholesky factor of their precision

    @property
    def classes(self) -> int:
        return int(self.weights.size)

    @property
    def size(self) -> int:
        return int(self.tables.size + self.means.size + self.roots.size)


@dataclass(frozen=True)
class Setting:
    """How one run is fitted. Each shrinkage is in imagined rows."""

    classes: int
    width: int
    states: float = 8.0  # of how much commoner a state is in a class
    tables: float = 64.0  # of how a class's conditionals differ beyond that
    numbers: float = 8.0  # of a class's covariance and shifts
    rounds: int = 16  # of EM; 0 for as many as it takes
    apart: bool = False  # the numbers are independent within a class


@dataclass(frozen=True)
class MixtureFit:
    """How a mixture was learned. Likelihoods are in nats a row."""

    setting: Setting
    log_likelihood: float | None = None  # of the training rows, for one latent class model
    parameters: int | None = None  # the same
    sampled_from: int | None = None  # the rows of a table that was too large to hold
    rows: float | None = None  # that it learned from, whatever a survey's weights make them worth
    known: tuple[float, ...] = ()  # for each variable, the share of those rows that have it
    omissions: tuple[str, ...] = ()  # what a limit of time, memory or size cost, as sentences for the summary


@dataclass(frozen=True, eq=False)
class Classes:
    cards: tuple[int, ...]  # of the variables, a number's being its bins
    scales: Mapping[int, Scale]  # by position, ascending
    shifters: tuple[int, ...]
    runs: tuple[Run, ...] = ()
    fit: MixtureFit = MixtureFit(Setting(1, 0))
    covariates: Mapping[int, np.ndarray] = field(default_factory=dict)  # by position, ascending: each level's value

    @property
    def normals(self) -> int:
        """The columns of the normal law: the numbers, and then the covariates."""
        return len(self.scales) + len(self.covariates)

    @cached_property
    def levels(self) -> np.ndarray:
        """Each variable's states in the forests."""
        return np.array([self.scales[at].kinds if at in self.scales else card for at, card in enumerate(self.cards)])

    @cached_property
    def first_terms(self) -> np.ndarray:
        """Each shifter's first term of the means, and then the number of terms."""
        return np.cumsum([1, *self.levels[list(self.shifters)]]).astype(np.int64)
