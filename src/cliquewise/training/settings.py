"""The options of `learn`, checked and with their defaults worked out."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.runtime.options import choice, positive_number, whole_number

METHODS = ("auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato")
SCORES = ("bic", "aic", "bdeu", "g-test", "entropy", "predictive")
ROUNDINGS = ("mixed", "undamped", "damped", "labelled", "labelled-ilp")
HIERARCHICAL = "hierarchical"

_STEPWISE = ("auto", "greedy", "chow-liu", "kutato")
_METHODS_OF = {
    "lookahead": ("auto", "greedy", "anneal"),
    "prune": ("auto", "greedy", "anneal"),
    "start": ("auto", "greedy", "anneal", "ilp"),
    "order": ("kutato",),
    "rounding": ("windmill",),
    "validation": ("auto", "greedy", "anneal", "chow-liu"),
}


def check_smoothing(smoothing: Any) -> None:
    if isinstance(smoothing, str):
        choice("smoothing", smoothing, (HIERARCHICAL,))
    elif smoothing is not None:
        positive_number("smoothing", smoothing, or_zero=True)


@dataclass(frozen=True, eq=False)
class Settings:
    """`learn` describes each."""

    treewidth: int | None = None
    method: str = "auto"
    score: str | None = None
    threshold: float | None = None
    alpha: float | None = None
    lookahead: int | None = None
    prune: bool = False
    time_limit: float | None = None
    seed: int | None = 0
    validation: Any = None
    smoothing: float | str | None = None
    sample_size: float | None = None
    required: Any = None
    forbidden: Any = None
    start: Any = None
    order: Any = None
    rounding: str | None = None
    certify: bool = False
    bootstrap: int | None = None
    samples: int | None = None
    max_cells: int = 100_000
    memory_limit: MemoryLimit = None

    def __post_init__(self) -> None:
        self._check_values()
        self._check_combinations()

    def _given(self, option: str) -> bool:
        return getattr(self, option) is not None and getattr(self, option) is not False

    def _check_values(self) -> None:
        choice("method", self.method, METHODS)
        whole_number("max_cells", self.max_cells, 1)
        check_smoothing(self.smoothing)
        for option, known in (("score", SCORES), ("rounding", ROUNDINGS)):
            if self._given(option):
                choice(option, getattr(self, option), known)
        for option, least in (("treewidth", 0), ("lookahead", 1), ("seed", 0), ("bootstrap", 0), ("samples", 1)):
            if getattr(self, option) is not None:
                whole_number(option, getattr(self, option), least)
        for option in ("threshold", "time_limit", "sample_size"):
            if getattr(self, option) is not None:
                positive_number(option, getattr(self, option))
        if self.alpha is not None:
            positive_number("alpha", self.alpha, below=1)
        if isinstance(self.validation, Real):
            positive_number("validation, as a share of the rows,", self.validation, below=1)

    def _check_combinations(self) -> None:
        for option, score in (("threshold", "entropy"), ("alpha", "g-test")):
            if self._given(option) and self.named_score != score:
                raise CliquewiseError(f"{option} goes with score={score!r}, not with {self.named_score!r}.")
        for option, methods in _METHODS_OF.items():
            if self._given(option) and self.method not in methods:
                raise CliquewiseError(f"method={self.method!r} takes no {option}; it goes with {', '.join(methods)}.")
        if self.named_score == "g-test" and (self.method not in _STEPWISE or self.certify):
            raise CliquewiseError(
                "The G-test judges one link at a time and gives no score to a whole graph, so it has no certificate "
                f"and works only with these methods: {', '.join(_STEPWISE)}."
            )
        if self._given("validation") and self.named_score != "predictive":
            raise CliquewiseError("validation tunes score='predictive', so leave out score, threshold and alpha.")

    @property
    def named_score(self) -> str | None:
        """The score that was asked for, by name or by its own option."""
        implied = {"threshold": "entropy", "alpha": "g-test", "validation": "predictive"}
        return self.score or next((score for option, score in implied.items() if self._given(option)), None)

    @property
    def named_smoothing(self) -> float | str | None:
        """The smoothing that was asked for, or that the score is made for."""
        return HIERARCHICAL if self.smoothing is None and self.named_score == "predictive" else self.smoothing
