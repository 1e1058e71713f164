"""The chance of a row's bins under a mixture, so that it can be set against a network.

Classes are drawn for each row, and each one's chance of the row's box is estimated from one point. The mean of those
is unbiased, so its logarithm is a little low.
"""

from __future__ import annotations

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.inference.mixture.batches import Batches, log_sums
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.mixture.rectangles import inside
from cliquewise.inference.protocol import Rows
from cliquewise.model.mixture import ORDINARY

_DRAWS = 192
_TEMPERS = (0.3, 0.03)  # a box is wider than the point in it, so its likely classes are more


def binned_log_likelihoods(batches: Batches, rows: Rows) -> np.ndarray:
    """A bin that has both a shared value and ordinary ones takes each kind in turn."""
    classes, (cases, _) = batches.classes, scored(batches.classes, rows)
    positions, draws = list(classes.scales), max(_DRAWS // len(batches.runs), 4)
    lows, highs, mixed = np.full(cases.scores.shape, -np.inf), np.full(cases.scores.shape, np.inf), []
    for number, (position, scale) in enumerate(classes.scales.items()):
        codes = rows.codes[position].astype(np.int64)
        known = codes < len(scale.bins)
        lows[known, number], highs[known, number] = scale.bin_borders[codes[known]], scale.bin_borders[codes[known] + 1]
        both = known & np.isin(codes, scale.bins_of_kinds[1 : 1 + scale.atoms.size])
        both &= np.array([len(set(each.values)) > 1 for each in scale.bins.outlines])[np.where(known, codes, 0)]
        cases.levels[both, position] = -1
        mixed += [position] * bool(both.any())

    def work(part: Scored, span: slice) -> np.ndarray:
        rng, own, totals = np.random.default_rng(span.start), span.start + part.owners, []
        ordinary, fits = part.levels[:, positions] == ORDINARY, np.ones(len(part), bool)
        for position in mixed:
            kinds, codes = part.levels[:, position], rows.codes[position, own]
            fits &= (
                (kinds == ORDINARY)
                | (codes == gap_code(codes))
                | (classes.scales[position].bins_of_kinds[kinds] == codes)
            )
        low, high = (
            np.repeat(np.where(ordinary, ends[own], far), draws, axis=0)
            for ends, far in ((lows, -np.inf), (highs, np.inf))
        )
        places = np.repeat(np.arange(len(part)), draws)
        for run in batches.runs:
            labels = run.label_logs(part)
            tempered = [labels + temper * (run.weigh(part).logs - labels) for temper in _TEMPERS]
            offered = np.mean([np.exp(logs - log_sums(logs)[:, None]) for logs in tempered], axis=0)
            stops = (rng.random((len(part), 1)) + np.arange(draws)) / draws + np.arange(len(part))[:, None]
            chosen = (np.searchsorted(offered.cumsum(), stops.ravel()) - places * offered.shape[1]).clip(
                0, offered.shape[1] - 1
            )
            roots, uniforms = run.covariance_roots[chosen], rng.random((chosen.size, 1, len(positions)))
            repeated = part.take(places)
            if classes.covariates:
                run.draw_labels(repeated, chosen, rng)
            chances = inside(run.centres(repeated, chosen), roots, low, high, uniforms)[1][:, 0]
            logs = labels[places, chosen] + np.log(chances + 1e-300) - np.log(draws * offered[places, chosen] + 1e-300)
            totals.append(log_sums(logs.reshape(-1, draws)))
        logs = np.where(fits, log_sums(np.column_stack(totals)), -np.inf)
        return np.logaddexp.reduceat(logs, np.flatnonzero(np.diff(part.owners, prepend=-1)))

    return np.concatenate([[], *batches.each(cases, work, [*classes.shifters, *mixed])])
