"""What resampling says of the links, in words."""

from cliquewise.export.report.centrality import strength_order
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import link_text
from cliquewise.export.report.sections import Gauges, Section
from cliquewise.model.record import LinkFrequency, Stability

STABLE = 0.7  # the least frequency of a link that is drawn in full colour


def _kept(stability: Stability) -> list[LinkFrequency]:
    return sorted((each for each in stability.links if each.in_model), key=lambda each: each.frequency)


def how_often(frequency: float) -> str:
    """Rounded down, so that an unstable link never shows the frequency of a stable one."""
    return f"{int(100 * frequency + 1e-9)}%"


def _rows(links: list[LinkFrequency]) -> list[list[str]]:
    return [[link_text(each.link), how_often(each.frequency)] for each in links]


def _tally(stability: Stability) -> str:
    kept = _kept(stability)
    stable = sum(each.frequency >= STABLE for each in kept)
    rest = f" The other {'is' if len(kept) - stable == 1 else f'{len(kept) - stable:,} are'} unstable."
    return (
        f"Of the model's {counted(len(kept), 'link')}, {stable:,} came back in "
        f"at least {STABLE:.0%} of {counted(stability.rounds, 'resample')}.{rest * (stable < len(kept))}"
    )


def _gauges(links: list[LinkFrequency]) -> Gauges:
    return Gauges(1, [each.frequency for each in links], [STABLE] * len(links), f"A tick marks {STABLE:.0%}.")


def stability_sections(stability: Stability) -> list[Section]:
    sentences = [
        _tally(stability),
        *strength_order(stability),
        "Each time, the structure was learned again from a random half of the rows.",
        "An unstable link is weak, or has a rival that explains the same thing; it is drawn faint.",
    ]
    kept, lacking = _kept(stability), [each for each in stability.links if not each.in_model]
    header = ["link, least stable first", "found", f"at {STABLE:.0%}"]
    rows = [[*row, "stable" if each.frequency >= STABLE else "unstable"] for row, each in zip(_rows(kept), kept)]
    if any(each.forward is not None for each in kept):
        sentences.append("Beside each link is how often it pointed each way; otherwise the rows could not tell.")
        header += ["as →", "as ←"]
        for row, each in zip(rows, kept):
            row += [how_often(each.forward or 0), how_often(each.backward or 0)]
    remark = "These were found in resamples, and are not in the model." if lacking else "No other link was found often."
    return [
        Section("Which links are stable?", sentences, header, rows, {1, 3, 4}, entry="Stability", gauges=_gauges(kept)),
        Section(
            "Links that the model lacks", [remark], ["link", "found"], _rows(lacking), {1}, gauges=_gauges(lacking)
        ),
    ]


def doubtful_links(stability: Stability, most: int) -> Section:
    """The few links on which the resamples disagree most with the model."""
    unstable = [each for each in _kept(stability) if each.frequency < STABLE][:most]
    lacking = [each for each in stability.links if not each.in_model and each.frequency > 1 - STABLE][:most]
    rows = [[*row, "in the model"] for row in _rows(unstable)] + [[*row, "not in it"] for row in _rows(lacking)]
    return Section(
        "Stability", [_tally(stability), *strength_order(stability)], ["most in doubt", "found", ""], rows, {1}
    )
