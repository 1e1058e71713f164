"""A model inside a database, as users hold it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.api.model import Model
from cliquewise.api.queries import applying
from cliquewise.errors import CliquewiseError, listing
from cliquewise.export.sql.encoding import ColumnCoder
from cliquewise.export.sql.statements import RowQuestion, posterior
from cliquewise.export.sql.storage import Storage
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.unseen import unseen_log_shares
from cliquewise.model.names import OneOrMany
from cliquewise.model.variable import Variable
from cliquewise.runtime.options import choice
from cliquewise.tables.case_reading import match_names
from cliquewise.tables.databases.engines import DIALECTS, Database, open_database, sql_text
from cliquewise.tables.databases.relation import Relation, find_relation, name_relation
from cliquewise.tables.databases.syntax import compared_name, kept_name


def _refuse_merged(names: Sequence[str], dialect: str) -> None:
    counts = Counter(compared_name(name, dialect) for name in names)
    if merged := [name for name in names if counts[compared_name(name, dialect)] > 1]:
        reason = "keeps only the first 63 bytes of a name" if dialect == "postgres" else "ignores the case of names"
        raise CliquewiseError(
            f"The database {reason}, so it cannot tell the columns {listing(merged)} apart. "
            "Learn the model from columns with other names."
        )


def _coders(relation: Relation, variables: Sequence[Variable], expected: Collection[str]) -> list[ColumnCoder]:
    """One for each variable that has a column, though the database may have cut its name."""
    dialect = relation.dialect
    columns = list(relation.kinds)
    answers = defaultdict(list)  # the variables that are read from each column of several answers
    for at, variable in enumerate(variables):
        answer = variable.spelling.answer
        if answer and answer[0] in columns and variable.name not in columns:
            answers[answer[0]].append(at)
    coders = [
        ColumnCoder(at, variables[at], relation, column, [variables[each] for each in members])
        for column, members in answers.items()
        for at in members
    ]
    others = sorted(set(range(len(variables))) - {coder.position for coder in coders})
    kept = [replace(variables[at], name=kept_name(variables[at].name, dialect)) for at in others]
    if dialect == "postgres":
        _refuse_merged([variables[at].name for at, cut in zip(others, kept) if cut.name in columns], dialect)
    if coders and not any(variable.name in columns for variable in kept):
        return coders
    matched = match_names(columns, kept, expected).items()
    return coders + [
        ColumnCoder(others[at], variables[others[at]], relation, columns[column]) for at, column in matched
    ]


class SQLModel:
    """What `MarkovNetwork.to_sql` returns. Each method gives the text of SQL that runs with no Python present."""

    def __init__(self, model: CompiledModel, connection: Any, dialect: str, name: str, replace: bool) -> None:
        self._model = model
        self._connection = connection
        self._dialect = dialect
        self._replace = replace
        self._storage = Storage(name, model.variables, model.network.whole.forest)

    def script(self) -> str:
        """The statements that create and fill the model's tables, in one transaction."""
        statements = self._storage.statements(self._dialect, self._replace)
        return "".join(f"{sql_text(statement, self._dialect)};\n" for statement in statements)

    def query(self, variables: OneOrMany, given: Given = None) -> str:
        """A SELECT of the posterior of one variable or several: a row for each state that is possible."""
        if not (targets := self._model.names.positions(variables)):
            raise CliquewiseError("Name at least one variable.")
        asked = applying(self._model, targets, given)
        with evidence_from(self._model, given, asked) as evidence:
            self._model.engine.log_evidence(evidence)  # impossible evidence is named now
        statement = posterior(self._storage, self._dialect, targets, asked, evidence.likelihoods)
        return sql_text(statement, self._dialect, pretty=True)

    def log_likelihood(self, table: str | tuple[str, ...]) -> str:
        """A SELECT of each row of a table, view or query, with ln P(row). Gaps are summed out."""
        statement = self._about_rows(table, None).log_likelihood(partial(unseen_log_shares, self._model))
        return self._text(statement, table)

    def predict(self, table: str | tuple[str, ...], target: str, *, probabilities: bool = False) -> str:
        """A SELECT of each row with the target's likeliest state and its probability, or those of all states."""
        position = self._model.names.position(target)
        return self._text(self._about_rows(table, position).prediction(position, probabilities), table)

    def _text(self, statement: Any, table: str | tuple[str, ...]) -> str:
        """Indenting would change a string of several lines in the user's own query."""
        return sql_text(statement, self._dialect, pretty="\n" not in table)

    def _opened(self) -> AbstractContextManager[Database | None]:
        return nullcontext() if self._connection is None else open_database(self._connection)

    def _about_rows(self, table: Any, hidden: int | None) -> RowQuestion:
        variables = self._model.variables
        with self._opened() as database:
            if database is None:  # any type of column can be read by way of its text
                _refuse_merged([variable.name for variable in variables], self._dialect)
                names = (kept_name(variable.name, self._dialect) for variable in variables)
                kinds = dict.fromkeys(names, "any" if self._dialect == "sqlite" else "text")
                relation = replace(name_relation(table, self._dialect, None), kinds=kinds)
            else:
                relation = find_relation(table, database)
            left_out = {column.name for column in self._model.record.columns if not column.states}
            expected = left_out if hidden is None else {*left_out, variables[hidden].name}
            coders = [coder for coder in _coders(relation, variables, expected) if coder.position != hidden]
            coders = [coder.having_seen(database) for coder in coders] if database else coders
        return RowQuestion(self._storage, relation, coders, hidden)


@contextmanager
def exporting(network: Model, connection: Any, name: str, replace: bool, dialect: str | None) -> Iterator[SQLModel]:
    """Store the model if there is a connection. An error inside the block takes it out again."""
    model = network._model
    if (connection is None) == (dialect is None):
        raise CliquewiseError(f"Give either a database, or a dialect to write a script for: {', '.join(DIALECTS)}.")
    if connection is None:
        yield SQLModel(model, None, choice("dialect", dialect, DIALECTS), name, replace)
        return
    with open_database(connection, writable=True) as database:
        stored = SQLModel(model, database.connection, database.dialect, name, replace)
        stored._storage.store(database, replace)
        yield stored
    stored._connection = connection  # one that was opened from a URL is closed by now
