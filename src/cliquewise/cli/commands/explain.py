from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import writes_text
from cliquewise.cli.basket_flags import BasketFlags
from cliquewise.cli.common import AsJson, Memory, ModelPath, Raw, TableOutput, TablePath, Threads, print_blocks
from cliquewise.cli.table_flags import ReadFlags
from cliquewise.runtime.threads import thread_limit


def explain(
    model: ModelPath,
    data: TablePath,
    /,
    target: str,
    *,
    state: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    row: int | None = None,
    plot: Path | None = None,
    output: TableOutput = None,
    samples: int | None = None,
    seed: int = 0,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: ReadFlags | None = None,
    basket_flags: BasketFlags | None = None,
) -> None:
    """Add to each row its answer about one column, and each other cell's Shapley part in that answer.

    Parameters
    ----------
    target
        The variable whose answer is explained: a number's mean, or a label's log-odds.
    state
        The label whose log-odds are explained. By default the second of two, or else each row's likeliest.
    row
        Explain only this row, counting from 1.
    plot
        Also draw the parts, such as why.svg: a waterfall for one row, and a swarm for a table.
    samples
        How many subsets of each row's cells to try. By default all, up to 11 cells, and else as many as it takes.
    seed
        Picks those subsets.
    """
    from cliquewise.api.annotated import with_explanations

    loaded = cw.load(model, memory_limit=memory_limit)
    as_text = writes_text(output, as_json)
    data, options = (basket_flags or BasketFlags()).resolve(data, (reading or ReadFlags()).options())
    with thread_limit(threads):
        blocks = with_explanations(
            loaded,
            data,
            target,
            options,
            state=state,
            samples=samples,
            seed=seed,
            row=row,
            plot=plot,
            exact_text=as_text,
        )
        print_blocks(blocks, output, raw, as_json)
