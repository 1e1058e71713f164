"""Everything that a saved model holds."""

from dataclasses import dataclass, field

from cliquewise.model.assessment import Assessment, Deferred, Smoothing
from cliquewise.model.columns import ColumnReport
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.model.graph import LearnedArrows, LinkGraph
from cliquewise.model.mixture import Classes
from cliquewise.model.privacy import Privacy
from cliquewise.model.sections import Sections
from cliquewise.model.variable import Variable

Link = tuple[str, str]
# The method and the score of the default search.
SAMPLER = "sampler"
LIKELIHOOD = "likelihood"
# The same of the search for arrows.
ORDERS = "orders"
QNML = "qnml"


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
    omissions: tuple[str, ...] = ()  # sentences on what the search had to leave out


@dataclass(frozen=True)
class LinkFrequency:
    link: Link
    frequency: float
    in_model: bool
    # With arrows, the shares of all the rounds that had it from its first end to its second, and the other way.
    forward: float | None = None
    backward: float | None = None


@dataclass(frozen=True)
class CentralityStability:
    """How the variables' centralities varied over random halves of the rows."""

    standard_errors: tuple[tuple[float, ...], ...]  # of strength, expected influence and predictability
    strength_agreement: float  # 95% of the halves' strengths correlate with the whole table's at least so well


@dataclass(frozen=True)
class Stability:
    """How often each link was found in resampled rows, most often first."""

    rounds: int
    links: tuple[LinkFrequency, ...]
    centrality: CentralityStability | None = None


@dataclass(frozen=True)
class Caveats:
    """What a reader should know before taking the graph at its word."""

    link_cost: float  # in nats for the whole sample: the least that a link of one parameter had to gain
    parameter_cost: float
    trends: bool = False
    chance_links: float = 0.0  # how many pairs of unrelated columns would be expected to gain that much
    crowded_out: tuple[Link, ...] = ()  # links that only `max_cells` kept out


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
    graph: LinkGraph | None = None  # None where the graph is the distribution's own
    learned_arrows: LearnedArrows | None = None
    privacy: Privacy | None = None  # whatever mixes in other rows must drop it

    @property
    def assessment(self) -> Assessment | None:
        return self.assess() if self.assess else None
