from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import AsJson, GivenTexts, Memory, ModelPath, Raw, TableOutput, Threads, print_table


def sample(
    model: ModelPath,
    /,
    rows: Annotated[int, Parameter(name=["--rows", "-n"])] = 10,
    *,
    given: GivenTexts = None,
    seed: int | None = None,
    numbers: Annotated[bool, Parameter(negative="--no-numbers")] = True,
    output: TableOutput = None,
    raw: Raw = False,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
) -> None:
    """Draw synthetic rows, exactly, under any evidence.

    Parameters
    ----------
    rows
        How many.
    seed
        Makes the draws repeatable.
    numbers
        Give numbers and dates as values. With --no-numbers, each is the label of its bin.
    """
    from cliquewise.api.typed_evidence import parse_given

    network = cw.load(model, memory_limit=memory_limit)
    evidence = parse_given(network, given)
    frame = network.sample(rows, evidence, seed=seed, backend="polars", numbers=numbers, threads=threads)
    print_table(frame, output, raw, as_json)
