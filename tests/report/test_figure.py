"""The figure of a questionnaire."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
from PIL import Image

from cliquewise.export.report.routes import distances
from cliquewise.export.report.shapes import along
from tests.report.test_pictures import SVG, Picture


def numbers(text):
    return np.array(re.findall(r"-?[\d.]+", text), float).reshape(-1, 2)


@pytest.fixture(scope="module")
def path(questionnaire, tmp_path_factory):
    path = tmp_path_factory.mktemp("figure") / "a.svg"
    questionnaire.draw(path)
    return path


@pytest.fixture(scope="module")
def drawn(path):
    return Picture(path)


def test_the_items_of_a_scale_lie_together_and_share_a_colour(drawn):
    items = [name for name in drawn.nodes if name != "sex"]
    scales = np.array([name[0] for name in items])
    fills = np.array([drawn.nodes[name].find(f"{SVG}rect").get("fill") for name in items])
    assert ((fills[:, None] == fills) == (scales[:, None] == scales)).all()
    places = np.concatenate([numbers(drawn.nodes[name].get("transform")) for name in items])
    centres = np.array([places[scales == scale].mean(axis=0) for scale in scales])
    assert (scales[np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1)] == scales).all()


def test_width_is_the_effect_a_negative_link_is_dashed_and_a_doubtful_one_faint(drawn, questionnaire):
    links = questionnaire.links()
    looks = [drawn.lines[pair] for pair in links.select("a", "b").rows()]
    effects = links["effect"].to_numpy()
    widths = np.array([float(look["stroke-width"]) for look in looks])
    large = np.abs(effects) > 0.05
    np.testing.assert_allclose(widths[large] / widths.max(), np.abs(effects[large]) / np.abs(effects).max(), atol=0.01)
    assert ["stroke-dasharray" in look for look in looks] == (effects < 0).tolist()
    assert [float(look["opacity"]) < 0.3 for look in looks] == (links["probability"] < 0.9).to_list()
    assert all(words in drawn.key for words in ("positive", "negative", "in doubt", "A2: Comforts others"))


def test_a_ring_goes_as_far_round_as_its_variable_is_predicted(drawn, questionnaire):
    for name, share in questionnaire.centrality().select("variable", "predictability").rows():
        x, y = numbers(drawn.nodes[name].find(f"{SVG}path[@class='ring']").get("d"))[-1]
        assert np.arctan2(x, -y) / (2 * np.pi) % 1 == pytest.approx(share, abs=0.005)


def test_no_line_passes_behind_another_variable(drawn):
    names = list(drawn.nodes)
    centres = np.concatenate([numbers(node.get("transform")) for node in drawn.nodes.values()])
    plates = [node.find(f"{SVG}rect") for node in drawn.nodes.values()]
    sizes = np.array([[plate.get(side) for side in ("width", "height", "rx")] for plate in plates], float)
    for ends, look in drawn.lines.items():
        gaps = distances(along(numbers(look["d"]), np.linspace(0, 1, 100)), centres, sizes).min(axis=0)
        assert {names[at] for at in np.flatnonzero(gaps < 0)} == set(ends)


def test_hiding_links_moves_nothing(drawn, questionnaire, tmp_path):
    questionnaire.draw(tmp_path / "a.svg", least=0.9, min_effect=0.15)
    fewer = Picture(tmp_path / "a.svg")
    links = questionnaire.links(least=0.9)
    assert set(fewer.lines) == set(links.filter(links["effect"].abs() >= 0.15).select("a", "b").rows())
    shifts = [numbers(look["d"]) - numbers(drawn.lines[pair]["d"]) for pair, look in fewer.lines.items()]
    assert np.ptp(np.concatenate(shifts), axis=0).max() < 0.25
    assert f"under 0.9 or an effect under 0.15: {len(drawn.lines) - len(fewer.lines)} links" in fewer.caption


def test_the_page_svg_png_and_pdf_have_one_figure(visit, path, drawn, questionnaire, questionnaire_page, tmp_path):
    courses = visit(questionnaire_page).eval_on_selector_all(
        "#graph .line", "all => all.map((l) => l.getAttribute('d'))"
    )
    assert courses == [look["d"] for look in drawn.lines.values()]
    for name in ("a.png", "a.pdf"):
        questionnaire.draw(tmp_path / name)
    shown = Image.open(io.BytesIO(visit(path).locator("svg").screenshot()))
    assert pypdf.PdfReader(tmp_path / "a.pdf").pages[0].mediabox[2:] == list(shown.size)
    assert "Comforts others" in pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text()
    size = (shown.width // 4, shown.height // 4)
    greys = [
        np.array(each.convert("L").resize(size))[: size[1] * 3 // 4] for each in (shown, Image.open(tmp_path / "a.png"))
    ]
    assert np.corrcoef(greys[0].ravel(), greys[1].ravel())[0, 1] > 0.95


def test_the_plot_of_centrality_has_a_dot_at_each_figure(questionnaire, tmp_path):
    questionnaire.draw(tmp_path / "a.svg", centrality=True)
    dots = ElementTree.parse(tmp_path / "a.svg").findall(f".//{SVG}g[@class='dot']")
    table = questionnaire.centrality().sort("strength", descending=True)
    assert [dot.find(f"{SVG}text").text for dot in dots[: len(table)]] == table["variable"].to_list()
    places = np.array([dot.find(f"{SVG}rect").get("x") for dot in dots], float).reshape(3, -1)
    for measure, xs in zip(("strength", "expected_influence", "predictability"), places):
        assert np.corrcoef(table[measure], xs)[0, 1] > 0.9999
