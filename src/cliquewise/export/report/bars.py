"""Probabilities as a small bar chart in text."""

from collections.abc import Sequence

import numpy as np

from cliquewise.export.report.layout import aligned_rows
from cliquewise.model.variable import Variable
from cliquewise.runtime.text import shortened

_BAR_WIDTH = 20
_MOST_ROWS = 40
_NAME_WIDTH = 30


def bar(share: float, width: int = _BAR_WIDTH) -> str:
    whole, eighths = divmod(round(8 * width * share), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def percent(probability: float) -> str:
    """Rounding never makes the possible look impossible, nor the uncertain certain."""
    if 0 < probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= probability < 1 - 1e-12 else f"{probability:.1%}"


def likeliest_cells(table: np.ndarray) -> list[tuple[int, ...]]:
    """As many as a chart has room for, in the table's order."""
    cells = np.sort(np.argsort(-table.ravel(), kind="stable")[:_MOST_ROWS])
    return list(zip(*(axis.tolist() for axis in np.unravel_index(cells, table.shape))))


def bar_chart(
    variables: Sequence[Variable], table: np.ndarray, prior: np.ndarray | None = None, ends: Sequence[np.ndarray] = ()
) -> str:
    columns = {"probability": table} if prior is None else {"posterior": table, "prior": prior}
    names = shortened((each.name for each in variables), _NAME_WIDTH)
    short = [shortened(map(each.describe, range(len(each.states))), _NAME_WIDTH) for each in variables]
    rows = [[*names.values(), *(part for title in columns for part in (title, "")), *["interval"] * bool(ends)]]
    for states in likeliest_cells(table):
        labels = [texts[variable.describe(state)] for texts, variable, state in zip(short, variables, states)]
        rows.append(labels + [show(values[states]) for values in columns.values() for show in (percent, bar)])
        rows[-1] += [" to ".join(percent(end[states]) for end in ends)] * bool(ends)
    lines = aligned_rows(rows, right=range(len(variables), len(rows[0]), 2), indent="")
    if table.size > _MOST_ROWS:
        lines.append(f"and {table.size - _MOST_ROWS:,} less likely states")
    return "\n".join(lines)
