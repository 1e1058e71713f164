from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import AsJson, GivenTexts, Raw, TableOutput, TablePath, print_table
from cliquewise.cli.table_flags import TableFlags


def tabulate(
    data: TablePath,
    target: str,
    /,
    *,
    by: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    given: GivenTexts = None,
    interval: float = 0.95,
    output: TableOutput = None,
    raw: Raw = False,
    as_json: AsJson = False,
    table_flags: TableFlags | None = None,
) -> None:
    """Give a column's shares, or its mean, by group and with intervals, straight from the rows.

    Parameters
    ----------
    target
        The column to describe.
    by
        The columns that make the groups.
    interval
        The level of the intervals.
    """
    from cliquewise.api.tabulate import typed_given

    names = [name for text in by or [] for name in text.split(",")]
    options = (table_flags or TableFlags()).options()
    print_table(
        cw.tabulate(data, target, names, typed_given(given), interval=interval, **options), output, raw, as_json
    )
