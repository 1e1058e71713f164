"""Answers about groups: the coverage of `tabulate`, its agreement with R's survey, and the level of `differences`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from benchmarks.rlang import in_r
from benchmarks.samples import DATA
from benchmarks.simulations import clustered, planted

TABLES = sized(500, 5)
TABLES_TO_TABULATE = sized(2000, 5)  # so that a coverage is known to about half a point
DESIGN = {"survey_weights": "WTMEC2YR", "strata": "SDMVSTRA", "clusters": "SDMVPSU"}
CLUSTER_ROWS = 40
Survey = tuple[np.ndarray, np.ndarray, dict[str, Any]]  # standard normal values; the rows of the subgroup; the design
Case = tuple[dict[str, Any], dict[str, Any]]  # columns with a "group"; options


def _survey(rng: np.random.Generator, strata: int, holding: int, lone: int = 0) -> Survey:
    """Of three clusters a stratum. The subgroup is half of the rows of the first `holding`; `lone` strata keep one."""
    values, design = clustered(rng, 1, strata, CLUSTER_ROWS)
    member = (np.arange(len(values)) < holding * CLUSTER_ROWS) & (rng.random(len(values)) < 0.5)
    kept = (design["strata"] >= lone) | (design["clusters"] == 0)
    return values[kept, 0] / 2**0.5, member[kept], {role: cells[kept] for role, cells in design.items()}


def _drawn_unevenly(rng: np.random.Generator) -> Survey:
    """High values are drawn more often, and weighted less."""
    values = rng.normal(size=2000)
    chances = 0.1 + 0.4 * stats.norm.cdf(values)
    drawn = rng.random(2000) < chances
    return values[drawn], rng.random(drawn.sum()) < 0.5, {"survey_weights": 1 / chances[drawn]}


SURVEYS: dict[str, Callable[[np.random.Generator], Survey]] = {
    "50 plain rows": lambda rng: (rng.normal(size=50), np.ones(50, bool), {}),
    "weights that depend on the value": _drawn_unevenly,
    "60 clusters": lambda rng: _survey(rng, 20, 60),
    "6 clusters": lambda rng: _survey(rng, 2, 6),
    "a subgroup in 3 of 60 clusters": lambda rng: _survey(rng, 20, 3),
    "a subgroup in 8 of 60 clusters": lambda rng: _survey(rng, 20, 8),
    "half of the strata with one cluster": lambda rng: _survey(rng, 20, 60, lone=10),
}
SHARES = (0.3, 0.03)


def coverage(name: str, tables: int) -> list[float]:
    """Of the 95% intervals for a mean, and for each of `SHARES`."""
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(tables):
        values, member, design = SURVEYS[name](rng)
        given = {"member": True}
        mean = cw.tabulate({"y": values, "member": member}, "y", given=given, **design)
        covered.append([mean["low"][0] <= 0 <= mean["high"][0]])
        for share in SHARES:
            # The first row of the result is the share of False, or of the only state that the rows have.
            found = cw.tabulate({"y": values < stats.norm.ppf(share), "member": member}, "y", given=given, **design)
            covered[-1].append(found["low"][0] <= (share if found["y"][0] else 1 - share) <= found["high"][0])
    return list(np.mean(covered, axis=0))


def _in_whole_clusters(rng: np.random.Generator, holding: int, spread: float) -> Survey:
    """The subgroup is the first `holding` of 60 clusters. The others differ among themselves `spread` times as much."""
    cluster = np.repeat(np.arange(60), CLUSTER_ROWS)
    member = cluster < holding
    values = np.where(member, 1, spread) * rng.normal(size=60)[cluster] + rng.normal(size=cluster.size)
    return values / 2**0.5, member, {"strata": cluster // 3, "clusters": cluster % 3}


SUBGROUPS: dict[str, Callable[[np.random.Generator], Survey]] = {
    "half of the rows of 3 clusters": lambda rng: _survey(rng, 20, 3),
    "6 whole clusters": lambda rng: _in_whole_clusters(rng, 6, 1.0),
    "the same, which differ five times as much as the rest": lambda rng: _in_whole_clusters(rng, 6, 0.2),
}


def query_coverage(name: str, tables: int) -> float:
    """Of the 95% interval that `query` gives for a share of 30% in a subgroup."""
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(tables):
        values, member, design = SUBGROUPS[name](rng)
        model = cw.learn({"y": values < stats.norm.ppf(0.3), "member": member}, **design)
        answer = model.query("y", {"member": True}, interval=0.95)
        covered.append(answer.low[True] <= 0.3 <= answer.high[True])
    return float(np.mean(covered))


def _plain_groups(rng: np.random.Generator, kind: str) -> Case:
    values = planted(kind, 2, 600, int(rng.integers(2**32)), count=6)[0]
    columns = {f"x{at}": column for at, column in enumerate(values.T)}
    columns["x0"] = np.array(list("abc"))[np.digitize(stats.rankdata(columns["x0"]), [200, 400])]
    return columns | {"group": np.arange(600) % 3}, {}


def _groups_of_clusters(rng: np.random.Generator, clusters: int, groups: int, slope: float = 0.0) -> Case:
    """A chain of four numbers whose slopes vary from cluster to cluster. `slope` is added to one in the first group."""
    cluster = np.repeat(np.arange(clusters * groups), CLUSTER_ROWS)
    group = cluster // clusters
    values = rng.normal(size=(4, cluster.size)) + 0.5 * rng.normal(size=(4, clusters * groups))[:, cluster]
    for at in (1, 2, 3):
        slopes = rng.normal(0.6, 0.25, clusters * groups)[cluster] + slope * (group == 0) * (at == 1)
        values[at] += slopes * values[at - 1]
    return dict(zip("abcd", values)) | {"group": group}, {"clusters": cluster}


def _groups_across_clusters(rng: np.random.Generator) -> Case:
    columns, design = _groups_of_clusters(rng, 6, 1)
    return columns | {"group": rng.integers(2, size=design["clusters"].size)}, design


ALIKE: dict[str, Callable[[np.random.Generator], Case]] = {
    "3 groups of 200 rows, numbers and a label": lambda rng: _plain_groups(rng, "numbers"),
    "the same, ratings and a label": lambda rng: _plain_groups(rng, "ratings"),
    "10 groups of 2 clusters": lambda rng: _groups_of_clusters(rng, 2, 10),
    "2 groups of 4 clusters": lambda rng: _groups_of_clusters(rng, 4, 2),
    "3 groups of 15 clusters": lambda rng: _groups_of_clusters(rng, 15, 3),
    "2 groups that share 6 clusters": _groups_across_clusters,
}


def finds_differences(draw: Callable[[np.random.Generator], Case], tables: int) -> float:
    """The share of tables in which `differences` lists any link."""
    rng = np.random.default_rng(0)
    cases = (draw(rng) for _ in range(tables))
    return float(np.mean([len(cw.differences(columns, "group", **options)) > 0 for columns, options in cases]))


_SURVEY = """library(survey)
s <- svydesign(ids=~SDMVPSU, strata=~SDMVSTRA, weights=~WTMEC2YR, nest=TRUE, data=d)
out <- do.call(rbind, lapply(sort(unique(d$Race1)), function(race) {
  adults <- subset(s, Race1 == race & Age >= 20 & WTMEC2YR > 0)
  share <- svyciprop(~I(Diabetes == "Yes"), subset(adults, !is.na(Diabetes)))
  measured <- subset(adults, !is.na(BMI))
  mean <- svymean(~BMI, measured)
  data.frame(target=c("Diabetes", "BMI"), Race1=race,
             rbind(c(share, confint(share)), c(mean, confint(mean, df=degf(measured)))))
}))
names(out)[3:5] <- c("estimate", "low", "high")"""


def _beside_r() -> None:
    nhanes = pl.read_csv(DATA / "surveys" / "nhanes.csv.gz", infer_schema_length=None, null_values="NA")
    theirs = in_r(_SURVEY, nhanes)
    if theirs is None:
        print("\nRscript is not on the path, so the comparison with R's survey is left out.")
        return
    table("NHANES, adults", "ours", "R's survey")
    for target, race, *figures in theirs.sort("target").rows():
        found = cw.tabulate(nhanes, target, "Race1", {"Age": cw.between(20, None)}, **DESIGN).filter(Race1=race)
        ours = found.select("estimate", "low", "high").row(-1)
        row(f"{target}, {race}", *("{:.5f} ({:.5f} to {:.5f})".format(*each) for each in (ours, figures)))


def run() -> None:
    table("95% intervals of `tabulate` cover", "a mean", *(f"a share of {share:.0%}" for share in SHARES))
    for name in SURVEYS:
        row(name, *(f"{each:.1%}" for each in coverage(name, TABLES_TO_TABULATE)))
    table("a subgroup of 60 clusters", "95% intervals of `query` cover")
    for name in SUBGROUPS:
        row(name, f"{query_coverage(name, TABLES):.1%}")
    table("`differences` at 5%", "finds any in")
    for name, draw in ALIKE.items():
        row(f"alike: {name}", f"{finds_differences(draw, TABLES // 5):.1%}")
    power = finds_differences(lambda rng: _groups_of_clusters(rng, 15, 3, slope=-0.5), TABLES // 5)
    row("3 groups of 15 clusters, with a slope of 0.1 in one for 0.6", f"{power:.1%}")
    if sized(True, False):
        _beside_r()
