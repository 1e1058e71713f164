"""Cells of several answers, for rows that are only tallied. Each distinct cell stands for the rows that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from cliquewise.errors import no_notices
from cliquewise.model.variable import Variable
from cliquewise.tables.column import Tally
from cliquewise.tables.forms import Answers, as_in_learning, with_answers_apart
from cliquewise.tables.table import Table, named_table


def _distinct_cells(tally: Tally, others: Sequence[str] = ()) -> Table:
    """A table with a row for each value of the tally. The other names are there so that none is taken twice."""
    blank = pl.repeat(None, len(tally.values), eager=True)
    return named_table(pl.DataFrame({**dict.fromkeys(others, blank), tally.name: tally.values}))


def answer_tallies(
    names: Sequence[str], tallies: Mapping[str, Tally], multiple: Mapping[str, str]
) -> tuple[dict[str, Tally], Answers]:
    """A tally for each answer in the columns that `multiple` names, and where each came from."""
    found: dict[str, Tally] = {}
    answers: Answers = {}
    for name, separator in multiple.items():
        table, new = with_answers_apart(_distinct_cells(tallies[name], [*names, *answers]), {name: separator})
        columns = table.columns([table.names.index(each) for each in new])
        for each, column in zip(new, columns):
            found[each] = column.occurring().tally(each, tallies[name].counts, False)
        answers |= new
    return found, answers


def with_answers(table: Table, variables: Sequence[Variable]) -> Table:
    """The table with a column for each variable that is an answer. Its rows of captions are gone already."""
    answers = [
        replace(each, spelling=replace(each.spelling, captions=None)) for each in variables if each.spelling.answer
    ]
    with no_notices():  # an answer that was left out is no news
        return as_in_learning(table, answers)


def answer_cells(tally: Tally, variable: Variable) -> pl.Series:
    """Whether each value of the tally holds the answer that the variable stands for."""
    return with_answers(_distinct_cells(tally), [variable]).native.to_series(-1)
