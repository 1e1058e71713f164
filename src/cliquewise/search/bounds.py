"""Certified upper bounds on the gain of any chordal graph within the limits."""

import math
from dataclasses import replace

from cliquewise.errors import notify
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.search.families import Families, FamilyProgramme, scan_families
from cliquewise.search.problem import Found, Problem
from cliquewise.search.sets import count_sets, seconds_to_score_all

_FAMILIES_TO_KEEP = 40_000


def rooted_bound(families: Families) -> float:
    """Each variable gains no more than its best parents give, and any one of them can be left without."""
    best = families.best_gains()
    return float(best.sum() - best.max())


def upper_bound(problem: Problem, deadline: Deadline) -> float | None:
    """The least of the saturated bound, the rooted bound and the cluster dual."""
    bound = problem.objective.ceiling()
    size = problem.bounds.width + 1
    families = None
    if sum(seconds_to_score_all(problem, each) for each in range(2, size + 1)) <= policy.CERTIFICATE_SECONDS:
        families = scan_families(problem, max(_FAMILIES_TO_KEEP // problem.count, 50), deadline)
    if families is None:
        outcome = "there is no bound" if bound == math.inf else "the bound is only that of the saturated model"
        notify(
            f"A close bound needs a scan of {count_sets(problem.count, size):.1e} sets, which would take too long, "
            f"so {outcome}. A smaller treewidth gets a closer one."
        )
        policy.give_up("No close bound on the score was proven, as that would have taken too long.")
        return None if bound == math.inf else bound
    relaxation = FamilyProgramme(families)
    relaxation.tighten(deadline)
    return min(bound, rooted_bound(families), relaxation.bound)


def certified(problem: Problem, found: Found, deadline: Deadline) -> Found:
    """The same result with the least bound to be had."""
    proved = found.upper_bound
    if proved is not None and proved <= problem.value(found.edges) - problem.empty_value() + problem.objective.tie:
        return found
    bounds = [bound for bound in (proved, upper_bound(problem, deadline)) if bound is not None]
    return replace(found, upper_bound=min(bounds, default=None))
