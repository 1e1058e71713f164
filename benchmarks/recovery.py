"""How many true links the default finds, and how many it invents, beside R's qgraph."""

import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import row, sized, table, timed
from benchmarks.rlang import in_r
from benchmarks.samples import DATA
from benchmarks.simulations import Links, any_graph, f1, like, planted, weak_chain

SEEDS = sized(range(100, 103), range(100, 101))
TRUTHS = sized(
    (
        ("numbers", "grid", 36, 1000),
        ("numbers", "grid", 36, 10_000),
        ("numbers", "ring", 30, 1000),
        ("numbers", "random", 200, 2000),
        ("ratings", "random", 30, 2000),
        ("ratings", "grid", 25, 20_000),
        ("two states", "grid", 25, 3000),
        ("three states", "random", 20, 5000),
    ),
    (("two states", "grid", 9, 300),),
)
CHORDAL = (("numbers", 2, 200), ("numbers", 2, 1000), ("numbers", 3, 1000), ("ratings", 2, 200), ("ratings", 2, 1000))
NETWORKS = ("alarm", "insurance", "hepar2", "hailfinder")
MOST_COLUMNS_FOR_STEPWISE = 40  # ggmModSelect's time grows with about their fifth power
PEERS = {
    "EBICglasso": "g <- qgraph::EBICglasso(r, nrow(d))",
    "ggmModSelect": "g <- qgraph::ggmModSelect(r, nrow(d), verbose=FALSE)$graph",
}
_SCRIPT = """loadNamespace("qgraph")
seconds <- system.time({{r <- cor(d, method="spearman"); {call}}})[["elapsed"]]
out <- data.frame(rbind(which(g != 0 & upper.tri(g), arr.ind=TRUE) - 1, c(-1, -1)), seconds)"""


def _peer(name: str, values: np.ndarray, true: Links) -> tuple[float, float]:
    """Its F1 and its seconds, without R's start. NaN where it was not run."""
    if values.dtype.kind == "U" or (name == "ggmModSelect" and values.shape[1] > MOST_COLUMNS_FOR_STEPWISE):
        return np.nan, np.nan
    found = sized(in_r, lambda *_: None)(_SCRIPT.format(call=PEERS[name]), pl.DataFrame(values, orient="row"))
    if found is None:
        return np.nan, np.nan
    return f1({(f"x{a}", f"x{b}") for a, b, _ in found.rows() if a >= 0}, true), found["seconds"][0]


def _compare(name: str, cases: list[tuple[np.ndarray, Links]]) -> np.ndarray:
    """Print a row, and return the mean F1 and seconds of each learner."""
    figures = []
    for values, true in cases:
        model, seconds = timed(cw.learn, values)
        figures.append([(f1(set(model.edges), true), seconds), *(_peer(peer, values, true) for peer in PEERS)])
    means = np.mean(figures, axis=0)
    row(name, *("" if np.isnan(score) else f"{score:.3f} ({seconds:.2f} s)" for score, seconds in means))
    return means


def bfi_items() -> np.ndarray:
    """The complete rows of the 25 items."""
    return pl.read_csv(DATA / "surveys" / "bfi.csv", null_values="NA").select("^[ACENO][1-5]$").drop_nulls().to_numpy()


def beside_qgraph() -> None:
    cw.learn(any_graph("ratings", "grid", 9, 300, 0)[0])  # loads the kernels
    table("F1", "default", *(f"`{peer}`" for peer in PEERS))
    for kind, shape, columns, rows in TRUTHS:
        cases = [any_graph(kind, shape, columns, rows, seed) for seed in SEEDS]
        _compare(f"{kind}, {shape}, {columns} x {rows:,}", cases)
    for rows in sized((200, 500, 2500), ()):
        _compare(f"like bfi, 25 x {rows:,}", [like(bfi_items(), rows, seed) for seed in SEEDS])


def _mean_f1(cases: list[tuple[object, Links]], **options: object) -> str:
    return f"{np.mean([f1(set(cw.learn(values, **options).edges), true) for values, true in cases]):.3f}"


def beside_the_chordal_search() -> None:
    table("F1", "default", '`score="ebic"`')

    def both(name: str, cases: list) -> None:
        row(name, _mean_f1(cases), _mean_f1(cases, score="ebic"))

    for kind, width, rows in sized(CHORDAL, ()):
        both(
            f"chordal {kind}, width {width}, {rows:,} rows",
            [planted(kind, width, rows, seed) for seed in range(100, 106)],
        )
    for name in sized(NETWORKS, ("asia",)):
        network = cw.load(DATA / "networks" / f"{name}.bif")
        both(f"the moral graph of {name}", [(network.sample(5000, seed=seed), set(network.edges)) for seed in SEEDS])
    columns = sized(100, 10)
    chain = {(f"x{at}", f"x{at + 1}") for at in range(columns - 1)}
    both("a weak chain, half blank", [(weak_chain(np.random.default_rng(seed), columns), chain) for seed in SEEDS])


def run() -> None:
    beside_qgraph()
    beside_the_chordal_search()
