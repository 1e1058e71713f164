"""The exports of form tools: several answers in a cell, and rows of questions below the header."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cliquewise.errors import TooLargeError, notify
from cliquewise.model.spelling import GAP_SPELLINGS, as_text
from cliquewise.model.variable import Variable
from cliquewise.runtime.text import unused_name
from cliquewise.tables.several_answers import split_answers
from cliquewise.tables.table import Table

_MOST_ANSWERS = 1000
Answers = dict[str, tuple[str, ...]]  # for each new column: the column that it came from, the separator, and its answer


def _split(
    table: Table, name: str, separator: str, known: Collection[str] = ()
) -> tuple[list[set[str]], np.ndarray | None]:
    """The answers in each distinct cell, and each row's cell."""
    column = table.columns([table.names.index(name)])[0].occurring()
    texts = ["" if cell is None or cell != cell or cell in GAP_SPELLINGS else as_text(cell) for cell in column.values]
    answers = split_answers(texts, separator, known)
    return [answers[text] for text in texts], column.index


def _with_answers(table: Table, cells: list[set[str]], index: np.ndarray | None, answers: Mapping[str, str]) -> Table:
    """An empty cell leaves every answer unknown."""
    table = table if table.library != "numpy" else replace(table, native=table.to_polars(), library="polars")
    for name, answer in answers.items():
        flags = pl.Series([answer in each if each else None for each in cells], dtype=pl.Boolean)
        flags = flags if index is None else flags.gather(index)
        table = table.with_column(name, flags if table.library == "polars" else np.array(flags.to_list(), object))
    return table


def with_answers_apart(table: Table, multiple: Mapping[str, str]) -> tuple[Table, Answers]:
    found: Answers = {}
    for name, separator in multiple.items():
        cells, index = _split(table, name, separator)
        if len(answers := sorted(set().union(*cells))) > _MOST_ANSWERS:
            raise TooLargeError(
                f"{name!r} has {len(answers):,} answers, and the limit is {_MOST_ANSWERS:,}. Use baskets."
            )
        columns = {unused_name(f"{name}: {answer}", table.names): answer for answer in answers}
        table = _with_answers(table, cells, index, columns)
        found |= {new: (name, separator, answer) for new, answer in columns.items()}
    return table, found


def remembering(variable: Variable, table: Table, answers: Answers) -> Variable:
    """With what a later file of the same kind must be treated to."""
    answer = answers.get(variable.name)
    captions = table.captions.get(answer[0] if answer else variable.name)
    title = table.titles.get(variable.name, "")
    gap_labels = table.gap_labels.get(variable.name)
    if not (answer or captions or title or gap_labels):
        return variable
    spelling = replace(variable.spelling, captions=captions, answer=answer)
    if gap_labels and variable.bins is None and not variable.numeric:
        spelling = replace(spelling, na=(*(spelling.na or ("?",)), *gap_labels))
    return replace(variable, title=title, spelling=spelling)


def _origin(variable: Variable) -> str:
    return variable.spelling.answer[0] if variable.spelling.answer else variable.name


def model_names(variables: Sequence[Variable]) -> frozenset[str]:
    return frozenset(map(_origin, variables))


def _without_captions(table: Table, variables: Sequence[Variable]) -> Table:
    known = {
        _origin(each): each.spelling.captions
        for each in variables
        if each.spelling.captions and _origin(each) in table.names
    }
    if not known or not table.untyped:
        return table
    count, top = 0, table.native.head(2)
    for row in top.iter_rows(named=True):
        alike = [
            str(row[name] or "").strip() == cells[count]
            for name, cells in known.items()
            if cells[count:] and cells[count]
        ]
        if 2 * sum(alike) <= len(alike):
            break
        count += 1
    if count:
        notify(f"Skipped the {count} row{'s' * (count > 1)} below the header that learning skipped too.")
    return replace(table, native=table.native.slice(count))


def as_in_learning(table: Table, variables: Sequence[Variable]) -> Table:
    table, wanted = _without_captions(table, variables), defaultdict[tuple[str, str], dict[str, str]](dict)
    for variable in variables:
        if (answer := variable.spelling.answer) and answer[0] in table.names and variable.name not in table.names:
            wanted[answer[0], answer[1]][variable.name] = answer[2]
    for (name, separator), answers in wanted.items():
        cells, index = _split(table, name, separator, answers.values())
        if new := set().union(*cells) - set(answers.values()):
            notify(f"The model has never seen {len(new):,} of the answers in {name!r}, such as {min(new)!r}.")
        table = _with_answers(table, cells, index, answers)
    return table
