from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs, report_writer
from cliquewise.cli.common import AsJson, ResultOutput, print_result
from cliquewise.cli.search_flags import SweepFlags, given_options, number_or_text
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def sweep(
    data: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    widths: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    held_out: str = "0.2",
    plot: Path | None = None,
    output: ResultOutput = None,
    report: Path | None = None,
    as_json: AsJson = False,
    search: SweepFlags | None = None,
    table_flags: TableFlags | None = None,
) -> None:
    """Try each width on held-out rows, and recommend one.

    Parameters
    ----------
    data
        A table file.
    widths
        Such as 1 2 3. By default from 0 upward, until wider models stop helping.
    held_out
        A share of the rows, or a file of other rows.
    plot
        Also write the plot, such as widths.svg.
    report
        Also learn from the whole table at the recommended width, and write its report, such as report.html.
    """
    write_report = report_writer(report)
    check_outputs(plot=plot)
    if report and data == "-":
        raise cw.CliquewiseError("--report reads the table a second time, so give a file, not standard input.")
    options = {**given_options(search), **(table_flags or TableFlags()).options()}
    rounds = options.pop("bootstrap", None) if report else None
    result = cw.sweep(data, widths=widths, held_out=number_or_text(held_out), **options)
    print_result(result, result.trials, output, as_json)
    if plot:
        result.draw(plot)
        announce(f"Wrote {printable(plot)}")
    if write_report:
        write_report(cw.learn(data, treewidth=result.recommended, bootstrap=rounds, **options), result)
