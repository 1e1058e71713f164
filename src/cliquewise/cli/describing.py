"""Print a model, for people or for scripts."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from cliquewise.cli.common import print_json

if TYPE_CHECKING:
    from cliquewise.api.network import MarkovNetwork


def print_model(network: "MarkovNetwork", as_json: bool) -> None:
    if not as_json:
        print(network)
        return
    from cliquewise.api.links import link_rows

    print_json(
        {
            "variables": network.variables,
            "states": network.states,
            "edges": network.edges,
            "cliques": network.cliques,
            "treewidth": network.treewidth,
            "cells": network.cells,
            "search": network.search and asdict(network.search),
            "stability": network.stability and asdict(network.stability),
            "links": link_rows(network),
            "columns": [asdict(column) for column in network.columns],
        }
    )
