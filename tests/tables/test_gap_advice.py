"""The advice about NA among words loses no other mark of a gap."""

import pytest

import cliquewise as cw


def test_following_it_keeps_the_usual_marks():
    table = {"region": ["EU", "NA", "AS", "?"] * 10}
    with pytest.warns(cw.Notice, match="--na NAME=NA"):
        assert cw.learn(table).states["region"] == ("AS", "EU", "NA")
    assert cw.learn(table, na={"region": ["NA"]}).states["region"] == ("AS", "EU")
