"""Tests and intervals: their levels and coverage, their agreement with R's survey package, and their cost."""

from functools import partial
from unittest.mock import patch

import polars as pl

import cliquewise as cw
from benchmarks import calibration
from benchmarks.measuring import best_seconds, ratios, report, row, table
from benchmarks.mixed import splits
from benchmarks.rlang import in_r
from benchmarks.samples import DATA, density_array

TABLES = 1000
DESIGN = {"survey_weights": "WTMEC2YR", "strata": "SDMVSTRA", "clusters": "SDMVPSU"}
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
    tables = {"Adult": splits("adult")[0], "bfi": DATA / "surveys" / "bfi.csv", "baudio": density_array("baudio")}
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
    row("`differences`, among groups that are alike", f"{calibration.false_differences(TABLES // 4):.1%}")
    table("power", "ours", "the partial-correlation test's")
    row("a trend between ratings", *(f"{each:.1%}" for each in calibration.trend_power(TABLES)))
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
    _beside_r()
    _cost()
