"""The report for a screen reader: axe finds no fault in any state of it."""

from pathlib import Path

import pytest

import cliquewise as cw

FAULTS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations.flatMap(
    (fault) => fault.nodes.map((node) => `${fault.id}: ${node.target} ${node.failureSummary}`))"""


@pytest.fixture(scope="module")
def faults():
    script = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        pytest.skip("axe is not installed: run npm install")

    def of(page):
        page.evaluate(script.read_text(encoding="utf-8"))
        return page.evaluate(FAULTS)

    return of


def test_axe_finds_no_fault_in_any_page(visit, faults, any_page):
    assert faults(visit(any_page)) == []


def test_axe_finds_a_fault_that_is_put_there(visit, faults, chain):
    page = visit(chain(2))
    page.evaluate("document.getElementById('zoom-fit').textContent = ''")
    assert [fault.split(":")[0] for fault in faults(page)] == ["button-name"]


@pytest.mark.parametrize("phone", [False, True])
def test_axe_finds_no_fault_while_the_page_is_used(visit, faults, phone):
    table = [[1 + at, 20 - at] for at in range(20)]
    page = visit(cw.from_factors([(("a", "b"), table), (("b", "c"), [[1, 0], [1, 2]])]), phone=phone)
    page.fill("#search", "a")
    page.keyboard.press("Enter")
    page.click("#details .state")
    assert faults(page) == []
    page.click("#details .links .row")
    page.click('#variables .state[data-variable="1"] >> nth=0')
    page.click('#variables .state[data-variable="2"] >> nth=1')
    assert "impossible" in page.inner_text("#evidence")
    assert faults(page) == []


def test_a_screen_reader_hears_each_state_with_its_probability_and_whether_it_is_known(visit):
    page = visit(cw.from_factors([(("a", "b"), [[1, 3], [2, 2]])], {"a": ["x", "y"], "b": ["no", "yes"]}))
    page.get_by_role("group", name="a", exact=True).get_by_role("button", name="x 50.0%").click()
    assert page.get_by_role("button", name="x 100.0%", pressed=True).count() == 1
    assert page.get_by_role("button", name="yes 75.0%", pressed=False).count() == 1
    assert page.get_by_role("region", name="Evidence").get_attribute("aria-live") == "polite"
