"""The mixture that users hold, and `learn_mixture`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Unpack

from cliquewise.api import network as _network  # noqa: F401 - so that its methods are known to be another kind's
from cliquewise.api.distribution import Distribution
from cliquewise.api.evidence import Given
from cliquewise.api.model import Model
from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import NEEDS_A_GRAPH, CompiledModel
from cliquewise.model.names import OneOrMany
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import ReadOptions, TableOptions, check_option_names
from cliquewise.tables.sparse.table import sparse_file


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
        from cliquewise.export.report.mixtures import class_shares, traits
        from cliquewise.tables.frames.results import result_frame

        self._require_segments("profiles")
        shares, found, variables = class_shares(self._model), traits(self._model), self._model.variables
        texts = {
            "variable": ["(class)", *(variables[each.variable].name for each in found)],
            "state": [
                "(share)",
                *("(mean)" if each.state is None else variables[each.variable].describe(each.state) for each in found),
            ],
        }
        numbers = {f"class {at + 1}": [share, *(each.values[at] for each in found)] for at, share in enumerate(shares)}
        return result_frame(texts, numbers, self._model.record.library)

    def membership(self, data: Any, *, threads: int | None = None, **reading: Unpack[ReadOptions]) -> Any:
        """For each row, the probability of each class."""
        from cliquewise.api import cases

        self._require_segments("membership")
        with thread_limit(threads):
            table = cases.read(self._model, data, reading)
            return table.probabilities(*cases.memberships(self._model, table))

    def sample(
        self,
        n: int,
        given: Given = None,
        *,
        seed: int | None = None,
        backend: str | None = None,
        numbers: bool = True,
        threads: int | None = None,
    ) -> Any:
        """`n` draws, as a "pandas", "polars" or "pyarrow" frame. Without `numbers`, a number is given as its bin."""
        return super().sample(n, given, seed=seed, backend=backend, numbers=numbers, threads=threads)

    def draw(self, path: PathLike, *, title: str | None = None, results: Any = ()) -> None:
        """Write the picture of the classes' profiles (.svg), or a report (.html), which takes `results` too."""
        from cliquewise.export.report.mixtures import draw_mixture

        if Path(path).suffix.lower() == ".svg":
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
    return Mixture(CompiledModel(train_mixture(sparse_file(data), table_options, settings), memory_limit))
