import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import GivenTexts, Memory, ModelPath, split_names
from cliquewise.runtime.extras import require
from cliquewise.runtime.files import replacing
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def sql(
    model: ModelPath,
    database: str | None = None,
    /,
    *,
    dialect: str | None = None,
    name: str = "cliquewise",
    replace: bool = False,
    query: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    given: GivenTexts = None,
    table: str | None = None,
    predict: str | None = None,
    probabilities: bool = False,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    memory_limit: Memory = None,
) -> None:
    """Store a model in a database, and write plain SQL that answers from it.

    Parameters
    ----------
    database
        The URL of the database that gets the model's tables.
    dialect
        In place of a database: sqlite, duckdb or postgres. The output then starts with a script that makes the tables.
    name
        The start of the tables' names.
    replace
        Replace tables of those names.
    query
        Write the posterior of these variables.
    table
        Write the log-likelihood of each row of this table, view or SELECT statement.
    predict
        With --table, write the prediction of this variable in place of the log-likelihood.
    probabilities
        With --predict, add the probability of every state.
    output
        A file for the SQL; standard output by default.
    """
    require("sqlglot", "Writing SQL", "cliquewise[sql]")
    from cliquewise.api.sql import exporting
    from cliquewise.api.typed_evidence import parse_given

    flags = {"given": given, "query": query, "predict": predict, "table": table, "probabilities": probabilities}
    for flag, needed in (("given", "query"), ("predict", "table"), ("probabilities", "predict")):
        if flags[flag] and not flags[needed]:
            raise cw.CliquewiseError(f"--{flag} goes with --{needed}.")
    network = cw.load(model, memory_limit=memory_limit)
    with (
        replacing(output) if output else nullcontext() as scratch,
        exporting(network, database, name, replace, dialect) as stored,
    ):
        selects = [stored.query(split_names(network, query), parse_given(network, given))] if query else []
        if table and predict:
            selects.append(stored.predict(table, predict, probabilities=probabilities))
        elif table:
            selects.append(stored.log_likelihood(table))
        text = ("" if database else stored.script()) + "".join(f"{each};\n" for each in selects)
        if scratch:
            scratch.write_text(text, "utf-8", newline="")
    if database:
        announce(f"The model is in the tables {printable(name)}_model, _states, _cliques and _cells.")
    if not output:
        sys.stdout.write("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)
