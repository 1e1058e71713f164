"""What `audit` returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.bars import percent
from cliquewise.export.report.markup import isolated, legible, link_text, render
from cliquewise.export.report.sections import Finding, Gauges, Section
from cliquewise.export.report.webpage import results_page
from cliquewise.model.record import Link
from cliquewise.runtime.files import PathLike, check_folder, replacing
from cliquewise.runtime.text import printable
from cliquewise.synthesis.auditing import leaks
from cliquewise.synthesis.auditing.leaks import Check
from cliquewise.synthesis.auditing.shares import ColumnGap, PairGap

_MOST_PLOTS = 24
_LEAST_SCALE = 0.1  # of the bars, so that small figures look small
_MOST_FINDINGS_SAID = 5
_LIKENESSES = ((0.6, "hard to tell from"), (0.75, "fairly like"), (0.9, "only roughly like"), (math.inf, "unlike"))
_PREDICATES = {
    leaks.IDENTIFIERS: "have a real identifier in {column}",
    leaks.VALUES: "have a value of {column} that only a few real subjects have",
    leaks.COPIES: "are exact copies of a rare real row",
    leaks.NEAR_COPIES: "are near copies of one real row",
    leaks.PARTS: "share a telling part of one real row",
    leaks.SUBJECTS: "have one real subject's constant columns",
    leaks.SECRET: "have their {column} rightly guessed from the synthetic rows",
}


@dataclass(frozen=True)
class BrokenOrder:
    pair: Link  # in the real rows, the first is never above the second
    share: float


@dataclass(frozen=True, repr=False)
class Audit(Finding):
    """A verdict on the safety of synthetic rows, and their fidelity. For `detection` and `closeness`, 0.5 is best."""

    passed: bool
    findings: tuple[Check, ...]  # the checks that failed
    checks: tuple[Check, ...]  # those, and the nearest to failing of every other kind
    unchecked: tuple[str, ...]  # what could not be checked, and why
    subject: str | None  # the column that said whose rows they are
    detection: float
    closeness: float
    copies: float  # the share of synthetic rows that equal a real one
    chance_copies: float  # the same among held-out rows, or among the real rows themselves
    target: str
    error: float  # on real rows, of a model of the target that was trained on the synthetic ones
    real_error: float  # of one that was trained on real rows
    columns: tuple[ColumnGap, ...]  # furthest off first
    pairs: tuple[PairGap, ...]
    orders: tuple[BrokenOrder, ...]
    held_out: bool

    def draw(self, path: PathLike) -> None:
        """Write the report, with its plots."""
        if not str(path).lower().endswith(".html"):
            raise CliquewiseError(f"Cannot write {path}: a report's name must end in .html.")
        check_folder(path)
        facts = [f"{len(self.findings)} of {len(self.checks)} checks failed"]
        page = results_page("Synthetic rows beside real ones", "An audit", facts, self._sections())
        with replacing(path) as scratch:
            scratch.write_bytes(page.encode())

    def _sections(self) -> list[Section]:
        sections = [self._verdict(), self._fidelity(), self._each_column(), self._worst_pairs(), self._orders()]
        return [section for section in sections if section.rows]

    def _sentence(self, check: Check) -> str:
        whose = "real" if check.kind == leaks.SECRET else "synthetic"
        predicate = _PREDICATES[check.kind].format(column=isolated(check.column or ""))
        unit = "subjects" if self.subject else "rows"
        return f"{percent(check.found)} of the {whose} {unit} {predicate}, where chance gives {percent(check.chance)}."

    def _verdict(self) -> Section:
        if self.passed:
            headline = "Passed: no check finds more of the real rows in these than fresh real rows would show."
        else:
            headline = "Failed: these rows give away real ones. Do not hand them over."
        sentences = [headline, *map(self._sentence, self.findings[:_MOST_FINDINGS_SAID])]
        sentences += [f"Not checked: {reason}." for reason in self.unchecked]
        if self.passed:
            sentences.append("This is no guarantee of privacy: rows can pass and still reveal facts about people.")
        checks = sorted(self.checks, key=lambda check: check.passed)
        rows = [
            [
                f"{check.kind}: {isolated(check.column)}" if check.column else check.kind,
                "passed" if check.passed else "FAILED",
                percent(check.found),
                percent(check.chance),
            ]
            for check in checks
        ]
        header = ["check", "result", "found", "by chance"]
        gauges = _beside_chance(2, [check.found for check in checks], [check.chance for check in checks])
        return Section(
            "Verdict",
            sentences,
            header,
            rows,
            {2, 3},
            entry="Verdict",
            gauges=gauges,
            headline=headline,
            alarming=not self.passed,
            itemised=True,
        )

    def _fidelity(self) -> Section:
        likeness = next(phrase for limit, phrase in _LIKENESSES if self.detection < limit)
        sentence = (
            f"The rows are {likeness} real ones: a classifier ranks a synthetic row above a real one "
            f"{self.detection:.0%} of the time, where a guess does 50%. This has no bearing on the verdict."
        )
        others = "held-out rows" if self.held_out else "the real rows themselves"
        rows = [
            ["detection", f"{self.detection:.2f}", "0.5: a classifier cannot tell them from real"],
            ["closeness", f"{self.closeness:.2f}", "0.5: no nearer to the real rows than new ones"],
            ["equal to a real row", percent(self.copies), f"{percent(self.chance_copies)} among {others}"],
        ]
        if not math.isnan(self.error):
            compared = f"{self.real_error:,.3g} when trained on real rows"
            rows.append([f"error for {isolated(self.target)}", f"{self.error:,.3g}", compared])
        return Section("How faithful", [sentence], ["measure", "found", "compare"], rows, {1}, entry="Fidelity")

    def _each_column(self) -> Section:
        about = [
            "Distance is the share of rows that would have to change state, with numbers cut into bins.",
            "By chance is what a fresh sample of independent real rows would give.",
        ]
        plots = render("columns.svg.jinja", columns=self.columns[:_MOST_PLOTS], short=_short)
        names = [isolated(each.name) for each in self.columns]
        return _distances("Each column", about, "column", names, self.columns, plots)

    def _worst_pairs(self) -> Section:
        about = "A darker cell has more rows. A real cell of only a few subjects is left blank."
        names = [link_text(each.pair) for each in self.pairs]
        states = {each.name: each.states for each in self.columns}
        plots = render("pairs.svg.jinja", pairs=self.pairs, states=states, short=_short)
        return _distances("Pairs that are furthest off", [about], "pair", names, self.pairs, plots)

    def _orders(self) -> Section:
        rows = [[" <= ".join(map(isolated, each.pair)), percent(each.share)] for each in self.orders]
        return Section("Orders that these rows break", (), ["in the real rows", "broken in"], rows, {1}, entry="Orders")


def _beside_chance(column: int, found: Sequence[float], chance: Sequence[float]) -> Gauges:
    """Bars with a tick at what chance gives."""
    top = max([_LEAST_SCALE, *found, *chance])
    return Gauges(column, [each / top for each in found], [each / top for each in chance], "A tick marks chance.")


def _distances(
    title: str, about: list[str], noun: str, names: list[str], gaps: Sequence[ColumnGap | PairGap], plots: str
) -> Section:
    rows = [[name, f"{gap.distance:.3f}", f"{gap.chance:.3f}"] for name, gap in zip(names, gaps)]
    gauges = _beside_chance(1, [gap.distance for gap in gaps], [gap.chance for gap in gaps])
    entry = f"{noun.capitalize()}s beside real"
    return Section(title, about, [noun, "distance", "by chance"], rows, {1, 2}, plots, entry, gauges)


def _short(text: str, most: int = 24) -> str:
    return legible(printable(text, most))
