import cliquewise as cw
from cliquewise.api.outputs import writes_text
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TableOutput, TablePath, Threads, print_blocks
from cliquewise.cli.table_flags import ReadFlags
from cliquewise.runtime.threads import thread_limit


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
    from cliquewise.api.annotated import with_gaps_filled

    loaded = cw.load(model, memory_limit=memory_limit)
    as_text = writes_text(output, as_json)
    options = (reading or ReadFlags()).options()
    with thread_limit(threads):
        blocks = with_gaps_filled(loaded, data, options, draws=draws, seed=seed, exact_text=as_text)
        print_blocks(blocks, output, raw, as_json)
