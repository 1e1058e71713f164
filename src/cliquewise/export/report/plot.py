"""A small line plot, as SVG."""

import math
from collections.abc import Sequence

import numpy as np

from cliquewise.export.report.markup import render

# The plot is as narrow as a phone, so that its letters are never shrunk.
_LEFT = 62
_RIGHT = 316
_TOP = 34
_BOTTOM = 194
_MOST_POINTS = 400
_MOST_DOTS = 40


def ticks(low: float, high: float, least_step: float) -> tuple[list[float], int]:
    """Round numbers that cover the range, and the decimals that tell them apart."""
    rough = max((high - low) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    counts = range(first, max(math.ceil(high / step), first + 1) + 1)
    return [count * step for count in counts], max(0, -math.floor(math.log10(step)))


def line_plot(
    xs: Sequence[int], ys: Sequence[float], x_title: str, y_title: str, marked: tuple[int, str] | None = None
) -> str:
    """`marked` is an x to single out, with its label. Points that are not finite are left out."""
    points = [(x, y) for x, y in zip(xs, ys) if math.isfinite(y)]
    points = [points[at] for at in np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).round().astype(int)]
    heights = [y for _, y in points] or [0.0]
    (across, _), (up, decimals) = ticks(min(xs), max(xs), 1), ticks(min(heights), max(heights), 1e-4)

    def place(x: float, y: float) -> tuple[float, float]:
        left = np.interp(x, (across[0], across[-1]), (_LEFT, _RIGHT))
        return round(float(left), 1), round(float(np.interp(y, (up[0], up[-1]), (_BOTTOM, _TOP))), 1)

    return render(
        "plot.svg.jinja",
        points=[place(*point) for point in points],
        dotted=len(points) <= _MOST_DOTS,
        marks=[(*place(x, y), marked[1]) for x, y in points if marked and x == marked[0]],
        x_ticks=[(place(x, 0)[0], f"{x:,.0f}") for x in across],
        y_ticks=[(place(0, y)[1], f"{y:,.{decimals}f}") for y in up],
        x_title=x_title,
        y_title=y_title,
        frame={"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
    )
