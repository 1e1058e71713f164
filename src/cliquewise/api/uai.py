"""A network's answers in the formats of the UAI inference competitions. A kind is ".PR" or ".MAR"."""

from functools import cached_property
from pathlib import Path

import numpy as np

from cliquewise.api.network import MarkovNetwork
from cliquewise.export.formats.uai_answers import mar_distance, mar_text, pr_distance, pr_text, read_evidence


class Solution:
    """A network's answers given the evidence in a file, each worked out when it is first wanted."""

    def __init__(self, network: MarkovNetwork, evidence: Path | None) -> None:
        self._network = network
        self._given = read_evidence(evidence, network._model.variables) if evidence else {}

    @cached_property
    def _mass(self) -> float:
        return self._network.log_partition + self._network.log_evidence(self._given)

    @cached_property
    def _posteriors(self) -> list[np.ndarray]:
        return [posterior.table for posterior in self._network.marginals(self._given).values()]

    def text(self, kind: str) -> str:
        """The contents of a file of this kind."""
        return pr_text(self._mass) if kind == ".PR" else mar_text(self._posteriors)

    def difference_from(self, path: Path) -> str:
        """A line that says how far the answers in a file are from these."""
        if path.suffix.upper() == ".PR":
            return f"Difference in log10 of the mass: {pr_distance(path, self._mass):.3g}"
        return f"Largest difference in a probability: {mar_distance(path, self._posteriors):.3g}"
