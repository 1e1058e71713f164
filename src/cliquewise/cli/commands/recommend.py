from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import as_polars
from cliquewise.cli.basket_flags import BasketFlags
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TableOutput, TablePath, Threads, print_table
from cliquewise.cli.table_flags import ReadFlags


def recommend(
    model: ModelPath,
    data: TablePath,
    /,
    *,
    top: Annotated[int, Parameter(name=["--top", "-n"])] = 10,
    output: TableOutput = None,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
    basket_flags: BasketFlags | None = None,
) -> None:
    """List the likeliest next items for each basket of a file.

    Parameters
    ----------
    top
        How many for each basket.
    """
    table, _ = (basket_flags or BasketFlags()).resolve(data, (reading or ReadFlags()).options(), always=True)
    found = cw.load(model, memory_limit=memory_limit).recommend(table, top, threads=threads)
    print_table(as_polars(found), output, raw, as_json)
