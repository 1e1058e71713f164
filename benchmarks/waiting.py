"""What the default search costs beyond the greedy one, from a small table to a very wide one."""

from functools import partial

import numpy as np

import cliquewise as cw
from benchmarks.measuring import TINY, alone, best_seconds, peak_megabytes, ratios, report, sized, timed
from benchmarks.samples import DATA, three_tree

greedy = partial(cw.learn, method="greedy", score="bic")


def tables() -> dict[str, np.ndarray]:
    if TINY:
        return {"300 x 8": three_tree(300, 8)}
    rng = np.random.default_rng(0)
    found = {f"5,000 x {count:,}": three_tree(5000, count) for count in (30, 100, 300, 500, 1000, 3000)}
    return found | {
        "5,000 x 1,000 of 4 states": three_tree(5000, 1000, (4, 4)),
        "1,000 x 500 numbers": rng.normal(size=(1000, 500)).cumsum(axis=1),
        "2,000 x 2,000, 1% ones": rng.random((2000, 2000)) < 0.01,
    }


def _widest(columns: int) -> tuple[float, float]:
    """Seconds, and the megabytes that are held when they start."""
    cells = three_tree(sized(10_000, 200), columns)
    cw.learn(cells[:, :3100])
    with open("/proc/self/clear_refs", "w") as marks:
        marks.write("5")  # making the table took more memory than it holds
    held = peak_megabytes()
    return timed(cw.learn, cells)[1], held


def widths() -> None:
    small = three_tree(500, 10, (2, 4))
    report("the default on 500 x 10", "the limit", best_seconds(partial(cw.learn, small))[0], 0.2, 1)
    (adult,) = best_seconds(partial(cw.learn, DATA / "tables" / sized("adult.data", "vote.arff")), rounds=2)
    for title, cells in tables().items():
        ours, quick = best_seconds(partial(cw.learn, cells), partial(greedy, cells), rounds=1)
        report(f"the default on {title}", "10 greedy searches, and Adult", ours, 10 * quick + adult, 1)


def widest() -> None:
    ((narrow, _), _), ((wide, held), peak) = (alone(_widest, columns) for columns in sized([10_000, 100_000], [5, 10]))
    report("the default on 10,000 x 100,000", "10,000 x 10,000", wide, narrow, 120)
    report("its memory beyond the table", "the limit", peak - held, 3000, 1, "MB")


def run() -> None:
    ratios()
    widths()
    widest()
