import cliquewise as cw
from cliquewise.cli.common import AsJson, Raw, TableOutput, TablePath, print_table
from cliquewise.cli.search_flags import DifferencesFlags, given_options
from cliquewise.cli.table_flags import TableFlags


def differences(
    data: TablePath,
    /,
    by: str,
    *,
    level: float = 0.05,
    output: TableOutput = None,
    raw: Raw = False,
    as_json: AsJson = False,
    search: DifferencesFlags | None = None,
    table_flags: TableFlags | None = None,
) -> None:
    """List the links that differ between groups, with each group's partial correlation.

    Parameters
    ----------
    by
        The column that holds the groups.
    level
        List the links whose corrected p-value is below this; with 1, all that were tried.
    """
    options = {**given_options(search), **(table_flags or TableFlags()).options()}
    print_table(cw.differences(data, by, level=level, **options), output, raw, as_json)
