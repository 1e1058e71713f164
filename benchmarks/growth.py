"""Time and memory at ten times the usual rows, columns and states."""

import cliquewise as cw
from benchmarks.measuring import alone, row, sized, table, timed
from benchmarks.samples import three_tree

SIZES = sized([(20_000, 100, 3), (200_000, 100, 3), (20_000, 1_000, 3), (20_000, 100, 30)], [(300, 8, 3)])


def _learn_and_score(rows: int, columns: int, states: int) -> list[float]:
    cells = three_tree(rows, columns, (states, states))
    cw.learn(cells[:500, :30], time_limit=0.2, types="label").log_likelihood(cells[:9, :30])  # loads the kernels
    greedy = timed(cw.learn, cells, method="greedy", score="bic", types="label")[1]
    model, default = timed(cw.learn, cells, types="label")
    return [greedy, default, timed(model.log_likelihood, cells)[1]]


def run() -> None:
    table("rows", "columns", "states", "greedy, s", "default, s", "score the rows, s", "peak, MB")
    for size in SIZES:
        seconds, peak = alone(_learn_and_score, *size)
        row(*(f"{number:,}" for number in size), *seconds, peak)
