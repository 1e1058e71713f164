"""What the training rows say about each link."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinkEffect:
    """A link's partial correlation given the neighbours of either end, and its test. None where rows are too few.

    A model of format version 2 has no `correlation`, and its effects are given the ends' common neighbours only.
    """

    link: tuple[str, str]
    effect: float | None
    low: float | None  # of the 95% interval, which is left out where the test finds a dependence that is no trend
    high: float | None
    p_value: float | None
    correlation: float | None = None  # on the scale of the effect, and given nothing
    signed: bool = True  # False where an end has no order: the effect is then a size, from 0 to 1
