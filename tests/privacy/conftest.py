import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def people():
    """Smoking goes with the town, and coughing with smoking."""
    rng = np.random.default_rng(0)
    town = rng.choice(["Ayr", "Bath", "Cork"], 4000, p=[0.5, 0.3, 0.2])
    smokes = rng.random(4000) < np.where(town == "Ayr", 0.7, 0.2)
    coughs = np.where(rng.random(4000) < np.where(smokes, 0.8, 0.1), "often", "seldom")
    return pl.DataFrame({"town": town, "smokes": smokes, "coughs": coughs, "age": rng.integers(18, 90, 4000)})


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr("cliquewise.privacy.rounds._ROUNDS_A_COLUMN", 2)
    monkeypatch.setattr("cliquewise.privacy.rounds._LAST_STEPS", (40, 40))


@pytest.fixture
def questions(monkeypatch):
    """The exact numbers that each mechanism is given, with the noise replaced by none."""
    from cliquewise.privacy.accounts import Accounts, Noisy

    asked = []

    def noisy(self, counts, rho):
        asked.append(counts.astype(int).tolist())
        self._charge(rho * 0.999)
        return Noisy(counts.astype(float), self.deviation(rho))

    def frequent(self, counts, rho, delta):
        asked.append(sorted(counts.tolist()))
        kept = np.flatnonzero(counts > 7 * self.deviation(rho) + self.unit)
        return kept, Noisy(counts[kept].astype(float), self.deviation(rho))

    def best(self, scores, rho):
        asked.append(scores.tolist())
        self._charge(rho * 0.999)
        return int(scores.argmax())

    for mechanism in (noisy, frequent, best):
        monkeypatch.setattr(Accounts, mechanism.__name__, mechanism)
    return asked
