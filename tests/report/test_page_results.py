"""The pages of an audit and of segments."""

import numpy as np
import polars as pl
import pytest

import cliquewise as cw


def cells(page, title):
    rows = page.get_by_role("group", name=f"Table: {title}").locator("tbody tr")
    return rows.evaluate_all("rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))")


def test_an_audit_opens_with_its_verdict_and_sets_each_finding_beside_chance(visit, leaky_audit, audit_page):
    page = visit(audit_page, phone=True)
    headline = page.locator("header .alarming")
    assert headline.inner_text().startswith("Failed: these rows give away real ones.")
    assert headline.bounding_box()["y"] < 200
    worst = leaky_audit.findings[0]
    assert cells(page, "Verdict")[0][1:] == ["FAILED", f"{worst.found:.1%}", f"{worst.chance:.1%}"]
    column = leaky_audit.columns[0]
    assert cells(page, "Each column")[0] == [column.name, f"{column.distance:.3f}", f"{column.chance:.3f}"]
    for plot in page.locator(".plot").all():
        assert plot.locator("text[transform*=rotate]").count() == 1, "the side has no name"
        assert plot.locator("text").last.text_content() in {each.name for each in leaky_audit.columns}


def test_the_distance_by_chance_is_that_of_fresh_rows(ratings):
    table = pl.DataFrame(ratings)
    found = cw.audit(table[:750], table[750:]).columns
    assert np.mean([each.distance for each in found]) == pytest.approx(np.mean([each.chance for each in found]), 0.25)


def test_segments_lead_with_what_sets_each_apart_beside_the_overall_share(visit, segments, segments_page):
    page = visit(segments_page)
    profiles = {f"{row[0]}: {row[1]}": np.array(row[2:]) for row in segments.profiles().rows()}
    shares = profiles.pop("(class): (share)")
    assert page.locator(".card > h2").all_inner_texts()[:3] == ["Class 1", "Class 2", "Class 3"]
    for own in range(3):
        rows = cells(page, f"Class {own + 1}")
        assert rows == [[name, f"{profiles[name][own]:.1%}", f"{profiles[name] @ shares:.1%}"] for name, _, _ in rows]
        assert rows[0][0] == max(profiles, key=lambda name: profiles[name][own] - profiles[name] @ shares)
        assert rows[0][0] in page.locator("header .headline").nth(own).inner_text()
    texts = page.locator(".profiles text").all_text_contents()
    assert texts[0] == "overall"
    assert not texts[4].startswith("C1"), "C1 comes first in the table, and hardly differs"
