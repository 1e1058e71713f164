"""The page builds tables from their terms, and answers as the library does."""

import numpy as np

import cliquewise as cw
from cliquewise.export.report.page_forest import MOST_CELLS
from tests.report.test_page_evidence import UNFOLD, holds_to_the_library, some_evidence


def test_a_model_with_more_cells_than_a_page_holds_answers_by_its_terms(visit, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10, 800)) + rng.normal(size=800)
    table = {f"x{at}": each for at, each in enumerate(values[:8])}
    table |= {"p": values[8] > 0, "q": values[9] * values[8] > 0, "r": rng.random(800) < 0.5}
    model = cw.fit(table, [list(table)[1:], ("x0", "r")])
    assert model.cells > MOST_CELLS
    page = visit(model)
    assert (tmp_path / "0.html").stat().st_size < 1_000_000
    page.evaluate(UNFOLD)
    assert all(holds_to_the_library(page, model, some_evidence(model, rng, count)) for count in (0, 2))
