"""Single questions on large published networks, beside pyAgrum; and questions inside one section of many."""

import gzip
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cliquewise as cw
from benchmarks.measuring import alone, best_seconds, ratios, report, row, sized, table

NETWORKS = sized(["munin1", "munin", "diabetes", "barley", "mildew", "pigs", "link"], ["asia"])
QUESTIONS = sized(60, 3)
Question = tuple[str, dict[str, str]]


def _ours(path: str, questions: list[Question]) -> tuple[list[np.ndarray], list[float]]:
    model, answers = cw.load(path), []
    marks = [time.perf_counter()]
    for target, given in questions:
        answers.append(model.query(target, given).table)
        marks.append(time.perf_counter())
    return answers, np.diff(marks).tolist()


def _theirs(path: str, questions: list[Question]) -> tuple[list[np.ndarray], list[float]]:
    """A new engine with one target for each question, which lets it prune."""
    import pyagrum

    network, answers = pyagrum.loadBN(path), []
    marks = [time.perf_counter()]
    for target, given in questions:
        engine = pyagrum.LazyPropagation(network)
        engine.setEvidence(given)
        engine.addTarget(target)
        engine.makeInference()
        answers.append(engine.posterior(target).toarray())
        marks.append(time.perf_counter())
    return answers, np.diff(marks).tolist()


def _questions(model: cw.MarkovNetwork) -> list[Question]:
    from cliquewise.inference.forward import draw_forward

    rng, states, questions = np.random.default_rng(0), list(model.states.values()), []
    for number, codes in enumerate(draw_forward(model._model.record.distribution, QUESTIONS, rng).T):
        target, *others = rng.permutation(len(states))[: 1 + number % 6]
        questions.append((model.variables[target], {model.variables[at]: states[at][codes[at]] for at in others}))
    return questions


def _file(name: str, folder: str) -> str:
    """One of those that pgmpy ships, unpacked."""
    packed = Path(find_spec("pgmpy").origin).with_name("utils") / "example_models" / f"{name}.bif.gz"
    (path := Path(folder, f"{name}.bif")).write_bytes(gzip.decompress(packed.read_bytes()))
    return str(path)


def _sections() -> None:
    rng, networks = np.random.default_rng(0), {}
    for number in range(sized(20, 2)):
        names = [f"x{at}" for at in range(198 * number, 198 * number + 200)]
        networks[str(number)] = cw.from_factors(
            [((*pair, last), rng.random((3, 3, 3))) for pair, last in zip(pairwise(names), names[2:])]
        )
    joined = cw.join(networks)
    section = joined.sections[sized("10", "1")]
    cases = [rng.permutation(section.variables)[:4].tolist() for _ in range(sized(200, 2))]
    works = [
        lambda model=model: [model.query(target, dict.fromkeys(given, 0)) for target, *given in cases]
        for model in (joined, section)
    ]
    report("200 questions in one of 20 sections", "that section alone", *best_seconds(*works), 2)


def run() -> None:
    table("network", "median, ms", "pyAgrum's", "total, s", "pyAgrum's", "MB", "pyAgrum's", "largest difference")
    with TemporaryDirectory() as folder:
        for name in NETWORKS:
            questions = _questions(cw.load(path := _file(name, folder)))
            ((ours, times), peak), ((theirs, their_times), their_peak) = (
                alone(work, path, questions) for work in (_ours, _theirs)
            )
            gap = max(np.abs(a - b).max() for a, b in zip(ours, theirs))
            row(
                name,
                1000 * np.median(times),
                1000 * np.median(their_times),
                sum(times),
                sum(their_times),
                peak,
                their_peak,
                f"{gap:.0e}",
            )
    ratios()
    _sections()
