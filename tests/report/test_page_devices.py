"""The report by touch, on paper and under forced colours."""

import io
import unicodedata

import numpy as np
import pypdf
import pytest
from PIL import Image

import cliquewise as cw

IN_VIEW = """() => [...document.querySelectorAll("#graph .node")].filter((node) => {
    const [box, frame] = [node.getBoundingClientRect(), document.getElementById("graph").getBoundingClientRect()];
    return box.right > frame.left && box.left < frame.right && box.bottom > frame.top && box.top < frame.bottom;
}).length"""


def view(page):
    return [float(side) for side in page.get_attribute("#graph svg", "viewBox").split()]


def gesture(page, *fingers):
    """Each finger is where it lands and where it leaves, in pixels from the middle of the picture."""
    frame, session = page.locator("#graph").bounding_box(), page.context.new_cdp_session(page)
    middle = np.array([frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2])
    for step, places in enumerate(np.linspace(*np.array(fingers, float).transpose(1, 0, 2), 8) + middle):
        points = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(places.tolist())]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def printed(page):
    """The text of each sheet."""
    return [" ".join(sheet.extract_text().split()) for sheet in pypdf.PdfReader(io.BytesIO(page.pdf())).pages]


def test_a_tapped_variable_has_its_panel_in_view(visit, chain):
    page = visit(chain(4), phone=True)
    page.tap('.node[data-key="2"]')
    assert page.inner_text("#details h2") == "v2"
    for part in ("#details h2", "#details .state >> nth=1"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] <= 720 - box["height"]


def test_a_swipe_up_over_the_picture_scrolls_the_page(visit, chain):
    page = visit(chain(8), phone=True)
    home = view(page)
    gesture(page, [(0, 80), (0, -120)])
    page.wait_for_function("scrollY > 100")
    assert view(page) == pytest.approx(home)


def test_fingers_zoom_and_pan_the_picture_and_cannot_lose_it(visit, chain):
    page = visit(chain(8), phone=True)
    home = view(page)
    gesture(page, [(-30, 0), (-60, 0)], [(30, 0), (60, 0)])
    assert view(page)[2] == pytest.approx(home[2] / 2, rel=0.05)
    page.tap("#zoom-fit")
    home = view(page)
    for _ in range(4):
        gesture(page, [(-150, 0), (150, 0)])
    assert view(page)[0] < home[0]
    assert page.evaluate(IN_VIEW) > 0


def test_touch_allows_two_states_of_one_variable(visit):
    page = visit(cw.from_factors([(("a", "b"), [[1, 3], [2, 2], [0, 2]])], {"a": ["x", "y", "z"]}), phone=True)
    page.tap("#variables .state >> nth=1")
    page.tap("text=Allow several states >> nth=0")
    page.tap("#variables .state >> nth=2")
    assert page.inner_text("#evidence .chip") == "a = y or z ×"
    assert page.inner_text("#variables .state .value >> nth=4") == "66.7%"


def test_the_evidence_bar_stays_in_view_and_covers_nothing_at_the_end(visit, full_report):
    page = visit(full_report, phone=True)
    for variable in range(5):
        page.tap(f'#variables .state[data-variable="{variable}"] >> nth=0')
    bar = page.locator("#evidence").bounding_box()
    assert bar["y"] + bar["height"] == pytest.approx(720, abs=1)
    page.evaluate("scrollTo(0, 1e6)")
    last = page.locator("main > :last-child").bounding_box()
    assert 0 < last["y"] <= page.locator("#evidence").bounding_box()["y"] - last["height"]


def test_two_pieces_of_evidence_and_a_long_list_of_neighbours_are_all_within_reach(visit):
    names = [f"a long question, number {at}" for at in range(18)]
    page = visit(cw.from_factors([(("hub", name), [[9, 1], [1, 9]]) for name in names]), phone=True)
    for variable in (1, 2):
        page.tap(f'#variables .state[data-variable="{variable}"] >> nth=0')
    page.tap("#variables h3 button >> nth=0")
    hidden = "box => box.scrollHeight - box.clientHeight + box.scrollWidth - box.clientWidth"
    assert [page.eval_on_selector(part, hidden) for part in ("#evidence", "#details")] == [0, 0]
    bar = page.locator("#evidence").bounding_box()
    assert 720 / 2 < bar["y"] <= 720 - bar["height"] + 1
    last = page.locator("#details .links .row").last
    last.focus()
    assert 0 < last.bounding_box()["y"] <= bar["y"] - last.bounding_box()["height"] + 1
    last.tap()
    assert page.inner_text("#details h2").startswith("hub – ")


def test_the_letters_of_every_plot_can_be_read_on_a_phone(visit, any_page):
    pixels = """texts => texts.map((text) => {
        const { a, b } = text.getScreenCTM();
        return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
    })"""
    assert min(visit(any_page, phone=True).eval_on_selector_all(".plot text", pixels)) >= 10.9


def test_no_page_is_wider_than_a_phone(visit, any_page):
    assert visit(any_page, width=320).evaluate("document.documentElement.scrollWidth") == 320


def test_the_evidence_is_printed_once_above_what_depends_on_it(visit, chain):
    page = visit(chain(48))
    page.click('#variables .state[data-variable="40"] >> nth=1')
    sheets = printed(page)
    text = " ".join(sheets)
    assert len(sheets) > 2
    assert text.count("v40 = 1") == 1
    assert text.index("v40 = 1") < text.index("What if?")
    assert "Clear" not in text


def test_paper_gets_the_whole_picture_and_the_screen_gets_its_view_back(visit, chain):
    page = visit(chain(8))
    for _ in range(4):
        page.click("#zoom-in")
    zoomed, some = view(page), page.evaluate(IN_VIEW)
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.onPaper = ({IN_VIEW})(); }})")
    page.pdf()
    assert some < page.evaluate("onPaper") == 8
    assert view(page) == pytest.approx(zoomed)


def test_paper_cuts_off_no_table(visit, any_page):
    page = visit(any_page, width=700)
    page.emulate_media(media="print")
    hidden = "boxes => boxes.map((box) => box.scrollHeight - box.clientHeight + box.scrollWidth - box.clientWidth)"
    assert set(page.eval_on_selector_all(".scroll", hidden)) == {0}
    text = "".join(unicodedata.normalize("NFKC", "".join(printed(page))).split())  # fonts join f and i
    assert [title for title in page.locator(".card > h2").all_inner_texts() if title.replace(" ", "") not in text] == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_bars_show_under_forced_colours(visit, scheme):
    page = visit(cw.from_factors([("a", [1, 3])]))
    page.emulate_media(forced_colors="active", color_scheme=scheme)
    picture = np.array(Image.open(io.BytesIO(page.locator(".state .bar").last.screenshot())).convert("L"), float)
    across = picture[len(picture) // 2]
    assert np.mean(np.abs(across - across[-5]) > 150) == pytest.approx(0.75, abs=0.05)
