"""The independences that a graph states, in words."""

from dataclasses import dataclass

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.chordal.structure import chordless_cycle
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import FactorSet
from cliquewise.model.graph import LinkGraph
from cliquewise.runtime.options import whole_number


def _phrase(names: tuple[str, ...], most: int = 6) -> str:
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


@dataclass(frozen=True)
class Independence:
    """Once `given` is known, `variables` and `others` tell nothing about each other."""

    variables: tuple[str, ...]
    others: tuple[str, ...]
    given: tuple[str, ...]

    def __str__(self) -> str:
        claim = f"{_phrase(self.variables)} {'is' if len(self.variables) == 1 else 'are'} independent of"
        return f"{claim} {_phrase(self.others)}" + (f", given {_phrase(self.given, 12)}" if self.given else "")


def _by_arrows(model: CompiledModel, network: FactorSet) -> list[Independence]:
    """Given its parents, a variable is independent of all that come before it. Together these imply all the others."""
    statements = []
    earlier: set[int] = set()
    for *parents, child in (factor.scope for factor in network.parents_first()):
        if others := earlier.difference(parents):
            statements.append(Independence(*(model.names.of(sorted(part)) for part in ([child], others, parents))))
        earlier.add(child)
    return sorted(statements, key=lambda each: (len(each.given), -len(each.others)))


def _by_neighbours(model: CompiledModel, graph: LinkGraph, most: int | None) -> list[Independence]:
    """Given its neighbours, a variable is independent of the rest, except those that no row has together with it."""
    unknown = neighbours_of(len(model.cards), graph.never_together)
    everything = set(range(len(model.cards)))
    statements: list[Independence] = []
    for variable in sorted(everything, key=lambda each: (len(model.neighbours[each]), each)):
        given = model.neighbours[variable]
        others = everything - given - unknown[variable] - {variable}
        if len(statements) == most:
            break
        if others:
            statements.append(Independence(*(model.names.of(sorted(part)) for part in ([variable], others, given))))
    return statements


def stated_independences(model: CompiledModel, most: int | None) -> list[Independence]:
    """Statements that together imply all the others. Those with the fewest conditions come first."""
    most = None if most is None else whole_number("limit", most, 0)
    graph = model.record.graph
    if model.network.bayesian_network:
        return _by_arrows(model, model.network.bayesian_network)[:most]
    if graph is None:
        return _by_branches(model, model.tree, most)
    if graph.never_together or chordless_cycle(model.neighbours):
        return _by_neighbours(model, graph, most)
    return _by_branches(model, junction_forest(model.neighbours), most)


def _by_branches(model: CompiledModel, tree: JunctionForest, most: int | None) -> list[Independence]:
    """One statement for each branch of a junction forest. Among equals, those that set most variables apart lead."""
    count = len(model.cards)
    children: list[list[int]] = [[] for _ in tree.parents]
    sizes = [len(residual) for residual in tree.residuals]
    for clique in range(len(sizes) - 1, -1, -1):
        if tree.parents[clique] >= 0:
            children[tree.parents[clique]].append(clique)
            sizes[tree.parents[clique]] += sizes[clique]

    def rank(clique: int) -> tuple[int, int]:
        conditions = len(tree.separators[clique])
        return conditions, -min(sizes[clique], count - conditions - sizes[clique])

    statements = []
    for top in sorted(range(1, len(sizes)), key=rank)[:most]:
        branch = [top]
        for clique in branch:
            branch += children[clique]
        inside = {vertex for clique in branch for vertex in tree.residuals[clique]}
        sides = sorted((inside, set(range(count)) - inside - set(tree.separators[top])), key=len)
        statements.append(Independence(*(model.names.of(sorted(part)) for part in (*sides, tree.separators[top]))))
    return statements
