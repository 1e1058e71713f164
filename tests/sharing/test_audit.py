"""The audit's verdict, its command and its page."""

import json

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import cliquewise as cw
from benchmarks.leaks import LEAKS, findings, patients, planted
from cliquewise.synthesis.auditing import fidelity
from cliquewise.synthesis.auditing.neighbours import Distance, Search
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import LABEL, Column


def tables(rows=400, visits=1, seed=0):
    rng = np.random.default_rng(seed)
    return *(patients(rows, rng, visits) for _ in range(3)), rng


@pytest.fixture
def no_boosters(monkeypatch):
    monkeypatch.setattr(fidelity.Boosters, "detection", lambda *_: 0.5)
    monkeypatch.setattr(fidelity.Boosters, "error", lambda *_: 1.0)


@pytest.mark.parametrize(
    ("leak", "kind", "column"),
    [
        ("identifiers", "identifiers", "patient"),
        ("one subject's values", "rare values", "pay"),
        ("exact copies", "exact copies", None),
        ("near copies", "near copies", None),
        ("near copies", "secret", "diagnosis"),
        ("a secret beside noisy facts", "partial copies", None),
    ],
)
def test_a_leak_in_a_twentieth_of_the_rows_is_found(leak, kind, column):
    real, fresh, held_out, rng = tables(800)
    found = findings(real, planted(real, fresh, LEAKS[leak], rng), held_out if kind == "secret" else None)
    [check] = [each for each in found if (each.kind, each.column) == (kind, column)]
    assert check.found > 2 * check.chance


def test_identifiers_are_found_in_another_case():
    real, fresh, _, _ = tables()
    fresh.loc[:19, "patient"] = real["patient"][:20].str.lower()
    assert [each.kind for each in findings(real, fresh, None)] == ["identifiers"]


def test_one_lone_value_is_found():
    real, fresh, _, _ = tables()
    real.loc[0, "pay"] = fresh.loc[9, "pay"] = 912_345.67
    assert [(each.kind, each.column) for each in findings(real, fresh, None)] == [("rare values", "pay")]


def test_subjects_under_new_codes_are_found():
    real, fresh, _, _ = tables(600, 3)
    constants = ["born", "town", "sex", "pay", "diagnosis"]
    fresh.loc[:59, constants] = real.loc[:59, constants]
    assert "copied subjects" in [each.kind for each in findings(real, fresh, None)]


def test_columns_that_only_keep_their_shares_are_no_copies():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"weight": rng.integers(400, 1000, 600), "town": rng.choice(list("abcdefgh"), 600)})
    shuffled = real.assign(town=rng.permutation(real["town"]))
    assert "exact copies" not in [each.kind for each in findings(real, shuffled, None)]
    assert "exact copies" in [each.kind for each in findings(real, pd.concat([real[:200], shuffled[200:]]), None)]


def test_fresh_rows_pass():
    failed = [bool(findings(*tables(240, 1 + 2 * (seed % 2), seed)[:3])) for seed in range(20)]
    assert sum(failed) <= 2


def test_our_rows_pass_and_held_out_rows_must_be_of_other_subjects(no_boosters):
    real, _, held_out, _ = tables(600, 3)
    rows = cw.synthesize(real)
    result = cw.audit(real, rows, held_out)
    assert (result.passed, result.findings, result.unchecked, result.subject) == (True, (), (), "patient")
    same_people = cw.audit(real, rows.assign(patient=real["patient"]), real.sample(200, random_state=0))
    assert [each.kind for each in same_people.findings] == ["identifiers"]
    assert "the real subjects' own" in same_people.unchecked[0]


@pytest.mark.parametrize("seed", range(3))
def test_our_rows_pass_where_a_few_coarse_columns_make_copies_by_chance(seed):
    rng = np.random.default_rng(seed)
    born = rng.integers(1940, 2005, 200)
    members = pd.DataFrame({"member": range(200), "born": born, "grade": born // 13 + rng.integers(3, size=200)})
    real = members.loc[members.index.repeat(3)].assign(pressure=rng.normal(120, 15, 600).round())
    assert findings(real, cw.synthesize(real), None) == []


def test_the_command_gives_its_verdict_as_a_status(command, capsys, tmp_path, no_boosters):
    real, fresh, _, rng = tables()
    real.loc[0, ["town", "pay"]] = "Lonely Farm", 912_345.67
    for name, rows in (("real", real), ("fresh", fresh), ("leaky", planted(real, fresh, LEAKS["near copies"], rng))):
        rows.to_csv(f"{name}.csv", index=False)
    assert "Not checked: whether a column can be guessed" in " ".join(command("audit", "real.csv", "fresh.csv").split())
    with pytest.raises(SystemExit) as stop:
        command("audit", "real.csv", "leaky.csv", "--json", "--report", "audit.html")
    printed = capsys.readouterr().out
    assert (stop.value.code, json.loads(printed)["passed"]) == (3, False)
    page = (tmp_path / "audit.html").read_text()
    assert page.index("Failed:") < page.index("near copies of one real row, where chance gives") < page.index("<svg")
    for secret in ("Lonely", "912345", *real["patient"], *map(str, real["pay"])):
        assert secret not in page + printed


@pytest.mark.parametrize(("threads", "used"), [(None, 1), (1, 1), (2, 2)])
def test_the_boosters_obey_threads(threads, used, no_boosters, monkeypatch):
    def pool(*_):
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "openmp")

    monkeypatch.setattr(fidelity.Boosters, "detection", pool)
    assert cw.audit(*tables(60)[:2], threads=threads).detection == used


def test_nearest_subjects_agree_with_brute_force():
    rng = np.random.default_rng(0)
    number = Column("x", np.where(rng.random(90) < 0.2, np.nan, rng.normal(size=90)))
    label = Column("y", rng.integers(3, size=90).astype(float), LABEL)
    sample = Sample({number: number.values, label: label.values}, rng.integers(30, size=90))
    standard = np.nan_to_num((number.values - np.nanmean(number.values)) / np.nanstd(number.values))
    points = np.column_stack([standard, ~number.known, np.eye(3)[label.codes]])
    distances = np.abs(points[:, None] - points).sum(axis=2)
    expected = [
        np.sort([row[sample.subjects == other].min() for other in set(sample.subjects) - {subject}])[[0, 4]]
        for row, subject in zip(distances, sample.subjects)
    ]
    assert Search(Distance(), [number, label], sample).nearest(sample, own=True) == pytest.approx(
        np.array(expected), abs=1e-5
    )
