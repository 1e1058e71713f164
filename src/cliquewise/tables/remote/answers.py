"""Cells of several answers, for rows that are only tallied. Each distinct cell stands for the rows that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from cliquewise.errors import no_notices
from cliquewise.model.spelling import Spelling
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
            column = column.occurring()
            rows = None if tallies[name].rows is None else column.counts(tallies[name].rows)
            found[each] = replace(column.tally(each, tallies[name].counts, False), rows=rows)
        answers |= new
    return found, answers


def answers_among(variables: Sequence[Variable]) -> Answers:
    return {variable.name: variable.spelling.answer for variable in variables if variable.spelling.answer}


def with_answers(table: Table, answers: Answers) -> Table:
    """The table with a column for each of these answers."""
    variables = [Variable(name, (False, True), spelling=Spelling(answer=answer)) for name, answer in answers.items()]
    with no_notices():  # an answer that was left out is no news
        return as_in_learning(table, variables)


def answer_cells(tally: Tally, variable: Variable, answers: Answers) -> pl.Series:
    """Whether each value of the tally holds the answer that the variable stands for."""
    table = with_answers(_distinct_cells(tally), answers)
    return table.native.to_series(table.names.index(variable.name))
