from pathlib import Path

import cliquewise as cw
from cliquewise.api.outputs import report_writer
from cliquewise.cli.common import AsJson, Memory, ModelPath, ResultOutput, TablePath, Threads, print_result
from cliquewise.cli.table_flags import SurveyFlags


def check(
    model: ModelPath,
    data: TablePath,
    /,
    *,
    pairs: int = 10,
    rows: int = 10,
    weights: str | None = None,
    output: ResultOutput = None,
    report: Path | None = None,
    as_json: AsJson = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    reading: SurveyFlags | None = None,
) -> None:
    """List the pairs and the rows on which a model and a table disagree most.

    Parameters
    ----------
    pairs
        How many pairs to list. With 0, --output gets the rows in their place.
    rows
        How many rows to list.
    weights
        A column of counts.
    report
        Also write the model's report, with these results, such as report.html.
    """
    write_report = report_writer(report)
    network, options = cw.load(model, memory_limit=memory_limit), (reading or SurveyFlags()).options()
    result = cw.check(network, data, pairs=pairs, rows=rows, weights=weights, threads=threads, **options)
    print_result(result, result.pairs or result.rows, output, as_json)
    if write_report:
        write_report(network, result)
