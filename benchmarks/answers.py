"""Answers about groups: how often `query` misstates a difference, and how often its intervals hold the truth."""

from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit, stdtrit

import cliquewise as cw
from benchmarks import populations
from benchmarks.measuring import row, sized, table
from benchmarks.samples import DATA, TINY_ROWS

DESIGN = {"survey_weights": "WTMEC2YR", "strata": "SDMVSTRA", "clusters": "SDMVPSU"}
CLEAR = 4  # standard errors
FEWEST_ROWS = 30  # of a group that is asked about
POPULATION = sized(200_000, 2000)
SAMPLES = sized(4, 1)
QUESTIONS = sized(25, 2)  # of each sample, for each number of conditions
SIZES = sized((500, 5000), (200,))
CONDITIONS = [1, 2, 3, 5]


class Survey:
    """Shares straight from the rows, with Taylor's standard errors. It shares no code with the library."""

    def __init__(self, frame: pl.DataFrame, design: dict[str, str]) -> None:
        self.frame = frame
        self.weights = frame[design["survey_weights"]].to_numpy() if design else np.ones(len(frame))
        pairs = frame.select(design["strata"], design["clusters"]).to_numpy() if design else None
        if pairs is None:
            self.clusters = np.arange(len(frame))
            self.strata = np.zeros(len(frame), int)
        else:
            distinct, self.clusters = np.unique(pairs, axis=0, return_inverse=True)
            self.strata = np.unique(distinct[:, 0], return_inverse=True)[1]
        self.sizes = np.bincount(self.strata)
        self.quantile = stdtrit(self.strata.size - self.sizes.size, 0.975)

    def share(self, marks: np.ndarray, group: np.ndarray) -> tuple[float, np.ndarray]:
        """Of the group that is marked; and each cluster's part in its error, whose squares sum to the variance."""
        weights = self.weights * group / (self.weights @ group)
        share = float(weights @ marks)
        totals = np.bincount(self.clusters, weights * (marks - share))
        centred = totals - (np.bincount(self.strata, totals) / self.sizes)[self.strata]
        return share, centred * np.sqrt(self.sizes / (self.sizes - 1))[self.strata]

    def width(self, share: float, errors: np.ndarray) -> float:
        """Of a 95% interval on the logit scale."""
        half = self.quantile * np.linalg.norm(errors) / (share * (1 - share))
        return float(expit(logit(share) + half) - expit(logit(share) - half))


class Findings(NamedTuple):
    ratios: list[float]  # of each clear difference between two groups: the model's over the rows'
    held: list[bool]  # for each group's share: whether the model's interval holds it
    widths: list[float]  # that interval's, over the rows' own


def _compare(model: Any, survey: Survey, target: str, by: str, marks: dict[str, dict[Any, np.ndarray]]) -> Findings:
    found = Findings([], [], [])
    answered = np.any(list(marks[target].values()), axis=0)
    groups = {state: each & answered for state, each in marks[by].items() if (each & answered).sum() >= FEWEST_ROWS}
    answers = {state: model.query(target, {by: state}, interval=0.95) for state in groups}
    for state, marked in marks[target].items():
        shares = {label: survey.share(marked, group) for label, group in groups.items()}
        for label, (share, errors) in shares.items():
            low = answers[label].low[state]
            high = answers[label].high[state]
            found.held.append(low - 1e-12 <= share <= high + 1e-12)
            if 1e-9 < share < 1 - 1e-9:
                found.widths.append((high - low) / survey.width(share, errors))
        for a, b in combinations(shares, 2):
            difference = shares[a][0] - shares[b][0]
            if abs(difference) > CLEAR * np.linalg.norm(shares[a][1] - shares[b][1]) + 1e-9:
                found.ratios.append((answers[a][state] - answers[b][state]) / difference)
    return found


def _against_rows(name: str, frame: pl.DataFrame, design: dict[str, str]) -> None:
    frame = sized(frame, frame.select(*frame.columns[:6], *design.values())[: 10 * TINY_ROWS])
    model = cw.learn(frame, **design)
    labels = [each for each in model.states if frame[each].dtype == pl.String]
    marks = {
        each: {
            state: (frame[each] == state).fill_null(False).to_numpy()
            for state in model.states[each]
            if state is not None and state in frame[each]
        }
        for each in labels
    }
    survey = Survey(frame, design)
    pairs = [_compare(model, survey, target, by, marks) for target, by in permutations(labels, 2)]
    ratios, held, widths = (np.concatenate(parts) for parts in zip(*pairs))
    shares = [np.mean(ratios < 0), np.mean(ratios < 0.5), np.mean(held)]
    row(name, ratios.size, *(f"{share:.1%}" for share in shares), float(np.median(widths)), f"{model.cells:,}")


def _against_truth(name: str, population: pl.DataFrame, rng: np.random.Generator) -> None:
    for rows in SIZES:
        samples = [populations.coverage(population, rows, CONDITIONS, QUESTIONS, rng) for _ in range(SAMPLES)]
        cells = []
        for count in CONDITIONS:
            held, widths = (np.concatenate(parts) for parts in zip(*(sample[count] for sample in samples)))
            cells.append(f"{held.mean():.1%}, {np.median(widths):.2f}" if widths.size else "")
        row(name, f"{rows:,}", *cells)


def run() -> None:
    nhanes = pl.read_csv(DATA / "surveys" / "nhanes.csv.gz", infer_schema_length=None)
    adult = pl.read_csv(DATA / "mixed" / "adult.train.csv.gz")
    table("pairs of labels", "clear differences", "reversed", "more than halved", "intervals hold", "width", "cells")
    row("target", "", "≤ 1.5%", "≤ 20%", "≥ 93%", "≤ 2", "")
    _against_rows("NHANES", nhanes, DESIGN)
    _against_rows("Adult", adult, {})

    rng = np.random.default_rng(0)
    table("truth: coverage, and width", "rows", *(f"given {count}" for count in CONDITIONS))
    for name, draw in populations.TRUTHS.items():
        _against_truth(name, draw(POPULATION, rng), rng)
    _against_truth("Adult's labels", adult.select(pl.col(pl.String)), rng)
