"""Print a model, for people or for scripts."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import cliquewise as cw
from cliquewise.cli.common import print_json
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable


def print_model(network: Any, as_json: bool) -> None:
    if not as_json:
        print(network)
        return
    if isinstance(network, cw.SectionedNetwork):
        sections = {name: section.variables for name, section in network.sections.items()}
        print_json({"variables": network.variables, "states": network.states, "sections": sections})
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
            "arrows": network.arrows,
            "cliques": network.cliques,
            "treewidth": network.treewidth,
            "cells": network.cells,
            "search": network.search and asdict(network.search),
            "stability": network.stability and asdict(network.stability),
            "privacy": network.privacy and asdict(network.privacy),
            "links": link_rows(network),
            "columns": [asdict(column) for column in network.columns],
        }
    )


def save_and_print(model: Any, output: Path | None, as_json: bool) -> None:
    if output:
        model.save(output)
    print_model(model, as_json)
    if output:
        announce(f"Saved {printable(output)}")
