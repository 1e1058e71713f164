"""Held-out likelihood when the learner tunes itself on the validation split. The test split is only scored."""

import cliquewise as cw
from benchmarks.measuring import row, sized, table, timed
from benchmarks.samples import DENSITY_SETS, density_frame

TARGETS = (-6.02, -13.00, -40.45, -53.55, -80.15, -254.5)


def run() -> None:
    cw.learn(density_frame("plants"), validation=0.1, time_limit=sized(1, 0.1))  # loads the kernels
    table("data", "test", "target", "width", "cells", "penalty", "smoothing", "seconds")
    for name, target in zip(DENSITY_SETS, TARGETS):
        train, valid, test = (density_frame(name, split) for split in ("train", "valid", "test"))
        model, seconds = timed(cw.learn, train, validation=valid, treewidth=8, time_limit=sized(60, 0.3))
        found, choices = model.log_likelihood(test).mean(), model.search.choices
        goal = f"{target:.2f}" + ("" if found >= target else ", **missed**")
        row(
            name,
            f"{found:.3f}",
            goal,
            model.treewidth,
            f"{model.cells:,}",
            choices["penalty"],
            choices["smoothing"],
            seconds,
        )
