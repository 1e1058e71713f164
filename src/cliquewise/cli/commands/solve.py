from functools import cache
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
    from cliquewise.export.formats.uai_answers import mar_distance, mar_text, pr_distance, pr_text, read_evidence

    for path in (output, against):
        if path and path.suffix.upper() not in (".PR", ".MAR"):
            raise cw.CliquewiseError(f"Cannot tell which answer {path} is for: end its name in .MAR or .PR.")
    network = cw.load(model, memory_limit=memory_limit)
    given = read_evidence(evidence, network._model.variables) if evidence else {}
    mass = cache(lambda: network.log_partition + network.log_evidence(given))
    posteriors = cache(lambda: [posterior.table for posterior in network.marginals(given).values()])
    answers = {".PR": lambda: pr_text(mass()), ".MAR": lambda: mar_text(posteriors())}
    if against and against.suffix.upper() == ".PR":
        print(f"Difference in log10 of the mass: {pr_distance(against, mass()):.3g}")
    elif against:
        print(f"Largest difference in a probability: {mar_distance(against, posteriors()):.3g}")
    if output:
        with replacing(output) as scratch:
            scratch.write_text(answers[output.suffix.upper()]())
    elif not against:
        print(*(answer() for answer in answers.values()), sep="", end="")
