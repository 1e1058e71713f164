"""Hand a model to networkx, pgmpy or pyAgrum. Each is imported only here, when it is asked for."""

from typing import Any

import numpy as np

from cliquewise.errors import notify
from cliquewise.export.formats.export import conditional_tables, network_name
from cliquewise.export.formats.renaming import NameSyntax, renamed
from cliquewise.export.report.effects import link_effects
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.extras import require

_ANY_TEXT = NameSyntax(r"[^\x00\ud800-\udfff]+")


def to_networkx(model: CompiledModel) -> Any:
    """Nodes have `states`. A link has its `effect`, whose size is its `weight`, and any `probability`.

    In a model that saw no rows, the weight is the mutual information, if the model is narrow enough to query.
    """
    import networkx

    graph = networkx.Graph()
    graph.add_nodes_from((variable.name, {"states": variable.states}) for variable in model.variables)
    graph.add_edges_from(map(model.names.link, model.edges))
    effects = link_effects(model)
    for edge in model.edges:
        attributes = graph.edges[model.names.link(edge)]
        if edge in model.probabilities:
            attributes["probability"] = model.probabilities[edge]
        if effects:
            attributes["effect"] = getattr(effects.get(edge), "effect", None) or 0.0
            attributes["weight"] = abs(attributes["effect"])
    if effects:
        return graph
    if model.network.refusal:
        notify(f"The links have no weights. {model.network.refusal}")
    else:
        graph.add_weighted_edges_from((*model.names.link(edge), nats) for edge, nats in model.strengths.items())
    return graph


def to_pgmpy(model: CompiledModel) -> Any:
    models, factors = (
        require(f"pgmpy.{part}", "Converting to pgmpy", "pgmpy") for part in ("models", "factors.discrete")
    )
    network, tables = models.DiscreteBayesianNetwork(), conditional_tables(model)
    network.name = network_name(model)
    network.add_nodes_from(model.names)
    for table in tables:
        *parents, child = model.names.of(table.scope)
        *parent_cards, card = table.values.shape
        states = {model.names[member]: list(model.variables[member].states) for member in table.scope}
        network.add_edges_from([(parent, child) for parent in parents])
        network.add_cpds(
            factors.TabularCPD(child, card, table.values.reshape(-1, card).T.copy(), parents, parent_cards, states)
        )
    return network


def to_pyagrum(model: CompiledModel) -> Any:
    agrum = require("pyagrum", "Converting to pyAgrum")
    network, tables = agrum.BayesNet(network_name(model)), conditional_tables(model)
    variables = renamed(model.variables, "pyAgrum", _ANY_TEXT, _ANY_TEXT)
    nodes = [network.add(agrum.LabelizedVariable(name, name, labels)) for name, labels in variables]
    for table in tables:
        *parents, child = (nodes[member] for member in table.scope)
        for parent in reversed(parents):  # in pyAgrum the child varies fastest, then the parent that was added first
            network.addArc(parent, child)
        network.cpt(child).fillWith(np.ravel(table.values).tolist())
    return network
