import numpy as np

from cliquewise.runtime.text import shortened


def test_names_that_differ_stay_distinct_when_shortened():
    rng = np.random.default_rng(0)
    for _ in range(200):
        stem = "".join(rng.choice(list("ab…"), 60))
        names = {
            stem[:at] + "".join(rng.choice(list("ab"), rng.integers(3))) + stem[at:] for at in rng.integers(60, size=8)
        }
        assert len(set(shortened(names, 20).values())) == len(names)


def test_only_a_long_name_is_shortened_and_it_keeps_its_ends():
    assert list(shortened(["short", "begin" + "x" * 40 + "end"], 12).values()) == ["short", "beginxx…xend"]
