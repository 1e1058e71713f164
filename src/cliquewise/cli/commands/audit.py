import sys
from pathlib import Path

import cliquewise as cw
from cliquewise.cli.common import AsJson, ResultOutput, TablePath, Threads, print_result
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable

_FAILED = 3  # an error has the status 1, and by custom a mistyped command has 2


def audit(
    real: TablePath,
    synthetic: TablePath,
    /,
    held_out: str | None = None,
    *,
    subject: str | None = None,
    target: str | None = None,
    output: ResultOutput = None,
    report: Path | None = None,
    as_json: AsJson = False,
    threads: Threads = None,
    table_flags: TableFlags | None = None,
) -> None:
    """Judge whether synthetic rows, from any tool, give away real ones. The exit status is 3 if they do.

    Parameters
    ----------
    held_out
        A table of real rows that the synthesiser never saw.
    subject
        The column that says whose row it is, where one person has several. By default it is found, if plain.
    target
        The column that a model is trained to predict; by default the last.
    report
        Also write a page with the plots, such as audit.html.
    """
    options = (table_flags or TableFlags()).options()
    result = cw.audit(real, synthetic, held_out, subject=subject, target=target, threads=threads, **options)
    print_result(result, [{"column": each.name, "distance": each.distance} for each in result.columns], output, as_json)
    if report:
        result.draw(report)
        announce(f"Wrote {printable(report)}: open it in a browser.")
    if not result.passed:
        sys.stdout.flush()
        sys.exit(_FAILED)
