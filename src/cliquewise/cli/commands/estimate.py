import cliquewise as cw
from cliquewise.api.outputs import writes_text
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TableOutput, TablePath, Threads, print_blocks
from cliquewise.cli.table_flags import ReadFlags
from cliquewise.runtime.threads import thread_limit


def estimate(
    model: ModelPath,
    data: TablePath,
    /,
    target: str,
    *,
    output: TableOutput = None,
    interval: float | None = None,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
) -> None:
    """Add to each row the mean of one number or date, given the row's other cells.

    Parameters
    ----------
    target
        The variable to estimate.
    interval
        Also add the ends of a prediction interval that holds this share, such as 0.9.
    """
    from cliquewise.api.annotated import with_estimates

    loaded = cw.load(model, memory_limit=memory_limit)
    as_text = writes_text(output, as_json)
    options = (reading or ReadFlags()).options()
    with thread_limit(threads):
        blocks = with_estimates(loaded, data, target, options, interval=interval, exact_text=as_text)
        print_blocks(blocks, output, raw, as_json)
