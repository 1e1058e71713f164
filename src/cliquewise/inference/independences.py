"""The independences that a graph states, in words."""

from dataclasses import dataclass

from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import FactorSet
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
    statements, earlier = [], set[int]()
    for *parents, child in (factor.scope for factor in network.parents_first()):
        if others := earlier.difference(parents):
            statements.append(Independence(*(model.names.of(sorted(part)) for part in ([child], others, parents))))
        earlier.add(child)
    return sorted(statements, key=lambda each: (len(each.given), -len(each.others)))


def stated_independences(model: CompiledModel, most: int | None) -> list[Independence]:
    """One statement for each branch of the junction forest; for a chordal graph, together they imply all the others.

    Those with the fewest conditions come first, and among them those that set most variables apart.
    """
    most = None if most is None else whole_number("limit", most, 0)
    if network := model.network.bayesian_network:
        return _by_arrows(model, network)[:most]
    tree, count = model.tree, len(model.cards)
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
