"""Everything that a saved model holds."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cliquewise.model.columns import ColumnReport
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.model.mixture import Classes
from cliquewise.model.sections import Sections
from cliquewise.model.variable import Variable

Link = tuple[str, str]


@dataclass(frozen=True)
class Step:
    """One step of the trace. Adding a link drops the claim that its ends are independent given the separator."""

    links: tuple[Link, ...]
    separator: tuple[str, ...]  # empty when several links are added at once
    entropy: float  # of the model after the step, in nats a row
    removed: bool = False


@dataclass(frozen=True)
class Stage:
    """One learner's turn, and the score that it reached."""

    name: str
    score: float


@dataclass(frozen=True)
class Windmill:
    farm: tuple[tuple[str, ...], ...]  # each placed variable's path from its root
    farm_gain: float
    lp_value: float
    guarantee: float | None  # the share of the best gain that one rounding keeps in expectation; None if withdrawn
    conditions: str


@dataclass(frozen=True)
class Divergence:
    """How far a model is from the model that it was learned from."""

    kl: float  # in nats
    i_map: bool  # certified: every independence that the model states holds in the source
    standard_error: float | None = None  # set when `kl` is estimated from samples


@dataclass(frozen=True)
class Search:
    """How a structure was found. Scores are in nats; larger is better."""

    method: str
    score_name: str
    score: float
    gain: float  # over the graph with no links
    empty_entropy: float
    steps: tuple[Step, ...] = field(default=(), repr=False)
    stages: tuple[Stage, ...] = ()
    upper_bound: float | None = None  # on the gain of any graph within the limits
    optimal: bool = False
    interactions: tuple[tuple[str, str, str], ...] = ()
    arcs: tuple[Link, ...] = ()
    windmill: Windmill | None = None
    divergence: Divergence | None = None
    choices: dict[str, int | float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class LinkFrequency:
    link: Link
    frequency: float
    in_model: bool


@dataclass(frozen=True)
class Stability:
    """How often each link was found in resampled rows, most often first."""

    rounds: int
    links: tuple[LinkFrequency, ...]


@dataclass(frozen=True)
class Caveats:
    """What a reader should know before taking the graph at its word."""

    link_cost: float  # in nats for the whole sample: the least that a link of one parameter had to gain
    parameter_cost: float
    trends: bool = False
    chance_links: float = 0.0  # how many pairs of unrelated columns would be expected to gain that much
    crowded_out: tuple[Link, ...] = ()  # links that only `max_cells` kept out


@dataclass(frozen=True)
class LinkEffect:
    """From the rows, given the link's common neighbours. None where there is no direction, or too few rows."""

    link: Link
    effect: float | None
    low: float | None
    high: float | None
    p_value: float | None


@dataclass(frozen=True)
class Assessment:
    """What the training rows say about the model."""

    effects: tuple[LinkEffect, ...] = ()
    pairs_checked: int = 0
    pairs_off: int = 0  # whose tables in the data are further from the model's than chance allows
    seen: tuple[float, ...] = ()  # the share of the rows that has each variable; empty for a plain, whole table
    state_rows: tuple[tuple[float, ...], ...] = ()  # in a survey, the effective size for each state's proportion
    degrees: int = 0  # of freedom, in a survey


class Deferred:
    """An assessment that is made when it is first wanted, so that a quick search stays quick. It holds the rows."""

    def __init__(self, work: Callable[[], Assessment] | Assessment) -> None:
        self._work = work

    def __call__(self) -> Assessment:
        work = self._work
        self._work = done = work if isinstance(work, Assessment) else work()
        return done

    def __reduce__(self) -> tuple[type, tuple[Assessment]]:
        return Deferred, (self(),)


@dataclass(frozen=True, eq=False)
class Smoothing:
    """How the tables were made from the counts, so that they can be made again with more."""

    kind: str  # "flat", "hierarchical" or "additive"
    size: float  # of the flat prior, or the scale of the interactions
    counts: np.ndarray | None = None  # of the cliques, where the tables do not give them back


@dataclass(frozen=True, eq=False)
class ModelRecord:
    variables: tuple[Variable, ...]
    distribution: Forest | FactorSet | Classes | Sections
    search: Search | None = None
    stability: Stability | None = None
    columns: tuple[ColumnReport, ...] = ()
    rows: float | None = None  # the sample size, if there was a sample
    library: str = "polars"
    caveats: Caveats | None = None
    assess: Deferred | None = None
    smoothing: Smoothing | None = None

    @property
    def assessment(self) -> Assessment | None:
        return self.assess() if self.assess else None
