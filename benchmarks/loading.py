"""Loading BIF networks, beside pgmpy."""

from functools import partial
from pathlib import Path

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, sized
from benchmarks.samples import DATA

NETWORKS = sized(["alarm", "hepar2", "andes"], ["alarm"])


def _load_in_pgmpy(path: Path) -> object:
    from pgmpy.readwrite import BIFReader

    return BIFReader(str(path)).get_model()


def run() -> None:
    ratios()
    for name in NETWORKS:
        path = DATA / "networks" / f"{name}.bif"
        ours, peer = best_seconds(partial(cw.load, path), partial(_load_in_pgmpy, path))
        report(f"load {name}.bif", "pgmpy", ours, peer, 0.1)
