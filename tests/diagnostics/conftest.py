import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def people():
    """Rows from a known model of width 2: the clique a, b, c; the link c -- d; and e alone."""

    def draw(rows, seed=0):
        rng = np.random.default_rng(seed)
        a = rng.integers(0, 3, rows)
        b = (rng.random(rows) < 0.2 + 0.3 * a).astype(int)
        c = (rng.random(rows) < 0.05 + 0.2 * a + 0.5 * b).astype(int)
        d = np.where(rng.random(rows) < 0.9, c, 1 - c)
        return pl.DataFrame({"a": a, "b": b, "c": c, "d": np.array(["no", "yes"])[d], "e": rng.integers(0, 2, rows)})

    return draw
