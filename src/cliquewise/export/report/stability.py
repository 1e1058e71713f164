"""What resampling says of the links, in words."""

from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import link_text
from cliquewise.export.report.sections import Section
from cliquewise.model.record import LinkFrequency, Stability

STABLE = 0.7  # the least frequency of a link that is drawn solid


def _kept(stability: Stability) -> list[LinkFrequency]:
    return sorted((each for each in stability.links if each.in_model), key=lambda each: each.frequency)


def how_often(frequency: float) -> str:
    """Rounded down, so that a dashed link never shows the frequency of a solid one."""
    return f"{int(100 * frequency + 1e-9)}%"


def _rows(links: list[LinkFrequency]) -> list[list[str]]:
    return [[link_text(each.link), how_often(each.frequency)] for each in links]


def _tally(stability: Stability) -> str:
    kept = _kept(stability)
    return (
        f"Of the model's {counted(len(kept), 'link')}, {sum(each.frequency >= STABLE for each in kept):,} came back in "
        f"at least {STABLE:.0%} of {counted(stability.rounds, 'resample')}."
    )


def stability_sections(stability: Stability) -> list[Section]:
    sentences = [
        _tally(stability),
        "Each time, the structure was learned again from a random half of the rows.",
        "A link that comes and goes is weak, or has a rival that explains the same thing; it is drawn dashed.",
    ]
    header = ["link, least stable first", "found"]
    lacking = _rows([each for each in stability.links if not each.in_model])
    remark = "These were found in resamples, and are not in the model." if lacking else "No other link was found often."
    return [
        Section("Which links are stable?", sentences, header, _rows(_kept(stability)), {1}, entry="Stability"),
        Section("Links that the model lacks", [remark], ["link", "found"], lacking, {1}),
    ]


def doubtful_links(stability: Stability, most: int) -> Section:
    """The few links on which the resamples disagree most with the model."""
    unstable = [each for each in _kept(stability) if each.frequency < STABLE][:most]
    lacking = [each for each in stability.links if not each.in_model and each.frequency > 1 - STABLE][:most]
    rows = [[*row, "in the model"] for row in _rows(unstable)] + [[*row, "not in it"] for row in _rows(lacking)]
    return Section("Stability", [_tally(stability)], ["most in doubt", "found", ""], rows, {1})
