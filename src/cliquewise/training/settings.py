"""The options of `learn`: those that every method shares, and those that a learner or a score declares."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.runtime.options import Option, Options, at_least, choice, option, positive_number, whole_number
from cliquewise.scoring.scores import ADDITIVE, EBIC, HIERARCHICAL, SCORES, Entropy, Predictive, Score
from cliquewise.search.learners import LEARNERS, Auto, Learner

if TYPE_CHECKING:
    from cliquewise.data.dataset import Dataset


def _check_smoothing(name: str, value: Any) -> object:
    if isinstance(value, str):
        return choice(name, value, (HIERARCHICAL, ADDITIVE))
    return positive_number(name, value, or_zero=True)


def _check_validation(name: str, value: Any) -> object:
    return isinstance(value, Real) and positive_number(f"{name}, as a share of the rows,", value, below=1)


def _check_arrows(name: str, value: Any) -> None:
    if not (value is None or isinstance(value, bool)):
        raise CliquewiseError(f"{name} is True or False. To give arrows, use required, or fit(data, arrows=pairs).")


@dataclass(frozen=True, eq=False)
class Settings(Options):
    treewidth: int | None = option(
        "Search for the best chordal graph in which no clique has more than one variable over this.",
        typed=int,
        check=at_least(0),
    )
    method: str = option(
        "A search for the best chordal graph. By default any graph is found, unless an option asks for a chordal one.",
        Auto.name,
        choices=LEARNERS,
    )
    score: str | None = option(
        "Of a chordal graph: by default ebic for rows, and entropy for an exact distribution.", choices=SCORES
    )
    time_limit: float | None = option(
        "Seconds for the whole call. Annealing uses all of them; other searches may end sooner.",
        typed=float,
        check=positive_number,
    )
    seed: int | None = option(
        "Without a time limit, the same table and seed give the same model on any number of threads.",
        0,
        typed=int,
        check=lambda name, value: value is None or whole_number(name, value, 0),
    )
    validation: Any = option(
        "A table, or a share of the rows such as 0.2, on which to choose penalty, smoothing and width for prediction.",
        typed="number or text",
        check=_check_validation,
    )
    smoothing: float | str | None = option(
        "The size of the flat prior, hierarchical or additive. By default the score decides.",
        typed="number or text",
        check=_check_smoothing,
    )
    sample_size: float | None = option(
        "The number of rows that probabilities stand for.", typed=float, check=positive_number
    )
    arrows: bool = option("Learn a network with arrows: a Bayesian network.", False, typed=bool, check=_check_arrows)
    tiers: Any = option(
        "With arrows: groups of names, earliest first. No arrow points to an earlier group.", typed="groups"
    )
    required: Any = option("Pairs of names that must be linked; with arrows, from parent to child.", typed="links")
    forbidden: Any = option("Pairs of names that must not be linked; with arrows, only that way.", typed="links")
    start: Any = option("A model to search from; in Python, also a list of links or cliques.", typed="model")
    certify: bool = option("Also prove how close the model is to the best possible.", False, typed=bool)
    bootstrap: int | None = option(
        "Learn again on this many resamples, and record how often each link is found.", typed=int, check=at_least(0)
    )
    samples: int | None = option(
        "Learn from this many rows drawn from a model, not from its exact marginals.", typed=int, check=at_least(1)
    )
    max_cells: int = option("The largest table that a clique may have.", 100_000, typed=int, check=at_least(1))
    memory_limit: MemoryLimit = option("Such as 500MB; half the machine's memory by default.", typed=str)
    threads: int | None = option("How many cores to use; all by default.", typed=int)
    specific: Mapping[str, Any] = field(default_factory=dict)  # the options of the learner and of the score

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From keywords, which may be those of a learner or of a score too."""
        shared = {name: options.pop(name) for name in cls.declared() if name in options}
        return cls(**shared, specific={name: value for name, value in options.items() if _is_given(value)})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tiers is not None and not self.arrows:
            raise CliquewiseError("tiers says which way arrows may point, so it needs arrows=True (--arrows).")
        if self.arrows and self.asks_for_chordal:
            raise CliquewiseError(f"{self._chordal_options[0]} is for a chordal graph, so it does not go with arrows.")
        learner = self.learner
        score = self.named_score
        shared = [name for name in ("start", "validation") if _is_given(getattr(self, name))]
        for name in [*self.specific, *shared]:
            scores = _taking(name, SCORES)
            if scores and score and score.name not in scores:
                raise CliquewiseError(f"{name} goes with score={scores[0]!r}, not with {score.name!r}.")
            learners = _taking(name, LEARNERS)
            if learners and learner.name not in learners:
                raise CliquewiseError(f"method={self.method!r} takes no {name}; it goes with {', '.join(learners)}.")
        if score and not score.decomposable and (learner.needs_decomposable or self.certify):
            methods = ", ".join(name for name, each in LEARNERS.items() if not each.needs_decomposable)
            raise CliquewiseError(
                "The G-test judges one link at a time and gives no score to a whole graph, so it has no certificate "
                f"and works only with these methods: {methods}."
            )
        if _is_given(self.validation) and not isinstance(score, Predictive):
            raise CliquewiseError("validation tunes score='predictive', so leave out score, threshold and alpha.")

    def _options_of(self, kind: type[Options]) -> dict[str, Any]:
        return {name: self.specific[name] for name in kind.declared() if name in self.specific}

    def _score(self, kind: type[Score]) -> Score:
        options = self._options_of(kind)
        if self.smoothing is not None:
            options["smoothing"] = self.smoothing
        return kind(**options)

    @property
    def _chordal_options(self) -> list[str]:
        shared = ("treewidth", "score", "validation", "certify", "start")
        given = [name for name in shared if _is_given(getattr(self, name))]
        return [*given, *self.specific, *["method"] * (self.method != Auto.name)]

    @property
    def asks_for_chordal(self) -> bool:
        """Whether any option is given that belongs to the papers' problem, the best chordal graph."""
        return bool(self._chordal_options)

    @cached_property
    def learner(self) -> Learner:
        """The learner that `method` names, with its options."""
        return LEARNERS[self.method](**self._options_of(LEARNERS[self.method]))

    @cached_property
    def named_score(self) -> Score | None:
        """The score that was asked for, by name or by an option."""
        if self.score:
            return self._score(SCORES[self.score])
        for kind in reversed(SCORES.values()):
            if self._options_of(kind):
                return self._score(kind)
        return self._score(Predictive) if _is_given(self.validation) else None

    def score_for(self, dataset: Dataset) -> Score:
        """The score that was asked for; or else the extended BIC for a sample, and entropy where there is none."""
        if self.named_score:
            return self.named_score
        return self._score(Entropy if dataset.rows is None else EBIC)


def _shared(name: str) -> Any:
    declared = Settings.declared()[name]
    return field(default=declared.default, metadata={"option": declared})


@dataclass(frozen=True, eq=False)
class MixtureSettings(Options):
    classes: int | None = option(
        "For a mixture: fit one latent class model with so many classes, to be read as segments.",
        typed=int,
        check=at_least(1),
    )
    treewidth: int | None = _shared("treewidth")
    time_limit: float | None = _shared("time_limit")
    seed: int | None = _shared("seed")
    memory_limit: MemoryLimit = _shared("memory_limit")
    threads: int | None = _shared("threads")


def _is_given(value: Any) -> bool:
    return value is not None and value is not False


def _taking(name: str, registry: Mapping[str, type[Options]]) -> list[str]:
    return [key for key, kind in registry.items() if name in (*kind.declared(), *getattr(kind, "takes", ()))]


def search_options(without: Collection[str] = ()) -> dict[str, Option]:
    """All that `learn` takes, besides the options for reading a table."""
    kinds: list[type[Options]] = [Settings, *SCORES.values(), *LEARNERS.values()]
    return {name: each for kind in kinds for name, each in kind.declared().items() if name not in without}
