"""Print a model, for people or for scripts."""

from dataclasses import asdict
from typing import Any

import cliquewise as cw
from cliquewise.cli.common import print_json


def print_model(network: Any, as_json: bool) -> None:
    if not as_json:
        print(network)
        return
    if isinstance(network, cw.Mixture):
        columns = [asdict(column) for column in network.columns]
        print_json({"variables": network.variables, "states": network.states, "bic": network.bic, "columns": columns})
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
