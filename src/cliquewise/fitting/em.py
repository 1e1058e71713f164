"""Parameters and structure from rows with gaps: EM, and Friedman's structural EM with drawn completions."""

from collections.abc import Callable

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.source import Source
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.sizes import require_room
from cliquewise.runtime.clock import Deadline, now
from cliquewise.runtime.progress import progress

_SETTLED = 1e-9
_CELL_VISITS = 2.5e8  # what EM may spend, once it has had its fewest rounds
_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 500
_MOST_STRUCTURES, _ROUNDS_A_REFIT = 12, 3


def _start(table: GappedTable, tree: JunctionForest, source: Source) -> ForestEngine:
    """EM never revives a zero, so it starts from smoothed counts."""
    require_room(table.cards, tree, table.budget, "Fitting this model")
    return ForestEngine(
        FlatPrior(min(1.0, 1e-3 * table.total))(table.cards, tree, source.counts(tree.cliques)), table.budget
    )


def expectation_maximisation(
    table: GappedTable, tree: JunctionForest, source: Source, estimator: Estimator, deadline: Deadline, rounds: int = 0
) -> ForestEngine:
    """Fit the tree's tables, starting from a completion of the table. With no `rounds`, go on until they settle."""
    engine, complete, previous = _start(table, tree, source), table.complete_counts(tree), np.inf
    affordable = int(_CELL_VISITS / (engine.forest.log_table.size * table.incomplete_rows))
    with progress("Fitting around the gaps") as show:
        for done in range(rounds or min(max(affordable, _FEWEST_ROUNDS), _MOST_ROUNDS)):
            began = now()
            counts = complete + table.expected_counts(engine)
            engine = engine.with_forest(estimator(table.cards, tree, counts))
            change = float(np.abs(counts - previous).max()) / table.total
            if change < _SETTLED or deadline.left() < now() - began:
                break
            previous = counts
            show(f"round {done + 1}, change {change:.1e}")
    return engine


def refit(
    table: GappedTable, tree: JunctionForest, source: Source, deadline: Deadline, rounds: int = _ROUNDS_A_REFIT
) -> ForestEngine:
    """A quick, strictly positive fit, to draw the next completion from."""
    return expectation_maximisation(table, tree, source, FlatPrior(min(1.0, 1e-3 * table.total)), deadline, rounds)


def settle_structure(
    table: GappedTable,
    first: JunctionForest | None,
    learner: Callable[[Source], JunctionForest],
    rng: np.random.Generator,
    deadline: Deadline,
) -> Source:
    """Complete the table, learn from that, and repeat while the observed cells grow likelier. Return a completion.

    Draws follow the model so far, so a gap adds no dependence of its own: columns that go blank together stay unlinked.
    """
    best = table.independent_model()
    best_fit, stalls, source = table.log_likelihood(best), 0, table.completed(best, rng)
    with progress("Learning around the gaps") as show:
        for done in range(_MOST_STRUCTURES):
            tree = learner(source) if done or first is None else first
            if deadline.passed() and (done or deadline.interrupted):
                break
            engine = refit(table, tree, source, deadline, _ROUNDS_A_REFIT if done else _FEWEST_ROUNDS)
            fit = table.log_likelihood(engine) if done or not deadline.passed() else np.inf
            stalls += fit < best_fit + 1e-4 * table.total
            if fit > best_fit:
                best, best_fit = engine, fit
            finished = stalls == 2 or deadline.passed() or done + 1 == _MOST_STRUCTURES
            source = table.completed(best if finished else engine, rng)
            if finished:
                break
            show(f"round {done + 1}, log-likelihood {best_fit / table.total:.4f} a row")
    return source
