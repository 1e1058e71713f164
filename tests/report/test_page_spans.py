"""The page agrees with the library where several skipped spans lie in one bin."""

import numpy as np

import cliquewise as cw
from tests.report.test_page_evidence import UNFOLD, holds_to_the_library


def test_spans_that_share_a_bin(visit):
    rng = np.random.default_rng(0)
    age = rng.integers(100, size=3000)
    skipped = {"first": age < 15, "second": (age >= 25) & (age < 45), "third": (age >= 35) & (age < 60)}
    answers = {name: np.where(where, np.nan, rng.random(3000) < age / 100) for name, where in skipped.items()}
    model = cw.learn({"age": age, **answers}, bins=2)
    page = visit(model)
    assert page.locator("#variables .asked").count() == 3
    page.evaluate(UNFOLD)
    cases = [{}, {1: [1], 2: [0]}, {1: [1], 2: [1], 3: [0]}, {0: [0], 2: [1], 3: [1]}]
    assert all(holds_to_the_library(page, model, evidence) for evidence in cases)
