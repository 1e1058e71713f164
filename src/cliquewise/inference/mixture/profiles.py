"""Each class of a latent class model as a model of its own."""

from __future__ import annotations

from dataclasses import replace

from cliquewise.inference.mixture.engine import MixtureEngine
from cliquewise.model.mixture import Classes, Run


def class_engines(classes: Classes) -> list[MixtureEngine]:
    [run] = classes.runs
    arrays = run.weights, run.tables, run.means, run.roots
    alone = [Run(run.tree, *(each[..., at : at + 1] for each in arrays)) for at in range(run.classes)]
    return [MixtureEngine(replace(classes, runs=(each,)), 2**62) for each in alone]
