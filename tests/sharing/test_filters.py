"""The critic and its trees, and the spacing from real rows."""

import numpy as np
import pytest

from cliquewise.runtime.clock import Deadline
from cliquewise.synthesis.columns import Column
from cliquewise.synthesis.critic import Critic
from cliquewise.synthesis.spacing import Copies, Spacing
from cliquewise.synthesis.subjects import Subjects


def cells(columns, values):
    return dict(zip(columns, values))


@pytest.mark.parametrize(("correlation", "kept_share"), [(0.8, 0.25), (0.0, 1.0)])
def test_a_critic_mends_a_missed_relation_and_leaves_good_draws_alone(correlation, kept_share):
    rng = np.random.default_rng(0)
    real = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 2000).T
    columns = [Column(name, values) for name, values in zip("xy", real)]
    critic = Critic(columns, cells(columns, real), cells(columns, rng.normal(size=(2, 6000))), Deadline(), rng)
    drawn = rng.normal(size=(2, 8000))
    kept = critic.keeps(cells(columns, drawn))
    assert kept.mean() == pytest.approx(kept_share, abs=0.05)
    assert np.corrcoef(drawn[:, kept])[0, 1] == pytest.approx(correlation, abs=0.2)


def test_near_copies_are_turned_away():
    rng = np.random.default_rng(0)
    real, pilot, fresh = rng.normal(size=(3, 5, 500))
    columns = [Column(str(at), values) for at, values in enumerate(real)]
    spacing = Spacing(columns, cells(columns, pilot))
    assert not spacing.keeps(cells(columns, real + rng.normal(0, 0.03, real.shape))).any()
    assert spacing.keeps(cells(columns, fresh)).mean() == pytest.approx(0.75, abs=0.06)


def test_copies_are_kept_as_often_as_new_rows_meet_real_ones():
    rng = np.random.default_rng(0)
    real, fresh = rng.integers(40, size=(2, 400)), rng.integers(40, size=(2, 20_000))
    columns = [Column(name, values * 1.0) for name, values in zip("ab", real)]
    drawn = np.hstack([fresh, np.tile(real, 25)]) * 1.0
    cells = dict(zip(columns, drawn))
    kept = Copies(columns, Subjects.one_a_row(np.ones(400)), cells, rng).keeps(cells)
    copied = np.isin([40, 1] @ drawn, [40, 1] @ real)
    assert kept[~copied].all()
    assert copied[kept].mean() == pytest.approx(copied[:20_000].mean(), abs=0.06)
