"""A link's effect: given the neighbours of either end, with gaps, for labels, and from tables of pairs."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cliquewise as cw
from benchmarks import calibration
from benchmarks.simulations import planted
from cliquewise.cli import main
from cliquewise.data.dataset import table_dataset
from cliquewise.runtime import policy
from cliquewise.statistics import graph
from cliquewise.statistics.gaps import GappedMoments
from cliquewise.statistics.partial import adjusted, partial_correlation
from cliquewise.statistics.samples import Sample, Samples
from cliquewise.tables.encode import encode_table
from cliquewise.training.link_effects import graph_effects

RING = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]


def dataset_of(columns, **options):
    return table_dataset(encode_table(columns, options))


def ring(rows, seed=0):
    """Five normal columns whose neighbours have a partial correlation of 0.35."""
    precision = np.eye(5)
    for a, b in RING:
        precision[a, b] = precision[b, a] = -0.35
    return np.random.default_rng(seed).multivariate_normal(np.zeros(5), np.linalg.inv(precision), rows)


def disagreeing(links):
    return links.filter(((pl.col("low") > 0) | (pl.col("high") < 0)) != (pl.col("p_value") < 0.05))


def test_a_graph_has_effects_plain_correlations_and_predictability():
    values = ring(2000)
    scores = stats.norm.ppf(stats.rankdata(values, axis=0) / 2001)
    found = graph_effects(dataset_of(np.exp(values)), RING)
    assert found.effects == pytest.approx(0.35, abs=0.05)
    assert found.correlations == pytest.approx([np.corrcoef(scores.T)[edge] for edge in RING])
    explained = 1 - 1 / np.linalg.inv(np.corrcoef(scores[:, [0, 1, 4]].T))[0, 0]
    assert found.predictability[0] == pytest.approx(1 - (1 - explained) * 1999 / 1997)


def test_a_labels_predictability_is_goodman_and_kruskals_tau():
    table = np.array([[300, 100, 20], [50, 200, 30], [10, 20, 70]])
    first, second = np.repeat(np.indices(table.shape).reshape(2, -1), table.ravel(), axis=1)
    letters = np.array(list("xyz"))
    shares = table / table.sum()
    blind = 1 - (shares.sum(axis=1) ** 2).sum()
    informed = 1 - (shares**2 / shares.sum(axis=0)).sum()
    found = graph_effects(dataset_of({"a": letters[first], "b": letters[second]}), [(0, 1)])
    assert found.predictability[0] == pytest.approx(1 - informed / blind * 799 / 797)


@pytest.mark.parametrize("counted", [False, True])
def test_a_label_that_a_long_scale_determines_is_wholly_predictable(counted):
    rng = np.random.default_rng(0)
    years = rng.integers(16, size=2000)
    letters = np.array(list("abcdefghijklmnop"))
    dataset = dataset_of({"years": years, "school": letters[years], "noise": rng.choice(letters, 2000)})
    found = graph._Measurer(dataset, counted).predictability([(1, 0), (2, 0)])
    assert found == pytest.approx([1, 0], abs=0.005)


def test_gaps_do_not_leave_an_effect_to_the_complete_rows():
    """One row in eight is complete, which would give intervals 0.33 wide."""
    for explained in (False, True):
        effect, coverage, width = calibration.gapped_effects(15, 0.3, explained)
        assert (effect == pytest.approx(0.3, abs=0.025), coverage >= 0.8, width < 0.14) == (True, True, True)


def test_the_error_under_gaps_is_the_jackknifes():
    values = ring(150)
    values[:, 2:][np.random.default_rng(1).random((150, 3)) < 0.25] = np.nan
    sample = Samples(dataset_of(values).table).of(range(5))

    def correlation(weights):
        return partial_correlation(adjusted(GappedMoments(Sample(sample.columns, sample.codes, weights, None))))

    left_out = np.arctanh([correlation(1.0 - (np.arange(150) == row)).value for row in range(150)])
    test = cw.independence_test(values, "x0", "x1", ["x2", "x3", "x4"])
    error = (np.arctanh(test.high) - np.arctanh(test.effect)) / 1.98
    assert (test.rows, error) == (150, pytest.approx(np.sqrt(149 * left_out.var()), rel=0.15))


def test_a_label_has_an_effect_without_a_sign_on_the_same_scale():
    rng = np.random.default_rng(0)
    state = rng.integers(4, size=4000)
    shift = np.array([1, -1, -1, 1])[state]
    number = 0.5 * shift + 0.75**0.5 * rng.normal(size=4000)
    model = cw.learn({"shop": np.array(list("pqrs"))[state], "sales": number})
    [row] = model.links().to_dicts()
    assert row["low"] < 0.5 < row["high"] < row["low"] + 0.06
    assert f" {row['effect']:.2f} " in str(model)
    assert "no sign" in str(model)
    assert calibration.label_effects(5, 20, 0.3)[0] == pytest.approx(0.3, abs=0.04)


def test_an_answer_outside_the_scale_does_not_weaken_an_effect():
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    values[::4, 0] = np.nan
    dataset = dataset_of(values, missing="state")
    on_rows = graph_effects(dataset, [(0, 1)]).effects
    assert on_rows == pytest.approx(0.8, abs=0.02)
    assert graph._Measurer(dataset, counted=True).links([(0, 1)], True)[:, 0] == pytest.approx(on_rows, abs=0.003)


def test_a_copy_of_an_end_does_not_blank_its_other_links():
    a, b = ring(500)[:, :2].T
    model = cw.fit({"a": a, "twice": 2 * a, "b": b}, [("a", "twice"), ("a", "b")])
    assert model.links().filter(b="b")["effect"].item() == pytest.approx(np.corrcoef(a, b)[0, 1], abs=0.01)
    assert "leaves nothing of an end" in " ".join(str(model).split())


@pytest.mark.parametrize("kind", ["numbers", "ratings", "two states", "labels"])
def test_tables_of_pairs_give_the_effects_of_the_rows(kind, monkeypatch):
    values = ring(3000)
    cuts = {"ratings": [-1, 0, 1, 2], "two states": [0.5], "labels": [-0.5, 0.5]}.get(kind)
    values = values if cuts is None else np.digitize(values, cuts)
    columns = dict(zip("abcde", np.array(list("qpr"))[values.T] if kind == "labels" else values.T))
    on_rows = graph.measure_graph(dataset_of(columns), RING, tested=True)
    monkeypatch.setattr(policy, "MOST_VISITS_FOR_THOROUGH_TESTS", 0)
    monkeypatch.setattr(policy, "FEWEST_ROWS_TO_COUNT_RANKS", 0)
    on_pairs = graph.measure_graph(dataset_of(columns), RING, tested=True)
    tolerance = 0.003 if kind == "numbers" else 1e-7
    assert on_pairs.links[:, [0, 4, 5]] == pytest.approx(on_rows.links[:, [0, 4, 5]], abs=tolerance)
    assert on_pairs.predictability == pytest.approx(on_rows.predictability, abs=tolerance)
    assert on_pairs.links[:, 1:3] == pytest.approx(on_rows.links[:, 1:3], abs=0.006)
    assert (on_rows.omissions, "tables of pairs" in on_pairs.omissions[0]) == ((), True)


def test_tables_of_pairs_keep_their_power_where_a_neighbour_tells_much_of_a_label():
    rng = np.random.default_rng(0)
    label, other = rng.integers(4, size=(2, 5000))
    half = (label % 2 == 0) ^ (rng.random(5000) < 0.002)
    other = np.where(rng.random(5000) < 0.1, label, other)
    letters = np.array(list("pqrs"))
    dataset = dataset_of({"a": letters[label], "b": letters[other], "c": half})
    figures = [graph._Measurer(dataset, counted).links([(0, 1, 2)], True)[0] for counted in (False, True)]
    assert max(each[3] for each in figures) < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_two_state_links_in_a_batch_get_the_figures_of_the_general_way(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows = [60, 300, 3000][seed]
    cells = (rng.normal(size=(rows, 6)) + 1.5 * rng.normal(size=(rows, 1)) > rng.uniform(-1, 3, 6)).astype(int)
    cells[:, 5] = cells[:, 4]
    dataset = dataset_of(cells, weights=rng.uniform(0.5, 2, rows) if seed == 1 else None)
    monkeypatch.setattr(policy, "MOST_VISITS_FOR_THOROUGH_TESTS", 0)
    batched = graph.measure_graph(dataset, [*RING, (4, 5)], tested=True)
    monkeypatch.setattr(graph._Measurer, "_two_state", lambda *_: [])
    singly = graph.measure_graph(dataset, [*RING, (4, 5)], tested=True)
    assert batched.links == pytest.approx(singly.links, rel=1e-3, abs=1e-6)
    assert batched.predictability == pytest.approx(singly.predictability, abs=1e-6)


def test_a_hub_is_given_its_closest_neighbours(monkeypatch):
    rng = np.random.default_rng(0)
    hub = rng.normal(size=2000)
    values = np.array([hub, *(slope * hub + rng.normal(size=2000) for slope in (0.2, 0.3, 2, 0.4))]).T
    monkeypatch.setattr(graph, "_MOST_NEIGHBOURS", (1,))
    found = graph.measure_graph(dataset_of(values), [(0, 1), (0, 2), (0, 3), (0, 4)], tested=False)
    assert found.links[0, 0] == pytest.approx(cw.independence_test(values, "x0", "x1", "x3").effect)
    assert "closest neighbours" in found.omissions[0]


def test_an_interval_and_its_p_value_agree():
    """Every pair of a small table is linked, so that many are near the line."""
    for kind in ("numbers", "ratings"):
        values = planted(kind, 1, 150, 0, count=14)[0]
        pairs = [(a, b) for a in range(14) for b in range(a + 1, 14)]
        figures = graph.measure_graph(dataset_of(values), pairs, tested=True).links
        links = pl.DataFrame(figures[:, 1:4], ["low", "high", "p_value"], orient="row").drop_nans()
        assert len(links) > 85
        assert links["p_value"].is_between(0.01, 0.2).sum() > 5
        assert disagreeing(links).is_empty()


def test_the_personality_items(data):
    file = data / "surveys" / "bfi.csv"
    items = [f"{trait}{number}" for trait in "ACENO" for number in range(1, 6)]

    def given_the_rest(a, b):
        return cw.independence_test(file, a, b, [item for item in items if item not in (a, b)])

    assert given_the_rest("O1", "O3").p_value < 1e-9
    assert given_the_rest("E2", "N4").effect == pytest.approx(0.06, abs=0.015)
    assert disagreeing(cw.learn(file, columns=items[:12]).links(least=0.1)).is_empty()


def test_columns_that_no_row_has_together_get_no_claim():
    values = np.where(np.arange(200)[:, None] % 2 == [0, 1, 2, 2, 2], np.nan, ring(200))
    with pytest.raises(cw.CliquewiseError, match="no row has both 'x0' and 'x1'"):
        cw.independence_test(values, "x0", "x1")
    with pytest.raises(cw.CliquewiseError, match="no row has all these columns"):
        cw.independence_test(values, "x0", "x2", "x1")


def test_a_sign_says_which_state_is_the_higher(tmp_path, capsys):
    first, second = ring(500)[:, :2].T
    columns = {"team": np.where(first > 0, "blue", "red"), "score": second}
    model = cw.learn(columns)
    assert model.links()["effect"].item() < 0
    model.save(tmp_path / "m.json")
    main(["show", str(tmp_path / "m.json"), "--links"])
    model.draw(tmp_path / "m.dot")
    printed = capsys.readouterr().out, model, cw.independence_test(columns, "team", "score")
    assert all("team=red" in str(each) for each in (*printed, (tmp_path / "m.dot").read_text()))


def test_lines_are_as_thick_as_their_effects(tmp_path):
    """b and c share much, through a, and little of their own."""
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, 3000))
    columns = {"a": a, "b": 3 * a + b, "c": 3 * a + c + 0.2 * b, "d": d, "e": e + 0.6 * d}
    model = cw.fit(columns, [("a", "b", "c"), ("d", "e")])
    assert model.strengths["b", "c"] > model.strengths["d", "e"]
    model.draw(tmp_path / "m.dot")
    lines = [line.split() for line in (tmp_path / "m.dot").read_text().splitlines() if "penwidth" in line]
    widths = {(line[0], line[2]): float(line[3].split("=")[1].rstrip(",")) for line in lines}
    assert widths["n3", "n4"] > 1.5 * widths["n1", "n2"]


@pytest.mark.parametrize(("members", "combinations"), [((0, 1, 2, 3), 3), ((3, 1, 0, 2), 17), ((2, 3), 8), ((1,), 1)])
def test_features_combined_level_by_level_are_their_matrix_product(members, combinations):
    rng = np.random.default_rng(0)
    columns = {
        "label": rng.choice(list("abcdefghijkl"), 700),
        "rating": rng.integers(6, size=700),
        "number": rng.normal(size=700),
        "gapped": np.where(rng.random(700) < 0.3, np.nan, rng.normal(size=700)),
    }
    sample = Samples(encode_table(columns, {})).of(members, ends=0)
    wanted = [max(len(column.features) - at, 0) for at, column in enumerate(sample.columns)]
    mix = rng.normal(size=(combinations, sum(wanted)))
    means = rng.normal(size=combinations)
    assert sample.combined(mix, wanted, means) == pytest.approx(mix @ sample.values(wanted) - means[:, None])
