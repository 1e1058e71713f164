"""How near learned arrows come to the true ones, beside pyAgrum's MIIC and bnlearn's tabu search."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import ratios, report, row, sized, table, timed
from benchmarks.rlang import in_r
from benchmarks.samples import DATA
from cliquewise.chordal.arrows import arrows_of, parents_of
from cliquewise.chordal.patterns import undecided_links

ROWS = sized(5000, 300)
SEEDS = sized(range(100, 103), range(100, 101))
NETWORKS = sized(("alarm", "insurance", "hepar2", "hailfinder", "water"), ("asia",))
NUMBERS = sized(100, 6)
_TABU = """d[] <- lapply(d, {kind})
d <- d[sapply(d, function(column) length(unique(column)) > 1)]
loadNamespace("bnlearn")
seconds <- system.time(g <- bnlearn::tabu(d, score="{score}"))[["elapsed"]]
out <- data.frame(rbind(g$arcs, c("-", "-")), seconds)"""

Arrows = list[tuple[str, str]]


class Learned(NamedTuple):
    arrows: Arrows
    seconds: float


def pattern(names: list[str], arrows: Iterable[tuple[str, str]]) -> dict[tuple[int, int], int | None]:
    """For each link, its child, or None where an equivalent network has it the other way."""
    parents = parents_of(len(names), [(names.index(a), names.index(b)) for a, b in arrows])
    children = {(min(arrow), max(arrow)): arrow[1] for arrow in arrows_of(parents)}
    return children | dict.fromkeys(undecided_links(parents))


def distance(names: list[str], found: Arrows, true: Arrows) -> int:
    """The structural Hamming distance: the pairs on which the two patterns differ."""
    ours = pattern(names, found)
    theirs = pattern(names, true)
    return sum(ours.get(pair, -1) != theirs.get(pair, -1) for pair in {*ours, *theirs})


def drawn(name: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame, Arrows]:
    """Rows to learn from, as many to judge on, and the true arrows. States get names that suggest no order or gap."""
    network = cw.load(DATA / "networks" / f"{name}.bif")
    rows = network.sample(2 * ROWS, seed=seed).select(
        pl.col(column).replace_strict(list(states), [f"s{at}x" for at in range(len(states))], return_dtype=pl.String)
        for column, states in network.states.items()
    )
    return rows[:ROWS], rows[ROWS:], network.arrows


def linear(count: int, arrows_a_variable: float, seed: int) -> tuple[pl.DataFrame, Arrows]:
    """Each number is a sum of its parents, with weights of 0.3 to 1 and either sign, and normal noise."""
    rng = np.random.default_rng(seed)
    is_arrow = np.triu(rng.random((count, count)) < 2 * arrows_a_variable / (count - 1), 1)
    weights = is_arrow * rng.uniform(0.3, 1, is_arrow.shape) * rng.choice([-1, 1], is_arrow.shape)
    values = rng.normal(size=(ROWS, count)) @ np.linalg.inv(np.eye(count) - weights)
    rows = pl.DataFrame({f"x{at}": values[:, at] for at in rng.permutation(count)})
    return rows, [(f"x{a}", f"x{b}") for a, b in np.argwhere(is_arrow)]


def miic(rows: pl.DataFrame) -> Learned:
    """At its defaults, on one thread, from reading the rows to fitted tables. It refuses a column of one state."""
    import pyagrum

    def learn(path: Path) -> Any:
        learner = pyagrum.BNLearner(str(path))
        learner.useMIIC()
        learner.useSmoothingPrior(1e-6)  # without any, it refuses a table with an empty row
        return learner.learnBN()

    pyagrum.setNumberOfThreads(1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        rows.select(column for column in rows if column.n_unique() > 1).write_csv(path)
        network, seconds = timed(learn, path)
    return Learned([(network.variable(a).name(), network.variable(b).name()) for a, b in network.arcs()], seconds)


def tabu(rows: pl.DataFrame, score: str) -> Learned | None:
    """None without R."""
    script = _TABU.format(kind="as.numeric" if score == "bic-g" else "factor", score=score)
    found = sized(in_r, lambda *_: None)(script, rows)
    return None if found is None else Learned([(a, b) for a, b, _ in found.rows()[:-1]], found["seconds"][0])


def held_out(training: pl.DataFrame, test: pl.DataFrame, arrows: Arrows) -> float:
    """A peer's nats a row, with whichever of three flat priors suits the held-out rows best."""
    both = pl.concat([training, test])
    codes = {column.name: column.rank("dense").to_numpy() - 1 for column in both}
    totals = np.zeros(3)
    for child in both.columns:
        family = [codes[name] for name in [*(a for a, b in arrows if b == child), child]]
        shape = [int(column.max()) + 1 for column in family]
        cells = np.ravel_multi_index(family, shape)
        counts = np.bincount(cells[: len(training)], minlength=np.prod(shape)).reshape(-1, shape[-1])
        for at, prior in enumerate([1 / counts.size, 10 / counts.size, 1]):
            chances = (counts + prior) / (counts + prior).sum(axis=1, keepdims=True)
            totals[at] += np.log(chances.ravel()[cells[len(training) :]]).mean()
    return float(totals.max())


def _with_every_state(training: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    """The training rows with their states declared, so that all learners spread over the same ones."""
    both = pl.concat([training, test])
    return training.cast({column.name: pl.Enum(column.unique().sort()) for column in both})


PEERS: dict[str, Callable[[pl.DataFrame], Learned | None]] = {
    "MIIC": lambda rows: miic(rows),
    "tabu, BIC": lambda rows: tabu(rows, "bic"),
    "tabu, BDe": lambda rows: tabu(rows, "bde"),
}


def _figures(name: str, seed: int) -> np.ndarray:
    """For us and each peer: the distance, the held-out nats and the seconds."""
    training, test, true = drawn(name, seed)
    network, seconds = timed(cw.learn, _with_every_state(training, test), arrows=True, threads=1)
    figures = [(distance(training.columns, network.arrows, true), network.log_likelihood(test).mean(), seconds)]
    for peer in PEERS.values():
        if found := peer(training):
            nats = held_out(training, test, found.arrows)
            figures.append((distance(training.columns, found.arrows, true), nats, found.seconds))
        else:
            figures.append((np.nan,) * 3)
    return np.array(figures)


def _networks() -> None:
    table("network: distance, held-out nats, seconds", "ours", *PEERS)
    means = {}
    for name in (*NETWORKS, *sized(["andes"], [])):
        seeds = SEEDS[:1] if name == "andes" else SEEDS  # MIIC takes a minute
        means[name] = np.mean([_figures(name, seed) for seed in seeds], axis=0)
        row(name, *(f"{apart:.1f}, {nats:.3f}, {seconds:.2f}" for apart, nats, seconds in means[name]))
    ratios()
    sums = np.sum([means[name][:, 0] for name in NETWORKS], axis=0)
    report("distance, summed without andes", "the best peer", sums[0], np.nanmin(sums[1:]), 0.9, "pairs")
    for name, figures in means.items():
        report(f"learn {name}", "MIIC", figures[0, 2], figures[1, 2], 0.1 if name == "andes" else 1)


def _numbers() -> None:
    table(f"{NUMBERS} numbers: distance, seconds", "ours", "tabu, BIC")
    for density in (1, 2):
        figures = []
        for seed in SEEDS:
            rows, true = linear(NUMBERS, density, seed)
            network, seconds = timed(cw.learn, rows, arrows=True)
            found = [Learned(network.arrows, seconds), tabu(rows, "bic-g")]
            figures.append(
                [(distance(rows.columns, each[0], true), each[1]) if each else (np.nan,) * 2 for each in found]
            )
        cells = (f"{apart:.1f}, {seconds:.2f}" for apart, seconds in np.mean(figures, axis=0))
        row(f"{density * NUMBERS} arrows", *cells)


def _disturbed() -> None:
    """Shuffled columns should change nothing, gaps little, and noise should get no arrows."""
    table("network", "pairs changed by shuffling", "distance with no gaps", "10% gaps", "30% gaps", "arrows in noise")
    for name in NETWORKS:
        rng = np.random.default_rng(0)
        rows, _, true = drawn(name, SEEDS[0])
        found = cw.learn(rows, arrows=True).arrows
        shuffled = cw.learn(rows.select(rng.permutation(rows.columns)), arrows=True).arrows
        distances = [distance(rows.columns, shuffled, found), distance(rows.columns, found, true)]
        for share in (0.1, 0.3):
            gapped = pl.DataFrame([each.set(pl.Series(rng.random(ROWS) < share), None) for each in rows])
            distances.append(distance(rows.columns, cw.learn(gapped, arrows=True).arrows, true))
        noise = pl.DataFrame([column.shuffle(seed=at) for at, column in enumerate(rows)])
        row(name, *distances, len(cw.learn(noise, arrows=True).arrows))


def run() -> None:
    cw.learn(drawn("asia", 0)[0], arrows=True)  # to load the kernels
    _networks()
    _numbers()
    _disturbed()
