import numpy as np

import cliquewise as cw


def test_the_summary_names_each_variable_of_an_interaction_in_full():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 400))
    model = cw.learn({"first long name": a, "second long name": b, "third long name": a ^ b}, method="anneal")
    assert "do not show: first long name, second long name, third long name." in " ".join(str(model).split())


def test_a_column_of_mostly_gaps_earns_a_hint():
    table = {"married": ["yes", "no"] * 30, "spouse": ["nurse", None, None, None, "cook"] * 12}
    assert "spouse is mostly gaps: if a gap means something" in str(cw.learn(table, method="greedy"))
    assert "mostly gaps" not in str(cw.learn(table, method="greedy", missing="state"))
    assert "mostly gaps" not in str(cw.learn({**table, "spouse": ["nurse", "cook", None] * 20}, method="greedy"))


def test_the_summary_leads_with_what_was_found_and_claims_no_more_than_was_proven():
    table = {"rain": ["yes", "no", "no"] * 30, "wet": ["yes", "no", "no"] * 29 + ["no", "yes", "no"]}
    summary = " ".join(str(cw.learn(table, method="exact")).split())
    assert summary.index("rain -- wet") < summary.index("Search: exhaustive.")
    assert "has a better score. That does not show that it is the truth." in summary
