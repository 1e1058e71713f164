"""Write a synthetic staff questionnaire with a survey's design. Nobody answered it: every row is drawn below.

Usage: python examples/questionnaire.py FILE
"""

import csv
import sys

import numpy as np

REGIONS, SITES, PEOPLE = 4, 80, 2400
SCALE = np.array(["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"])
rng = np.random.default_rng(2026)


def felt(cause: np.ndarray | float = 0.0) -> np.ndarray:
    values = cause + rng.normal(size=PEOPLE)
    return values / values.std()


def answers(feeling: np.ndarray) -> np.ndarray:
    return np.where(rng.random(PEOPLE) < 0.02, "Don't know", SCALE[np.digitize(feeling, [-1.3, -0.45, 0.45, 1.3])])


def questionnaire() -> dict[str, np.ndarray]:
    site, remote = rng.integers(SITES, size=PEOPLE), rng.random(PEOPLE) < 0.4
    hours = felt()
    overworked, supported = felt(0.7 * hours), felt(rng.normal(0, 0.3, SITES)[site])
    tired = felt(0.8 * overworked)
    satisfied = felt(np.where(remote, 0.15, 0.9) * supported - 0.5 * tired)
    leaving = felt(-0.8 * satisfied)
    feelings = {"overworked": overworked, "tired": tired, "supported": supported, "satisfied": satisfied}
    return {
        "region": site % REGIONS + 1,
        "site": site + 1,
        "weight": (40 * (1 + site % REGIONS / 2) * rng.lognormal(0, 0.2, PEOPLE)).round(1),
        "workplace": np.where(remote, "home", "office"),
        "hours": (39 + 6 * hours).round(1),
        **{name: answers(feeling) for name, feeling in {**feelings, "leaving": leaving}.items()},
    }


if __name__ == "__main__":
    columns = questionnaire()
    with open(sys.argv[1], "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values())])
    print(f"Wrote {sys.argv[1]}: synthetic answers of {PEOPLE:,} made-up people.", file=sys.stderr)
