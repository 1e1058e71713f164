"""The mixture that users hold, and `learn_mixture`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from cliquewise.api.distribution import Distribution
from cliquewise.api.evidence import Given
from cliquewise.api.model import Model
from cliquewise.errors import CliquewiseError
from cliquewise.inference import open_filters
from cliquewise.inference.compiled import NEEDS_A_GRAPH, CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.model.names import OneOrMany
from cliquewise.model.variable import Variable
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.tables.options import ReadOptions, TableOptions, check_option_names


class Mixture(Model):
    """A model with a hidden class, in which numbers stay numbers. Make one with `learn_mixture` or `load`."""

    _lacks = NEEDS_A_GRAPH

    def __repr__(self) -> str:
        from cliquewise.export.report.mixtures import mixture_summary

        return mixture_summary(self._model)

    @property
    def bic(self) -> float | None:
        """Parameters times ln(rows), less twice the log-likelihood: lower is better. None without `classes`."""
        from cliquewise.export.report.mixtures import bic

        return bic(self._model)

    def query(self, variables: OneOrMany, given: Given = None, *, interval: float | None = None) -> Distribution:
        """The posterior of one variable, or the joint posterior of several. A number's is over its bins."""
        if interval is not None:
            raise CliquewiseError("Only a MarkovNetwork, from learn or fit, has intervals for its probabilities.")
        return super().query(variables, given)

    def _require_segments(self, what: str) -> None:
        if self.bic is None:
            raise CliquewiseError(
                f"{what} needs a mixture that was learned with classes=K. The many classes of this one only predict."
            )

    def profiles(self) -> Any:
        """What each class is like: a frame with a `variable`, a `state`, and a column for each class.

        The first row has the classes' shares. A label has each state's probability, and a number its mean.
        """
        from cliquewise.export.report.segments import class_shares, traits
        from cliquewise.tables.frames.results import result_frame

        self._require_segments("profiles")
        found = traits(self._model)
        texts = {"variable": ["(class)"], "state": ["(share)"]}
        for trait in found:
            variable = self._model.variables[trait.variable]
            texts["variable"].append(variable.name)
            texts["state"].append("(mean)" if trait.state is None else variable.describe(trait.state))
        numbers = {
            f"class {at + 1}": [share, *(trait.values[at] for trait in found)]
            for at, share in enumerate(class_shares(self._model))
        }
        return result_frame(texts, numbers, self._model.record.library)

    def membership(self, data: Any, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> Any:
        """For each row, the probability of each class."""
        from cliquewise.api import cases
        from cliquewise.inference.mixture.engine import MixtureEngine

        self._require_segments("membership")
        engine = self._model.engine
        assert isinstance(engine, MixtureEngine)
        blank = np.full(sum(run.classes for run in engine.classes.runs), np.nan)

        def ask(table: Any) -> Any:
            chances = open_filters.answers(self._model, Rows.of(table.encoded), engine.memberships, blank)
            classes = Variable("class", tuple(f"class {at + 1}" for at in range(chances.shape[1])))
            return table.probabilities(classes, chances)

        return cases.answered(self._model, data, reading, threads, ask)

    def draw(self, path: PathLike, *, title: str | None = None, results: Any = ()) -> None:
        """Write the picture of the classes' profiles (.svg, .png or .pdf), or a report (.html) with any `results`."""
        from cliquewise.export.report.mixtures import draw_mixture

        if Path(path).suffix.lower() in (".svg", ".png", ".pdf"):
            self._require_segments("A picture")
        draw_mixture(self._model, path, title, results)


def learn_mixture(
    data: Any,
    *,
    classes: int | None = None,
    treewidth: int | None = None,
    time_limit: float | None = None,
    seed: int | None = 0,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> Mixture:
    """Learn one model that predicts, imputes and synthesises any column of a table.

    Parameters
    ----------
    classes
        Fit one latent class model with so many classes, to be read as segments. By default many runs of many classes
        are averaged, and held-out rows choose how many.
    treewidth
        Of the forest inside each class. At 0 the columns are independent given the class, which is the default with
        `classes`.
    time_limit
        Seconds for the whole call. Without one, the same table and `seed` give the same model on any number of threads.
    **table_options
        `survey_weights`, `missing` and the other options for reading a table.
    """
    from cliquewise.export.formats.registry import is_model
    from cliquewise.training.mixture.train import train_mixture
    from cliquewise.training.settings import MixtureSettings

    check_option_names(table_options, learn_mixture)
    if isinstance(data, Model) or is_model(data):
        raise CliquewiseError("A mixture is learned from rows. Draw some from that model with sample.")
    settings = MixtureSettings(classes, treewidth, time_limit, seed, memory_limit, threads)
    return Mixture(CompiledModel(train_mixture(data, table_options, settings), memory_limit))
