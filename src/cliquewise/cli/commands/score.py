from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import write_frame, writes_text
from cliquewise.cli.basket_flags import BasketFlags
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TablePath, Threads, print_json
from cliquewise.cli.table_flags import ReadFlags
from cliquewise.runtime.threads import thread_limit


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
    basket_flags: BasketFlags | None = None,
) -> None:
    """Print the log-likelihood of a table. Empty cells are summed out.

    Parameters
    ----------
    weights
        A column of counts.
    output
        Also write the table, with each row's log-likelihood, to this file.
    """
    from cliquewise.api.annotated import with_log_likelihoods

    loaded, as_text = cw.load(model, memory_limit=memory_limit), writes_text(output, False)
    data, options = (basket_flags or BasketFlags()).resolve(data, (reading or ReadFlags()).options())
    with thread_limit(threads):
        logs, counts, table = with_log_likelihoods(loaded, data, options, weights=weights, exact_text=as_text)
    rows, total = float(counts.sum()), float(logs[counts > 0] @ counts[counts > 0])
    mean = total / rows if rows else float("nan")
    if output:
        write_frame(table(), output, raw)
    if as_json:
        impossible = int((logs[counts > 0] == float("-inf")).sum())
        print_json({"rows": rows, "log_likelihood": total, "mean_log_likelihood": mean, "impossible_rows": impossible})
    else:
        print(f"Log-likelihood {total:,.2f} over {rows:,.0f} rows: {mean:.4f} nats a row")
