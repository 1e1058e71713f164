"""Local questions, arrows, new rows and sections."""

import os
import signal
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from benchmarks.simulations import planted
from cliquewise.cli import main
from cliquewise.inference import planner
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.sections.agent import Agent
from cliquewise.model.factors import Factor, FactorSet
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Variable

NAMES = [f"v{at}" for at in range(8)]


def with_arrows(cards, tables, memory_limit=None):
    variables = tuple(Variable(f"v{at}", tuple(range(card))) for at, card in enumerate(cards))
    network = FactorSet(tuple(cards), tuple(Factor(scope, values) for scope, values in tables), True)
    return cw.MarkovNetwork(CompiledModel(ModelRecord(variables, network), memory_limit))


def random_network(seed):
    rng, tables = np.random.default_rng(seed), []
    cards = rng.integers(2, 4, 8).tolist()
    for child in range(8):
        scope = (*rng.permutation(child)[: rng.integers(4)].tolist(), child)
        values = rng.random([cards[each] for each in scope])
        values = values * (values > 0.2) + (np.arange(cards[child]) == 0) * 0.01
        tables.append((scope, values / values.sum(axis=-1, keepdims=True)))
    return with_arrows(cards, tables), tables


def joint_of(tables):
    return np.einsum(*(part for scope, values in tables for part in (values, scope)), range(8))


def agrees(model, joint, rng):
    for _ in range(12):
        given, weighted, asked = {}, joint, rng.permutation(8)[: rng.integers(1, 4)].tolist()
        for at in rng.permutation(8)[: rng.integers(5)]:
            weights = rng.random(joint.shape[at]) if rng.random() < 0.3 else np.eye(joint.shape[at])[rng.integers(2)]
            given[NAMES[at]] = dict(enumerate(weights.tolist()))
            weighted = weighted * np.expand_dims(weights, [axis for axis in range(8) if axis != at])
        if not weighted.any():
            with pytest.raises(cw.ImpossibleEvidenceError):
                model.query(NAMES[asked[0]], given)
            continue
        assert model.log_evidence(given) == pytest.approx(np.log(weighted.sum()), abs=1e-9)
        weighted = weighted / weighted.sum()
        assert model.query([NAMES[at] for at in asked], given).table == pytest.approx(
            np.einsum(weighted, range(8), asked), abs=1e-9
        )
        assert model.marginals(given)["v3"].table == pytest.approx(np.einsum(weighted, range(8), [3]), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_local_answers_equal_enumeration(seed, monkeypatch):
    monkeypatch.setattr(planner.Planner, "_locally", lambda self, evidence: True)
    monkeypatch.setattr("cliquewise.inference.elimination._CELLS_FOR_MATRICES", 10 ** (seed % 4))
    monkeypatch.setattr("cliquewise.inference.elimination._LEAST_LOG", -600 if seed % 3 else -1)
    model, tables = random_network(seed)
    agrees(model, joint_of(tables), np.random.default_rng(seed))
    agrees(
        cw.from_factors([([NAMES[at] for at in scope], 3 * values) for scope, values in tables], dict(model.states)),
        joint_of(tables),
        np.random.default_rng(seed),
    )


def test_a_network_too_wide_to_compile_answers_what_is_near():
    rng, side = np.random.default_rng(0), 40
    scopes = [(*[at - side] * (at >= side), *[at - 1] * bool(at % side), at) for at in range(side * side)]
    tables = [(scope, rng.dirichlet([1, 1], [2] * (len(scope) - 1))) for scope in scopes]
    grid = with_arrows([2] * side**2, tables, "200MB")
    assert grid.query("v1", {"v0": 1}).table == pytest.approx(tables[1][1][1])
    with pytest.raises(cw.TooLargeError, match="This question needs"):
        grid.query(f"v{side**2 - 1}")


def test_evidence_that_would_underflow_is_still_exact():
    hub = with_arrows(
        [2] * 1002,
        [((0,), np.array([0.5, 0.5])), *(((0, at), np.array([[0.9, 0.1], [0.1, 0.9]])) for at in range(1, 1002))],
    )
    assert hub.query("v0", {f"v{at}": int(at <= 501) for at in range(1, 1002)})[1] == pytest.approx(0.9)


@pytest.mark.parametrize("seed", range(4))
def test_independence_with_arrows_is_d_separation(seed, tmp_path):
    model, tables = random_network(seed)
    model.save(tmp_path / "m.json")
    model, graph = (
        cw.load(tmp_path / "m.json"),
        nx.DiGraph([(NAMES[parent], NAMES[scope[-1]]) for scope, _ in tables for parent in scope[:-1]]),
    )
    graph.add_nodes_from(NAMES)
    for a, b in combinations(NAMES, 2):
        for given in ([], *([name] for name in NAMES if name not in (a, b))):
            assert model.independent(a, b, given) == nx.is_d_separator(graph, a, b, set(given))
        separator = model.separator(a, b)
        assert graph.has_edge(a, b) if separator is None else nx.is_d_separator(graph, a, b, set(separator))
    assert all(
        nx.is_d_separator(graph, set(each.variables), set(each.others), set(each.given))
        for each in model.independences()
    )


def test_do_cuts_the_arrows_in(tmp_path, capsys):
    model, tables = random_network(1)
    cut = [
        ((5,), np.eye(len(model.states["v5"]))[1]) if scope[-1] == 5 else (scope, values) for scope, values in tables
    ]
    for at, answer in enumerate(model.marginals(do={"v5": 1}).values()):
        assert answer.table == pytest.approx(np.einsum(joint_of(cut), range(8), [at]))
    model.save(tmp_path / "m.json")
    main(["query", str(tmp_path / "m.json"), "v7", "--do", "v5=1", "-o", "-"])
    assert pl.read_csv(capsys.readouterr().out.encode())["probability"].to_list() == pytest.approx(
        model.query("v7", do={"v5": 1}).table
    )
    with pytest.raises(cw.CliquewiseError, match="links are not causes"):
        cw.learn(model).query("v7", do={"v5": 1})


@pytest.mark.parametrize("smoothing", [1, 0, "additive", "hierarchical"])
def test_an_update_equals_a_fit_on_all_the_rows(smoothing, tmp_path):
    values, links = planted("ratings", 2, 900, 0, count=5)
    rows = pl.DataFrame(values, [f"x{at}" for at in range(5)], orient="row").with_columns(
        word=np.array(list("ac") * 400 + list("ab") * 50)
    )
    rows, links = (
        rows.with_columns(pl.when(pl.int_range(900) > 890).then(7).otherwise("x4").alias("x4")),
        [*links, ("word", "x0")],
    )
    cw.fit(rows[:500], links, smoothing=smoothing).save(tmp_path / "m.json")
    with pytest.warns(cw.Notice, match="New states"):
        model = cw.load(tmp_path / "m.json").update(rows[500:700]).update(rows[700:])
    whole = cw.fit(rows, links, smoothing=smoothing)
    assert model.states == whole.states
    assert model.log_likelihood(rows) == pytest.approx(whole.log_likelihood(rows), abs=1e-6)


def test_an_update_takes_gaps_and_tells_of_rows_that_fit_worse(recwarn):
    values = planted("numbers", 1, 3000, 0, count=5)[0]
    model = cw.learn(values[:1500])
    assert (
        model.update(np.where(np.random.default_rng(0).random((1500, 5)) < 0.2, np.nan, values[1500:])).edges
        == model.edges
    )
    assert not [each for each in recwarn if "worse" in str(each.message)]
    with pytest.warns(cw.Notice, match="clearly worse"):
        model.update(np.random.default_rng(0).permuted(values[1500:], axis=0))


def test_a_network_with_arrows_is_updated_with_a_sample_size():
    model = with_arrows([2, 2], [((0,), np.array([0.5, 0.5])), ((0, 1), np.array([[0.5, 0.5], [0.2, 0.8]]))])
    with pytest.raises(cw.CliquewiseError, match="sample_size"):
        model.update({"v0": [1], "v1": [0]})
    assert model.update({"v0": [1] * 5, "v1": [0] * 5}, sample_size=10).query("v1", do={"v0": 1})[0] == pytest.approx(
        0.6
    )
    assert model.update({"v0": [1] * 5, "v1": [None] * 5}, sample_size=10).query("v0")[1] == pytest.approx(2 / 3)


@pytest.mark.parametrize("seed", range(6))
def test_sections_equal_enumeration(seed, tmp_path):
    model, tables = random_network(seed)
    model.split(2 + seed % 2).save(tmp_path / "s.json")
    parts = cw.load(tmp_path / "s.json")
    assert (parts.variables, len(parts.sections)) == (model.variables, 2 + seed % 2)
    named = model.split({name: section.variables for name, section in parts.sections.items()})
    for each in (parts, parts.merge(), named):
        agrees(each, joint_of(tables), np.random.default_rng(seed))


def chain(names, seed):
    rng = np.random.default_rng(seed)
    return cw.from_factors([(pair, rng.random((2, 2)) + 0.1) for pair in zip(names, names[1:])])  # noqa: RUF007


def test_a_join_believes_the_first_and_says_what_it_assumes():
    first, second = chain("abc", 0), chain("bxc", 1)
    with pytest.warns(cw.Notice, match="differ on 'b', 'c'"):
        joined = cw.join({"one": first, "two": second})
    other = second.query(["b", "c", "x"]).table
    expected = first.query(["a", "b", "c"]).table[..., None] * other / other.sum(axis=2, keepdims=True)
    assert joined.query(["a", "b", "c", "x"]).table == pytest.approx(expected)
    assert "two is independent of one, given b, c" in str(joined)


def test_a_question_in_one_section_does_no_work_in_others(monkeypatch):
    parts, asked = cw.join({"one": chain("abc", 0), "two": chain("cde", 1), "three": chain("efg", 2)}), []
    monkeypatch.setattr(
        Agent, "message", lambda self, *given, own=Agent.message: asked.append(self) or own(self, *given)
    )
    parts.query("d", {"c": 0, "e": 1})
    assert asked == []
    parts.query("d", {"a": 0})
    assert len(asked) == 1


def test_a_large_interface_is_never_one_table():
    shared = [f"s{at}" for at in range(60)]
    parts = cw.join({"one": chain(["a", *shared], 0), "two": chain(["b", *shared], 1)}, memory_limit="20MB")
    assert parts.query("b", {"a": 1, "s9": 0}).table == pytest.approx(parts.merge().query("b", {"a": 1, "s9": 0}).table)


def test_sections_that_cannot_be_joined_are_named():
    with pytest.raises(cw.CliquewiseError, match="no hypertree.*Add '.' to"):
        cw.join({"one": chain("ab", 0), "two": chain("bc", 0), "three": chain("ca", 0)})
    with pytest.raises(cw.CliquewiseError, match="'x' has the states.*same edges"):
        cw.join({name: cw.learn({"x": np.linspace(0, top, 99)}) for name, top in (("one", 1), ("two", 2))})
    with pytest.raises(cw.CliquewiseError, match="share a table.*Add 'c' to 'one'"):
        chain("abcd", 0).split({"one": ["a", "b"], "two": ["c", "d"]})


def test_sections_as_actors_and_one_that_dies(tmp_path):
    from distributed import Client

    files = {name: tmp_path / f"{name}.json" for name in ("abc", "cde")}
    for seed, (name, file) in enumerate(files.items()):
        chain(name, seed).save(file)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        remote = cw.join(files, client=client)
        assert remote.query("a", {"e": 1}).table == pytest.approx(cw.join(files).query("a", {"e": 1}).table)
        doomed = sorted(client.nthreads())[1]
        os.kill(client.run(os.getpid, workers=[doomed])[doomed], signal.SIGKILL)
        with pytest.raises(cw.CliquewiseError, match="'cde'.*does not answer"):
            remote.query("a", {"e": 1})


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chain("abc", 0).save("one.json")
    chain("cde", 1).save("two.json")
    chain("abc", 0).sample(20, seed=0).write_csv("new.csv")
    for command in (
        "join one.json two.json -o j.json",
        "query j.json a --given e=1",
        "draw j.json -o j.svg",
        "show j.json --json",
        "convert j.json m.bif --merge",
        "split m.bif 2",
        "split m.bif x=a,b,c y=c,d,e",
        "update one.json new.csv --sample-size 9 -o u.json",
    ):
        main(command.split())
    assert "from 29 rows" in capsys.readouterr().out
    assert ">two<" in (tmp_path / "j.svg").read_text()
