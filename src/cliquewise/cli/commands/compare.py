from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import report_writer
from cliquewise.cli.common import AsJson, Memory, ModelPath, ResultOutput, Threads, print_result
from cliquewise.cli.table_flags import SurveyFlags


def compare(
    first: ModelPath,
    second: ModelPath,
    data: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    weights: str | None = None,
    output: ResultOutput = None,
    report: Path | None = None,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: SurveyFlags | None = None,
) -> None:
    """Set two models side by side: links gained and lost, and which predicts held-out rows better.

    Parameters
    ----------
    data
        A table of rows that neither model was learned from, or - for standard input.
    weights
        A column of counts.
    report
        Also write the second model's report, with these results, such as report.html.
    """
    write_report = report_writer(report)
    old, new = (cw.load(path, memory_limit=memory_limit) for path in (first, second))
    result = cw.compare(old, new, data, weights=weights, threads=threads, **(reading or SurveyFlags()).options())
    changes = {
        change: [{"link": link, "strength": nats} for link, nats in links.items()]
        for change, links in (("gained", result.gained), ("lost", result.lost))
    }
    rows = [row | {"change": change} for change, own in changes.items() for row in own]
    print_result(result, rows, output, as_json, asdict(result) | changes)
    if write_report:
        write_report(new, result)
