"""Baskets: a million of them beside scipy's product, and recommendations beside popularity and cosine similarity."""

from typing import Any

import numpy as np
from scipy import sparse

import cliquewise as cw
from benchmarks.measuring import alone, ratios, report, row, sized, table, timed

BASKETS = sized(1_000_000, 1000)
ITEMS = sized(20_000, 20)
SIZE = 10  # of a basket
TOP = 10


def long_tail(count: int, items: int = ITEMS) -> Any:
    """Items by Zipf's law. Four in ten are followed by a companion."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, items + 1)
    chosen = rng.choice(items, (count, SIZE), p=shares / shares.sum()).astype(np.int32)
    chosen[:, 1::2] = np.where(
        rng.random((count, SIZE // 2)) < 0.4,
        (chosen[:, ::2] + rng.integers(1, 4, (count, SIZE // 2))) % items,
        chosen[:, 1::2],
    )
    matrix = sparse.csr_array(
        (np.ones(chosen.size, bool), (np.repeat(np.arange(count, dtype=np.int32), SIZE), chosen.ravel())),
        (count, items),
    )
    return matrix.astype(np.int32)


def _learning(count: int) -> float:
    cw.learn(long_tail(BASKETS // 50, ITEMS // 10), method="greedy")
    return timed(cw.learn, long_tail(count))[1]


def _recommending() -> None:
    from benchmarks.samples import DATA

    rng, lines = np.random.default_rng(0), (DATA / "surveys" / "groceries.csv").read_text().splitlines()
    lines = lines[: sized(None, 100)]
    lists = [[item.strip() for item in lines[at].split(",")] for at in rng.permutation(len(lines))]
    train, test = (
        cw.baskets(lists[len(lists) // 5 :]),
        [rng.permutation(each).tolist() for each in lists[: len(lists) // 5] if len(each) > 1],
    )
    counts, names = train._matrix.astype(float), np.array(train.items)
    together = (counts.T @ counts).toarray()
    cosine, shown = (
        together / np.sqrt(np.outer(together.diagonal(), together.diagonal())),
        np.array([np.isin(names, each[1:]) for each in test]),
    )
    table("groceries, with one item of each test basket hidden", f"it is in the top {TOP}")
    for name, model in (("a network", cw.learn(train)), ("a mixture", cw.learn_mixture(train))):
        found = model.recommend([each[1:] for each in test], TOP)
        row(
            name,
            f"{sum(test[basket][0] == item for basket, item in found.select('basket', 'item').rows()) / len(test):.1%}",
        )
    for name, scores in (("the most popular", together.diagonal()), ("item-to-item cosine", shown @ cosine)):
        best = names[np.argsort(-np.where(shown, -1, scores), axis=1)[:, :TOP]]
        row(name, f"{np.mean([each[0] in own for each, own in zip(test, best)]):.1%}")


def run() -> None:
    ratios()
    seconds, peak = alone(_learning, BASKETS)
    tenth, _ = alone(_learning, BASKETS // 10)
    matrix = long_tail(BASKETS)
    report(
        f"the default on 1,000,000 baskets of {ITEMS:,} items",
        "`X.T @ X`",
        seconds,
        timed(lambda: matrix.T @ matrix)[1],
        10,
    )
    report("the same", "100,000 baskets", seconds, tenth, 11)
    report("its memory", "the limit", peak, 2000.0, 1, "MB")
    _recommending()
