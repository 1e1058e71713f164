"""The record of a search, in the user's names and units."""

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.source import padded
from cliquewise.model.names import Names
from cliquewise.model.record import Search, Stage, Step, Windmill
from cliquewise.scoring.scores import NOISE_THRESHOLD
from cliquewise.search.greedy import retrace
from cliquewise.search.problem import Found, Problem
from cliquewise.training.structure import Outcome

_PROVEN_WITHIN = 1e-7  # nats a row


def _steps(problem: Problem, found: Found, names: Names, entropy: float) -> tuple[Step, ...]:
    moves = retrace(problem, found.edges) if found.moves is None else found.moves
    if not moves:
        return ()
    links = padded(link for move in moves for link in move.links)
    information = iter((np.maximum(problem.objective.likelihood.link_gains(links), 0) / problem.scorer.total).tolist())
    steps = []
    for move in moves:
        for _ in move.links:
            entropy += next(information) if move.removed else -next(information)
        pairs = tuple(sorted(link[:2] for link in move.links))
        separator = names.of(move.links[0][2:]) if len(pairs) == 1 else ()
        steps.append(Step(tuple([(names[a], names[b]) for a, b in pairs]), separator, entropy, move.removed))
    return tuple(steps)


def _most_links(problem: Problem) -> int:
    width = problem.bounds.width
    return width * problem.count - width * (width + 1) // 2


def _bound(problem: Problem, found: Found) -> float | None:
    """A bound that counted the threshold as a cost of each link must give that cost back, for as many as could be."""
    threshold = problem.objective.threshold
    return None if found.upper_bound is None else float(found.upper_bound + threshold * _most_links(problem))


def search_record(outcome: Outcome, tree: JunctionForest) -> Search:
    dataset, plan, problem, found = outcome
    objective, total, names = problem.objective, problem.scorer.total, dataset.names
    value, entropy = problem.tree_value(tree, objective.reported), -problem.empty_value(objective.likelihood) / total
    gain, bound, farm = value - problem.empty_value(objective.reported), _bound(problem, found), found.farm
    method, scale = found.method or plan.learner.name, objective.scale
    return Search(
        method=method,
        score_name=plan.score.name,
        score=value / scale,
        gain=gain / scale,
        choices=plan.choices,
        empty_entropy=entropy,
        steps=_steps(problem, found, names, entropy),
        stages=tuple(Stage(name, reached / scale) for name, reached in (*found.stages, (method, value))),
        upper_bound=None if bound is None else max(bound, gain) / scale,
        optimal=bound is not None and bound - gain <= (_PROVEN_WITHIN + NOISE_THRESHOLD * _most_links(problem)) * total,
        interactions=tuple((names[a], names[b], names[c]) for a, b, c in found.interactions),
        arcs=tuple(names.link(arc) for arc in found.arcs),
        windmill=None
        if farm is None
        else Windmill(
            tuple(names.of(path) for path in farm.paths),
            float(farm.gain) / scale,
            float(farm.lp_value) / scale,
            farm.guarantee,
            farm.conditions,
        ),
    )
