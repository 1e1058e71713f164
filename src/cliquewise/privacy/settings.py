"""The options of a private call, and the refusal of all that would read the rows for free."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.options import Options, at_least, option, positive_number

_LEAST_EPSILON = 1e-6
_MOST_EPSILON = 1e4  # far past any privacy, and short of where OpenDP's conversion overflows
_MOST_SUBJECT_ROWS = 1_000_000

# Besides those of privacy itself. Any option that is not listed is refused, so a new one is safe until it is judged.
_ALLOWED = frozenset(
    {"seed", "max_cells", "memory_limit", "threads"}
    | {"encoding", "separator", "header", "skip", "sheet", "na", "decimal", "dayfirst"}
    | {"columns", "exclude", "types", "bins", "missing"}
)
_WEIGHTED = "one row could then count for any number"
_REASONS = {
    "weights": _WEIGHTED,
    "survey_weights": _WEIGHTED,
    "multiple": "it would make names of cells",
    "time_limit": "the time that the work takes depends on the rows, and would shape the result",
    "start": "that model has seen rows of its own",
}


def _check_epsilon(name: str, value: Any) -> None:
    if not _LEAST_EPSILON <= positive_number(name, value) <= _MOST_EPSILON:
        raise CliquewiseError(f"{name} must be from {_LEAST_EPSILON:g} to {_MOST_EPSILON:,.0f}, not {value!r}.")


def _check_bounds(name: str, value: Any) -> None:
    pairs = isinstance(value, Mapping) and all(isinstance(each, tuple | list) for each in value.values())
    if not pairs or any(len(each) != 2 for each in value.values()):
        raise CliquewiseError(f"{name} must give columns a lowest and a highest value, as in {{'age': (0, 110)}}.")


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise CliquewiseError(f"{name} must be True or False, not {value!r}.")


@dataclass(frozen=True, eq=False)
class PrivacySettings(Options):
    epsilon: float = option("Make all that comes out differentially private. Smaller is safer; 1 is usual.", None)
    delta: float = option(
        "With epsilon, the chance that the guarantee fails.",
        1e-9,
        check=lambda name, value: positive_number(name, value, below=1),
    )
    bounds: Mapping[str, Any] | None = option(
        "With epsilon, the public lowest and highest values of columns. Others are found from the budget.",
        check=_check_bounds,
    )
    public_levels: bool = option(
        "With epsilon, the levels that the frame or file stores did not come from its rows.", False, check=_check_flag
    )
    subject: str | None = option("With epsilon, the column that says whose row it is: the guarantee is for a subject.")
    subject_rows: int | None = option(
        "With epsilon, the most rows of one subject that are used; 1 by default. Noise grows in proportion.",
        check=at_least(1),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_epsilon("epsilon", self.epsilon)
        if self.subject_rows is not None and self.subject is None:
            raise CliquewiseError("subject_rows goes with subject, the column that says whose row it is.")
        if self.unit > _MOST_SUBJECT_ROWS:
            raise CliquewiseError(f"subject_rows can be {_MOST_SUBJECT_ROWS:,} at most.")

    @property
    def unit(self) -> int:
        """The most rows by which neighbouring tables differ."""
        return int(self.subject_rows or 1)


def privacy_settings(options: Mapping[str, Any]) -> tuple[PrivacySettings | None, dict[str, Any]]:
    """Those of a call with epsilon, or None for any other; and the rest of its options."""
    declared = PrivacySettings.declared()
    given = {name: value for name, value in options.items() if name in declared and value is not None}
    rest = {name: value for name, value in options.items() if name not in declared}
    if "epsilon" in given:
        return PrivacySettings(**given), rest
    for name, value in given.items():
        if value is not False:
            raise CliquewiseError(f"{name} goes with epsilon. Without that, nothing here is differentially private.")
    return None, rest


def refuse_unsafe(options: Mapping[str, Any]) -> None:
    """Refuse each option that is set, and that a private call cannot honour."""
    for name, value in options.items():
        if name not in _ALLOWED and value is not None and value is not False:
            reason = _REASONS.get(name, "a private model is chosen from noisy counts alone, in its own way")
            raise CliquewiseError(f"{name} cannot go with epsilon: {reason}.")
    missing = options.get("missing") or "state"
    if set(missing.values() if isinstance(missing, Mapping) else [missing]) - {"state"}:
        raise CliquewiseError("With epsilon, gaps are a state of their own. Leave missing out.")
