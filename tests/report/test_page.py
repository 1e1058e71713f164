"""The report in a browser. `visit` fails any test whose page logs, throws, alerts or makes a request."""

import re
from itertools import combinations

import numpy as np
import pytest

import cliquewise as cw

BOXES = "nodes => nodes.map((node) => node.getBoundingClientRect().toJSON())"


def node(page, key):
    return page.locator(f'.node[data-key="{key}"]')


def view(page):
    return [float(side) for side in page.get_attribute("#graph svg", "viewBox").split()]


def test_choosing_a_variable_shows_its_distribution_and_neighbours(visit, random_model):
    model = random_model(1)
    page, key = visit(model), model.variables.index(model.edges[0][0])
    node(page, key).click()
    name = model.variables[key]
    assert page.inner_text("#details h2") == name
    assert page.locator("#details .state .value").all_inner_texts() == [f"{p:.1%}" for p in model.query(name).table]
    assert sorted(page.locator("#details .links .label").all_inner_texts()) == sorted(model.markov_blanket(name))
    assert page.locator(".link.near").count() == len(model.markov_blanket(name))


@pytest.mark.parametrize("table", [[[1, 2, 7], [6, 3, 1]], [[1, 6], [2, 3], [7, 1]]])
def test_choosing_a_link_shows_its_table_against_independence(visit, table):
    page = visit(cw.from_factors([(("a", "b"), table)]))
    ends = [node(page, key).bounding_box() for key in (0, 1)]
    page.mouse.click(
        *(sum(box[at] + box[size] / 2 for box in ends) / 2 for at, size in [("x", "width"), ("y", "height")])
    )
    cells = page.eval_on_selector_all("td[data-p]", "all => all.map((td) => [+td.dataset.p, +td.dataset.independent])")
    joint = np.array([[1, 6], [2, 3], [7, 1]]) / 20  # the longer side goes down
    np.testing.assert_allclose(cells, np.dstack([joint, np.outer(joint.sum(1), joint.sum(0))]).reshape(6, 2), 1e-5)
    assert page.locator("td[data-p] span").all_inner_texts() == [
        "▼5.0%",
        "▲30.0%",
        "▼10.0%",
        "▲15.0%",
        "▲35.0%",
        "▼5.0%",
    ]


def test_a_large_table_is_shown_in_rows_of_ten_thousand(visit):
    table = np.diag([9000, 900, 90, 9, 0.7, 0.3, 0])
    page = visit(cw.from_factors([(("a", "b"), table)]))
    page.click("#details .links button")
    assert "of 10,000 rows" in page.inner_text("#details")
    assert page.locator("td[data-p] span").all_inner_texts()[::8] == ["▲9,000", "▲900", "▲90", "9", "1", "<1", "0"]
    assert page.locator("td[data-p] small").all_inner_texts()[:2] == ["8,100", "810"]


def test_the_picture_pans_zooms_and_comes_back(visit, chain):
    page = visit(chain(8))
    home, frame = view(page), page.locator("#graph").bounding_box()
    page.mouse.move(frame["x"] + 5, frame["y"] + 5)
    page.mouse.down()
    page.mouse.move(frame["x"] + 85, frame["y"] + 5)
    page.mouse.up()
    assert view(page)[0] < home[0]
    assert view(page)[1:] == pytest.approx(home[1:])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function(f"document.querySelector('#graph svg').viewBox.baseVal.width < {0.9 * home[2]}")
    page.click("#zoom-fit")
    assert view(page) == home
    page.click("#zoom-out")
    assert view(page)[2] > home[2]


def test_the_keyboard_alone_reaches_the_picture_a_variable_evidence_and_a_link(visit, chain):
    page = visit(chain(8))
    home = view(page)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#search")
    page.keyboard.type("V3\n")
    assert page.inner_text("#details h2") == "v3"
    tab_to("#details .state")
    page.keyboard.press("Space")
    assert page.inner_text("#evidence .chip") == "v3 = 0 ×"
    tab_to("#details .links .row")
    page.keyboard.press("Enter")
    assert page.inner_text("#details h2") == "v2 – v3"
    page.keyboard.press("Shift+Tab")  # the slider
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("+")
    assert view(page)[1] > home[1]
    assert view(page)[2] < home[2]
    page.keyboard.press("Escape")
    assert page.inner_text("#details h2") == "Strongest links"
    page.keyboard.press("Alt+c")
    assert (page.inner_text("#evidence"), page.evaluate("document.activeElement.id")) == ("", "graph")


def test_search_finds_a_variable_that_the_picture_left_out(visit, chain):
    page = visit(chain(300))
    assert "of 300 variables" in page.inner_text("#caption")
    assert node(page, 250).count() == 0
    page.fill("#search", "nothing")
    assert "No variable" in page.inner_text("#hits")
    page.fill("#search", "v25")
    assert "and 3 more" in page.inner_text("#hits")
    page.click("#hits >> text=v250")
    assert sorted(page.locator(".node text").all_text_contents()) == ["v249", "v250", "v251"]
    page.click("#zoom-fit")
    assert node(page, 0).is_visible()


def test_a_chosen_variable_gets_back_the_links_that_the_picture_left_out(visit):
    strong, weak = [[9, 1], [1, 9]], [[1, 2], [2, 1]]
    page = visit(cw.from_factors([(("a", "b"), strong), (("b", "c"), strong), (("a", "c"), weak)]), strongest=2)
    assert page.locator(".link").count() == 2
    node(page, 0).click()
    assert sorted(link.get_attribute("data-ends") for link in page.locator(".link.near").all()) == ["0 1", "0 2"]
    page.click("#details .close")
    assert page.locator(".link").count() == 2


def test_names_and_labels_stay_text(visit, awkward, awkward_names, findings):
    page = visit(awkward, results=findings, title="</title><img src=x onerror=alert(2)>")
    assert page.title() == page.inner_text("h1") == "</title><img src=x onerror=alert(2)>"
    assert page.locator(".node text").all_text_contents() == awkward_names
    assert page.locator("#variables h3").all_text_contents() == awkward_names
    labels = page.locator('#variables .state[data-variable="0"] .label').all_text_contents()
    assert sorted(labels) == sorted(awkward_names[:5])
    for key, name in enumerate(awkward_names):
        page.fill("#search", name)
        page.keyboard.press("Enter")
        assert page.text_content("#details h2") == name
        page.locator("#details .state").nth(key % 5).dispatch_event("click")
        page.dispatch_event("#details .links .row", "click")
        assert set(page.locator(".pair tbody th").all_text_contents()) == set(labels)
    assert page.locator("#evidence .chip bdi:first-child").all_text_contents() == awkward_names
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    # In a sentence, right-to-left letters are fenced off from the words around them.
    assert "\u2068שלום עולם\u2069" in page.text_content("#independences")


@pytest.mark.parametrize("cliques", [False, True])
def test_names_stay_text_in_an_svg_that_is_opened_alone(visit, awkward, awkward_names, cliques):
    page = visit(awkward, ".svg", cliques=cliques, title="<script>alert(3)</script>")
    assert set(page.locator(".node text").all_text_contents()) == set(awkward_names)
    assert page.locator("script, img, parsererror").count() == 0


def test_every_part_is_there_and_fits_a_phone(visit, full_report):
    page = visit(full_report, width=320)
    page.click("#details .row")
    page.click("#variables .state")
    assert page.locator(".card > h2").all_inner_texts() == [
        "What if?",
        "What the model says is independent",
        "Which width?",
        "Pairs that fit worst",
        "Least likely rows",
        "Oddest cells",
        "Two models side by side",
        "Links gained and lost",
        "How strong, and how sure",
        "Which variables are central",
        "Which links are stable?",
        "Links that the model lacks",
        "How the model was found",
        "What was done to each column",
    ]
    assert "Links are not causes" in page.inner_text("header")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert [page.locator(link.get_attribute("href")).count() for link in page.locator("nav a").all()] == [1] * 12


def test_the_page_tells_of_the_search_the_gap_and_the_columns(visit):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 500)
    table = {"id": [f"p{at}" for at in range(500)], "age": age, "old": age > 60, "coin": rng.integers(0, 2, 500)}
    exact, bounded = cw.learn(table, method="exact"), cw.learn(table, method="greedy")
    text = visit(exact).inner_text("main")
    for phrase in (
        "No chordal graph within the limits has a better score",
        "left out: identifiers",
        "5 bins",
        "The steps below rebuild its result",
        "coin is independent of age and old.",
    ):
        assert phrase in text
    assert "No bound on the best possible score was proved" in visit(bounded).inner_text("main")
    coins = rng.integers(0, 2, (500, 1)) ^ (rng.random((500, 30)) < 0.2)
    certified = cw.learn(coins, method="greedy", treewidth=2, certify=True)
    gap = re.search(r"within ([\d.]+)% of the best possible", visit(certified).inner_text("main"))[1]
    assert float(gap) / 100 == pytest.approx(1 - certified.search.gain / certified.search.upper_bound, abs=1e-3)
    with_gaps = cw.learn({**table, "coin": [None, *table["coin"][1:].tolist()]}, method="greedy")
    assert "because the table has gaps" in visit(with_gaps).inner_text("main")


def test_columns_that_were_treated_alike_are_counted_and_the_others_named(visit):
    table = np.random.default_rng(0).integers(0, 2, (100, 60))
    table[:, 7] = 1
    page = visit(cw.learn(table, method="greedy"))
    assert page.locator("table").last.locator("td:first-child").all_inner_texts() == ["x7", "all 59 others"]


def test_a_model_of_one_variable_has_a_page(visit):
    page = visit(cw.from_factors([("alone", [1, 3])]))
    assert page.inner_text("#details h2") == "No links"
    assert page.locator(".state .value").all_inner_texts() == ["25.0%", "75.0%"]


@pytest.mark.parametrize(
    ("count", "shape", "cliques"),
    [(15, "tree", False), (100, "tree", False), (100, "chain", False), (1000, "tree", False), (1000, "chain", True)],
)
def test_a_picture_is_legible_at_any_size(visit, count, shape, cliques):
    rng = np.random.default_rng(count)
    parents = {at: rng.integers(at) if shape == "tree" else at - 1 for at in range(1, count)}
    links = [((f"item {parent}", f"item {at}"), rng.random((2, 2)) + 0.1) for at, parent in parents.items()]
    page = visit(cw.from_factors(links), ".svg", cliques=cliques)
    boxes = page.eval_on_selector_all(".node rect", BOXES)
    assert len(boxes) >= min(count, 59)
    for a, b in combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    # A name that stuck out of its box would make the pair larger than the box.
    for box, whole in zip(boxes, page.eval_on_selector_all(".node", BOXES)):
        assert whole["width"] <= box["width"] + 1
    [frame] = page.eval_on_selector_all("svg", BOXES)
    assert 13 * min(1920 / frame["width"], 1080 / frame["height"]) >= 9, "the letters are too small on a screen"
