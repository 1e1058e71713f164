"""One network with bins="auto", not told the target, beside linear and logistic regression."""

import numpy as np

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, row, sized, table, timed
from benchmarks.mixed import TABLES, geometric_mean, our_error, peer_error, splits


def run() -> None:
    table("table", "error", "regression's", "ratio", "90% intervals cover", "seconds")
    overs, covers = [], []
    for name in TABLES:
        train, test = splits(name)
        model, seconds = timed(cw.learn, train, bins="auto", validation=0.2)
        (error, covered), peer = our_error(model, train, test), peer_error(False, train, test)
        overs, covers = [*overs, error / peer], [*covers, *covered]
        row(name, error, peer, error / peer, f"{covered.mean():.0%}" if covered.size else "", seconds)
    row("all", "", "", geometric_mean(overs), f"{np.mean(covers):.1%}", "")
    train, test = splits(sized("adult", "mpg"))
    ratios()
    seconds = best_seconds(lambda: cw.learn(train), lambda: cw.learn(train, score="bic"), rounds=2)
    report("the default on Adult", "`score='bic'`", *seconds, 1.5)
    losses = [-cw.learn(train, score=score).log_likelihood(test).mean() for score in ("ebic", "bic")]
    report("its held-out loss", "the same", *losses, 1, "nats")
