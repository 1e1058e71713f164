"""The flags of differential privacy."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from cliquewise.errors import CliquewiseError


@Parameter(name="*", group="Differential privacy")
@dataclass(kw_only=True)
class PrivacyFlags:
    epsilon: float | None = None
    "Make all that comes out differentially private. Smaller is safer; 1 is usual."

    delta: float | None = None
    "The chance that the guarantee fails; 1e-9 by default."

    bounds: Annotated[list[str] | None, Parameter(negative_iterable=())] = None
    "NAME=LOW,HIGH: a column's public range. Others are found from the budget. The flag may be repeated."

    public_levels: Annotated[bool | None, Parameter(negative=())] = None
    "The levels that the file stores did not come from its rows."

    subject_rows: int | None = None
    "With --subject, the most rows of one subject that are used; 1 by default."

    def options(self) -> dict[str, Any]:
        """Those that were set, as `learn` and `synthesize` take them."""
        options = {name: value for name, value in asdict(self).items() if value is not None}
        if self.bounds:
            options["bounds"] = dict(map(_bounds, self.bounds))
        return options


def _bounds(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.rpartition("=")
    ends = [end.strip() for end in listed.split(",")]
    if not name or len(ends) != 2:
        raise CliquewiseError(f"Write bounds as NAME=LOW,HIGH, such as age=0,110; not {text!r}.")
    return name.strip(), ends
