"""What is lost when a Bayesian network is replaced by a thin model, learned from its exact marginals."""

import cliquewise as cw
from benchmarks.measuring import figure, row, sized, table, timed
from benchmarks.samples import DATA

WIDTHS = sized((1, 2, 3, 4, 6), (1, 2))


def run() -> None:
    table("network", "its width", "method", *(f"KL at width {width} (s)" for width in WIDTHS))
    for name in sized(("alarm", "insurance", "hepar2", "water"), ("asia",)):
        network = cw.load(DATA / "networks" / f"{name}.bif")
        cw.learn(network, treewidth=2, time_limit=0.2)  # loads the kernels
        for method in ("greedy", "auto"):
            runs = (timed(cw.learn, network, treewidth=width, method=method) for width in WIDTHS)
            losses = [f"{model.search.divergence.kl:.4f} ({figure(round(seconds, 2))})" for model, seconds in runs]
            row(name, network.treewidth, method, *losses)
