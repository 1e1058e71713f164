"""Mixtures beside the published circuits, boosting, an iterative imputer and stepmix. Test rows are only scored."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, row, sized, table, timed
from benchmarks.mixed import TABLES, geometric_mean, our_error, peer_error, splits
from benchmarks.samples import DATA, density_frame

SECONDS = sized(60, 0.2)
SECONDS_A_TABLE = sized(20, 0.2)
# Nats a test row: ID-SPN (Rooshenas and Lowd 2014), and the best published for any model with exact inference.
PUBLISHED = {
    "nltcs": (-6.02, -5.99), "msnbc": (-6.04, -6.04), "kdd": (-2.13, -2.11), "plants": (-12.54, -11.99),
    "baudio": (-39.79, -39.02), "jester": (-52.86, -51.29), "tretail": (-10.85, -10.72), "dna": (-81.21, -79.05),
    "kosarek": (-10.60, -10.52), "tmovie": (-51.51, -49.23), "cr52": (-83.35, -81.17), "c20ng": (-151.47, -148.17),
    "bbc": (-248.93, -237.42), "ad": (-19.00, -13.45),
}  # fmt: skip


def binary() -> None:
    table("set", "ours", "ID-SPN", "best published")
    for name, peers in list(PUBLISHED.items())[: sized(None, 1)]:
        model = cw.learn_mixture(density_frame(name), time_limit=SECONDS_A_TABLE)
        ours = model.log_likelihood(density_frame(name, "test")).mean()
        row(name, f"{ours:.3f}", *(f"**{peer:.2f}**" if peer > round(ours, 2) else f"{peer:.2f}" for peer in peers))


def mixed(seconds: float | None) -> None:
    table("table", "error", "boosting's", "ratio", "90% intervals cover")
    overs, covers = [], []
    for name in TABLES:
        train, test = splits(name)
        (error, covered), peer = (
            our_error(cw.learn_mixture(train, time_limit=seconds), train, test),
            peer_error(True, train, test),
        )
        overs, covers = [*overs, error / peer], [*covers, *covered]
        row(name, error, peer, error / peer, f"{covered.mean():.0%}" if covered.size else "")
    row("all", "", "", geometric_mean(overs), f"{np.mean(covers):.1%}")


def imputing() -> None:
    whole = splits("wine")[0].astype(float)
    gapped = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.2)
    peer = IterativeImputer(ExtraTreesRegressor(sized(100, 2), n_jobs=-1, random_state=0), random_state=0)
    cw.learn_mixture(gapped[:200]).impute(gapped[:200])
    filled, seconds = zip(timed(lambda: cw.learn_mixture(gapped).impute(gapped)), timed(peer.fit_transform, gapped))
    errors = [
        np.sqrt(np.mean(((np.asarray(each) - whole) / whole.std()).to_numpy()[gapped.isna()] ** 2)) for each in filled
    ]
    report("imputing wine: error", "iterative extra trees", *errors, 1.05, "s.d.")
    report("its time", "the same", *seconds, 0.2)


def cost() -> None:
    adult = splits(sized("adult", "mpg"))[0]
    works = (
        lambda: cw.learn_mixture(adult),
        lambda: cw.learn(adult, score="bic"),
        lambda: cw.learn_mixture(adult[: len(adult) // 10]),
    )
    ours, network, tenth = best_seconds(*works, rounds=1)
    report("Adult, with no time limit", "a network by BIC", ours, network, 5)
    report("the same", "a tenth of the rows", ours, tenth, 11)
    with tempfile.TemporaryDirectory() as folder:
        cw.learn_mixture(adult, time_limit=SECONDS).save(path := Path(folder, "adult.json"))
        report("its file, after 60 s", "the limit", path.stat().st_size / 1e6, 20.0, 1, "MB")


def segments() -> None:
    from stepmix.stepmix import StepMix

    table("latent classes on bfi: log-likelihood a row", "ours", "stepmix, best of 10", "seconds", "stepmix's")
    items = pd.read_csv(DATA / "surveys" / "bfi.csv").iloc[: sized(None, 200), :25] - 1
    for count in sized([2, 4, 6], [2]):
        peer = StepMix(
            count, measurement="categorical_nan", n_init=sized(10, 1), random_state=0, verbose=0, progress_bar=0
        )
        (ours, seconds), (_, theirs) = timed(cw.learn_mixture, items, classes=count), timed(peer.fit, items)
        row(count, f"{ours.log_likelihood(items).mean():.4f}", f"{peer.score(items):.4f}", seconds, theirs)


def run() -> None:
    binary()
    for seconds in sized((None, SECONDS_A_TABLE), (SECONDS,)):
        mixed(seconds)
    ratios()
    imputing()
    cost()
    segments()
