from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.common import Memory, ModelPath, split_names
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def draw(
    model: ModelPath,
    /,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    *,
    around: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    radius: int = 1,
    strongest: int | None = None,
    least: float = 0,
    min_effect: float = 0,
    cliques: bool = False,
    centrality: bool = False,
    title: str | None = None,
    memory_limit: Memory = None,
) -> None:
    """Draw a model, or write a report that opens in a browser.

    Parameters
    ----------
    output
        A picture (.svg, .png, .pdf or .dot), or a self-contained report (.html).
    around
        Draw only the neighbourhood of these variables.
    radius
        How many links from them to go.
    strongest
        Draw only this many links.
    least
        Hide the links that are less probable than this.
    min_effect
        Hide the links whose partial correlation is smaller than this.
    cliques
        Draw the junction forest, not the network.
    centrality
        Plot each variable's centrality, not the network.
    title
        A heading.
    """
    check_outputs(picture=output)
    network = cw.load(model, memory_limit=memory_limit)
    centres = split_names(network, around)
    if not isinstance(network, cw.MarkovNetwork) and not (
        centres or strongest or least or min_effect or cliques or centrality
    ):
        network.draw(output, title=title)
    else:
        network.edges  # noqa: B018 - any other model says that it has no one graph
        network.draw(
            output,
            around=centres,
            radius=radius,
            strongest=strongest,
            least=least,
            min_effect=min_effect,
            cliques=cliques,
            centrality=centrality,
            title=title,
        )
    announce(f"Wrote {printable(output)}")
