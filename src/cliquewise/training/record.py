"""The record of a search, in the user's names and units."""

from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge, JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.data.source import padded
from cliquewise.model.assessment import Smoothing
from cliquewise.model.factors import cells_of
from cliquewise.model.forest import Forest
from cliquewise.model.graph import LinkGraph
from cliquewise.model.names import Names
from cliquewise.model.record import LIKELIHOOD, ORDERS, QNML, SAMPLER, ModelRecord, Search, Stage, Step, Windmill
from cliquewise.scoring.objective import rule_scorer
from cliquewise.scoring.scorer import Scorer
from cliquewise.scoring.scores import NOISE_THRESHOLD
from cliquewise.search.arrows.find import FoundArrows
from cliquewise.search.graph.find import FoundGraph
from cliquewise.search.greedy import retrace
from cliquewise.search.problem import Farm, Move, Problem
from cliquewise.training.forest import Fitted
from cliquewise.training.structure import Outcome

_PROVEN_WITHIN = 1e-7  # nats a row
_MOST_CELLS_IN_A_STEP = 1000  # of a link and its separator, in the trace of any graph


def model_record(dataset: Dataset, forest: Forest, smoothing: Smoothing | None, search: Search) -> ModelRecord:
    """What every learned network has."""
    return ModelRecord(
        dataset.variables,
        forest,
        search,
        columns=dataset.columns,
        rows=dataset.rows,
        library=dataset.library,
        smoothing=smoothing if dataset.rows else None,
    )


def _empty_entropy(likelihood: Scorer) -> float:
    return -float(likelihood.singles.sum()) / likelihood.total


def _trace(likelihood: Scorer, moves: Sequence[Move], names: Names) -> tuple[Step, ...]:
    """The moves by name, each with the entropy after it."""
    if not moves:
        return ()
    gains = likelihood.link_gains(padded(link for move in moves for link in move.links))
    information = iter((np.maximum(gains, 0) / likelihood.total).tolist())
    entropy = _empty_entropy(likelihood)
    steps = []
    for move in moves:
        for _ in move.links:
            entropy += next(information) if move.removed else -next(information)
        pairs = sorted(link[:2] for link in move.links)
        separator = names.of(move.links[0][2:]) if len(pairs) == 1 else ()
        steps.append(Step(tuple([(names[a], names[b]) for a, b in pairs]), separator, entropy, move.removed))
    return tuple(steps)


def _named_triples(triples: Sequence[tuple[int, ...]], names: Names) -> tuple[tuple[str, str, str], ...]:
    return tuple((names[a], names[b], names[c]) for a, b, c in triples)


def _most_links(problem: Problem) -> int:
    width = problem.bounds.width
    return width * problem.count - width * (width + 1) // 2


def _windmill(farm: Farm, names: Names, scale: float) -> Windmill:
    paths = tuple(names.of(path) for path in farm.paths)
    return Windmill(paths, float(farm.gain) / scale, float(farm.lp_value) / scale, farm.guarantee, farm.conditions)


def chordal_search(outcome: Outcome, tree: JunctionForest) -> Search:
    """How a chordal graph was found, and what is proven of it."""
    dataset, plan, problem, found = outcome
    objective = problem.objective
    scale = objective.scale
    value = problem.tree_value(tree, objective.reported)
    gain = value - problem.empty_value(objective.reported)
    method = found.method or plan.learner.name
    moves = retrace(problem, found.edges) if found.moves is None else found.moves
    upper_bound = None
    optimal = False
    if found.upper_bound is not None:
        # A bound that counted the threshold as a cost of each link must give that back, for as many as could be.
        bound = float(found.upper_bound + objective.unreported_link_cost * _most_links(problem))
        upper_bound = max(bound, gain) / scale
        optimal = bound - gain <= (_PROVEN_WITHIN + NOISE_THRESHOLD * _most_links(problem)) * problem.scorer.total
    return Search(
        method=method,
        score_name=plan.score.name,
        score=value / scale,
        gain=gain / scale,
        choices=plan.choices,
        empty_entropy=_empty_entropy(objective.likelihood),
        steps=_trace(objective.likelihood, moves, dataset.names),
        stages=tuple(Stage(name, reached / scale) for name, reached in (*found.stages, (method, value))),
        upper_bound=upper_bound,
        optimal=optimal,
        interactions=_named_triples(found.interactions, dataset.names),
        arcs=tuple(map(dataset.names.link, found.arcs)),
        windmill=_windmill(found.farm, dataset.names, scale) if found.farm else None,
    )


def _additions(links: Sequence[Edge], cards: Sequence[int]) -> list[Move]:
    """Each link in turn, given as many of its ends' common neighbours so far as a small table holds."""
    neighbours: list[set[int]] = [set() for _ in cards]
    moves = []
    for a, b in links:
        members = [a, b]
        for common in sorted(neighbours[a] & neighbours[b]):
            if cells_of(cards, members) * cards[common] <= _MOST_CELLS_IN_A_STEP:
                members.append(common)
        moves.append(Move((tuple(members),)))
        neighbours[a].add(b)
        neighbours[b].add(a)
    return moves


def graph_search(found: FoundGraph, fitted: Fitted) -> Search:
    """How any graph was found. Its score is the training rows' log-likelihood under the forest."""
    dataset = fitted.dataset
    likelihood = rule_scorer(dataset.source)
    counts = dataset.source.counts(fitted.forest.tree.cliques)
    score = float((counts[counts > 0] * fitted.forest.log_table[counts > 0]).sum())
    return Search(
        method=SAMPLER,
        score_name=LIKELIHOOD,
        score=score,
        gain=max(score - float(likelihood.singles.sum()), 0.0),
        empty_entropy=_empty_entropy(likelihood),
        steps=_trace(likelihood, _additions(found.links, dataset.cards), dataset.names),
        stages=(Stage(SAMPLER, score),),
        interactions=_named_triples(found.interactions, dataset.names),
    )


def arrow_search(found: FoundArrows, dataset: Dataset) -> Search:
    """How arrows were found. The scores of an exact distribution are for each row."""
    return Search(
        method=ORDERS,
        score_name=QNML,
        score=found.score,
        gain=found.gain,
        empty_entropy=_empty_entropy(rule_scorer(dataset.source)),
        stages=(Stage(ORDERS, found.score),),
    )


def graph_record(found: FoundGraph, fitted: Fitted) -> LinkGraph:
    """The graph as a model keeps it."""
    probabilities = tuple((a, b, probability) for (a, b), probability in found.probabilities.items())
    return LinkGraph(tuple(found.links), probabilities, fitted.omitted, tuple(found.never_together))
