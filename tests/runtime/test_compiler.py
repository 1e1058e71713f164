import errno
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from cliquewise.kernels.jit import helper
from cliquewise.runtime import compiler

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


def test_kernels_run_where_no_cache_folder_can_be_made(run, home):
    home.write_text("a file is in the way")
    assert [run(), run()] == [(42, True), (42, True)]


def test_a_users_function_without_a_module_compiles_on_the_clock(monkeypatch):
    monkeypatch.setattr(compiler, "pause", pytest.fail)

    def successor(number):
        return number + 1

    successor.__module__ = None
    assert numba.njit(successor)(1) == 2


def test_compiling_ahead_reaches_every_kernel_of_the_usual_jobs():
    """In a process of its own, which no other test has loaded kernels into."""
    code = """
import pkgutil, cliquewise.kernels
from cliquewise.api import compiling
for job, labels in compiling._JOBS:
    compiling._run(job, labels)
for module in pkgutil.iter_modules(cliquewise.kernels.__path__):
    for name, each in vars(pkgutil.resolve_name(f"cliquewise.kernels.{module.name}")).items():
        if type(getattr(each, "_cache", None)).__name__ == "_Cache" and not each.signatures:
            print(name)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {"complete_sets", "grow_cluster"}  # for lookahead and the integer programme


def test_a_helper_is_compiled_once_for_all_constants():
    @helper
    def times(value, factors):
        return value * factors[0] * factors[1]

    assert numba.njit(lambda: times(2, (3, 1)) + times(5, (1, 7)))() == 41
    assert len(times.signatures) == 1


@pytest.mark.parametrize(
    ("later", "job", "own", "spared"),
    [
        ("graph", "learn", "link_sampler", {"elimination", "messages", "batches", "strata"}),
        ("mixture", "learn_mixture", "class_em", {"class_sums", "class_forest", "gaussians"}),
    ],
)
def test_the_second_process_compiles_what_a_job_needs_last(later, job, own, spared):
    code = f"""
import numpy as np, sys, cliquewise as cw
from cliquewise.training import compiling
def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("cliquewise.kernels.")]
    kernels = [each for module in modules for each in vars(module).values() if hasattr(each, "py_func")]
    kernels = [each for each in kernels if not each.targetoptions.get("no_cpython_wrapper")]
    return set((each.py_func.__module__, each.__name__, types) for each in kernels for types in each.signatures)
compiling.later_kernels_of_a_{later}()
before = loaded()
numbers = np.random.default_rng(0).normal(size=(500, 6)).cumsum(axis=1)
numbers[:20, 0] = np.nan
cw.{job}(numbers, threads=1, time_limit=1)
print(*[module.rpartition(".")[2] for module, _, _ in loaded() - before])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    left = set(done.stdout.split())
    assert own in left
    assert left.isdisjoint(spared)
