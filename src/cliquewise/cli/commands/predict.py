import cliquewise as cw
from cliquewise.api.outputs import writes_text
from cliquewise.cli.basket_flags import BasketFlags
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TableOutput, TablePath, Threads, print_blocks
from cliquewise.cli.table_flags import ReadFlags
from cliquewise.runtime.threads import thread_limit


def predict(
    model: ModelPath,
    data: TablePath,
    /,
    target: str,
    *,
    output: TableOutput = None,
    probabilities: bool = False,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
    basket_flags: BasketFlags | None = None,
) -> None:
    """Add to each row the most likely state of one column, given the row's other cells, and its probability.

    Parameters
    ----------
    target
        The variable to predict.
    probabilities
        Also add the probability of every state.
    """
    from cliquewise.api.annotated import with_predictions

    loaded = cw.load(model, memory_limit=memory_limit)
    as_text = writes_text(output, as_json)
    data, options = (basket_flags or BasketFlags()).resolve(data, (reading or ReadFlags()).options())
    with thread_limit(threads):
        blocks = with_predictions(loaded, data, target, options, probabilities=probabilities, exact_text=as_text)
        print_blocks(blocks, output, raw, as_json)
