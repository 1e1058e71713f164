from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import write_frames, writes_text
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
    from cliquewise.api.annotated import scores

    loaded = cw.load(model, memory_limit=memory_limit)
    as_text = writes_text(output, False)
    data, options = (basket_flags or BasketFlags()).resolve(data, (reading or ReadFlags()).options())
    rows = 0.0
    total = 0.0
    impossible = 0

    def tables() -> Iterator[Any]:
        nonlocal rows, total, impossible
        for block in scores(loaded, data, options, weights=weights, with_table=bool(output), exact_text=as_text):
            rows += block.rows
            total += block.log_likelihood
            impossible += block.impossible_rows
            yield block.table

    with thread_limit(threads):
        if output:
            write_frames(tables(), output, raw)
        else:
            deque(tables(), maxlen=0)
    mean = total / rows if rows else float("nan")
    if as_json:
        print_json({"rows": rows, "log_likelihood": total, "mean_log_likelihood": mean, "impossible_rows": impossible})
    else:
        print(f"Log-likelihood {total:,.2f} over {rows:,.0f} rows: {mean:.4f} nats a row")
