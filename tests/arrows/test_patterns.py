"""The pattern and the search, held to every network that there is."""

from functools import cache
from graphlib import CycleError
from itertools import combinations, product

import numpy as np
import pytest

from cliquewise.chordal.arrows import arrows_of, parents_first, parents_of
from cliquewise.chordal.patterns import undecided_links
from cliquewise.data.dataset import table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.source import padded
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.search.arrows.find import find_arrows
from cliquewise.search.arrows.knowledge import Knowledge
from cliquewise.search.arrows.score import ArrowScorer


def acyclic(count, choices):
    for chosen in product(*choices):
        parents = parents_of(count, filter(None, chosen))
        try:
            parents_first(parents)
        except CycleError:
            continue
        yield parents


@cache
def every_network(count):
    return list(acyclic(count, [(None, pair, pair[::-1]) for pair in combinations(range(count), 2)]))


def colliders(parents):
    pairs = ((a, b, child) for child, family in enumerate(parents) for a, b in combinations(family, 2))
    return {(a, b, child) for a, b, child in pairs if a not in parents[b] and b not in parents[a]}


def random_arrows(rng, count, chance):
    return [pair for pair in combinations(rng.permutation(count).tolist(), 2) if rng.random() < chance]


def test_undecided_links_are_those_that_an_equivalent_network_turns_round():
    rng = np.random.default_rng(0)
    for _ in range(150):
        arrows = random_arrows(rng, 5, 0.65)
        fixed = {arrow for arrow in arrows if rng.random() < 0.2}
        parents = parents_of(5, arrows)
        turned = set()
        for other in acyclic(5, [[arrow] if arrow in fixed else [arrow, arrow[::-1]] for arrow in arrows]):
            if colliders(other) == colliders(parents):
                turned |= {tuple(sorted(arrow)) for arrow in set(arrows_of(other)).difference(arrows)}
        assert set(undecided_links(parents, lambda a, b, fixed=fixed: (a, b) in fixed)) == turned


def random_dataset(rng):
    cards = rng.integers(2, 4, 4).tolist()
    parents = parents_of(4, random_arrows(rng, 4, 0.6))
    codes = np.zeros((4, 600), np.uint8)
    for child in parents_first(parents):
        table = rng.dirichlet(np.full(cards[child], 0.7), [cards[parent] for parent in parents[child]])
        running = table.cumsum(axis=-1)[tuple(codes[list(parents[child])])]
        codes[child] = (running[..., :-1] < rng.random((600, 1))).sum(axis=-1)
    variables = tuple(Variable(f"v{at}", tuple("abc"[:card])) for at, card in enumerate(cards))
    return table_dataset(EncodedTable(variables, codes, None))


@pytest.mark.parametrize("knowledge", [Knowledge(), Knowledge({(3, 1)}, {(0, 2)}, {1: 0, 2: 1})])
def test_the_search_finds_the_best_network_that_is_allowed(knowledge):
    rng = np.random.default_rng(1)
    allowed = [
        parents
        for parents in every_network(4)
        if set(arrows_of(parents)) >= knowledge.required
        and all(knowledge.allows(*arrow) for arrow in arrows_of(parents))
        and all(not leads(parents, b, a) for a, b in [(1, 2)] if knowledge.tiers)
    ]
    sets = [members for size in range(5) for members in combinations(range(4), size)]
    for _ in range(12):
        dataset = random_dataset(rng)
        scorer = ArrowScorer(dataset, 1000)
        scores = dict(zip(map(frozenset, sets), scorer.scores(padded(sets))))
        totals = [
            sum(
                scores[frozenset([child, *family])] - scores[frozenset(family)] - scorer.arrow_cost * len(family)
                for child, family in enumerate(parents)
            )
            for parents in allowed
        ]
        found = find_arrows(dataset, knowledge, 1000, 0, Deadline())
        assert totals[allowed.index(found.parents)] == found.score == max(totals)


def leads(parents, start, end):
    return start == end or any(leads(parents, start, parent) for parent in parents[end])
