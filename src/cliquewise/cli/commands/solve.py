from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import Memory, ModelPath
from cliquewise.runtime.files import replacing


def solve(
    model: ModelPath,
    /,
    *,
    evidence: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    against: Path | None = None,
    memory_limit: Memory = None,
) -> None:
    """Answer in the formats of the UAI inference competitions.

    Parameters
    ----------
    evidence
        A UAI evidence file, which gives variables and states by position.
    output
        A .MAR file for every posterior, or a .PR file for log10 of the evidence's mass. Both are printed by default.
    against
        Another solver's .MAR or .PR file. Print how far it is from the exact answer.
    """
    from cliquewise.api.uai import Solution

    for path in (output, against):
        if path and path.suffix.upper() not in (".PR", ".MAR"):
            raise cw.CliquewiseError(f"Cannot tell which answer {path} is for: end its name in .MAR or .PR.")
    solution = Solution(cw.load(model, memory_limit=memory_limit), evidence)
    if against:
        print(solution.difference_from(against))
    if output:
        with replacing(output) as scratch:
            scratch.write_text(solution.text(output.suffix.upper()))
    elif not against:
        print(solution.text(".PR"), solution.text(".MAR"), sep="", end="")
