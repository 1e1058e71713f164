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
    numbers: bool = False,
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
        For binned columns, give a value drawn inside the bin, not the bin's label.
    """
    from cliquewise.api.typed_evidence import parse_given

    network = cw.load(model, memory_limit=memory_limit)
    evidence = parse_given(network, given)
    frame = network.sample(
        rows, evidence, seed=seed, backend="polars", threads=threads, **({"numbers": True} if numbers else {})
    )
    print_table(frame, output, raw, as_json)
