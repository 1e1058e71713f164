"""Networks with arrows, and private ones, in the picture and the page."""

import numpy as np
import pytest

import cliquewise as cw
from tests.report.test_figure import numbers
from tests.report.test_page_evidence import holds_to_the_library
from tests.report.test_pictures import SVG, Picture


@pytest.fixture(scope="module")
def table():
    """Two causes of one effect, whose arrows the rows can tell, and a pair whose arrow they cannot."""
    rng = np.random.default_rng(1)
    rain, hose, left = rng.random((3, 3000)) < 0.4
    flips = rng.random((2, 3000)) < 0.1
    return {"rain": rain, "wet": (rain | hose) ^ flips[0], "hose": hose, "left": left, "right": left ^ flips[1]}


@pytest.fixture(scope="module")
def directed(table):
    return cw.learn(table, arrows=True, bootstrap=4)


def test_arrows_have_heads_only_where_their_direction_is_known(directed, tmp_path):
    directed.draw(tmp_path / "a.svg")
    drawn = Picture(tmp_path / "a.svg")
    places = {name: numbers(node.get("transform")) for name, node in drawn.nodes.items()}
    heads = {}
    for ends, link in drawn.links.items():
        for head in link.iter(f"{SVG}polygon"):
            heads[ends] = min(ends, key=lambda end: np.linalg.norm(places[end] - numbers(head.get("points"))[0]))
    assert heads == {("rain", "wet"): "wet", ("wet", "hose"): "wet"}
    assert ("left", "right") in drawn.lines
    directed.draw(tmp_path / "a.dot")
    assert [(tmp_path / "a.dot").read_text().count(f"dir={way}") for way in ("forward", "back")] == [1, 1]
    assert "wet <- hose" in str(directed)


def test_the_page_of_arrows_says_what_they_assume_and_answers_as_the_library_does(visit, directed):
    page = visit(directed)
    assert "To read arrows as causes, assume" in page.inner_text("header")
    assert "they have no direction" not in page.inner_text("header")
    assert holds_to_the_library(page, directed, {1: [1], 0: [0]})
    page.click('.node[data-key="1"]')
    page.click("#details .links .row >> text=from hose")
    assert page.inner_text("#details h2") == "hose → wet"
    page.click('.node[data-key="3"]')
    page.click("#details .links .row")
    assert "The rows cannot tell its direction." in page.inner_text("#details")
    assert "as →" in page.get_by_role("group", name="Which links are stable?").inner_text()


def test_a_private_model_shows_its_guarantee_and_answers_as_the_library_does(visit, table, tmp_path):
    pytest.importorskip("opendp")
    model = cw.learn(table, epsilon=5)
    page = visit(model)
    assert page.inner_text("#privacy") == " ".join(model.privacy.sentences)
    assert "about" in page.inner_text(".facts")
    assert not any(word in page.inner_text("main") for word in ("p-value", "partial correlation", "Probability at"))
    assert all(holds_to_the_library(page, model, evidence) for evidence in ({}, {1: [1]}))
    for options in ({}, {"cliques": True}):
        model.draw(tmp_path / "a.svg", **options)
        assert model.privacy.claim in Picture(tmp_path / "a.svg").caption
