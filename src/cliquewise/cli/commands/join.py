from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.common import AsJson, Memory
from cliquewise.cli.describing import save_and_print


def join(
    *models: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Make one sectioned network of networks that were learned apart and share some columns.

    Parameters
    ----------
    models
        Each as FILE or NAME=FILE. Where they differ on what they share, the first is believed.
    output
        Save it here, as .json.
    """
    check_outputs(model=output)
    named = dict(
        (Path(text).name.split(".")[0], text) if "=" not in text or Path(text).exists() else text.partition("=")[::2]
        for text in models
    )
    if len(named) < len(models):
        raise cw.CliquewiseError("Two sections have the same name. Write each as NAME=FILE.")
    save_and_print(cw.join(named, memory_limit=memory_limit), output, as_json)
