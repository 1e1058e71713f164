"""What a reader of the report can find, see and understand."""

from itertools import pairwise

import numpy as np
import pytest

import cliquewise as cw

STRONG, WEAK = [[9, 1], [1, 9]], [[6, 5], [5, 6]]


@pytest.mark.parametrize("phone", [False, True])
def test_the_first_view_of_a_large_model_can_be_read_and_says_that_there_is_more(visit, phone):
    rng = np.random.default_rng(0)
    links = [((f"question {rng.integers(at)}", f"question {at}"), rng.random((2, 2))) for at in range(1, 80)]
    page = visit(cw.from_factors(links), phone=phone)
    assert page.eval_on_selector(".node text", "text => 13 * text.getScreenCTM().a") >= 10
    assert page.locator("#partial").is_visible()
    page.click("#zoom-fit")
    assert not page.locator("#partial").is_visible()


def test_neighbours_that_the_picture_left_out_are_counted_and_can_be_shown(visit):
    spokes = [(("hub", f"v{at}"), STRONG if at < 3 else WEAK) for at in range(17)]
    page = visit(cw.from_factors(spokes), strongest=3)
    page.click('.node[data-key="0"]')
    assert "leaves out 14 of its 17 neighbours" in page.inner_text("#caption")
    page.click("text=Show them")
    assert page.locator(".link.near").count() == 17


def test_the_headings_of_a_large_pair_stay_as_it_scrolls(visit):
    page = visit(cw.from_factors([(("a", "b"), np.random.default_rng(0).random((45, 40)))]))
    page.click("#details .row")
    box = page.locator("#details .scroll")
    assert min(box.evaluate("box => (box.scrollTo(1e4, 1e4), [box.scrollLeft, box.scrollTop])")) > 100
    corner = box.bounding_box()
    assert page.locator(".pair thead").bounding_box()["y"] == pytest.approx(corner["y"], abs=2)
    assert page.locator(".pair tbody th").last.bounding_box()["x"] == pytest.approx(corner["x"], abs=2)


def test_the_headings_of_a_long_list_stay_as_it_scrolls(visit, chain):
    page = visit(cw.learn(chain(40).sample(500), method="greedy"))
    box = page.locator(".long").first
    assert box.evaluate("box => (box.scrollTo(0, 1e4), box.scrollTop)") > 100
    assert box.locator("th").first.bounding_box()["y"] == pytest.approx(box.bounding_box()["y"], abs=2)


def test_long_names_that_differ_in_the_middle_stay_distinct(visit):
    names = [
        f"How satisfied were you with the {what} during your last stay with us" for what in ("food", "room", "roof")
    ]
    model = cw.from_factors([(pair, STRONG) for pair in pairwise(names)])
    page = visit(model, strongest=1)
    shown = set(page.locator(".node text").all_text_contents())
    page.click('.node[data-key="1"]')
    page.click("text=Show them")
    apart = set(page.locator(".node text").all_text_contents())
    assert (len(shown), len(apart)) == (2, 3)
    assert shown < apart
    assert max(map(len, apart)) < 40
    assert all(word in str(model) for word in ("foo", "oom", "oof"))


def test_search_ignores_the_marks_between_words_and_opens_the_rest(visit):
    names = ["hours-per-week", "Région", *(f"item_{at}" for at in range(12))]
    page = visit(cw.from_factors([(name, [1, 2]) for name in names]))
    hits = page.locator("#hits .chip")
    for typed, name in [("hours per week", names[0]), ("WEEK hours", names[0]), ("region", names[1])]:
        page.fill("#search", typed)
        assert hits.all_inner_texts() == [name]
    page.fill("#search", "item")
    page.click("text=and 4 more")
    assert hits.all_inner_texts() == names[2:]


def test_a_panel_labels_its_figures_and_claims_only_what_the_model_found(visit):
    coins = np.random.default_rng(0).integers(0, 2, (2, 200))
    page = visit(cw.learn({"a": coins[0], "copy": coins[0], "alone": coins[1]}, method="greedy"))
    page.click('.node[data-key="0"]')
    titles = page.locator("#details .titles span").all_inner_texts()
    assert titles == ["state", "probability", "neighbour", "partial correlation"]
    page.click('.node[data-key="2"]')
    assert "This model links it to no other variable. A weak dependence may" in page.inner_text("#details")


def test_unstable_links_are_called_so_and_the_bars_are_marked(visit):
    rows = cw.from_factors([(("a", "b"), STRONG), (("b", "c"), WEAK)]).sample(800, seed=1)
    model = cw.learn(rows, method="greedy", bootstrap=20, score="aic")
    frequencies = sorted(each.frequency for each in model.stability.links if each.in_model)
    assert frequencies[0] < 0.7 < frequencies[-1]
    table = visit(model).get_by_role("group", name="Which links are stable?")
    assert table.locator("td:last-child").all_inner_texts() == ["un" * (each < 0.7) + "stable" for each in frequencies]
    bar, mark = (table.locator(part).first.bounding_box() for part in (".gauge", ".mark"))
    assert (mark["x"] + mark["width"] / 2 - bar["x"]) / bar["width"] == pytest.approx(0.7, abs=0.01)


def test_a_sweeps_recommendation_comes_first_with_the_reason_for_two_counts(visit, full_report, findings):
    page = visit(full_report)
    headline = page.locator("header .headline").first
    assert headline.bounding_box()["y"] < page.locator("#graph").bounding_box()["y"]
    assert headline.inner_text().startswith(f"Width {findings[0].recommended} is recommended. Its trial, on 480 rows")
    assert "learned separately, so its count can differ" in headline.inner_text()


def test_the_link_to_how_the_model_was_found_says_so(visit, full_report):
    page = visit(full_report)
    assert "Search" not in page.locator("nav a").all_inner_texts()
    target = page.get_by_role("link", name="How it was found").get_attribute("href")
    assert page.inner_text(f"{target} h2") == "How the model was found"
