"""Cut a junction forest into parts of like size, at small separators."""

from __future__ import annotations

from collections.abc import Sequence

from cliquewise.chordal.junction import Clique, JunctionForest

_WORTH_OF_BALANCE = 2  # the power of the smaller part's size that a cut is worth, over its separator's cells


def partition(tree: JunctionForest, separator_cells: Sequence[int], count: int) -> list[Clique]:
    """The vertices of each of `count` parts, which must be no more than the cliques. The largest is cut each time."""
    parents = [at - 1 if parent < 0 else parent for at, parent in enumerate(tree.parents)]  # trees hang in a row
    parts = [list(range(len(parents)))]
    while len(parts) < count:
        part = max(parts, key=lambda each: (len(each) > 1, sum(len(tree.residuals[at]) for at in each)))
        below = {at: len(tree.residuals[at]) for at in part}
        for at in part[:0:-1]:
            below[parents[at]] += below[at]
        top = max(
            part[1:],
            key=lambda at: min(below[at], below[part[0]] - below[at]) ** _WORTH_OF_BALANCE / separator_cells[at],
        )
        branch = {top}
        for at in part:
            branch.update([at] * (parents[at] in branch))
        parts.append(sorted(branch))
        part[:] = [at for at in part if at not in branch]
    return [tuple(sorted({vertex for at in part for vertex in tree.cliques[at]})) for part in sorted(parts)]
