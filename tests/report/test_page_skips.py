"""The page keeps a model's skip rules, as the library does."""

import numpy as np
import pytest

import cliquewise as cw
from tests.report.test_page_evidence import UNFOLD, holds_to_the_library, some_evidence, state

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")


def test_a_question_is_among_those_asked_and_says_when_it_does_not_apply(visit):
    rng = np.random.default_rng(0)
    work = rng.integers(3, size=600)
    hours = np.where(work == 0, np.nan, rng.random(600) < work / 3)
    model = cw.learn({"work": work, "hours": hours, "car": rng.random(600) < 0.1 + work / 3})
    page = visit(model)
    assert all(holds_to_the_library(page, model, evidence) for evidence in ({}, {1: [1]}, {2: [0]}, {0: [0, 2]}))
    assert not holds_to_the_library(page, model, {0: [0], 1: [1]})
    assert page.inner_text("#variables .asked") == "Among those asked. Not asked where 'work' is 0."
    state(page, 0, 0).click()
    assert state(page, 1, 0).locator(".value").inner_text() == "–"
    assert page.inner_text("#variables .asked").startswith("Does not apply.")
    page.click('.node[data-key="1"]')
    page.click("#details .links .row >> text=work")
    cells = page.eval_on_selector_all("td[data-p]", "all => all.map((td) => +td.dataset.p)")
    np.testing.assert_allclose(cells, model.query(["work", "hours"]).table.ravel(), atol=1e-5)


def test_rules_that_cut_through_the_bins_of_a_number(visit):
    rng = np.random.default_rng(0)
    age = rng.integers(10, 80, 2000)
    asked = {"drives": age > 17, "drinks": age > 20, "works": age < 63}
    answers = {name: np.where(where, rng.random(2000) < age / 90, np.nan) for name, where in asked.items()}
    model = cw.learn({"age": age, **answers}, bins=4)
    page = visit(model)
    assert page.locator("#variables .asked").count() == 3
    page.evaluate(UNFOLD)
    cases = [{}, {1: [1]}, {1: [0], 2: [1], 3: [0]}, {0: [0]}, {0: [0, 3], 1: [1], 2: [1]}]
    assert all(holds_to_the_library(page, model, evidence) for evidence in [*cases, some_evidence(model, rng, 2)])
