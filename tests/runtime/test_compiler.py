import errno
import pkgutil
import runpy
import sys
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest

import cliquewise as cw
from cliquewise.kernels import counting
from cliquewise.runtime import compiler
from cliquewise.training import compiling

SOURCE = """
from cliquewise.kernels.jit import inlined, kernel

@inlined
def scaled(value):
    return {factor} * value

@kernel
def first_scaled(values):
    return scaled(values[0])
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIQUEWISE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def run(tmp_path, home):
    """Load a kernel afresh, as a new process would, and return its result and whether it had to be compiled."""

    def load_and_call(checkout="here", factor=2, value=21):
        file = tmp_path / checkout / "toy.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(SOURCE.format(factor=factor))
        kernel = runpy.run_path(str(file), run_name=__name__)["first_scaled"]
        with numba.core.event.install_recorder("numba:compile") as recorder:
            return kernel(np.array([value])), bool(recorder.buffer)

    return load_and_call


def test_machine_code_is_found_by_its_source_and_signature_alone(run):
    assert run() == (42, True)
    assert run("elsewhere") == (42, False)
    assert run("changed", factor=3) == (63, True)
    assert run(value=0.25) == (0.5, True)
    assert run() == (42, False)


@pytest.mark.parametrize(
    "damage", [lambda whole: b"", lambda whole: whole[:-100], lambda whole: whole[:900] + bytes(40) + whole[940:]]
)
def test_a_damaged_file_is_compiled_again_and_mended(run, home, damage):
    run()
    (file,) = home.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(42, True), (42, False)]


def test_a_full_disk_is_said_once_and_leaves_nothing_behind(run, home, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert [run(), run()] == [(42, True), (42, True)]
    assert capsys.readouterr().err.count(f"cannot be kept in {home} (No space left on device)") == 1
    assert list(home.glob("*/*")) == []


def test_the_pinned_numba_is_driven_the_quick_way():
    assert compiler._has_private_parts()


def test_a_numba_without_a_private_part_is_driven_the_public_way(run, home, monkeypatch):
    monkeypatch.delattr(numba.core.cpu.CPUTargetOptions.__base__, "_nrt")
    assert [run(), run()] == [(42, True), (42, False)]
    assert len(list(home.rglob("*.nbi"))) == 1


@pytest.mark.parametrize("public", [False, True])
def test_kernels_run_where_no_cache_folder_can_be_made(run, home, monkeypatch, public):
    home.write_text("a file is in the way")
    monkeypatch.setattr(compiler, "_has_private_parts", lambda: not public)
    assert [run(), run()] == [(42, True), (42, True)]


def test_a_users_function_without_a_module_compiles_on_the_clock(monkeypatch):
    monkeypatch.setattr(compiler, "pause", pytest.fail)

    def successor(number):
        return number + 1

    successor.__module__ = None
    assert numba.njit(successor)(1) == 2


def test_an_action_waits_for_the_first_compilation_only(run):
    acts = []
    with compiler.at_first_compilation(lambda: acts.append("warm")):
        run(), run()
    assert acts == []  # the toy is no kernel of ours
    fresh = [numba.njit(counting.set_size.py_func) for _ in range(2)]
    with compiler.at_first_compilation(lambda: acts.append("cold")):
        assert [kernel(np.array([3, -1])) for kernel in fresh] == [1, 1]
    assert acts == ["cold"]


@pytest.mark.parametrize(
    ("job", "kernels"),
    [
        ("messages", ["batches.weigh_rows", "batches.complete_rows"]),
        ("trends", ["trends.trend_gains"]),
        ("exact", ["subsets.fill_forests"]),
        ("anneal", ["annealing.anneal_chain"]),
    ],
)
def test_a_side_job_compiles_what_learning_will_call(job, kernels, monkeypatch):
    def called(work):
        """The types of the arguments of each call to those kernels."""
        seen = set()
        with monkeypatch.context() as patch:
            for name in kernels:
                real = pkgutil.resolve_name(f"cliquewise.kernels.{name}")
                spy = partial(record, seen, real)
                for module in [each for key, each in sys.modules.items() if key.startswith("cliquewise.")]:
                    if vars(module).get(real.__name__) is real:
                        patch.setattr(module, real.__name__, spy)
            work()
        return seen

    def record(seen, real, *arguments):
        seen.add((real.__name__, *map(numba.typeof, arguments)))
        return real(*arguments)

    cells = np.random.default_rng(0).normal(size=(300, 5)).cumsum(axis=1)
    cells[:20, 0] = np.nan
    learn = partial(cw.learn, cells, score="ebic", method=job if job in ("exact", "anneal") else "greedy")
    learn()
    assert called(learn) == called(compiling._JOBS[job]) != set()
