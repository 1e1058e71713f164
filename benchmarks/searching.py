"""The chordal search at a fixed width, beside the scores that other learners reach."""

from pathlib import Path

import polars as pl

import cliquewise as cw
from benchmarks.measuring import row, sized, table, timed
from benchmarks.samples import density_frame


def run() -> None:
    cw.learn(density_frame("plants"), score="bic", time_limit=sized(0.5, 0.05))  # loads the kernels
    table(
        *("data", "width", "BIC in 10 s", "over plain annealing", "in 1 s, over greedy", "seconds"),
        *("test", "best other learner's test"),
    )
    peers = pl.read_csv(Path(__file__).with_name("peers.csv"))
    for peer in sized(peers, peers[:1]).iter_rows(named=True):
        train, width = density_frame(peer["data"]), peer["width"]
        (model, long), (quick, short) = (
            timed(cw.learn, train, score="bic", treewidth=width, time_limit=each)
            for each in sized((10, 1), (0.1, 0.05))
        )
        row(
            *(peer["data"], width, f"{model.search.score:,.0f}" + " (optimal)" * model.search.optimal),
            f"{round(model.search.score) - peer['plain_annealing_bic']:+,}",
            f"{quick.search.score - peer['greedy_bic']:+,.0f}",
            f"{long:.1f}, {short:.2f}",
            f"{model.log_likelihood(density_frame(peer['data'], 'test')).mean():.3f}",
            f"{peer['best_test']:.3f} ({peer['best_learner']})",
        )
