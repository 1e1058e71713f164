"""From a database column to its variable's codes, as the library would encode the same cells.

SQL parses plain numbers and dates. For every other spelling the library's own matcher is asked, and the statement
lists its answers: the usual spellings of each label, and any others that the table is found to hold.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from cliquewise.errors import TooLargeError
from cliquewise.export.sql import reading
from cliquewise.export.sql.storage import unobserved_code, unseen_code
from cliquewise.model.spelling import as_text, parse_number
from cliquewise.model.variable import Variable
from cliquewise.tables.case_reading import gap_spellings, match_column
from cliquewise.tables.databases.engines import Database
from cliquewise.tables.databases.relation import Relation
from cliquewise.tables.databases.syntax import (
    MOMENTS,
    NUMERIC,
    Node,
    by_range,
    case,
    common,
    is_null,
    literal,
    named,
    own,
    select,
    whole,
)
from cliquewise.tables.schema.matching import GAP, UNSEEN

_MOST_SPELLINGS = 20_000


def _spellings(label: object) -> Iterable[str]:
    text = as_text(label)
    cases = (text, str(label), text.lower(), text.upper(), text.title(), text.capitalize())
    return (spelling.strip(" ") for spelling in cases if "\0" not in spelling)


def _is_long(label: object) -> bool:
    """Whether a double would merge it with its neighbours."""
    return type(label) is int and abs(label) >= 2**53


def _widened(number: float) -> float:
    """What a fraction becomes that is kept in single precision and then stored as a double, as in SQLite."""
    if isinstance(number, int) or abs(number) >= 2**23:
        return number
    single = np.float32(number)
    return float(single) if float(str(single)) == number else number


@dataclass(frozen=True)
class ColumnCoder:
    position: int
    variable: Variable
    relation: Relation
    column: str
    found: Mapping[str, int] = field(default_factory=dict)  # other spellings in the table, with their states

    @property
    def _kind(self) -> str:
        kind = self.relation.kinds[self.column]
        return "long" if kind == "decimal" and any(map(_is_long, self._labels)) else kind

    @property
    def _labels(self) -> list[Any]:
        labels = [label for label in self.variable.states if label is not None]
        return [*labels, *(alias for alias, _ in self.variable.aliases)]

    @property
    def reads_text(self) -> bool:
        return self._kind not in (*NUMERIC, *(MOMENTS if self.variable.bins else ()))

    @property
    def _reads_numbers(self) -> bool:
        texts_only = self.variable.bins is None and all(isinstance(label, str) for label in self._labels)
        return not (self.reads_text and texts_only)

    def readings(self) -> list[Node]:
        """Each is worked out once a row, and `code` refers to it."""
        column, dialect, bins = self.relation.column(self.column), self.relation.dialect, self.variable.bins
        texts = [named(reading.as_text(column.copy(), dialect), f"t{self.position}")] if self.reads_text else []
        if not self._reads_numbers:
            return texts
        if bins is not None and bins.kind != "number":
            number = reading.as_seconds(column, self._kind, dialect, bins.kind)
        else:
            number = reading.as_number(column, self._kind, dialect, self.variable.spelling.decimal == ",")
        return [*texts, named(number, f"x{self.position}")]

    def _code(self, state: int) -> int:
        if state == GAP:
            missing = self.variable.missing_state
            return unobserved_code(self.variable) if missing is None else missing
        return unseen_code(self.variable) if state == UNSEEN else state

    def _branches(self, column: str, states: Mapping[Any, int]) -> list[tuple[Node, Node]]:
        values = defaultdict(list)
        for value, state in states.items():
            if state != UNSEEN:
                values[self._code(state)].append(literal(value, self.relation.dialect))
        return [(exp.In(this=own(column), expressions=listed), whole(code)) for code, listed in values.items()]

    def _matched(self, cells: Sequence[Any]) -> dict[Any, int]:
        return dict(zip(cells, match_column(self.variable, pl.Series(cells)).tolist())) if cells else {}

    def _text_states(self) -> dict[str, int]:
        gaps = dict.fromkeys(["", *gap_spellings(self.variable, {})], GAP)
        if self.variable.bins is not None:
            return {str(label): self.variable.states.index(label) for label in self._labels} | gaps | dict(self.found)
        labels = [label for label in self._labels if type(label) not in (int, float) or _is_long(label)]
        texts = list(dict.fromkeys(spelling for label in labels for spelling in _spellings(label)))
        return self._matched(texts) | gaps | dict(self.found)

    def _number_states(self) -> dict[int | float, int]:
        def numbers(texts: Iterable[object]) -> list[int | float]:
            parsed = (parse_number(str(text)) for text in texts)
            return [number for number in parsed if number is not None and number == number]

        gaps = dict.fromkeys(numbers(gap_spellings(self.variable, {})), GAP)
        if (bins := self.variable.bins) is not None:
            edges = {_widened(cut): state for state, cut in enumerate(bins.cuts, 1) if _widened(cut) < cut}
            return gaps | edges if bins.kind == "number" else gaps
        # SQLite has no booleans, and keeps them as 0 and 1.
        states = {int(label): at for at, label in enumerate(self.variable.states) if isinstance(label, bool)}
        labels = numbers(label for label in self._labels if not (self.reads_text and _is_long(label)))
        for kind in (int, float):
            states |= self._matched([number for number in labels if type(number) is kind])
        return {_widened(number): state for number, state in states.items()} | states | gaps

    def code(self) -> Node:
        number, bins = f"x{self.position}", self.variable.bins
        otherwise = whole(self._code(UNSEEN))
        if self.reads_text:
            branches = self._branches(f"t{self.position}", self._text_states())
        else:
            branches = [(is_null(own(number)), whole(self._code(GAP)))]
        if self._reads_numbers:
            branches += self._branches(number, self._number_states())
        if bins is not None:
            binned = by_range(lambda: own(number), bins.cuts, range(len(bins)), self.relation.dialect)
            branches.append((exp.Not(this=is_null(own(number))), binned))
        return case(branches, otherwise)

    def having_seen(self, database: Database) -> "ColumnCoder":
        """The same, and also able to read whatever other spellings the column holds now, such as $1,200."""
        if not self.reads_text:
            return self
        readings = common("cw_read", self.relation.select(self.readings()), materialized=True)
        unread = select([own(f"t{self.position}")], "cw_read").distinct(copy=False)
        unread = unread.where(self.code().eq(whole(self._code(UNSEEN))), copy=False)
        rows = database.rows(self.relation.statement(unread.limit(_MOST_SPELLINGS + 1, copy=False), [readings]))
        found = self._matched(sorted(text for (text,) in rows))
        if len(rows) > _MOST_SPELLINGS and (np.array(list(found.values())) != UNSEEN).any():
            raise TooLargeError(
                f"Column {self.column!r} has over {_MOST_SPELLINGS:,} values in a spelling that SQL cannot parse. "
                "Give a query that casts it to its proper type."
            )
        return replace(self, found=found)
