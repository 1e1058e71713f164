import numpy as np
import pytest

import cliquewise as cw
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor, FactorSet
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Variable


@pytest.fixture
def load(tmp_path):
    """Open text as a file with this extension."""

    def load(text, extension, **options):
        path = tmp_path / f"model{extension}"
        path.unlink(missing_ok=True)  # writing over a file waits for the disk
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return cw.load(path, **options)

    return load


@pytest.fixture(scope="session")
def bayesian():
    """A random Bayesian network over these states, with zeros in its tables and its arcs in no particular order."""

    def bayesian(states, rng):
        variables = tuple(Variable(name, tuple(labels)) for name, labels in states.items())
        cards, order, factors = tuple(map(len, states.values())), rng.permutation(len(states)).tolist(), []
        for rank, child in enumerate(order):
            scope = (*rng.permutation(order[:rank])[: rng.integers(4)].tolist(), child)
            rows = rng.dirichlet(np.ones(cards[child]), [cards[parent] for parent in scope[:-1]])
            rows[rows < 0.1 / cards[child]] = 0
            factors.append(Factor(scope, rows / rows.sum(axis=-1, keepdims=True)))
        return cw.MarkovNetwork(CompiledModel(ModelRecord(variables, FactorSet(cards, tuple(factors), True))))

    return bayesian


def _pgmpy_posteriors(network, given):
    from pgmpy.inference import VariableElimination

    assert network.check_model()
    engine, asked = VariableElimination(network), [name for name in network.nodes if name not in given]
    return {name: engine.query([name], given, show_progress=False).values for name in asked}


def _pyagrum_posteriors(network, given):
    import pyagrum

    engine = pyagrum.LazyPropagation(network)
    engine.setEvidence(given)
    engine.makeInference()
    return {name: engine.posterior(name).toarray() for name in network.names() if name not in given}


def _pgmpy_file(path):
    from pgmpy import readwrite

    reader = {".bif": "BIFReader", ".net": "NETReader", ".bifxml": "XMLBIFReader", ".xdsl": "XDSLReader"}[path.suffix]
    return getattr(readwrite, reader)(str(path)).get_model()


@pytest.fixture(scope="session")
def agrees():
    """Assert that a peer, given a file or a model of its own, has our posteriors. Names are matched by position."""

    def agrees(model, peer, source, given=None):
        given, theirs = given or {}, source
        if hasattr(source, "suffix"):
            theirs = _pgmpy_file(source) if peer == "pgmpy" else pytest.importorskip(peer).loadBN(str(source))
        states = cw.load(source).states
        names = dict(zip(model.variables, states, strict=True))
        evidence = {names[name]: states[names[name]][model.states[name].index(label)] for name, label in given.items()}
        answers = (_pgmpy_posteriors if peer == "pgmpy" else _pyagrum_posteriors)(theirs, evidence)
        assert len(answers) == len(names) - len(given)
        for name, posterior in model.marginals(given).items():
            if name not in given:
                ours = np.pad(posterior.table, (0, len(states[names[name]]) - len(posterior)))
                np.testing.assert_allclose(ours, answers[names[name]], rtol=0, atol=1e-6, err_msg=name)

    return agrees
