"""Count many sets in one statement. Each row is encoded once, and then adds its weight to one cell of each table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from cliquewise.data.remote import RemoteSource
from cliquewise.data.source import Members
from cliquewise.model.forest import table_ends
from cliquewise.runtime.threads import spans
from cliquewise.tables.databases.engines import Database, sql_text
from cliquewise.tables.databases.relation import Relation
from cliquewise.tables.databases.syntax import (
    SELECTS_A_UNION,
    Node,
    by_range,
    call,
    case,
    cell_number,
    common,
    is_null,
    named,
    our_column,
    select,
    union,
    whole,
)
from cliquewise.tables.remote.census import Census
from cliquewise.tables.remote.covering import cover, marginal

_ROWS_A_CELL = 32  # sending a cell back costs about as much as counting this many rows
_FEWEST_CELLS = 16
_MOST_CELLS = 1024
_TABLES_A_STATEMENT = 2_000
_CODES = "_cw_codes"


@dataclass(frozen=True)
class Coding:
    """From a column's keys to its codes: codes[i] from cuts[i - 1] up to cuts[i]."""

    name: str
    cuts: list[Any]
    codes: list[int]
    gap: int | None  # the code of NULL, if the column has any

    def expression(self, relation: Relation) -> Node:
        ranges = by_range(lambda: relation.key(self.name), self.cuts, self.codes, relation.dialect)
        return ranges if self.gap is None else case([(is_null(relation.key(self.name)), whole(self.gap))], ranges)


class SQLSource(RemoteSource):
    def __init__(
        self,
        census: Census,
        unit: float,
        budget: int,
        database: Database,
        relation: Relation,
        codings: Sequence[Coding],
        weight: Callable[[], Node | None],
    ) -> None:
        super().__init__(census.cards, census.mass, unit, budget)
        self._database = database
        self._relation = relation
        self._weight = weight
        self._most_cells = min(max(census.rows // _ROWS_A_CELL, _FEWEST_CELLS), _MOST_CELLS)
        # Written out once, because every statement repeats them.
        self._codes = [sql_text(coding.expression(relation), relation.dialect) for coding in codings]

    def fetch(self, sets: Sequence[Members]) -> np.ndarray:
        cards = self.cards.tolist()
        groups, holders = cover(sets, cards, self._most_cells)
        size = SELECTS_A_UNION if self._relation.dialect == "sqlite" else _TABLES_A_STATEMENT
        tables = [table for start, stop in spans(len(groups), size) for table in self._count(groups[start:stop])]
        return np.concatenate([marginal(tables[at], groups[at], members, cards) for members, at in zip(sets, holders)])

    def _count(self, groups: Sequence[Members]) -> list[np.ndarray]:
        ends = table_ends(self.cards.tolist(), groups)
        cells, weights = self._database.columns(self._statement(groups, ends))
        self.trips = self.trips + 1
        self.bytes_received = self.bytes_received + 16 * len(cells)
        counts = np.zeros(ends[-1])
        counts[cells.to_numpy().astype(np.int64)] = weights.to_numpy()
        return np.split(counts, ends[1:-1])

    def _statement(self, groups: Sequence[Members], ends: np.ndarray) -> Node:
        """The weight in each occupied cell, by its number when the groups' tables lie end to end."""
        relation = self._relation
        cards = self.cards.tolist()
        weight = self._weight()
        used = sorted({member for group in groups for member in group})
        columns = [named(exp.Var(this=self._codes[member]), f"v{member}") for member in used]
        codes = relation.select([*columns, named(whole(1) if weight is None else weight, "w")])
        numbers = [
            cell_number([(our_column(f"v{member}"), cards[member]) for member in group], int(start))
            for group, start in zip(groups, ends)
        ]

        def summed(cell: Node, source: Node | str) -> Node:
            total = exp.Count(this=exp.Star()) if weight is None else exp.Sum(this=our_column("w"))
            return select([named(cell, "cell"), named(total, "n")], source, "c").group_by(whole(1), copy=False)

        if relation.dialect == "sqlite":  # it has no arrays
            query = union([summed(number, _CODES) for number in numbers])
            return relation.statement(query, [common(_CODES, codes, materialized=True)])
        if relation.dialect == "postgres":  # or it would encode a column again for each set that has it
            codes = codes.offset(0, copy=False)
        spread = select([named(call("UNNEST", exp.Array(expressions=numbers)), "cell"), our_column("w")], codes, "r")
        return relation.statement(summed(our_column("cell"), spread))
