"""What `sweep`, `check` and `compare` return."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import isolated, link_text
from cliquewise.export.report.plot import line_plot
from cliquewise.export.report.sections import Finding, Section
from cliquewise.model.record import Link
from cliquewise.model.variable import MISSING, Label
from cliquewise.runtime.files import PathLike, check_folder, replacing


def _label(state: Label) -> str:
    return MISSING if state is None else isolated(str(state))


def check_plottable(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".svg":
        raise CliquewiseError(f"Cannot write {path}: a plot is SVG, so its name must end in .svg.")
    check_folder(path)


@dataclass(frozen=True)
class Trial:
    """The model that was learned under one limit on the width."""

    treewidth: int
    log_likelihood: float  # of the held-out rows, in nats a row
    standard_error: float  # of its difference from the best trial's
    links: int
    cells: int
    query_seconds: float  # for every variable's posterior


@dataclass(frozen=True, repr=False)
class Sweep(Finding):
    """Held-out likelihood and cost at each width."""

    trials: tuple[Trial, ...]
    recommended: int  # the least width within one standard error of the best
    training_rows: float
    held_out_rows: float

    def _plot(self) -> str:
        widths, logs = zip(*((trial.treewidth, trial.log_likelihood) for trial in self.trials))
        return line_plot(
            widths, logs, "Width", "Held-out log-likelihood, nats a row", (self.recommended, "recommended")
        )

    def draw(self, path: PathLike) -> None:
        """Write the plot of held-out likelihood against width, as SVG."""
        check_plottable(path)
        with replacing(path) as scratch:
            scratch.write_text(self._plot(), encoding="utf-8")

    def _sections(self) -> list[Section]:
        best = max(self.trials, key=lambda trial: trial.log_likelihood)
        reason = f"the narrowest within one standard error of the best, which is width {best.treewidth}"
        sentences = [
            f"Width {self.recommended} is recommended: it is "
            + ("the best on held-out rows." if best.treewidth == self.recommended else f"{reason}."),
            f"Each model was learned from {counted(self.training_rows, 'row')} and judged on "
            f"{self.held_out_rows:,.0f} others; a higher log-likelihood is better.",
            "The links and cells are those of these trials; a model of more rows often has more.",
        ]
        if self.recommended == self.trials[-1].treewidth:
            sentences.append("No wider model was tried.")
        rows = [
            [
                "→ " * (trial.treewidth == self.recommended) + str(trial.treewidth),
                f"{trial.log_likelihood:,.4f}",
                "best"
                if trial is best
                else f"{best.log_likelihood - trial.log_likelihood:,.4f} ± {trial.standard_error:.4f}",
                f"{trial.links:,}",
                f"{trial.cells:,}",
                f"{1000 * trial.query_seconds:,.2f}",
            ]
            for trial in self.trials
        ]
        header = ["width", "nats a row", "behind the best", "links", "cells", "query ms"]
        links = next(trial.links for trial in self.trials if trial.treewidth == self.recommended)
        headline = (
            f"Width {self.recommended} is recommended. Its trial, on {counted(self.training_rows, 'row')}, has "
            f"{counted(links, 'link')}. The model on this page was learned separately, so its count can differ."
        )
        return [Section("Which width?", sentences, header, rows, range(6), self._plot(), "Widths", headline=headline)]


@dataclass(frozen=True)
class PairMisfit:
    """How a pair's table in the data differs from the model's, over the rows that have both."""

    pair: Link
    linked: bool
    divergence: float  # KL, in nats a row
    distance: float  # total variation: the share of rows that would have to change cell
    beyond_chance: bool  # by a G-test at 5%, shared among all pairs
    states: tuple[Label, Label]  # the cell that is furthest off
    observed: float
    expected: float


@dataclass(frozen=True)
class UnlikelyRow:
    row: int  # counted from 1, below the header
    log_likelihood: float
    variable: str  # of the most surprising cell
    state: Label
    probability: float  # of that state, given the row's other cells
    likeliest: Label  # what the other cells would suggest


@dataclass(frozen=True)
class OddCell:
    row: int  # counted from 1, below the header
    variable: str
    value: Label
    surprise: float  # in nats, as `surprise` gives it
    expected: Label  # from the rest of its row: the likeliest label, or a number's mean


@dataclass(frozen=True, repr=False)
class FitCheck(Finding):
    """Where a model and a table disagree most."""

    pairs: tuple[PairMisfit, ...]
    rows: tuple[UnlikelyRow, ...]
    pairs_checked: int
    pairs_beyond_chance: int
    log_likelihood: float  # in nats a row
    cells: tuple[OddCell, ...] = ()

    def _sections(self) -> list[Section]:
        cells = [
            [
                f"{each.row:,}",
                isolated(each.variable),
                _label(each.value),
                _label(each.expected),
                f"{each.surprise:,.1f}",
            ]
            for each in self.cells
        ]
        about_cells = ["Surprise is -ln of the chance of a value at least so odd, given the rest of its row."]
        pairs = [
            [
                link_text(each.pair),
                "yes" if each.linked else "no",
                f"{each.divergence:.4f}" + (" *" if each.beyond_chance else "\xa0\xa0"),
                " & ".join(map(_label, each.states)),
                f"{each.observed:,.0f}",
                f"{each.expected:,.1f}",
            ]
            for each in self.pairs
        ]
        rows = [
            [
                f"{each.row:,}",
                "impossible" if each.log_likelihood == -math.inf else f"{each.log_likelihood:,.1f}",
                f"{isolated(each.variable)}: {_label(each.state)}",
                f"{each.probability:.2g}",
                _label(each.likeliest),
            ]
            for each in self.rows
        ]
        about_pairs = [
            f"Of {counted(self.pairs_checked, 'pair')}, {self.pairs_beyond_chance:,} "
            f"{'differs' if self.pairs_beyond_chance == 1 else 'differ'} from the model by more than chance (*).",
            "Misfit is the divergence of the pair's table in the data from the model's, in nats a row.",
        ]
        about_rows = [
            f"The average row has a log-likelihood of {self.log_likelihood:,.2f}.",
            "The chance of a cell is the model's, given the rest of its row. Rows are counted from 1.",
        ]
        pair_header = ["pair", "linked", "misfit", "cell furthest off", "rows", "expected"]
        row_header = ["row", "log-likelihood", "most surprising cell", "chance", "likeliest there"]
        sections = [
            Section("Pairs that fit worst", about_pairs, pair_header, pairs, {2, 4, 5}, entry="Fit"),
            Section("Least likely rows", about_rows, row_header, rows, {0, 1, 3}, entry="Unlikely rows"),
            Section(
                "Oddest cells",
                about_cells,
                ["row", "column", "value", "expected", "surprise"],
                cells,
                {0, 4},
                entry="Odd cells",
            ),
        ]
        return [section for section in sections if section.rows] or [Section("Fit", about_rows[:1])]


@dataclass(frozen=True)
class Profile:
    """One side of a comparison."""

    variables: int
    links: int  # 0 for a mixture
    treewidth: int
    cells: int  # a mixture's parameters
    log_likelihood: float | None  # in nats a row


@dataclass(frozen=True, repr=False)
class Comparison(Finding):
    """Two models side by side. Links come with their strengths, strongest first; NaN if too wide to work out."""

    first: Profile
    second: Profile
    gained: Mapping[Link, float]  # only in the second
    lost: Mapping[Link, float]  # only in the first
    difference: float | None  # of log-likelihood a row: the second's less the first's
    standard_error: float | None
    left_out: tuple[str, ...]  # of the likelihood, because the models do not give them the same states
    graphs: bool = True  # false if either is a mixture, which has no links to gain or lose

    def _verdict(self) -> list[str]:
        difference, error = self.difference, self.standard_error
        if difference is None or error is None:
            return []
        if math.isnan(difference):
            verdict = "Both models find some of the rows impossible."
        elif math.isinf(difference):
            verdict = f"The {'first' if difference > 0 else 'second'} model finds some of the rows impossible."
        elif abs(difference) <= max(2 * error, 1e-9):
            verdict = (
                f"These rows do not tell the models apart: they differ by {difference:.4f} ± {error:.4f} nats a row."
            )
        else:
            better = "second" if difference > 0 else "first"
            verdict = (
                f"The {better} model predicts these rows better, by {abs(difference):.4f} ± {error:.4f} nats a row."
            )
        if not self.left_out:
            return [verdict]
        names = ", ".join(map(isolated, self.left_out[:6])) + (" and others" if len(self.left_out) > 6 else "")
        return [verdict, f"The likelihood leaves out {names}: the models do not have the same states there."]

    def _sections(self) -> list[Section]:
        sides = (self.first, self.second)
        rows = [
            [name, *(f"{getattr(side, name):,}" for side in sides)]
            for name in ("variables", "links", "treewidth", "cells")
        ]
        if self.difference is not None:
            rows.append(["log-likelihood, nats a row", *(f"{side.log_likelihood:,.4f}" for side in sides)])
        changes = [
            (change, *item)
            for change, links in (("gained", self.gained), ("lost", self.lost))
            for item in links.items()
        ]
        changes.sort(key=lambda each: 0 if math.isnan(each[2]) else -each[2])
        kept = self.first.links - len(self.lost)
        tally = (
            f"The second model gains {counted(len(self.gained), 'link')}, loses {len(self.lost):,} and keeps {kept:,}."
        )
        listed = [
            [link_text(link), change, "" if math.isnan(nats) else f"{nats:.4f}"] for change, link, nats in changes
        ]
        sections = [
            Section(
                "Two models side by side", self._verdict(), ["", "first", "second"], rows, {1, 2}, entry="Comparison"
            ),
            Section("Links gained and lost", [tally], ["link", "change", "nats"], listed, {2}),
        ]
        return sections if self.graphs else sections[:1]
