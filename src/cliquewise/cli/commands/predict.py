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
) -> None:
    """Add to each row the most likely state of one column, given the row's other cells, and its probability.

    Parameters
    ----------
    target
        The variable to predict.
    probabilities
        Also add the probability of every state.
    """
    from cliquewise.api import cases
    from cliquewise.runtime.threads import thread_limit

    compiled, as_text = cw.load(model, memory_limit=memory_limit)._model, writes_text(output, as_json)
    position = compiled.names.position(target)
    variable = compiled.variables[position]
    with thread_limit(threads):
        table = cases.read(compiled, data, (reading or ReadFlags()).options())
        best, chances = cases.predictions(compiled, table, position)
        added = {f"predicted {target}": table.series(variable, best), "probability": chances}
        if probabilities:
            columns = enumerate(cases.probabilities(compiled, table, position).T)
            added |= {f"P({target}={variable.describe(state)})": column for state, column in columns}
    print_table(table.beside(added, exact_text=as_text), output, raw, as_json)
