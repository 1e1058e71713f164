"""The accounts against the formulas, and OpenDP's mechanisms against what they are charged."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import cliquewise as cw
from cliquewise.privacy import accounts as module
from cliquewise.privacy.accounts import Accounts, rho_for

pytest.importorskip("opendp")


def delta_of(rho, epsilon):
    """The conversion of Canonne, Kamath and Steinke."""

    def log_delta(alpha):
        return (alpha - 1) * (alpha * rho - epsilon) + alpha * math.log1p(-1 / alpha) - math.log(alpha - 1)

    return math.exp(minimize_scalar(log_delta, bounds=(1.001, 2000), method="bounded").fun)


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-9), (1, 5e-10), (0.1, 1e-9), (10, 1e-6)])
def test_the_budget_is_the_largest_that_converts(epsilon, delta):
    assert 0.999 * delta < delta_of(rho_for(epsilon, delta), epsilon) <= delta * (1 + 1e-6)


@pytest.mark.parametrize("unit", [1, 3])
def test_noise_has_the_deviation_that_was_paid_for(unit):
    accounts = Accounts(1.0, 0.0, unit)
    noisy = accounts.noisy(np.zeros(4000), 0.005)
    assert noisy.deviation == pytest.approx(10 * unit)
    assert noisy.counts.std() == pytest.approx(10 * unit, rel=0.07)
    assert accounts.left == pytest.approx(0.995)


@pytest.mark.parametrize("unit", [1, 3])
def test_a_choice_is_the_exponential_mechanism_that_was_paid_for(unit):
    """A rho of 1/8 is an epsilon of 1, so a lead of 2 units has odds of e."""
    accounts = Accounts(200.0, 0.0, unit)
    wins = [accounts.best(np.array([0, 2 * unit]), 1 / 8) for _ in range(800)]
    assert np.mean(wins) == pytest.approx(1 / (1 + math.exp(-1)), abs=0.085)
    assert accounts.left == pytest.approx(100)


@pytest.mark.parametrize(("unit", "rho"), [(1, 0.001), (1, 2.0), (4, 0.05)])
def test_one_subjects_labels_pass_the_threshold_less_often_than_delta(unit, rho, monkeypatch):
    made = []
    thresholded = module._thresholded
    monkeypatch.setattr(module, "_thresholded", lambda *given: made.append(given) or thresholded(*given))
    Accounts(3.0, 1e-10, unit).frequent(np.array([1]), rho, 1e-10)
    deviation, threshold = made[-1]
    noise = np.arange(-5000, 5000)
    chances = np.exp(-((noise / deviation) ** 2) / 2)
    assert unit * chances[unit + noise >= threshold].sum() / chances.sum() <= 1e-10


def test_a_threshold_keeps_only_counts_that_reach_it():
    kept = module._thresholded(10.0, 5)(dict.fromkeys(range(500), 1))
    assert min(kept.values()) in (5, 6)


def test_nothing_runs_past_the_budget():
    accounts = Accounts(0.01, 1e-10, 1)
    accounts.frequent(np.array([5]), 0.006, 1e-10)
    for overspend in (
        lambda: accounts.noisy(np.array([5]), 0.006),
        lambda: accounts.best(np.array([5]), 0.006),
        lambda: accounts.frequent(np.array([5]), 0.001, 1e-10),
    ):
        with pytest.raises(RuntimeError, match="overspend"):
            overspend()


def test_a_call_spends_its_budget_and_no_more(people, monkeypatch):
    charges = []
    charge = Accounts._charge
    monkeypatch.setattr(Accounts, "_charge", lambda self, *cost: charges.append([*cost, 0]) or charge(self, *cost))
    privacy = cw.learn(people, epsilon=1).privacy
    rho, delta = (math.fsum(each[at] for each in charges) for at in (0, 1))
    assert privacy.rho == pytest.approx(0.014408, abs=1e-6)
    assert 0.999 * privacy.rho < rho <= privacy.rho
    assert delta > 0
    assert delta + delta_of(rho, 1) <= 1e-9


def test_declared_labels_leave_all_of_delta_for_the_noise(people):
    network = cw.learn(people, epsilon=1, columns=["town", "smokes"], types={"town": ["Ayr", "Bath", "Cork"]})
    assert network.privacy.rho == pytest.approx(0.014973, abs=1e-6)
    assert network.privacy.public[1:] == ("the labels of 'town'",)
