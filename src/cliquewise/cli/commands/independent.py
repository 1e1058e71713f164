from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.cli.common import AsJson, ModelPath, ResultOutput, print_json, print_result, split_names
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.text import printable


def independent(
    model: ModelPath,
    a: str | None = None,
    b: str | None = None,
    /,
    *,
    given: Annotated[list[str] | None, Parameter(name=["--given", "-g"], consume_multiple=True)] = None,
    data: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    output: ResultOutput = None,
    as_json: AsJson = False,
    table_flags: TableFlags | None = None,
) -> None:
    """Say whether A and B are independent. With A alone, print its Markov blanket; with neither, the independences.

    Parameters
    ----------
    a
        A variable, or several joined by commas.
    b
        The same.
    given
        The variables whose states are known.
    data
        Also test A against B on the rows of this table. MODEL may then be left out.
    """
    from cliquewise.api.diagnostics.evaluation import design_of
    from cliquewise.api.printing import independence_caveat

    options = (table_flags or TableFlags()).options()
    if data is None and (options or output):
        raise cw.CliquewiseError("The flags for a table, and --output, go with --data.")
    if data is not None and a is not None and b is None:
        names = [name for text in given or [] for name in text.split(",")]
        test = cw.independence_test(data, str(model), a, names, **options)
        print_result(test, [test], output, as_json)
        return
    network = cw.load(model)
    known = split_names(network, given)
    if b is None and (known or data):
        raise cw.CliquewiseError(f"--{'given' if known else 'data'} needs two variables to compare, named before it.")
    answer: Any
    if a is None:
        statements = network.independences()
        answer, lines = [asdict(each) for each in statements], [f"{each}." for each in statements]
        lines = lines or ["The model states no independence: every pair is linked."]
    elif b is None:
        blanket = network.markov_blanket(a)
        answer = {"markov_blanket": blanket}
        lines = [f"{a} is independent of all the rest" + (f", given {', '.join(blanket)}." if blanket else ".")]
    else:
        left, right = split_names(network, [a]), split_names(network, [b])
        path = network.connecting_path(left, right, known)
        separator = network.separator(a, b) if path and len(path) > 1 and len(left) == len(right) == 1 else None
        answer = {"independent": path is None, "path": path, "separator": separator}
        condition = f", given {', '.join(known)}" if known else ""
        lines = [f"{'No' if path else 'Yes'}: {a} and {b} are {'not ' if path else ''}independent{condition}."]
        lines += [f"They are connected by {' -- '.join(path)}."] if path else []
        lines += [f"They would be, given {', '.join(separator) or 'nothing'}."] if separator is not None else []
    if not (b and path) and (caveat := independence_caveat(network)):
        lines += [*caveat.splitlines(), *["To test it on the rows, add --data FILE."] * bool(b and not data)]
    if data is not None and a is not None and b is not None:
        test = cw.independence_test(data, a, b, known, **{**design_of(network.columns, options), **options})
        print_result(
            "\n".join([*map(printable, lines), "", str(test)]), [test], output, as_json, answer | {"test": asdict(test)}
        )
    elif as_json:
        print_json(answer)
    else:
        print(*map(printable, lines), sep="\n")
