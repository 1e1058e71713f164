"""Write a picture of a model, or its report."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.export.report.arrangement import graphviz
from cliquewise.export.report.centrality_plot import centrality_figure
from cliquewise.export.report.dot import dot_source
from cliquewise.export.report.effects import link_effects
from cliquewise.export.report.excerpt import MOST_VARIABLES
from cliquewise.export.report.figure import figure
from cliquewise.export.report.forest_scene import forest_scene
from cliquewise.export.report.markup import legible
from cliquewise.export.report.network_scene import network_scene
from cliquewise.export.report.picture import rendered
from cliquewise.export.report.scene import Scene
from cliquewise.export.report.sections import Finding
from cliquewise.export.report.webpage import webpage
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.names import OneOrMany
from cliquewise.runtime.files import PathLike, check_folder, replacing
from cliquewise.runtime.options import positive_number, whole_number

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


def _check_thresholds(model: CompiledModel, least: float, min_effect: float) -> None:
    if positive_number("least", least, below=1, or_zero=True) and model.record.graph is None:
        raise CliquewiseError("least hides links by their probability, and only the default learn gives them one.")
    if positive_number("min_effect", min_effect, below=1, or_zero=True) and not link_effects(model):
        raise CliquewiseError("min_effect hides links by their effect in the training rows, and this model has none.")


def draw(
    model: CompiledModel,
    path: PathLike,
    *,
    around: OneOrMany | None = None,
    radius: int = 1,
    strongest: int | None = None,
    least: float = 0,
    min_effect: float = 0,
    cliques: bool = False,
    centrality: bool = False,
    title: str | None = None,
    results: Finding | Iterable[Finding] = (),
) -> None:
    kind = check_drawable(path)
    findings = findings_of(results, kind)
    centres = model.names.positions(around)
    if whole_number("radius", radius, 1) > 1 and not centres:
        raise CliquewiseError("radius says how far to go from the variables named by around, so give those too.")
    if len(centres) > MOST_VARIABLES:
        raise TooLargeError(f"A picture has room for {MOST_VARIABLES} variables, and around names {len(centres):,}.")
    asked = 0 if strongest is None else whole_number("strongest", strongest, 1)
    if min(asked, len(model.edges)) > _MOST_LINKS_ON_REQUEST:
        raise TooLargeError(f"A picture has room for {_MOST_LINKS_ON_REQUEST:,} links, not {strongest:,}.")
    _check_thresholds(model, least, min_effect)
    picks_links = strongest is not None or radius > 1 or least or min_effect
    if cliques and (kind == "html" or picks_links):
        raise CliquewiseError(
            "The cliques are drawn as a picture, not a report, and without strongest, radius, least or min_effect."
        )
    if centrality and (kind in ("html", "dot") or picks_links or centres or cliques):
        raise CliquewiseError("The plot of centrality is a .svg, .png or .pdf, and takes no option but title.")

    title = title and legible(title)
    if centrality:
        _write(path, lambda: rendered(centrality_figure(model, title), kind))
    elif cliques:
        write_scene(forest_scene(model, centres), path, title)
    elif kind == "html":
        scene = network_scene(model, centres, radius, strongest)  # the page's controls do the hiding
        _write(path, lambda: webpage(model, scene, title, findings, least, min_effect).encode())
    else:
        write_scene(network_scene(model, centres, radius, strongest, least, min_effect), path, title)


def write_scene(scene: Scene, path: PathLike, title: str | None) -> None:
    kind = check_drawable(path)
    title = title and legible(title)
    if kind == "html":
        raise CliquewiseError(f"Cannot draw {path}: this is a picture, so end the name in .svg, .png, .pdf or .dot.")
    _write(path, lambda: dot_source(scene, title).encode() if kind == "dot" else rendered(figure(scene, title), kind))


def _write(path: PathLike, content: Callable[[], bytes]) -> None:
    with replacing(path) as scratch:  # Graphviz writes files of its own, which a full disk stops too
        scratch.write_bytes(content())
