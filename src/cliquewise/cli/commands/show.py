import cliquewise as cw
from cliquewise.cli.common import AsJson, Memory, ModelPath, ResultOutput
from cliquewise.cli.describing import print_model


def show(
    model: ModelPath,
    /,
    *,
    steps: bool = False,
    links: bool = False,
    columns: bool = False,
    output: ResultOutput = None,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Describe a model.

    Parameters
    ----------
    steps
        Print the trace of the search: each link, the independence that it removed, and the entropy afterwards.
    links
        Print every link with its probability, effect and p-value and, after --bootstrap, how often it was found.
    columns
        Print what was done to each column.
    """
    from cliquewise.api.printing import print_details, write_details

    network = cw.load(model, memory_limit=memory_limit)
    if output:
        write_details(network, output, steps=steps, columns=columns)
    elif as_json or not (steps or links or columns):
        print_model(network, as_json)
    else:
        print_details(network, model, steps=steps, links=links, columns=columns)
