import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def lawn():
    """season -> rain -> wet <- sprinkler, and wet -> slip. Only the first link's direction cannot be told."""
    rng = np.random.default_rng(0)

    def chance(probabilities):
        return rng.random(6000) < probabilities

    season = rng.choice(["dry", "damp", "stormy"], 6000)
    rain = chance(np.select([season == "dry", season == "damp"], [0.1, 0.4], 0.8))
    sprinkler = chance(0.3)
    wet = chance(0.05 + 0.5 * rain + 0.4 * sprinkler)
    slip = chance(0.1 + 0.5 * wet)
    return pl.DataFrame({"slip": slip, "season": season, "wet": wet, "rain": rain, "sprinkler": sprinkler})


@pytest.fixture(scope="session")
def true_arrows():
    return {("season", "rain"), ("rain", "wet"), ("sprinkler", "wet"), ("wet", "slip")}
