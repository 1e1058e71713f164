"""How often each link is found again in resampled rows.

Rows drawn with replacement repeat, and a score takes each repeat for fresh evidence: chance dependence doubles and
links are invented. A random half of the rows varies about the whole table just as much, and repeats nothing.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.rows import RowSource
from cliquewise.data.weights import are_repeats
from cliquewise.errors import CliquewiseError
from cliquewise.model.record import LinkFrequency, Stability
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, spans, thread_count
from cliquewise.scoring.score import Score
from cliquewise.training.material import Material
from cliquewise.training.pipeline import Job, Outcome, find_structure

_FEWEST_ROWS = 4
_EFFORT = 0.1  # of annealing, in each round
_FEW_GAPS = 0.1  # of any one column
_WORTH_LISTING = 0.1  # the frequency of a link that the model lacks
_ROUNDS_A_THREAD = 8


def check_resampling(material: Material) -> EncodedTable:
    """The rows to resample, or an error that says why there are none."""
    if material.exact:
        raise CliquewiseError("bootstrap resamples rows, and an exact distribution has none. Its links are certain.")
    if material.table is None:
        raise CliquewiseError("bootstrap needs the rows in memory. Learn from a frame, or a sample of the rows.")
    weights = material.table.weights
    if (weights.sum() if weights is not None and are_repeats(weights) else material.table.rows) < _FEWEST_ROWS:
        raise CliquewiseError(f"bootstrap needs at least {_FEWEST_ROWS} rows.")
    return material.table


def _score_for_half(score: Score, variables: int) -> Score:
    """The score that asks of half the rows what `score` asks of all, and a little more for having many pairs to try.

    A link gains its information times the rows, which halves, plus half a nat a parameter by chance, which does not.
    The luckiest of P unrelated pairs gains about ln P in the whole table, and half of that luck is in each half.
    """
    rule = score.rule
    if score.decomposable:  # the G-test allows for the number of pairs itself
        rule = rule._replace(link_cost=(rule.link_cost + math.log(max(math.comb(variables, 2), 1))) / 2)
        if not rule.prior:  # BDeu charges for parameters by its prior
            rule = rule._replace(parameter_cost=rule.parameter_cost / 2 + 1 / 4)
    return replace(score, rule=rule, total=score.total / 2)


def _with_few_gaps_filled(table: EncodedTable, outcome: Outcome) -> tuple[EncodedTable, bool]:
    """The table to resample, and whether it is complete.

    Gaps that were filled from the model vote for its links, so many gaps are left for each round to fill again.
    """
    worst = max(np.average(column == gap_code(table.codes), weights=table.weights) for column in table.codes)
    source = outcome.problem.source
    if 0 < worst <= _FEW_GAPS and isinstance(source, RowSource):
        return replace(table, codes=np.ascontiguousarray(source.rows.codes[:, : table.rows])), True
    return table, worst == 0


def _half(table: EncodedTable, rng: np.random.Generator) -> EncodedTable:
    weights = table.weights
    if weights is not None and are_repeats(weights):
        weights = rng.binomial(weights.astype(np.int64), 0.5).astype(np.float64)
        rows = np.flatnonzero(weights)
    else:
        rows = rng.choice(table.rows, table.rows // 2, replace=False, shuffle=False)
    return replace(table, codes=table.codes.take(rows, axis=1), weights=None if weights is None else weights[rows])


def link_stability(material: Material, job: Job, outcome: Outcome, rounds: int, deadline: Deadline) -> Stability:
    """With a time limit, the rounds share what is left of it."""
    table, complete = _with_few_gaps_filled(check_resampling(material), outcome)
    score = _score_for_half(job.score, len(table.variables))
    # A start from validation, or from an earlier model, has seen every row, and would hand its links to each round.
    job = replace(job, score=score, method=replace(job.method, start=None, effort=job.method.effort * _EFFORT))
    seconds = deadline.left() / math.ceil(rounds / thread_count()) if deadline.limited else None

    def relearn(number: int) -> list[Edge]:
        rng = np.random.default_rng([job.seed, number])
        half = _half(table, rng)
        source = RowSource(half.codes, half.cards, half.weights) if complete else None
        resampled = replace(material, source=source, rows=score.total, table=half)
        return find_structure(resampled, replace(job, seed=int(rng.integers(2**62))), Deadline(seconds)).edges

    in_model = set(outcome.edges)
    found = Counter(dict.fromkeys(in_model, 0))
    with progress("Resampling") as show:
        for start, stop in spans(rounds, _ROUNDS_A_THREAD * thread_count()):
            for edges in parallel_map(relearn, range(start, stop)):
                found.update(edges)
            show(f"{stop:,} of {rounds:,} rounds")
    names = material.names
    links = [
        LinkFrequency(names.link(edge), found[edge] / rounds, edge in in_model)
        for edge in sorted(found, key=lambda edge: (-found[edge], edge))
    ]
    return Stability(rounds, tuple(link for link in links if link.in_model or link.frequency >= _WORTH_LISTING))
