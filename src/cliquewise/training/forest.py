"""From a graph to the forest that answers questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from cliquewise.chordal.cover import Cover
from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend
from cliquewise.fitting.additive import Additive
from cliquewise.fitting.pair_fit import PairStates, pair_fit
from cliquewise.fitting.smoothing import Estimator
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.assessment import Smoothing
from cliquewise.model.forest import Forest
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.policy import give_up
from cliquewise.training.assessment import observed_pairs
from cliquewise.training.parameters import Fitter
from cliquewise.training.resolution import Resolution

_BYTES_A_CELL = 200  # at the peak of fitting and checking a table
_MOST_CELLS = 10_000_000  # of all the tables: more would make every question slow
# In a wider table, checking every pair and fitting again would take longer than all the rest.
_MOST_VARIABLES_TO_MEND = 100
_MOST_STATES_TO_MEND = 1500
_MENDING_ROUNDS = 2  # a pair that is mended often mends others, so they are added a few at a time
_FEWEST_PAIRS_A_ROUND = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    dataset: Dataset  # that the tables were counted from: with any finer bins, and its gaps completed
    forest: Forest
    smoothing: Smoothing
    omitted: tuple[Edge, ...]  # the links that the forest could not hold, strongest first
    added: tuple[Edge, ...]  # the pairs that it holds because it would otherwise misstate them


def _with_triples(links: Sequence[Edge], triples: Collection[Sequence[int]]) -> list[Edge]:
    """The links with each triple's three pairs at the place of its strongest, so that one clique holds it."""
    together: dict[Edge, list[Edge]] = {}
    for triple in triples:
        pairs = list(combinations(sorted(triple), 2))
        for pair in pairs:
            together.setdefault(pair, []).extend(pairs)
    ranked = [pair for link in links for pair in (link, *together.get(link, ()))]
    return list(dict.fromkeys([*ranked, *together]))


def _firm_links(dataset: Dataset, links: Sequence[Edge], triples: Collection[Sequence[int]]) -> frozenset[Edge]:
    """Those that the tables fit in full. Past the first few, a link between trends counts for what the rows show."""
    ordered = [has_trend(variable) for variable in dataset.variables]
    with_labels = [(a, b) for a, b in links if not (ordered[a] and ordered[b])]
    return frozenset([*links[: len(ordered)], *with_labels, *_with_triples((), triples)])


def _mend(fitter: Fitter, cover: Cover, forest: Forest, deadline: Deadline) -> list[Edge]:
    """Add the pairs that the forest misstates most, as far as there is room, and return them."""
    dataset = fitter.dataset
    states = PairStates(dataset.cards, range(len(dataset.cards)))
    observed = observed_pairs(dataset, states)
    added: list[Edge] = []
    for _ in range(_MENDING_ROUNDS):
        fit = pair_fit(CompiledModel(ModelRecord(dataset.variables, forest)), states, observed)
        held = set(forest.tree.edges())
        misstated = [pair for pair in fit.worst_first(fit.beyond_chance) if pair not in held]
        new = cover.hold_some(misstated, max(len(dataset.cards), _FEWEST_PAIRS_A_ROUND), deadline)
        if not new:
            break
        added += new
        forest = fitter.fit(cover.forest())
        if deadline.passed():
            break
    return added


def fit_graph(
    dataset: Dataset,
    links: Sequence[Edge],
    *,
    triples: Collection[Sequence[int]] = (),
    forbidden: Collection[Edge] = (),
    max_cells: int,
    estimator: Estimator | None = None,
    resolution: Resolution | None = None,
    budget: int,
    deadline: Deadline,
    seed: int = 0,
) -> Fitted:
    """A fitted forest that holds each of the links that `max_cells` allows, in their order. Pairs are ascending.

    With no `estimator`, tables are logits in which a pair that only closes a cycle costs nothing, the room that is
    left goes to pairs that would be misstated, and the dataset's `resolution` cuts bins where the rows change.
    """
    wanted = _with_triples(links, triples)
    if resolution is not None and estimator is None:
        dataset = resolution.cut_at_changes(wanted, deadline)
    is_narrow = len(dataset.cards) <= _MOST_VARIABLES_TO_MEND and sum(dataset.cards) <= _MOST_STATES_TO_MEND
    vertices = range(len(dataset.cards)) if is_narrow else {end for pair in wanted for end in pair}
    total_cells = min(budget // _BYTES_A_CELL, _MOST_CELLS)

    cover = Cover(dataset.cards, vertices, max_cells, total_cells, forbidden)
    cover.hold(wanted, deadline)
    tree = cover.forest()
    if resolution is not None and resolution.counts:
        dataset = resolution.dataset(resolution.refined(resolution.counts, tree))
        cover = Cover(dataset.cards, vertices, max_cells, forbidden=forbidden)
        cover.hold(tree.edges(), deadline)

    in_tree = set(tree.edges())
    held = [pair for pair in wanted if pair in in_tree]
    logits = Additive(dataset.variables, _firm_links(dataset, wanted, triples))
    fitter = Fitter(dataset, held, estimator or logits, budget, deadline, seed)
    forest = fitter.fit(tree)
    added = []
    if is_narrow and estimator is None and not deadline.passed():
        added = _mend(fitter, cover, forest, deadline)
    elif estimator is None and wanted:
        give_up("Pairs that the forest misstates were not added to it, for the table's width or for lack of time.")
    forest = fitter.settled()
    in_tree = set(forest.tree.edges())
    omitted = tuple(link for link in links if link not in in_tree)
    return Fitted(fitter.dataset, forest, fitter.counting.smoothing, omitted, tuple(added))
