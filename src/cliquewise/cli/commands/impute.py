import cliquewise as cw
from cliquewise.cli.common import (
    AsJson,
    Memory,
    ModelPath,
    Raw,
    TableOutput,
    TablePath,
    Threads,
    print_table,
    writes_text,
)
from cliquewise.cli.table_flags import ReadFlags


def impute(
    model: ModelPath,
    data: TablePath,
    /,
    *,
    output: TableOutput = None,
    draws: int | None = None,
    seed: int | None = None,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
) -> None:
    """Fill the gaps of each row with their most likely values.

    Parameters
    ----------
    draws
        Fill them with draws instead. More than one gives that many copies of the table, numbered in a last column.
    seed
        Makes the draws repeatable.
    """
    import polars as pl

    from cliquewise.api import cases
    from cliquewise.runtime.threads import thread_limit

    compiled, as_text = cw.load(model, memory_limit=memory_limit)._model, writes_text(output, as_json)
    with thread_limit(threads):
        table = cases.read(compiled, data, (reading or ReadFlags()).options())
        filled = cases.impute(compiled, table, draws, seed, exact_text=as_text)
    if draws == 1:
        filled = filled[0]
    elif draws:
        name = "draw"
        while name in filled[0].columns:
            name += "_"
        copies = [copy.with_columns(pl.lit(number).alias(name)) for number, copy in enumerate(filled, 1)]
        filled = pl.concat(copies, how="vertical_relaxed")
    print_table(filled, output, raw, as_json)
