import re
import struct
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

import cliquewise as cw
from cliquewise.export.report.arrangement import clutter

SVG = "{http://www.w3.org/2000/svg}"


class Picture:
    def __init__(self, path):
        root = ElementTree.parse(path).getroot()
        groups = {style: root.findall(f".//{SVG}g[@class='{style}']") for style in ("node", "link")}
        self.boxes = {node.get("data-key"): tuple(t.text for t in node.iter(f"{SVG}text")) for node in groups["node"]}
        self.names = {lines[0] for lines in self.boxes.values()}
        self.lines = {
            tuple(" ".join(self.boxes[end]) for end in link.get("data-ends").split()): link[1].attrib
            for link in groups["link"]
        }
        self.nodes = {self.boxes[node.get("data-key")][0]: node for node in groups["node"]}
        self.links = dict(zip(self.lines, groups["link"]))
        self.key = " ".join(text.text for text in root.findall(f"{SVG}g[@class='key']//{SVG}text"))
        self.caption = " ".join(text.text for text in root.findall(f"{SVG}text"))


@pytest.fixture
def picture(tmp_path):
    def draw(model, **options):
        model.draw(tmp_path / "a.svg", **options)
        return Picture(tmp_path / "a.svg")

    return draw


def test_a_small_model_is_drawn_whole_with_thicker_lines_for_stronger_links(picture, random_model):
    model = random_model(0)
    drawn = picture(model)
    assert (drawn.names, set(drawn.lines)) == (set(model.variables), set(model.edges))
    widths = [float(drawn.lines[link]["stroke-width"]) for link in model.strengths]
    assert widths == sorted(widths, reverse=True)
    assert widths[0] > 2 * widths[-1]
    assert "left out" not in drawn.caption


def test_a_large_model_shows_its_strongest_links_and_says_what_is_left_out(picture, chain):
    model = chain(150)
    drawn = picture(model)
    assert set(drawn.lines) == set(list(model.strengths)[:59])
    assert "Shows 60 of 150 variables and 59 of 149 links: the strongest links." in drawn.caption


def test_a_crowded_model_keeps_every_variable_joined_up(picture):
    rng = np.random.default_rng(0)
    scopes = [(f"v{at}", f"v{at + step}") for at in range(60) for step in (1, 2, 3)]
    model = cw.from_factors([(scope, rng.random((2, 2)) + 0.1) for scope in scopes] + [(("v0", "faint"), [[1, 1]] * 2)])
    drawn = picture(model)
    assert ("v0", "faint") in drawn.lines
    assert "Shows all 64 variables and 110 of 181 links" in drawn.caption


@pytest.mark.parametrize(
    ("options", "shown", "rule"),
    [
        ({"around": "v9"}, [8, 9, 10], "those within 1 link of v9"),
        ({"around": ["v0", "v20"], "radius": 2}, [0, 1, 2, 18, 19, 20, 21, 22], "within 2 links of v0, v20"),
        ({"strongest": 2}, [0, 1, 2], "the strongest links"),
        ({"around": "v9", "radius": 2, "strongest": 1}, [7, 8, 9], "the strongest links among those within 2"),
    ],
)
def test_a_part_can_be_chosen(picture, chain, options, shown, rule):
    drawn = picture(chain(30), **options)
    assert drawn.names == {f"v{at}" for at in shown}
    assert rule in drawn.caption


def test_the_junction_forest_joins_cliques_through_what_they_share(picture):
    model = cw.from_factors([(list(scope), np.ones([2] * len(scope))) for scope in ("abc", "bcd", "de", "f")])
    drawn = picture(model, cliques=True)
    assert sorted(map("".join, drawn.boxes.values())) == ["abc", "bc", "bcd", "d", "de", "f"]
    joins = {tuple(sorted(ends, key=len)) for ends in drawn.lines}
    assert joins == {("b c", "a b c"), ("b c", "b c d"), ("d", "b c d"), ("d", "d e")}


def test_a_large_forest_shows_the_cliques_near_a_variable(picture, chain):
    drawn = picture(chain(200), cliques=True, around="v100")
    assert {("v99", "v100"), ("v100", "v101")} <= set(drawn.boxes.values())
    assert "Shows 30 of 199 cliques: those nearest to v100." in drawn.caption


def test_unstable_links_are_faint(picture):
    rng = np.random.default_rng(1)
    coins = rng.integers(0, 2, (400, 20))
    coins[:, 1] = coins[:, 0]
    model = cw.learn(coins, method="greedy", score="aic", treewidth=1, bootstrap=20)
    drawn = picture(model)
    stable = {each.link for each in model.stability.links if each.in_model and each.frequency >= 0.7}
    assert 0 < len(stable) < len(drawn.lines)
    assert {link for link, look in drawn.lines.items() if float(look["opacity"]) > 0.5} == stable
    assert "in doubt: found in under 70% of resamples" in drawn.key


def test_names_stay_text_when_graphviz_reads_the_dot_file(awkward, awkward_names, tmp_path):
    awkward.draw(tmp_path / "a.dot", title='"}\\G <b>')
    graph = pygraphviz.AGraph(string=(tmp_path / "a.dot").read_text(encoding="utf-8"))
    root = ElementTree.fromstring(graph.draw(format="svg", prog="neato"))
    written = [text.text for text in root.iter(f"{SVG}text")]
    assert written[0] == '"}\\G <b>'
    assert sorted(written[-len(awkward_names) :]) == sorted(awkward_names)
    assert graph.number_of_edges() == len(awkward.edges)


def test_control_characters_are_spelt_out_and_long_names_keep_both_ends(picture):
    long = "How much do you agree with each of these? " * 3
    drawn = picture(cw.from_factors([(("a\x00\n\u202eb\uffff", long + "Tea", long + "Coffee"), np.ones((2, 2, 2)))]))
    first, *others = (lines[0] for lines in drawn.boxes.values())
    assert first == "a\\x00\\n\\u202eb\ufffd"
    assert [re.fullmatch(r"How much.{10,20}….*\? (\w+)", name)[1] for name in others] == ["Tea", "Coffee"]


@pytest.mark.parametrize("cliques", [False, True])
def test_png_and_pdf_have_the_size_of_the_svg(awkward, tmp_path, cliques):
    for name in ("a.svg", "a.PNG", "a.pdf"):
        awkward.draw(tmp_path / name, cliques=cliques, title='A "title" \\')
    root, png = ElementTree.parse(tmp_path / "a.svg").getroot(), (tmp_path / "a.PNG").read_bytes()
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">II", png[16:24])[1] == pytest.approx(2 * float(root.get("height")), abs=2)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["a.svg", "a.html"])
def test_the_same_model_gives_the_same_file(random_model, tmp_path, name):
    files = []
    for seed in (2, 3, 2):
        random_model(seed).draw(tmp_path / name)
        files.append((tmp_path / name).read_bytes())
    assert files[0] == files[2] != files[1]


def test_clutter_counts_crossings_and_boxes_in_the_way():
    square, small = np.array([[0, 0], [100, 0], [100, 100], [0, 100], [50, 300.0]]), np.full((5, 2), 10)
    corners = np.array(list(combinations(range(4), 2)))
    assert clutter(square, small, corners[[0, 2, 3, 5]], np.ones(4)) == 0
    assert clutter(square, small, corners, np.ones(6)) == 1
    assert clutter(square, small, corners, np.full(6, 0.5)) == 0.25
    square[4] = 50, 4
    assert clutter(square, small, corners, np.ones(6)) == 1 + 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "end the name in .svg"),
        ("absent/a.svg", {}, "there is no folder"),
        ("a.svg", {"around": "v1000x"}, "v1000x"),
        ("a.svg", {"radius": 2}, "around"),
        ("a.svg", {"around": "v1", "radius": 0}, "radius"),
        ("a.svg", {"strongest": "all"}, "strongest"),
        ("a.svg", {"strongest": 1001}, "room for 1,000 links"),
        ("a.svg", {"around": [f"v{at}" for at in range(121)]}, "room for 120 variables"),
        ("a.html", {"cliques": True}, "not a report"),
        ("a.svg", {"least": 0.9}, "only the default learn"),
        ("a.svg", {"least": 90}, "least must be"),
        ("a.svg", {"min_effect": 0.1}, "this model has none"),
        ("a.svg", {"centrality": True}, "this model has none"),
        ("a.html", {"centrality": True}, "no option but title"),
        ("a.html", {"results": "fit"}, "what sweep, check, compare or audit returned"),
    ],
)
def test_a_bad_request_is_refused_and_the_old_file_is_kept(long_chain, tmp_path, name, options, message):
    (tmp_path / "a.svg").write_text("old")
    with pytest.raises(cw.CliquewiseError, match=message):
        long_chain.draw(tmp_path / name, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def long_chain(chain):
    return chain(1100)


def test_without_graphviz_the_error_says_what_to_install(chain, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    model = chain(3)
    for name in ("a.svg", "a.png", "a.html"):
        with pytest.raises(cw.CliquewiseError, match=re.escape("pip install 'cliquewise[draw]'")):
            model.draw(tmp_path / name)
    model.draw(tmp_path / "a.dot")
    assert (tmp_path / "a.dot").read_text().count(" -- ") == 2
    assert "cliquewise[draw]" in model._repr_html_()


def test_a_notebook_shows_a_model_as_a_picture_and_a_posterior_as_bars(awkward, awkward_names):
    shown = ElementTree.fromstring(awkward._repr_html_())
    assert [node.find(f"{SVG}text").text for node in shown.findall(f".//{SVG}g[@class='node']")] == awkward_names
    assert shown.find("pre").text == str(awkward)
    posterior = awkward.query(awkward_names[1], given={awkward_names[0]: "</script>"})
    rows = ElementTree.fromstring(posterior._repr_html_()).findall("tbody/tr")
    bars = {row[0][0].text: float(re.search(r"width: ([\d.]+)%", row[2][0].get("style"))[1]) / 100 for row in rows}
    assert bars == pytest.approx(dict(posterior), abs=1e-3)


def test_a_large_models_report_works_out_no_link_that_its_forest_lacks(ratings, monkeypatch, tmp_path):
    monkeypatch.setattr("cliquewise.runtime.policy.MOST_CELLS_FOR_UNHELD_LINKS", 0)
    model = cw.learn(ratings, max_cells=16)
    unheld = set(model._model.record.graph.unheld)
    asked = set()
    posterior = model._model.engine.posterior
    monkeypatch.setattr(
        model._model.engine, "posterior", lambda pair, *rest: (asked.add(tuple(pair)), posterior(pair, *rest))[1]
    )
    model.draw(tmp_path / "report.html")
    assert unheld
    assert asked >= set(model._model.edges) - unheld
    assert asked.isdisjoint(unheld)
