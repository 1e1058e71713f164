"""Write a picture of a model, or its report."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.export.report.arrangement import graphviz
from cliquewise.export.report.dot import dot_source
from cliquewise.export.report.markup import legible
from cliquewise.export.report.picture import rendered, svg
from cliquewise.export.report.scene import MOST_VARIABLES, Scene, forest_scene, network_scene
from cliquewise.export.report.sections import Finding
from cliquewise.export.report.webpage import webpage
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.names import OneOrMany
from cliquewise.runtime.files import PathLike, check_folder, replacing
from cliquewise.runtime.options import whole_number

_KINDS = {".svg": "svg", ".png": "png", ".pdf": "pdf", ".dot": "dot", ".gv": "dot", ".html": "html", ".htm": "html"}
_MOST_LINKS_ON_REQUEST = 1_000


def check_drawable(path: PathLike) -> str:
    """The kind of file that the path names, or the error that `draw` would end in."""
    kind = _KINDS.get(Path(path).suffix.lower())
    if kind is None:
        raise CliquewiseError(
            f"Cannot draw {path}: end the name in .svg, .png, .pdf or .dot, or in .html for a report."
        )
    check_folder(path)
    if kind != "dot":
        graphviz()
    return kind


def findings_of(results: Finding | Iterable[Finding], kind: str) -> list[Finding]:
    findings = list(results) if isinstance(results, Iterable) else [results]
    if not all(isinstance(finding, Finding) for finding in findings):
        raise CliquewiseError("results must be what sweep, check, compare or audit returned, or a list of those.")
    if findings and kind != "html":
        raise CliquewiseError("Only a report has room for results: end the name in .html.")
    return findings


def draw(
    model: CompiledModel,
    path: PathLike,
    around: OneOrMany | None = None,
    radius: int = 1,
    strongest: int | None = None,
    cliques: bool = False,
    title: str | None = None,
    results: Finding | Iterable[Finding] = (),
) -> None:
    kind = check_drawable(path)
    findings, centres = findings_of(results, kind), model.names.positions(around)
    if whole_number("radius", radius, 1) > 1 and not centres:
        raise CliquewiseError("radius says how far to go from the variables named by around, so give those too.")
    if len(centres) > MOST_VARIABLES:
        raise TooLargeError(f"A picture has room for {MOST_VARIABLES} variables, and around names {len(centres):,}.")
    asked = 0 if strongest is None else whole_number("strongest", strongest, 1)
    if min(asked, len(model.edges)) > _MOST_LINKS_ON_REQUEST:
        raise TooLargeError(f"A picture has room for {_MOST_LINKS_ON_REQUEST:,} links, not {strongest:,}.")
    if cliques and (kind == "html" or strongest is not None or radius > 1):
        raise CliquewiseError("The cliques are drawn as a picture, not a report, and without strongest or radius.")

    scene = forest_scene(model, centres) if cliques else network_scene(model, centres, radius, strongest)
    write_scene(model, scene, path, title, findings)


def write_scene(
    model: CompiledModel, scene: Scene, path: PathLike, title: str | None, findings: Sequence[Finding] = ()
) -> None:
    kind, title = check_drawable(path), None if title is None else legible(title)
    with replacing(path) as scratch:  # Graphviz writes files of its own, which a full disk stops too
        match kind:
            case "html":
                content = webpage(model, scene, title, findings).encode()
            case "svg":
                content = svg(scene, title).encode()
            case "dot":
                content = dot_source(scene, title).encode()
            case _:
                content = rendered(scene, title, kind)
        scratch.write_bytes(content)
