"""A score, a learner and a source from outside, each added through its registry alone."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.data.dataset import CountedDataset
from cliquewise.data.source import Source
from cliquewise.model.variable import Variable
from cliquewise.runtime.options import at_least, option
from cliquewise.scoring.objective import Objective, rule_scorer
from cliquewise.scoring.scorer import CachingScorer
from cliquewise.scoring.scores import SCORES, Score
from cliquewise.search.learners import LEARNERS, Learner
from cliquewise.search.problem import Found
from cliquewise.training import reading


@dataclass
class Joint:
    counts: np.ndarray


class JointSource(Source):
    def __init__(self, joint):
        super().__init__(joint.shape, joint.sum())
        self.joint = joint

    def counts(self, sets):
        return np.concatenate([[], *(np.einsum(self.joint, range(self.joint.ndim), each).ravel() for each in sets)])


def open_joint(data, options, settings):
    if isinstance(data, Joint):
        variables = tuple(Variable(name, (0, 1)) for name in "abcd")
        return nullcontext(CountedDataset(variables, data.counts.sum(), JointSource(data.counts)))


class CollisionScorer(CachingScorer):
    def __init__(self, source, toll):
        super().__init__(source.cards, source.total)
        self.source, self.toll = source, toll

    def score_new(self, sets):
        chances = [((self.source.counts([each]) / self.total) ** 2).sum() for each in sets]
        return np.log(chances) - [self.toll * len(each) ** 2 for each in sets]


@dataclass(frozen=True, eq=False)
class Collision(Score):
    name, title = "collision", "Collision entropy"
    toll: float = option("What a link costs.", 0.01, typed=float)

    def objective(self, dataset):
        return Objective(CollisionScorer(dataset.source, self.toll), rule_scorer(dataset.source))


@dataclass(frozen=True, eq=False)
class Star(Learner):
    name = "star"
    hub: int = option("The variable to link the others to.", 0, typed=int, check=at_least(0))

    def search(self, problem):
        spokes = np.array([sorted((self.hub, other)) for other in range(problem.count) if other != self.hub])
        return Found([tuple(edge) for edge in spokes[problem.priorities(spokes) > 0].tolist()])


@pytest.fixture
def chain(monkeypatch):
    """a - b - c, and d alone."""
    monkeypatch.setitem(SCORES, Collision.name, Collision)
    monkeypatch.setitem(LEARNERS, Star.name, Star)
    monkeypatch.setattr(reading, "OPENERS", [open_joint, *reading.OPENERS])
    copy = np.array([[9.0, 1], [1, 9]])
    return Joint(np.einsum("ab,bc,d->abcd", copy, copy, [5, 5]))


def test_all_three_work_together(chain):
    model = cw.learn(chain, method="star", hub=2, score="collision")
    assert model.edges == [("a", "c"), ("b", "c")]
    assert model.query("b", {"c": 1})[1] == pytest.approx(0.9, abs=1e-3)
    assert "Search: star. Collision entropy" in str(model)


@pytest.mark.parametrize("method", ["greedy", "anneal", "exact", "ilp", "windmill"])
def test_every_learner_takes_the_new_score_and_source(chain, method, short_runs):
    assert cw.learn(chain, method=method, score="collision", treewidth=1).edges == [("a", "b"), ("b", "c")]


def test_their_options_are_known_and_checked(chain):
    model = cw.learn(chain, toll=1.0)
    assert (model.search.score_name, model.edges) == ("collision", [])
    with pytest.raises(cw.CliquewiseError, match="takes no hub; it goes with star"):
        cw.learn(chain, hub=1)
    with pytest.raises(cw.CliquewiseError, match="hub must be a whole number"):
        cw.learn(chain, method="star", hub=-1)
