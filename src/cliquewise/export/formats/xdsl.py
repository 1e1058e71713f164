"""GeNIe's XDSL, for reading only. In a table the child varies fastest, and then the last parent."""

from xml.etree.ElementTree import Element

import numpy as np

from cliquewise.errors import CliquewiseError, not_found, notify
from cliquewise.export.formats.assembly import ROUNDING, Assembly, Scope
from cliquewise.export.formats.noisy_max import noisy_max
from cliquewise.export.formats.safe_xml import document, tag_of, words
from cliquewise.model.factors import cells_of
from cliquewise.model.record import ModelRecord


def _plain_table(network: Assembly, scope: Scope, node: Element) -> np.ndarray:
    return network.numbers(scope, words(node, "probabilities"))


def _deterministic_table(network: Assembly, scope: Scope, node: Element) -> np.ndarray:
    child, results = network.variables[scope[-1]], words(node, "resultingstates")
    if len(results) != (rows := cells_of(network.cards, scope[:-1])):
        raise CliquewiseError(f"{network.subject(scope)} has {len(results):,} results where it needs {rows:,}.")
    positions = {label: state for state, label in enumerate(child.states)}
    if unknown := [result for result in results if result not in positions]:
        raise not_found(f"{child.name!r} has no state", unknown[0], child.states)
    table = np.zeros((rows, len(positions)))
    table[np.arange(rows), [positions[result] for result in results]] = 1
    return table


def _noisy_max_table(network: Assembly, scope: Scope, node: Element) -> np.ndarray:
    """The parameters are each parent's rows, without the leak in them (Díez's parameters), and then the leak.

    `strengths` lists each parent's states in the order of its rows. The child's states run from highest to lowest.
    """
    *cards, card = network.shape(scope)
    parameters = network.checked(scope, network.numbers(scope, words(node, "parameters")), (sum(cards) + 1) * card)
    at_most = np.cumsum(np.minimum(parameters, 2).reshape(-1, card)[:, ::-1], axis=1)
    if abs(at_most[:, -1] - 1).max() > ROUNDING:
        raise CliquewiseError(f"{network.subject(scope)} has noisy-MAX parameters that do not sum to 1.")
    ends = np.cumsum(cards, dtype=int)
    *orders, extra = np.split(network.numbers(scope, words(node, "strengths")), ends)
    if extra.size or any(sorted(order) != list(range(count)) for order, count in zip(orders, cards)):
        raise CliquewiseError(f"{network.subject(scope)} needs <strengths> that list each parent's states once.")
    *effects, leak = np.split(at_most / at_most[:, -1:], ends)
    return noisy_max(leak[0], [effect[np.argsort(order)] for effect, order in zip(effects, orders)])[..., ::-1]


_TABLES = {"cpt": _plain_table, "deterministic": _deterministic_table, "noisymax": _noisy_max_table}


def read(content: bytes, budget: int) -> ModelRecord:
    network, root = Assembly(budget), document(content, "smile")
    if root.find("{*}dynamic") is not None:
        raise CliquewiseError("The network is dynamic. Unroll it in GeNIe first.")
    nodes = root.findall("{*}nodes/*")
    for node in nodes:
        name, states = node.get("id", ""), [state.get("id", "") for state in node.findall("{*}state")]
        if tag_of(node) not in _TABLES:
            raise CliquewiseError(
                f"{name!r} is a node of the kind <{tag_of(node)}>. Only cpt, deterministic and noisymax can be read."
            )
        if not (name and all(states)):
            raise CliquewiseError(f"The node {name!r}, or one of its states, has no id.")
        network.declare(name, states)
    by_agrum = any(each.get("app", "").startswith("aGrUM") for each in root.findall("{*}extensions/{*}genie"))
    if by_agrum and any(len(words(node, "parents")) > 1 for node in nodes):
        notify("aGrUM wrote this file, so its tables were read as aGrUM 3.3 orders them: the first parent fastest.")
    for node in nodes:
        scope = network.family(node.attrib["id"], words(node, "parents"))
        if by_agrum:
            scope = (*scope[-2::-1], scope[-1])
        network.add_conditional(scope, _TABLES[tag_of(node)](network, scope, node))
    return network.bayesian_network()
