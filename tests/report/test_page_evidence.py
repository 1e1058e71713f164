"""The page's posteriors, read from the bars after real clicks, against the library's."""

import math

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.export.report import page_forest

UNFOLD = """() => {
    while (!document.getElementById("more").hidden) document.getElementById("more").click();
    for (const rest of document.querySelectorAll("#variables .rest")) rest.click();
}"""
SHARES = "rows => rows.map((row) => row.dataset.p)"


def state(page, variable, position):
    return page.locator(f'#variables .state[data-variable="{variable}"][data-states="{position}"]')


def holds_to_the_library(page, model, evidence):
    """`evidence` maps positions of variables to lists of positions of states. Says whether it was possible."""
    for variable, positions in evidence.items():
        for position in positions:
            state(page, variable, position).dispatch_event("click", {"shiftKey": position != positions[0]})
    names, states = model.variables, model.states
    given = {names[at]: {states[names[at]][each] for each in positions} for at, positions in evidence.items()}
    shown = page.eval_on_selector_all("#variables .state", SHARES)
    try:
        # A question that does not apply has a last state of blanks, and the page shows no share for the others.
        expected = np.concatenate([each.table[: len(states[name])] for name, each in model.marginals(given).items()])
    except cw.ImpossibleEvidenceError:
        expected = None
        assert set(shown) == {""}
        assert "impossible" in page.inner_text("#evidence")
    else:
        np.testing.assert_allclose(np.array(shown, float), expected, rtol=0, atol=1e-9)
    if evidence:
        log = float(page.get_attribute("#evidence", "data-log-evidence"))
        assert log == (-math.inf if expected is None else pytest.approx(model.log_evidence(given), abs=1e-9))
        page.dispatch_event("#clear", "click")
    return expected is not None


def some_evidence(model, rng, count):
    cards = [len(states) for states in model.states.values()]
    chosen = rng.choice(len(cards), count, replace=False).tolist()
    return {at: rng.permutation(cards[at])[: 1 + (cards[at] > 2 and rng.random() < 0.3)].tolist() for at in chosen}


@pytest.mark.parametrize("seed", range(3))
def test_posteriors_equal_the_librarys_whether_or_not_the_evidence_is_possible(visit, random_model, seed):
    model, rng = random_model(seed, zeros=0.15), np.random.default_rng(seed)
    page = visit(model)
    possible = [holds_to_the_library(page, model, some_evidence(model, rng, count)) for count in (1, 1, 2, 3, 5, 9, 0)]
    assert set(possible) == {True, False}


@pytest.mark.parametrize(("file", "most_bytes"), [("surveys/bfi.csv", 1_000_000), ("tables/titanic.csv", 300_000)])
def test_default_models_of_public_tables_answer_in_a_small_page(visit, data, tmp_path, file, most_bytes):
    model = cw.learn(data / file)
    rng = np.random.default_rng(0)
    page = visit(model, width=375)
    assert (tmp_path / "0.html").stat().st_size < most_bytes
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.evaluate(UNFOLD)
    assert all(holds_to_the_library(page, model, some_evidence(model, rng, count)) for count in (0, 3))


def test_a_model_of_hundreds_of_variables_answers(visit, chain):
    model = chain(300)
    page = visit(model, strongest=3)
    page.evaluate(UNFOLD)
    assert holds_to_the_library(page, model, {0: [1], 298: [0]})


def test_evidence_too_rare_for_a_float_still_has_posteriors(visit):
    rare = [[1, 1e-150], [1e-150, 1]]
    model = cw.from_factors([(("hub", f"leaf {at}"), rare) for at in range(8)])
    evidence = {at: [at % 2] for at in range(1, 9)}
    assert model.log_evidence({f"leaf {at - 1}": each[0] for at, each in evidence.items()}) < -1300
    assert holds_to_the_library(visit(model), model, evidence)


def test_clicks_set_replace_widen_and_forget_evidence(visit):
    model = cw.from_factors([(("a", "b"), [[1, 3], [2, 2], [0, 2]])], {"a": ["x", "y", "z"], "b": ["no", "yes"]})
    page = visit(model)

    def chance_of_yes():
        return state(page, 1, 1).locator(".value").inner_text()

    assert chance_of_yes() == "70.0%"
    state(page, 0, 0).click()
    assert (chance_of_yes(), state(page, 0, 0).get_attribute("aria-pressed")) == ("75.0%", "true")
    state(page, 0, 1).click()
    assert (chance_of_yes(), state(page, 0, 0).get_attribute("aria-pressed")) == ("50.0%", "false")
    state(page, 0, 2).click(modifiers=["Shift"])
    assert (chance_of_yes(), page.inner_text("#evidence .chip")) == ("66.7%", "a = y or z ×")
    assert "Chance of this: 60.0%" in page.inner_text("#evidence")
    state(page, 0, 1).click()
    state(page, 1, 0).click()
    assert chance_of_yes() == "–"
    page.click("#evidence .chip >> nth=0")
    assert chance_of_yes() == "0.0%"
    page.click("#clear")
    assert (chance_of_yes(), page.inner_text("#evidence")) == ("70.0%", "")


def test_the_states_that_are_folded_away_share_a_bar_that_follows_the_evidence(visit):
    page = visit(cw.from_factors([(("a", "b"), np.column_stack([np.arange(30) < 8, np.full(30, 0.1)]))]))
    rest = page.locator("#variables .rest")
    assert rest.locator(".value").inner_text() == "20.0%"
    state(page, 1, 1).click()
    assert rest.locator(".value").inner_text() == "73.3%"
    rest.click()
    assert page.locator('#variables .state[data-variable="0"]').count() == 30


def test_a_model_past_the_stated_size_takes_no_evidence_and_says_so(visit):
    side = math.isqrt(page_forest.MOST_CELLS) + 1
    model = cw.from_factors([(("a", "b"), np.ones((side, side))), ("c", [1, 3])])
    page = visit(model)
    assert f"more than {page_forest.MOST_CELLS:,} cells" in page.inner_text("#left-out")
    assert page.locator("button.state").count() == 0
    assert state(page, 2, 1).locator(".value").inner_text() == "75.0%"
    page.click("#details .row")
    assert f"no room for their table of {side * side:,} cells" in page.inner_text("#details")


def test_a_model_too_wide_for_inference_still_shows_its_graph(visit, tmp_path):
    pairs = [(a, b) for a in range(24) for b in range(a)]
    scopes, tables = " ".join(f"2 {a} {b}" for a, b in pairs), "4 1 2 2 1 " * len(pairs)
    (tmp_path / "wide.uai").write_text(f"MARKOV 24 {'2 ' * 24} {len(pairs)} {scopes} {tables}")
    page = visit(cw.load(tmp_path / "wide.uai", memory_limit="10MB"), strongest=20)
    assert "too wide for exact inference" in page.inner_text("#caption")
    page.fill("#search", "x3")
    page.keyboard.press("Enter")
    assert "23 neighbours" in page.inner_text("#details")
    assert page.locator("#left-out").is_visible()


def test_a_double_click_forgets_one_piece_of_evidence(visit, chain):
    page = visit(chain(6))
    for variable in range(4):
        state(page, variable, 0).click()
    page.dblclick("#evidence .chip >> nth=1")
    assert page.locator("#evidence .chip").all_inner_texts() == ["v0 = 0 ×", "v2 = 0 ×", "v3 = 0 ×"]


def test_a_folded_list_shows_the_states_that_are_likeliest_now_and_the_chosen_one(visit):
    table = np.column_stack([np.arange(30, 0, -1) * 100, np.arange(30)])
    page = visit(cw.from_factors([(("a", "b"), table)]))
    labels = page.locator('#variables .state[data-variable="0"] .label')
    assert labels.all_inner_texts() == [str(at) for at in range(8)]
    state(page, 1, 1).click()
    assert labels.all_inner_texts() == [str(at) for at in range(22, 30)]
    page.evaluate("location.hash = 'a=15'")
    assert state(page, 0, 15).get_attribute("aria-pressed") == "true"


def test_the_address_keeps_the_evidence(visit, full_report):
    page = visit(full_report)
    for variable, position, keys in [(0, 1, []), (0, 2, ["Shift"]), (6, 3, []), (8, 0, [])]:
        state(page, variable, position).click(modifiers=keys)
    page.click("nav a >> nth=1")
    page.wait_for_function("location.hash.includes('=')")
    chips, shares = page.locator("#evidence .chip").all_inner_texts(), page.eval_on_selector_all(".state", SHARES)
    assert len(chips) == 3
    sent = page.context.new_page()
    sent.goto(page.url)
    page.reload()
    for each in (page, sent):
        assert each.locator("#evidence .chip").all_inner_texts() == chips
        assert each.eval_on_selector_all(".state", SHARES) == shares


def test_evidence_in_the_address_that_the_model_lacks_is_named_and_stays_text(visit, chain):
    page = visit(chain(3))
    page.goto(page.url + "#v1=1&v2=7&%3Cimg%20src=x%3E")
    page.wait_for_selector("#strays bdi")
    assert page.inner_text("#strays bdi") == "v2 = 7, <img src = x>"
    assert page.locator("#evidence .chip").all_inner_texts() == ["v1 = 1 ×"]


def test_leaving_a_search_keeps_the_evidence_and_a_plain_control_clears_it(visit, chain):
    page = visit(chain(40))
    for variable in (3, 20):
        state(page, variable, 1).press("Enter")
    page.fill("#search", "v1")
    for key in ("Escape", "Enter", "Escape", "Escape", "Enter", "Alt+c"):
        page.keyboard.press(key)
    assert page.locator("#evidence .chip").count() == 2
    state(page, 20, 0).press("Alt+c")
    assert page.inner_text("#evidence") == ""
    assert page.evaluate("document.activeElement.dataset.variable") == "20"
    state(page, 3, 1).click()
    page.get_by_role("button", name="Clear evidence").click()
    assert page.inner_text("#evidence") == ""


def test_back_and_forward_step_through_choices_and_leave_the_evidence(visit, chain):
    page = visit(chain(6))

    def holds(heading):
        page.wait_for_function("heading => document.querySelector('#details h2').textContent === heading", arg=heading)
        assert page.locator("#evidence .chip").all_inner_texts() == ["v0 = 1 ×", "v5 = 0 ×"]
        assert page.evaluate("location.hash") == "#v0=1&v5=0"

    state(page, 0, 1).click()
    page.click('.node[data-key="2"]')
    page.click("nav a >> nth=0")
    page.click("#details .links .row")
    state(page, 5, 0).click()
    page.click('.node[data-key="4"]')
    for heading in ("v1 – v2", "v2", "v2", "Strongest links"):
        page.go_back()
        holds(heading)
    page.go_forward()
    holds("v2")
    page.reload()
    holds("v2")
