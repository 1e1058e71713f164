"""`sample`: rows drawn from a model, as a frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.data.encoded import code_type, gap_code
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Evidence, Part, Rows
from cliquewise.inference.skipped_rows import blanked, with_filter_points
from cliquewise.model.bins import Bins
from cliquewise.model.variable import Variable
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import choice, generator, whole_number
from cliquewise.tables.frames.decode import decode

_BYTES_A_CELL = 9  # its code, and its label or number


def _drawn_within(
    bins: Bins, codes: np.ndarray, stretches: list[tuple[float, float]], rng: np.random.Generator
) -> np.ndarray:
    """A value of each code's bin that lies in one of the stretches."""
    points = bins.draw(codes, rng, stretches[0])
    passed = bins.shares_between(*stretches[0]).clip(0)
    for stretch in stretches[1:]:
        shares = bins.shares_between(*stretch).clip(0)
        passed = passed + shares
        moved = rng.random(codes.size) * passed.take(codes, mode="clip") < shares.take(codes, mode="clip")
        points[moved] = bins.draw(codes[moved], rng, stretch)
    return points


def _points(model: CompiledModel, rows: Rows, evidence: Evidence, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """The numbers that were drawn, and one within its range for each other that the evidence bounds."""
    points = dict(rows.points)
    for member in evidence.ranges:
        bins = model.variables[member].bins
        if bins and member not in points:
            points[member] = _drawn_within(bins, rows.codes[member], evidence.stretches(member, bins), rng)
    return points


def _named(variable: Variable, codes: np.ndarray, parts: tuple[Part, ...], rng: np.random.Generator) -> Variable:
    """The variable with a state for each part, to which its share of the `codes` is moved in place."""
    left = rng.random(codes.size)
    for at, part in enumerate(parts):
        left -= part.share * (codes == part.state)
        codes[(codes == part.state) & (left < 0)] = len(variable.states) + at
    return replace(variable, states=(*variable.states, *(part.label for part in parts)))


def sample(model: CompiledModel, count: int, given: Given, seed: Any, backend: str | None, numbers: bool) -> Any:
    """A frame of so many rows. A label or a number that the evidence gives comes back as it was given."""
    count = whole_number("The number of rows", count, 0)
    library = choice("backend", backend or model.record.library, ("pandas", "polars", "pyarrow"))
    require_memory(_BYTES_A_CELL * count * len(model.cards), model.budget, f"A sample of {count:,} rows")
    rng = generator(seed)
    with evidence_from(model, given) as evidence:
        rows = model.engine.draw(count, evidence, rng)
    rows = with_filter_points(model, Rows(rows.codes, _points(model, rows, evidence, rng)), rng)
    rows = blanked(model, rows, [question for question, rules in model.rules.items() if evidence.asked >= set(rules)])
    variables = list(model.variables)
    codes = rows.codes
    if evidence.parts:
        codes = codes.astype(code_type(max(model.cards) + max(map(len, evidence.parts.values()))))
        codes[rows.codes == gap_code(rows.codes)] = gap_code(codes)
    for member, parts in evidence.parts.items():
        variables[member] = _named(variables[member], codes[member], parts, rng)
    if not numbers:
        return decode(variables, codes, library)
    return decode(variables, codes, library, rng, rows.points)
