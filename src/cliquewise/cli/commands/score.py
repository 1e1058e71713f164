from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TablePath, Threads, print_json, writes_text
from cliquewise.cli.table_flags import ReadFlags


def score(
    model: ModelPath,
    data: TablePath,
    /,
    *,
    weights: str | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
) -> None:
    """Print the log-likelihood of a table. Empty cells are summed out.

    Parameters
    ----------
    weights
        A column of counts.
    output
        Also write the table, with each row's log-likelihood, to this file.
    """
    import numpy as np

    from cliquewise.api import cases
    from cliquewise.runtime.threads import thread_limit
    from cliquewise.tables.frames.write import write_table

    compiled, as_text = cw.load(model, memory_limit=memory_limit)._model, writes_text(output, False)
    with thread_limit(threads):
        table = cases.read(compiled, data, (reading or ReadFlags()).options())
        logs = cases.log_likelihood(compiled, table)
    counts = table.weights(weights)
    counts = np.ones(logs.size) if counts is None else counts
    rows, total = float(counts.sum()), float(logs[counts > 0] @ counts[counts > 0])
    mean = total / rows if rows else float("nan")
    if output:
        write_table(table.beside({"log-likelihood": logs}, exact_text=as_text), output, raw)
    if as_json:
        impossible = int(np.isinf(logs[counts > 0]).sum())
        print_json({"rows": rows, "log_likelihood": total, "mean_log_likelihood": mean, "impossible_rows": impossible})
    else:
        print(f"Log-likelihood {total:,.2f} over {rows:,.0f} rows: {mean:.4f} nats a row")
