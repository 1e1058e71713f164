"""Reading a questionnaire's links and labels in the page."""

import numpy as np
import pytest

import cliquewise as cw

# Clicks at each place as a pointer would, and gives the heading of the panel beside the names of the link there.
CLICK_EACH = """(selector) => [...document.querySelectorAll(selector)].map((group) => {
    const path = group.querySelector(".line");
    const point = path ? path.getPointAtLength(path.getTotalLength() / 2) : new DOMPoint(0, 0);
    const { x, y } = new DOMPoint(point.x, point.y).matrixTransform(group.getScreenCTM());
    const click = new MouseEvent("click", { bubbles: true, clientX: x, clientY: y });
    const under = document.elementsFromPoint(x, y).map((each) => each.closest(".link, .sign, .node"));
    document.elementFromPoint(x, y).dispatchEvent(click);
    const others = under.filter((each) => each && each !== group).length;
    return [document.querySelector("#details h2").textContent, group.firstChild.textContent.split(":")[0], others];
})"""


def open_link(page, first, second):
    page.fill("#search", first)
    page.keyboard.press("Enter")
    page.locator("#details .links .row").filter(has=page.get_by_text(second, exact=True)).click()


def test_each_sign_mark_opens_its_own_link(visit):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, 500)) + rng.normal(size=500) * rng.choice([-1, 1], (9, 1))
    table = {f"x{at}": each for at, each in enumerate(values)}
    table |= {f"label {at}": rng.choice(["p", "q", "r"], 500) for at in range(4)}
    model = cw.fit(table, [list(table)], bins=2, types={f"label {at}": "label" for at in range(4)})
    page = visit(model)
    page.locator("#graph").scroll_into_view_if_needed()
    opened = page.evaluate(CLICK_EACH, "#graph .sign")
    assert len(opened) > 10
    assert [heading for heading, _, _ in opened] == [name for _, name, _ in opened]


def test_a_click_on_or_beside_a_line_opens_that_link(visit, questionnaire_page, chain):
    page = visit(questionnaire_page)
    page.locator("#graph").scroll_into_view_if_needed()
    clear = [each for each in page.evaluate(CLICK_EACH, "#graph .link") if not each[2]]
    assert len(clear) > 30
    assert [heading for heading, _, _ in clear] == [name for _, name, _ in clear]
    page = visit(chain(2))
    x, y = np.mean([list(node.bounding_box().values())[:2] for node in page.locator(".node").all()], axis=0)
    side = page.locator(".node").first.bounding_box()["width"]
    page.mouse.click(x + side / 2 + 6, y + side / 2 + 6)
    assert page.inner_text("#details h2") == "v0 – v1"


def test_a_link_names_its_partial_and_its_marginal_figure_and_says_which_way_each_goes(visit):
    cause, a, b = np.random.default_rng(0).normal(size=(3, 2000))
    model = cw.fit({"a": 2 * cause + a, "b": 2 * cause + b - a, "cause": cause}, [("a", "b", "cause")])
    effect = model.links().filter(a="a", b="b")["effect"].item()
    page = visit(model)
    open_link(page, "a", "b")
    assert f"higher a goes with lower b. The partial correlation is {effect:+.2f} (95%" in page.inner_text(".partial")
    assert "nothing fixed, higher a goes with higher b. The plain correlation is +0." in page.inner_text(".marginal")
    assert "The two signs differ" in page.inner_text(".marginal")
    assert "The marginal table" in page.inner_text("#details")


@pytest.mark.parametrize(("slope", "state"), [(1, "male"), (-1, "female")])
def test_a_link_of_two_states_says_which_it_goes_with(visit, slope, state):
    rng = np.random.default_rng(0)
    male = rng.random(400) < 0.5
    table = {"sex": np.where(male, "male", "female"), "height": rng.normal(size=400) + slope * male}
    page = visit(cw.fit(table, [("sex", "height")]))
    assert page.inner_text("#details .links .label") == "sex = male – height"
    page.click("#details .row")
    assert f"higher height goes with {state} (sex)" in page.inner_text(".partial")


def test_a_label_is_found_and_shown_wherever_its_variable_is(visit, questionnaire_page):
    label = "Gets on with <b>strangers</b>"
    page = visit(questionnaire_page)
    page.fill("#search", "STRANGERS gets")
    assert page.locator("#hits .chip").all_inner_texts() == [f"A1\n{label}"]
    page.keyboard.press("Enter")
    page.click("#details .state")
    places = ["#details > .about", "#evidence .chip", "#variables h3", '.node[data-key="0"] title', ".dot title"]
    assert [place for place in places if label not in "".join(page.locator(place).all_text_contents())] == []
    for title in ("How strong, and how sure", "Which variables are central"):
        assert label in page.get_by_role("group", name=title).inner_text()
    page.click("#details .links .row >> text=Comforts others")
    assert page.locator("#details > .about").all_inner_texts() == [f"A1: {label}", "A2: Comforts others"]
    assert page.locator("b").count() == 0


def test_sliders_hide_doubtful_and_small_links(visit, questionnaire, questionnaire_page):
    links = questionnaire.links()
    page = visit(questionnaire_page)
    shown = page.locator("#graph .link:not(.hidden)")
    assert shown.count() == len(links)
    page.get_by_label("Probability at least").fill("0.95")
    sure = links.filter(links["probability"] >= 0.95)
    assert shown.count() == len(sure) < len(links)
    page.get_by_label("Size at least").fill("0.2")
    large = sure.filter(sure["effect"].abs() >= 0.2)
    assert 0 < shown.count() == len(large) < len(sure)
    assert page.inner_text("#hidden") == f"{len(links) - len(large)} of {len(links)} links hidden"
    assert visit(questionnaire, least=0.95, min_effect=0.2).inner_text("#hidden") == page.inner_text("#hidden")


def test_the_page_opens_with_what_was_found(visit, questionnaire, questionnaire_page):
    links = questionnaire.links()
    verdict = visit(questionnaire_page).inner_text("#verdict")
    assert f"form {questionnaire.centrality()['community'].n_unique()} communities" in verdict
    assert f"{(links['probability'] < 0.9).sum()} of the {len(links)} links" in verdict
    assert questionnaire_page.stat().st_size < 1_000_000
