"""The main jobs in Firefox. Playwright drives only its own build of it, so Marionette drives the usual one."""

import base64
import io
import shutil
import socket

import numpy as np
import pypdf
import pytest

import cliquewise as cw

# It needs telnetlib, which Python 3.13 dropped.
Keys = pytest.importorskip("marionette_driver.keys", exc_type=ImportError).Keys
Marionette = pytest.importorskip("marionette_driver.marionette", exc_type=ImportError).Marionette


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not installed (apt-get install firefox-esr)")
    folder = tmp_path_factory.mktemp("firefox")
    session = Marionette(
        bin=program,
        port=free_port(),
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
    )
    session.start_session()
    session.set_window_rect(width=1280, height=950)
    yield session
    session.quit()
    session.cleanup()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find(firefox, selector):
    return firefox.find_element("css selector", selector)


def each(firefox, selector, expression):
    script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
    return firefox.execute_script(script, [selector])


def test_a_variable_evidence_a_reload_a_link_going_back_and_clearing(firefox, random_model, tmp_path):
    model = random_model(1)
    name = model.edges[0][0]
    model.draw(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri())

    def holds(evidence):
        expected = np.concatenate([posterior.table for posterior in model.marginals(evidence).values()])
        np.testing.assert_allclose(each(firefox, "#variables .state", "+node.dataset.p"), expected, atol=1e-9)

    box, mouse = find(firefox, f'.node[data-key="{model.variables.index(name)}"] rect'), {"pointerType": "mouse"}
    firefox.actions.sequence("pointer", "mouse", mouse).click(box).perform()
    assert find(firefox, "#details h2").text == name
    assert len(each(firefox, ".link.near", "1")) == len(model.markov_blanket(name))
    find(firefox, "#details .state").click()
    holds({name: 0})
    firefox.refresh()
    holds({name: 0})
    find(firefox, "#search").send_keys(name, Keys.ENTER)
    find(firefox, "#details .links .row").click()
    assert sum(each(firefox, "td[data-p]", "+node.dataset.p")) == pytest.approx(1, abs=1e-4)
    firefox.go_back()
    assert find(firefox, "#details h2").text == name
    holds({name: 0})
    firefox.actions.sequence("key", "keyboard").key_down(Keys.ALT).send_keys("c").key_up(Keys.ALT).perform()
    holds({})


def test_the_picture_is_dragged_zoomed_and_fitted(firefox, chain, tmp_path):
    chain(8).draw(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri())

    def view():
        return [float(side) for side in each(firefox, "#graph svg", "node.getAttribute('viewBox')")[0].split()]

    home, frame = view(), find(firefox, "#graph")
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=frame).pointer_down().pointer_move(80, 0, origin=frame).pointer_up().perform()
    assert view()[0] < home[0]
    find(firefox, "#zoom-in").click()
    assert view()[2] < home[2]
    find(firefox, "#zoom-fit").click()
    assert view() == pytest.approx(home)


def test_the_evidence_is_printed_once(firefox, tmp_path):
    cw.from_factors([(f"v{at}", np.arange(1, 13)) for at in range(20)]).draw(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri() + "#v7=3")
    document = base64.b64decode(firefox._send_message("WebDriver:Print", {}, key="value"))
    sheets = ["".join(sheet.extract_text().split()) for sheet in pypdf.PdfReader(io.BytesIO(document)).pages]
    assert len(sheets) > 1
    assert [sheet.count("v7=3") for sheet in sheets] == [1] + [0] * (len(sheets) - 1)


def test_every_page_shows_all_its_parts_within_the_window(firefox, any_page):
    firefox.navigate(any_page.as_uri())
    boxes = each(firefox, ".card, .plot, table", "node.getBoundingClientRect().toJSON()")
    assert min(box["height"] for box in boxes) > 20
    assert each(firefox, "html", "node.scrollWidth - node.clientWidth") == [0]
    assert each(firefox, "img", "1") == []
