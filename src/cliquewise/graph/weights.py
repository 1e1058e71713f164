"""The decomposition of a distribution over sets of variables (Karger and Srebro 2001)."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.model.factors import aligned_to, cells_of, logarithm, margin
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import whole_number
from cliquewise.tables.options import TableOptions

if TYPE_CHECKING:
    from cliquewise.api.network import MarkovNetwork

MOST_SETS = 2_000_000


def _subsets(members: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return (part for size in range(1, len(members) + 1) for part in combinations(members, size))


def set_weights(data: Any, size: int = 3, **table_options: Unpack[TableOptions]) -> dict[tuple[str, ...], float]:
    """w(S) = -sum over subsets T of S of (-1)^(|S|-|T|) H(T), for each set of up to `size` variables of the data.

    A chordal graph's gain in entropy is the sum of w over its complete sets of two or more.
    """
    from cliquewise.api.building import training_data
    from cliquewise.data.source import padded
    from cliquewise.scoring.objective import rule_scorer
    from cliquewise.search.sets import count_sets
    from cliquewise.training.reading import open_dataset
    from cliquewise.training.settings import Settings

    with open_dataset(training_data(data, None), table_options, Settings()) as dataset:
        names, size = dataset.names, whole_number("size", size, 1)
        if dataset.has_gaps:
            raise CliquewiseError(
                "Weights need a table without gaps. Pass missing='state', or a model learned from it."
            )
        if (count := count_sets(len(names), size)) > MOST_SETS:
            raise TooLargeError(f"There are {count:,} such sets, and the limit is {MOST_SETS:,}. Give a smaller size.")
        require_memory(32 * np.sort(dataset.cards)[-size:].prod(dtype=float), 2**32, "The largest of these sets")
        sets = [members for each in range(1, size + 1) for members in combinations(range(len(names)), each)]
        scorer = rule_scorer(dataset.source)
        negative_entropy = dict(zip(sets, (scorer.scores(padded(sets)) / scorer.total).tolist()))
    return {
        names.of(members): sum(
            (-1) ** (len(members) - len(part)) * negative_entropy[part] for part in _subsets(members)
        )
        for members in sets
    }


def local_factors(model: "MarkovNetwork") -> dict[tuple[str, ...], np.ndarray]:
    """For every complete set, its marginal over the factors of its proper subsets. Their product is the model.

    Each depends on the set's own marginal only, not on the graph. A cell that cannot occur is 0.
    """
    compiled = model._model
    cliques = compiled.tree.cliques
    size = sum(cells_of([card + 1 for card in compiled.cards], clique) for clique in cliques)
    require_memory(16 * size + sum(300 << len(clique) for clique in cliques), compiled.budget, "These factors")
    logs: dict[tuple[int, ...], np.ndarray] = {}
    for clique in cliques:
        table = model.query(compiled.names.of(clique)).table
        for members in (each for each in _subsets(sorted(clique)) if each not in logs):
            own = logarithm(margin(table, clique, members))
            smaller = sum(aligned_to(logs[part], part, members) for part in _subsets(members) if part != members)
            logs[members] = own - np.where(own > -np.inf, smaller, 0.0)
    return {compiled.names.of(members): np.exp(logs[members]) for members in sorted(logs, key=lambda s: (len(s), s))}
