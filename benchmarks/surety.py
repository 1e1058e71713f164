"""Tests and intervals: their levels and coverage, their agreement with R's survey package, and their cost."""

from functools import partial
from unittest.mock import patch

import polars as pl

import cliquewise as cw
from benchmarks import calibration
from benchmarks.groups import DESIGN
from benchmarks.measuring import best_seconds, ratios, report, row, sized, table
from benchmarks.mixed import splits
from benchmarks.rlang import in_r
from benchmarks.samples import DATA, density_array
from benchmarks.simulations import planted

TABLES = sized(500, 2)
_SURVEY = """library(survey)
s <- svydesign(ids=~SDMVPSU, strata=~SDMVSTRA, weights=~WTMEC2YR, nest=TRUE, data=d)
m <- svymean(~Race1, s); h <- svymean(~HomeOwn, s, na.rm=TRUE); t <- svychisq(~Gender+HomeOwn, s)
out <- data.frame(name=c(names(m), names(h), "test"), first=c(coef(m), coef(h), t$statistic),
                  second=c(SE(m), SE(h), t$p.value))"""


def _beside_r() -> None:
    nhanes = pl.read_csv(DATA / "surveys" / "nhanes.csv.gz", infer_schema_length=None)
    if (theirs := in_r(_SURVEY, nhanes)) is None:
        print("\nRscript is not on the path, so the comparison with R's survey is left out.")
        return
    theirs_by_name = {name: figures for name, *figures in theirs.rows()}
    table("NHANES", "ours", "R's", "our standard error", "R's")
    for name in ("Race1", "HomeOwn"):
        answer = cw.fit(nhanes, [], columns=[name], smoothing=0, **DESIGN).query(name, interval=0.6827)
        for state, chance in answer.items():
            share, error = theirs_by_name[name + state]
            row(f"{name} {state}", f"{chance:.6f}", f"{share:.6f}", (answer.high[state] - answer.low[state]) / 2, error)
    test, (statistic, p_value) = cw.independence_test(nhanes, "Gender", "HomeOwn", **DESIGN), theirs_by_name["test"]
    row("Gender against HomeOwn: F, and p", test.statistic, statistic, test.p_value, p_value)


def _cost() -> None:
    ratios()
    tables = {
        "30 numbers": planted("numbers", 2, sized(2000, 100), 0, sized(30, 5))[0],
        "1,000 numbers": planted("numbers", 2, sized(5000, 100), 0, sized(1000, 5))[0],
        "Adult": splits("adult")[0],
        "bfi": DATA / "surveys" / "bfi.csv",
        "baudio": density_array("baudio"),
    }
    tables = sized(tables, {"30 numbers": tables["30 numbers"]})
    for name, data in tables.items():

        def bare(data: object = data) -> None:
            with patch("cliquewise.training.train.assessed", lambda record, *_, **__: record):
                cw.learn(data)

        works = partial(cw.learn, data), lambda data=data: cw.learn(data).links(), bare
        learning, with_links, without = best_seconds(*works, rounds=2)
        report(f"the default on {name}", "without the check of fit", learning, without, 1.2)
        report("the same, and `links()`", "the same", with_links, without, None)


def run() -> None:
    table("under independence", "rejected at 5%")
    for name in calibration.NULLS:
        row(name, f"{calibration.level(name, TABLES):.1%}")
    table("power", "ours", "the partial-correlation test's")
    for conditions, rows in ((1, 300), (3, 300), (5, 2000), (20, 500), (20, 2000)):
        powers = calibration.trend_power(TABLES, conditions, rows)
        row(f"a trend between ratings, given {conditions}, {rows:,} rows", *(f"{each:.1%}" for each in powers))
    row("a U shape", f"{calibration.u_power(TABLES):.1%}", "")
    table("95% intervals", "cover")
    for name, survey in (("300 rows", False), ("a survey in clusters", True)):
        row(f"effects, {name}", f"{calibration.effect_coverage(TABLES, survey):.1%}")
    for name, rows, survey in (
        ("100 rows", 100, False),
        ("3,000 rows", 3000, False),
        ("a survey in clusters", 1200, True),
    ):
        row(f"queries, {name}", f"{calibration.query_coverage(TABLES // 2, rows, survey):.1%}")
    table("an effect of 0.3", "mean", "intervals cover", "their width")
    for name, blank, explained in (
        ("none", 0, False),
        ("30%", 0.3, False),
        ("30%, more where an end is high", 0.3, True),
    ):
        effect, coverage, width = calibration.gapped_effects(TABLES // 2, blank, explained)
        row(f"gaps in six neighbours: {name}", f"{effect:.3f}", f"{coverage:.1%}", f"{width:.3f}")
    for states in (3, 20):
        effect, coverage = calibration.label_effects(TABLES // 2, states, 0.3)
        row(f"labels of {states} states", f"{effect:.3f}", f"{coverage:.1%}", "")
    if sized(True, False):
        _beside_r()
    _cost()
