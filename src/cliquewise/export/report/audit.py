"""What `audit` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.bars import percent
from cliquewise.export.report.markup import isolated, legible, link_text, render
from cliquewise.export.report.sections import Finding, Section
from cliquewise.export.report.webpage import results_page
from cliquewise.model.record import Link
from cliquewise.runtime.files import PathLike, check_folder, replacing
from cliquewise.runtime.text import printable

_MOST_PLOTS = 24
Shares = tuple[float, ...]


@dataclass(frozen=True)
class ColumnGap:
    name: str
    distance: float  # total variation: the share of rows that would have to change state
    states: tuple[str, ...] = field(repr=False)
    real: Shares = field(repr=False)
    synthetic: Shares = field(repr=False)


@dataclass(frozen=True)
class PairGap:
    pair: Link
    distance: float
    real: tuple[Shares, ...] = field(repr=False)
    synthetic: tuple[Shares, ...] = field(repr=False)


@dataclass(frozen=True)
class BrokenOrder:
    pair: Link  # in the real rows, the first is never above the second
    share: float


@dataclass(frozen=True, repr=False)
class Audit(Finding):
    """Synthetic rows beside real ones. For `detection` and `closeness`, 0.5 is best."""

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
        with replacing(path) as scratch:
            scratch.write_bytes(
                results_page("Synthetic rows beside real ones", "An audit", [], self._sections()).encode()
            )

    def _sections(self) -> list[Section]:
        others = "held-out rows" if self.held_out else "the real rows themselves"
        rows = [
            ["detection", f"{self.detection:.2f}", "0.5: a classifier cannot tell them from real"],
            ["closeness", f"{self.closeness:.2f}", "0.5: no nearer to the real rows than new ones"],
            ["copies", percent(self.copies), f"{percent(self.chance_copies)} among {others}"],
        ]
        if not math.isnan(self.error):
            rows.append(
                [
                    f"error for {isolated(self.target)}",
                    f"{self.error:,.3g}",
                    f"{self.real_error:,.3g} when trained on real rows",
                ]
            )
        sentences = [
            "This is no guarantee of privacy: rows can pass every check here and still reveal facts about people."
        ]
        sentences += ["With rows that the synthesiser never saw as held_out, the checks are sharper."] * (
            not self.held_out
        )
        columns, look = self.columns[:_MOST_PLOTS], {"short": lambda text, most=24: legible(printable(text, most))}
        about = "Distance is the share of rows that would have to change state. Numbers are cut into bins."
        sections = [
            Section(
                "Audit", sentences, ["measure", "found", "compare"], rows, {1}, entry="Audit", headline=sentences[0]
            ),
            Section(
                "Each column",
                [about],
                ["column", "distance"],
                [[isolated(each.name), f"{each.distance:.3f}"] for each in self.columns],
                {1},
                render("columns.svg.jinja", columns=columns, **look),
                "Columns beside real",
            ),
            Section(
                "Pairs that are furthest off",
                (),
                ["pair", "distance"],
                [[link_text(each.pair), f"{each.distance:.3f}"] for each in self.pairs],
                {1},
                render("pairs.svg.jinja", pairs=self.pairs, **look),
                "Pairs beside real",
            ),
            Section(
                "Orders that the real rows keep",
                ["Give these to synthesize as rules."],
                ["in the real rows", "broken in"],
                [[" <= ".join(map(isolated, each.pair)), percent(each.share)] for each in self.orders],
                {1},
                entry="Orders",
            ),
        ]
        return [section for section in sections if section.rows]
