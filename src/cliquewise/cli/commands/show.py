import cliquewise as cw
from cliquewise.cli.common import AsJson, Memory, ModelPath
from cliquewise.cli.describing import print_model
from cliquewise.runtime.text import printable


def show(
    model: ModelPath,
    /,
    *,
    steps: bool = False,
    links: bool = False,
    columns: bool = False,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Describe a model.

    Parameters
    ----------
    steps
        Print the trace of the search: each link, the independence that it removed, and the entropy afterwards.
    links
        Print every link with its strength and, after --bootstrap, how often it was found.
    columns
        Print what was done to each column.
    """
    from cliquewise.cli.dry_run import print_columns
    from cliquewise.export.report.layout import aligned_rows
    from cliquewise.export.report.stability import stability_sections
    from cliquewise.export.report.summary import steps_table

    network = cw.load(model, memory_limit=memory_limit)
    if as_json or not (steps or links or columns):
        print_model(network, as_json)
        return
    if steps:
        if network.search is None:
            raise cw.CliquewiseError(f"{model} has no steps: its structure was given, not learned.")
        print(steps_table(network.search))
    if links:
        rows = [[printable(a), printable(b), f"{nats:.4f}"] for (a, b), nats in network.strengths.items()]
        print(*aligned_rows([["link", "", "nats"], *rows], right={2}, indent=""), sep="\n")
        for section in stability_sections(network.stability) if network.stability else ():
            print("", section.text(most_rows=None), sep="\n")
    if columns:
        print_columns(network.columns, round(network._model.record.rows or 0))
