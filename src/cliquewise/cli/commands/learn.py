from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.basket_flags import BasketFlags
from cliquewise.cli.common import AsJson
from cliquewise.cli.describing import save_and_print
from cliquewise.cli.privacy_flags import PrivacyFlags
from cliquewise.cli.search_flags import LearnFlags, given_options
from cliquewise.cli.source_flags import SourceFlags
from cliquewise.cli.table_flags import TableFlags
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def learn(
    data: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    mixture: bool = False,
    classes: int | None = None,
    marginals: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    tolerance: float = 1e-4,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    report: Path | None = None,
    dry_run: bool = False,
    subject: Annotated[str | None, Parameter(group="Differential privacy")] = None,
    as_json: AsJson = False,
    privacy_flags: PrivacyFlags | None = None,
    search: LearnFlags | None = None,
    table_flags: TableFlags | None = None,
    source_flags: SourceFlags | None = None,
    basket_flags: BasketFlags | None = None,
) -> None:
    """Learn a network from a table or from another model, or a mixture from a table.

    Parameters
    ----------
    data
        A table file, - for standard input, a folder or glob of tables, a database URL, or a model file.
    mixture
        Learn a mixture, to predict and impute with, in place of a network to read.
    classes
        Learn one latent class model with so many classes, to be read as segments.
    marginals
        In place of DATA, overlapping tables of marginals, each with its counts in the last column or in --weights.
    tolerance
        How far the proportions in those tables may differ, as rounding.
    output
        Save the model here, in the format of the extension. Ours is .json.
    report
        Also write a self-contained page, such as report.html.
    dry_run
        Only list the columns, and what would be done to each.
    subject
        With --epsilon, the column that says whose row it is: the guarantee is then for a subject.
    """
    privacy = (privacy_flags or PrivacyFlags()).options() | ({} if subject is None else {"subject": subject})
    reads_rows = dry_run or mixture or classes is not None or marginals or basket_flags not in (None, BasketFlags())
    if privacy and reads_rows:
        raise cw.CliquewiseError(
            "Differential privacy is for a network that is learned from a table. It cannot go with --dry-run, "
            "--mixture, --classes, --marginals or baskets."
        )
    table_options = (table_flags or TableFlags()).options()
    if (data is None) == (marginals is None) or (marginals and dry_run):
        raise cw.CliquewiseError("Give one table or model to learn from, or else --marginals with its tables.")
    source = data and (source_flags or SourceFlags()).resolve(data)
    source, table_options = (basket_flags or BasketFlags()).resolve(source, table_options)
    if dry_run:
        from cliquewise.api.printing import print_dry_run

        print_dry_run(source, table_options, getattr(search, "memory_limit", None))
        return
    check_outputs(model=output, picture=None if mixture or classes else report)
    if (mixture or classes) and output and not output.name.lower().endswith((".json", ".json.gz")):
        raise cw.CliquewiseError(f"Cannot write {output}: only our format, .json, holds a mixture.")
    search_options = given_options(search)
    if data is None:
        reading: dict[str, Any] = dict(table_options)  # an option that only tables of rows take is refused by name
        source, table_options = cw.from_marginals(marginals or [], tolerance=tolerance, **reading), {}
    if mixture or classes is not None:
        if extra := [name for name in search_options if name not in signature(cw.learn_mixture).parameters]:
            raise cw.CliquewiseError(
                f"--{extra[0].replace('_', '-')} is for a network, and a mixture does not take it."
            )
        network: Any = cw.learn_mixture(source, classes=classes, **search_options, **table_options)
    else:
        network = cw.learn(source, **privacy, **search_options, **table_options)
    save_and_print(network, output, as_json)
    if report:
        network.draw(report)
        announce(f"Wrote {printable(report)}: open it in a browser.")
