"""What one pass over a whole table finds, and the variables that follow from it by the rules for any table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.ranks import ranked
from cliquewise.data.remote import RemoteSource
from cliquewise.data.weights import is_distribution
from cliquewise.errors import CliquewiseError, TooLargeError, listing
from cliquewise.model.columns import ColumnReport
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.tables.column import Tally
from cliquewise.tables.forms import Answers, remembering
from cliquewise.tables.options import TableOptions, role_columns
from cliquewise.tables.remote.answers import answer_tallies
from cliquewise.tables.remote.crossings import finest
from cliquewise.tables.remote.joining import joined_series
from cliquewise.tables.remote.sampling import Sampler, needed_columns
from cliquewise.tables.schema.decide import Decision
from cliquewise.tables.schema.matching import value_points
from cliquewise.tables.schema.values import Values
from cliquewise.tables.table import Table
from cliquewise.tables.training import (
    check_not_empty,
    choose_columns,
    column_reports,
    for_answers,
    kept_variables,
    training_codes,
)
from cliquewise.tables.weighting import role_position

_BYTES_A_VALUE = 100  # at the peak of merging tallies and cutting bins
_VALUES_ALWAYS_ALLOWED = 1_000_000


@dataclass(frozen=True)
class Summary:
    """Of some rows. The tallies hold sums of raw weights, and list only values that occur or are declared."""

    tallies: tuple[Tally, ...]
    rows: int
    mass: float  # the sum of the weights
    weighty_rows: int  # whose weight is not zero
    fractional: bool  # some weight is not whole

    @property
    def exact(self) -> bool:
        """Whether the weights are probabilities. One row alone has no weights, or makes no difference."""
        return self.rows > 1 and bool(is_distribution(np.array([self.mass])))

    @property
    def repeats(self) -> bool:
        """Whether each row stands for a whole number of rows."""
        return not (self.exact or self.fractional)

    @property
    def size(self) -> int:
        return sum(len(tally.values) for tally in self.tallies)


@dataclass(frozen=True)
class Census:
    variables: tuple[Variable, ...]
    columns: tuple[ColumnReport, ...]
    rows: int
    mass: float
    exact: bool  # the weights are probabilities
    ranked: tuple[Variable, ...] = ()  # the variables, with numbers as levels of rank
    fine: tuple[Variable, ...] = ()  # where there are gaps: with levels so narrow that they show a threshold

    @property
    def cards(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)

    @property
    def gapped(self) -> list[str]:
        """The variables that have gaps and no state for them."""
        gaps = {column.name for column in self.columns if column.gaps}
        return [each.name for each in self.variables if each.name in gaps and each.missing_state is None]


class RemoteTable(ABC):
    """Rows that can be fetched, or else tallied and counted where they are."""

    library = "polars"
    may_fit = False  # the census may show that the codes fit in memory
    has_parts = False  # which work can be sent to, as a `ChunkedTable` has
    where: str  # reads like "in the database"
    remedy: str  # how to have the rows in memory instead

    def __init__(self, options: TableOptions, budget: int) -> None:
        self.options = options
        self.budget = budget
        self.most_values = max(budget // _BYTES_A_VALUE, _VALUES_ALWAYS_ALLOWED)
        self.answers: Answers = {}  # those that the census finds

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """Of all the columns."""

    @property
    @abstractmethod
    def row_count(self) -> int: ...

    @abstractmethod
    def prefers_fetching(self) -> bool:
        """Whether a search should fetch the rows, and not count them where they are."""

    @abstractmethod
    def fetch(self, sampler: Sampler | None) -> tuple[Table, np.ndarray]:
        """The rows that the sampler keeps, or all if they fit; and their positions. Unneeded columns are blank."""

    @abstractmethod
    def census(self) -> Census:
        """The variables, from one pass over the rows."""

    @abstractmethod
    def source(self, census: Census, unit: float) -> RemoteSource:
        """The counts of a table without gaps. Each unit of weight counts `unit`."""

    @abstractmethod
    def decide(self, tallies: Sequence[Tally], summary: Summary) -> list[Decision]:
        """What `decide_columns` gives, with such evidence on codes as these rows can offer."""

    def in_memory(self, census: Census) -> EncodedTable | None:
        """The codes of all rows, if they fit."""
        return None

    @cached_property
    def needed(self) -> list[str]:
        """The columns whose cells are read."""
        check_not_empty(self.names, 1)
        for name, role in role_columns(self.options).items():
            role_position(self.names, name, role)
        if "multiple" in self.options:  # the other options may name answers, which are not known yet
            choose_columns(self.names, {"multiple": self.options["multiple"]})
        else:
            choose_columns(self.names, self.options)
        return needed_columns(self.names, self.options)

    @property
    def width(self) -> int:
        return len(self.needed)

    @cached_property
    def tallied(self) -> list[str]:
        """The columns whose values decide the variables."""
        roles = role_columns(self.options)
        return [name for name in self.needed if name not in roles]

    def require_room(self, bytes_a_cell: int) -> None:
        size = self.row_count * self.width * bytes_a_cell
        require_memory(size, self.budget, "Fetching this table", "Give fewer rows or columns.")

    def require_named_weights(self) -> None:
        if not isinstance(self.options.get("weights", ""), str):
            raise CliquewiseError(f"For rows that stay {self.where}, weights must be the name of a column.")

    def settle(self, summary: Summary, first_part: Table | None = None) -> Census:
        """The census, by the rules for a table in memory. A file's first part has its titles and captions."""
        check_not_empty(self.names, summary.rows)
        if not 0 < summary.mass < np.inf:
            raise CliquewiseError("The weights must not all be zero, and must have a finite sum.")
        scale = 1.0 if summary.repeats else summary.weighty_rows / summary.mass
        by_name = {
            tally.name: replace(tally, counts=tally.counts * scale, rows=None if summary.repeats else tally.rows)
            for tally in summary.tallies
        }

        split, answers = answer_tallies(self.names, by_name, self.options.get("multiple", {}))
        self.answers = answers
        by_name |= split
        names = (*self.names, *answers)
        tallies = [by_name[names[at]] for at in choose_columns(names, for_answers(self.options, answers))]

        decisions = self.decide(tallies, summary)
        facts = first_part or Table(None, self.library, names)
        variables = tuple(remembering(each, facts, answers) for each in kept_variables(decisions, self.options))
        kept = [(decision.values, tally) for decision, tally in zip(decisions, tallies) if decision.variable]
        finer = tuple(_ranked(variable, values, tally) for variable, (values, tally) in zip(variables, kept))
        reports = column_reports(names, decisions, self.options)
        census = Census(variables, reports, summary.rows, summary.mass, summary.exact, finer)
        if not census.gapped:
            return census
        fine = tuple(_finest(variable, values, tally) for variable, (values, tally) in zip(variables, kept))
        return replace(census, fine=fine)


def _ranked(variable: Variable, values: Values, tally: Tally) -> Variable:
    if variable.bins is None:
        return variable
    return ranked(
        variable, np.bincount(training_codes(values, variable, np.uint16), tally.counts, len(variable.states))
    )


def _finest(variable: Variable, values: Values, tally: Tally) -> Variable:
    if variable.bins is None:
        return variable
    points = value_points(values, variable, variable.spelling.decimal, variable.spelling.dayfirst)
    return finest(variable, points, tally.counts)


def bad_weights(name: str) -> CliquewiseError:
    return CliquewiseError(f"The weights in {name!r} must be finite numbers that are not negative, and have no gaps.")


def too_many_values(names: Sequence[str], most: int) -> TooLargeError:
    return TooLargeError(
        f"The columns have over {most:,} distinct values between them, which is more than memory_limit has room for. "
        f"Most are in {listing(names, 3)}. Leave such columns out with exclude, round them, or raise memory_limit."
    )


def merge_summaries(parts: Sequence[Summary], most_values: int) -> Summary:
    parts = [part for part in parts if part.rows] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    merged = Summary(
        tuple(_merge_tallies(tallies) for tallies in zip(*(part.tallies for part in parts))),
        sum(part.rows for part in parts),
        sum(part.mass for part in parts),
        sum(part.weighty_rows for part in parts),
        any(part.fractional for part in parts),
    )
    if merged.size > most_values:
        sizes = {tally.name: len(tally.values) for tally in merged.tallies}
        raise too_many_values([name for name in sizes if 2 * sizes[name] >= max(sizes.values())], most_values)
    return merged


def _merge_tallies(parts: Sequence[Tally]) -> Tally:
    filled = [part for part in parts if part.values.null_count() < len(part.values)] or parts
    values = joined_series([part.values for part in parts])
    counts = np.concatenate([part.counts for part in parts])
    declared = all(part.declared for part in filled)
    untyped = all(part.untyped for part in filled)
    levels = filled[0].values.drop_nulls()
    ordered = all(part.ordered and part.values.drop_nulls().equals(levels) for part in filled)
    rows = None if parts[0].rows is None else np.concatenate([part.rows for part in parts if part.rows is not None])
    return compact(Tally(parts[0].name, values, counts, declared, untyped, ordered, filled[0].origin, rows))


def compact(tally: Tally) -> Tally:
    """Each value once, in the order of its first appearance."""
    if tally.values.n_unique() == len(tally.values):
        return tally
    frame = pl.DataFrame({"value": tally.values, "count": tally.counts})
    if tally.rows is not None:
        frame = frame.with_columns(rows=tally.rows)
    sums = frame.group_by("value", maintain_order=True).sum()
    rows = None if tally.rows is None else sums["rows"].to_numpy()
    return replace(tally, values=sums["value"], counts=sums["count"].to_numpy(), rows=rows)
