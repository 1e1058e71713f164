from pathlib import Path

import cliquewise as cw
from cliquewise.cli.common import AsJson, ResultOutput, TablePath, print_result
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def audit(
    real: TablePath,
    synthetic: TablePath,
    /,
    held_out: str | None = None,
    *,
    target: str | None = None,
    output: ResultOutput = None,
    report: Path | None = None,
    as_json: AsJson = False,
    table_flags: TableFlags | None = None,
) -> None:
    """Set synthetic rows, from any tool, beside the real ones. It is no guarantee of privacy.

    Parameters
    ----------
    held_out
        A table of real rows that the synthesiser never saw.
    target
        The column that a model is trained to predict; by default the last.
    report
        Also write a page with the plots, such as audit.html.
    """
    result = cw.audit(real, synthetic, held_out, target=target, **(table_flags or TableFlags()).options())
    print_result(result, [{"column": each.name, "distance": each.distance} for each in result.columns], output, as_json)
    if report:
        result.draw(report)
        announce(f"Wrote {printable(report)}: open it in a browser.")
