from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.common import AsJson, Memory, ModelPath, TablePath
from cliquewise.cli.describing import save_and_print
from cliquewise.cli.table_flags import SurveyFlags


def update(
    model: ModelPath,
    data: TablePath,
    /,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    *,
    weights: str | None = None,
    sample_size: float | None = None,
    as_json: AsJson = False,
    memory_limit: Memory = None,
    reading: SurveyFlags | None = None,
) -> None:
    """Give a network new rows, without the old ones. Its links and bins stay.

    Parameters
    ----------
    output
        Save the new model here.
    weights
        A column of counts.
    sample_size
        The number of rows that the model stands for, if it does not know.
    """
    check_outputs(model=output)
    network, options = cw.load(model, memory_limit=memory_limit), (reading or SurveyFlags()).options()
    save_and_print(network.update(data, weights=weights, sample_size=sample_size, **options), output, as_json)
