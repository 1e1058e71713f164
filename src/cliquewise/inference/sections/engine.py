"""Questions for a sectioned network. A message is sent only from where there is evidence, toward the question."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from cliquewise.errors import ImpossibleEvidenceError, TooLargeError
from cliquewise.inference.forest_engine import calibrate, covering_tree
from cliquewise.inference.planner import Planner
from cliquewise.inference.protocol import Completions, Evidence, LeftOut, LogFactor, Rows
from cliquewise.inference.sections.agent import inverse
from cliquewise.inference.sizes import require_room
from cliquewise.model.factors import cells_of, logarithm
from cliquewise.model.sections import Sections
from cliquewise.model.variable import Variable

_MOST_CASES = 10_000  # joint states of asked variables that lie in other sections


class SectionEngine:
    def __init__(self, sections: Sections, budget: int) -> None:
        self._sections, self._budget = sections, budget
        self._holders, self._beside = defaultdict(list), defaultdict(list)
        for at, (members, parent) in enumerate(zip(sections.members, sections.parents)):
            for member in members:
                self._holders[member].append(at)
            if parent >= 0:
                self._beside[at].append(parent)
                self._beside[parent].append(at)

    @cached_property
    def merged(self) -> Planner:
        sections = self._sections
        factors = [table for agent in sections.agents for table in agent.tables()]
        for at, parent in enumerate(sections.parents):
            factors += inverse(sections.agents[at].prior(sections.interface(at, parent))) if parent >= 0 else []
        tree = covering_tree(sections.cards, [scope for scope, _ in factors])
        require_room(sections.cards, tree, self._budget, "The merged network")
        return Planner(calibrate(sections.cards, tree, factors, self._budget)[0].forest, self._budget)

    def _home(self, asked: Sequence[int], evidence: Evidence) -> int:
        votes = Counter(at for member in evidence.likelihoods for at in self._holders[member])
        for member in asked:
            votes.update(dict.fromkeys(self._holders[member], len(evidence.likelihoods) + 1))
        return votes.most_common(1)[0][0] if votes else 0

    def _toward(self, home: int) -> dict[int, int]:
        """For each section, the next one on the way home, nearest first."""
        steps, waiting = {home: -1}, [home]
        for at in waiting:
            steps |= dict.fromkeys(new := [other for other in self._beside[at] if other not in steps], at)
            waiting += new
        return steps

    def _gathered(self, home: int, evidence: Evidence, spread: bool = False) -> dict[int, Evidence]:
        """What the home section knows once all evidence has reached it; with `spread`, what every section does."""
        if not spread and all(home in self._holders[member] for member in evidence.likelihoods):
            return {home: evidence}
        sections, steps = self._sections, self._toward(home)
        nearness = {at: rank for rank, at in enumerate(steps)}
        own: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        received: dict[int, dict[int, list[LogFactor]]] = defaultdict(dict)
        for member, logs in evidence.likelihoods.items():
            own[min(self._holders[member], key=nearness.__getitem__)][member] = logs

        def known(at: int, apart_from: int = -1) -> Evidence:
            return Evidence(
                own[at], tuple(each for sender, sent in received[at].items() if sender != apart_from for each in sent)
            )

        inward = [(at, steps[at]) for at in reversed(steps) if at != home]
        for sender, receiver in inward + [(receiver, sender) for sender, receiver in inward[::-1]] * spread:
            if (behind := known(sender, receiver)).likelihoods or behind.factors:
                received[receiver][sender] = sections.agents[sender].message(
                    sections.interface(sender, receiver), behind
                )
        return {at: known(at) for at in (steps if spread else [home])}

    def log_evidence(self, evidence: Evidence) -> float:
        home = self._home((), evidence)
        return float(self._sections.agents[home].log_evidence(self._gathered(home, evidence)[home]))

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        for at, known in self._gathered(self._home((), evidence), evidence, spread=True).items():
            found.update(zip(self._sections.members[at], self._sections.agents[at].marginals(known)))
        return [found[member] for member in range(len(found))]

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        home, cards = self._home(members, evidence), self._sections.cards
        agent, far = self._sections.agents[home], [member for member in members if home not in self._holders[member]]
        if not far:
            return np.asarray(agent.posterior(members, self._gathered(home, evidence)[home]))
        if cells_of(cards, far) > _MOST_CASES:
            raise TooLargeError(f"A question across sections may have {_MOST_CASES:,} cells outside one. Ask merge().")
        near, total = [member for member in members if member not in far], self.log_evidence(evidence)
        table = np.zeros([cards[member] for member in far + near])
        for states in np.ndindex(*table.shape[: len(far)]):
            case = evidence
            for member, state in zip(far, states):
                case = case.observing(
                    member, logarithm(np.arange(cards[member]) == state) + evidence.likelihoods.get(member, 0)
                )
            with suppress(ImpossibleEvidenceError):
                known = self._gathered(home, case)[home]
                table[states] = np.exp(agent.log_evidence(known) - total) * agent.posterior(near, known)
        return table.transpose([(far + near).index(member) for member in members])

    # Whole rows, draws and the likeliest joint state need every section at once.

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        return self.merged.entropy(members, evidence)

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        return self.merged.most_likely(members, evidence)

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows:
        return self.merged.draw(count, evidence, rng)

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        return self.merged.log_likelihoods(rows)

    def binned_log_likelihoods(self, rows: Rows) -> np.ndarray:
        return self.merged.binned_log_likelihoods(rows)

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.merged.posteriors(rows, members)

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        return self.merged.estimates(rows, member, variable, shares)

    def left_out(self, rows: Rows, variables: Sequence[Variable]) -> LeftOut:
        return self.merged.left_out(rows, variables)

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        return self.merged.likeliest_completions(rows, absent)

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions:
        return self.merged.drawn_completions(rows, copies, rng)
