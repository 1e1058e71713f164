from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.common import AsJson, Memory, ModelPath, split_names
from cliquewise.cli.describing import save_and_print


def split(
    model: ModelPath,
    /,
    *sections: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Cut a network into sections that overlap in interfaces.

    Parameters
    ----------
    sections
        How many; or each as NAME=A,B,C.
    output
        Save it here, as .json.
    """
    check_outputs(model=output)
    network = cw.load(model, memory_limit=memory_limit)
    if len(sections) == 1 and sections[0].isdecimal():
        parts = network.split(int(sections[0]))
    elif sections and all("=" in text for text in sections):
        parts = network.split(
            {name: split_names(network, [listed]) for name, listed in (text.split("=", 1) for text in sections)}
        )
    else:
        raise cw.CliquewiseError("Give the number of sections, or each as NAME=A,B,C.")
    save_and_print(parts, output, as_json)
