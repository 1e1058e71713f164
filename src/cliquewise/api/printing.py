"""The text of what a command lists, beyond the summary that a model prints as."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cliquewise.api.distribution import Distribution
from cliquewise.api.links import link_frame
from cliquewise.api.network import MarkovNetwork
from cliquewise.api.outputs import write_frame, write_rows
from cliquewise.errors import CliquewiseError
from cliquewise.export.report.bars import bar_chart
from cliquewise.export.report.effects import hidden_dependence
from cliquewise.export.report.layout import aligned_rows, counted
from cliquewise.export.report.link_lists import link_table_lines
from cliquewise.model.columns import ColumnReport
from cliquewise.runtime.text import printable


def print_columns(columns: Sequence[ColumnReport], rows: int) -> None:
    """Print what was done to each column of a table of so many rows."""
    lines = [("column", "kind", "states", "gaps", "treatment")]
    for column in columns:
        states = f"{column.states:,}" if column.states else "-"
        treatment = column.treatment or ("constant" if column.states == 1 else "labels kept")
        lines.append((printable(column.name, 40), column.kind, states, f"{column.gaps:,}", printable(treatment)))
    used = sum(column.states > 0 for column in columns)
    print(f"{counted(rows, 'row')}; {used:,} of {len(columns):,} columns go into the model.\n")
    print(*aligned_rows(lines, right=(2, 3), indent=""), sep="\n")


def print_dry_run(source: Any, options: Any, memory_limit: str | None) -> None:
    """How each column would be treated, before any search."""
    from cliquewise.training.remote import describe_columns

    print_columns(*describe_columns(source, options, memory_limit))


def independence_caveat(network: MarkovNetwork) -> str:
    """A paragraph on the dependence that the graph may hide; empty if there is none to tell of."""
    return textwrap.fill(hidden_dependence(network._model.record), 100)


def print_details(network: MarkovNetwork, title: object, *, steps: bool, links: bool, columns: bool) -> None:
    """Print the lists that are asked for. `title` names the model in an error."""
    from cliquewise.export.report.stability import stability_sections
    from cliquewise.export.report.summary import steps_table

    if steps:
        if network.search is None:
            raise CliquewiseError(f"{title} has no steps: its structure was given, not learned.")
        print(steps_table(network.search))
    if links:
        print(*link_table_lines(network._model, link_frame(network._model, "polars").to_dicts()), sep="\n")
        for section in stability_sections(network.stability) if network.stability else ():
            print("", section.text(most_rows=None), sep="\n")
    if columns:
        print_columns(network.columns, round(network._model.record.rows or 0))


def write_details(network: MarkovNetwork, output: Path, *, steps: bool, columns: bool) -> None:
    """The links or a mixture's profiles, unless the steps or the columns are asked for."""
    if steps and network.search:
        trace = network.search.steps
        rows = [
            {"link": link, "given": step.separator, "removed": step.removed, "entropy": step.entropy}
            for step in trace
            for link in step.links
        ]
        write_rows(rows, output)
    elif columns:
        write_rows(network.columns, output)
    elif hasattr(network, "profiles"):
        write_frame(network.profiles(), output, raw=False)
    else:
        write_frame(link_frame(network._model, "polars"), output, raw=False)


def print_pairs(pairs: dict[str, Any]) -> None:
    """Print each name and its value on a line, in two columns."""
    print(*aligned_rows([[printable(key), printable(value)] for key, value in pairs.items()], indent=""), sep="\n")


def posterior_chart(posterior: Distribution, prior: np.ndarray | None) -> str:
    """A bar chart in text, beside the prior if there is one."""
    return bar_chart(posterior._variables, posterior.table, prior, posterior._ends)
