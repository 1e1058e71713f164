"""The two promises.

A program that follows the manual keeps working, unless users gain by a break and the changelog says how to upgrade.
`public_surface.txt` makes each change to the public names a deliberate one: a line that goes needs its upgrade step.

A saved model opens whole in every later release, so the samples in `saved/` of a released format never change.
"""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest

import cliquewise as cw
from cliquewise.api.sql import SQLModel
from cliquewise.cli import _app
from cliquewise.export.formats.native import VERSION
from cliquewise.export.report import findings
from cliquewise.export.report.tests import IndependenceTest
from cliquewise.graph.chordality import JunctionForest, Treewidth
from cliquewise.graph.hypertrees import Farm, Hypertree
from cliquewise.inference.independences import Independence
from cliquewise.model import record
from cliquewise.model.columns import ColumnReport
from cliquewise.tables.options import TableOptions

HERE = Path(__file__).parent
INTERNAL = ("ModelRecord", "Caveats", "Assessment", "LinkEffect", "Smoothing")


def described(name, thing):
    """A line for the name, each argument with its place and default, and each field."""
    yield name
    if inspect.isfunction(thing):
        for place, argument in enumerate(inspect.signature(thing).parameters.values()):
            where = place if argument.kind <= argument.POSITIONAL_OR_KEYWORD else "keyword"
            if argument.name != "self" and argument.kind != argument.VAR_KEYWORD:
                yield f"{name}({argument.replace(annotation=argument.empty)}) {where}"
    elif inspect.isclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        own = {
            key: value for base in thing.__mro__ if "cliquewise" in base.__module__ for key, value in vars(base).items()
        }
        for member in sorted({*fields, *own}):
            if not member.startswith(("_", "set_")):
                yield from described(f"{name}.{member}", own.get(member))


def surface():
    for module in (cw, cw.graph, cw.estimators):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    results = [IndependenceTest, SQLModel, Independence, ColumnReport, Hypertree, Farm, JunctionForest, Treewidth]
    for module in (record, findings):
        classes = filter(dataclasses.is_dataclass, vars(module).values())
        results += [each for each in classes if each.__module__ == module.__name__ and each.__name__ not in INTERNAL]
    for result in results:
        yield from described(f"result {result.__name__}", result)
    yield from (f"table option {name}" for name in TableOptions.__annotations__)
    for name in cw.estimators.__all__:
        defaults = getattr(cw.estimators, name)().get_params()
        yield from (f"parameter {name}({key}={value!r})" for key, value in defaults.items())
    app = _app()
    for name in (name for name in app if not name.startswith("-")):
        for argument in app[name].assemble_argument_collection(default_parameter=app.default_parameter):
            if not argument.children:
                yield from (f"command {name} {flag}" for flag in argument.names)
                if argument.index is not None:
                    yield f"command {name} {argument.name} {argument.index}"


def test_the_public_surface_is_the_listed_one():
    lines = (HERE / "public_surface.txt").read_text().splitlines()
    assert set(surface()) == {line for line in lines if not line.startswith("#")}


def holds(later, earlier):
    """Whether a file saved again has all that it had. A later version may add keys."""
    if isinstance(earlier, dict):
        return all(key == "version" or holds(later[key], value) for key, value in earlier.items())
    if isinstance(earlier, list):
        return len(later) == len(earlier) and all(map(holds, later, earlier))
    return later == earlier


FIRST_VERSIONS = dict.fromkeys(["learned", "windmill", "kutato", "factors", "network"], 1)
FIRST_VERSIONS |= dict.fromkeys(["survey", "mixture", "segments", "sections"], 2)
FIRST_VERSIONS |= dict.fromkeys(["terms", "arrows", "private", "skips", "covariates"], 3)


@pytest.mark.parametrize(
    ("kind", "version"), [(kind, each) for kind, first in FIRST_VERSIONS.items() for each in range(first, VERSION + 1)]
)
def test_a_saved_model_of_each_format_version_opens_whole(version, kind, tmp_path):
    sample = HERE / "saved" / f"version-{version}-{kind}.json"
    model = cw.load(sample)
    question = json.loads((HERE / "saved" / "answers.json").read_text())[sample.name]
    assert model.query(question["variable"], question["given"]).table == pytest.approx(question["posterior"], abs=1e-12)
    model.save(tmp_path / "again.json")
    before, after = (json.loads(path.read_text()) for path in (sample, tmp_path / "again.json"))
    assert after.pop("version") == VERSION
    assert holds(after, before)
