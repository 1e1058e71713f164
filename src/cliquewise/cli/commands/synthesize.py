from typing import Annotated

from cyclopts import Parameter

from cliquewise.api.outputs import writes_text
from cliquewise.cli.common import GivenTexts, Memory, Raw, TableOutput, TablePath, Threads
from cliquewise.cli.privacy_flags import PrivacyFlags
from cliquewise.cli.source_flags import SourceFlags
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.threads import thread_limit


def synthesize(
    data: TablePath,
    /,
    rows: Annotated[int | None, Parameter(name=["--rows", "-n"])] = None,
    *,
    subject: str | None = None,
    rules: Annotated[list[str] | None, Parameter(name=["--rules", "--rule"], consume_multiple=True)] = None,
    given: GivenTexts = None,
    output: TableOutput = None,
    seed: int = 0,
    time_limit: float | None = None,
    raw: Raw = False,
    threads: Threads = None,
    memory_limit: Memory = None,
    privacy_flags: PrivacyFlags | None = None,
    table_flags: TableFlags | None = None,
    source_flags: SourceFlags | None = None,
) -> None:
    """Make a table like this one, with new identifiers and no one's own values.

    Parameters
    ----------
    rows
        How many; by default as many as the table has.
    subject
        The column that says whose row it is, where one person has several. By default it is found, if plain;
        never with --epsilon.
    rules
        SQL that must hold in every row, such as 'departure >= arrival' or 'total = net + tax'.
    seed
        Another seed gives other rows.
    time_limit
        Seconds for learning.
    """
    from cliquewise.api.synthesize import MixtureSettings, Request, synthetic_blocks, write_blocks

    writes_text(output, False)
    request = Request(rows, subject, rules or (), given or [], (privacy_flags or PrivacyFlags()).options())
    settings = MixtureSettings(None, None, time_limit, seed, memory_limit, threads)
    options = (table_flags or TableFlags()).options()
    source = (source_flags or SourceFlags()).resolve(str(data))
    with thread_limit(threads):
        write_blocks(synthetic_blocks(source, request, settings, options, whole=False), output, raw)
