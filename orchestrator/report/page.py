"""JOINED: From the sections to files.

The report: one offline page, with its tables and figures beside it.
"""

import base64
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import jinja2

from orchestrator.report import blocks as tables
from orchestrator.report import overview, positions, ranking, routing, scores, searches
from orchestrator.report import positions as articles
from orchestrator.report import positions as perturbations
from orchestrator.report import positions as slices
from orchestrator.report import routing as classifiers
from orchestrator.report import scores as comparisons
from orchestrator.report import scores as lengths
from orchestrator.report import scores as subsets
from orchestrator.report.blocks import Block, Figure, SystemName, Table, shareable
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.overview import answer, definition, leaderboard
from orchestrator.storage.base import SHAREABLE
from orchestrator.storage.results import Results

_SECTIONS: dict[str, Callable[[ReportContext], Iterable[Block]]] = {
    "Choices": overview.choices_section,
    "Scores": scores.scores_section,
    "Length": lengths.lengths_section,
    "Comparisons": comparisons.comparisons_section,
    "Ensemble": overview.ensemble_section,
    "Parts of the corpus": subsets.subsets_section,
    "Perturbations": perturbations.perturbations_section,
    "Early and late articles": slices.slices_section,
    "Sentence positions": positions.positions_section,
    "Routing": routing.routing_section,
    "Classifiers": classifiers.classifiers_section,
    "Ranking summaries": ranking.ranking_section,
    "Search": searches.search_section,
    "Training": searches.training_section,
    "Sample articles": articles.articles_section,
}
# MLflow shows the page as a blob in a sandboxed frame, which may not navigate even within itself.
_SCRIPT = """
if (location.protocol === "blob:") addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
});
"""


def write_page(report: ReportContext, folder: Path) -> None:
    sections = {title: blocks for title, build in _SECTIONS.items() if (blocks := list(build(report)))}
    opening = leaderboard(report)
    render = functools.partial(
        _template().render,
        results=report.results,
        mark=report.mark,
        answer=answer(report),
        leaderboard=opening,
        definition=definition(report),
        edges=searches.edge_warnings(report),
        script=_SCRIPT,
        script_digest=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )
    without_text = {title: shareable(blocks) for title, blocks in sections.items()}
    for place, shown in ((folder, sections), (folder / SHAREABLE, without_text)):
        for block in itertools.chain([opening], *shown.values()):
            if isinstance(block, Table):
                _write(place / "tables" / f"{block.name}.csv", tables.to_csv(block, report.mark))
                _write(place / "tables" / f"{block.name}.tex", tables.to_latex(block, report.mark))
            elif isinstance(block, Figure):
                for panel in block.panels:
                    _write(place / "figures" / f"{panel.name}.svg", panel.svg)
        _write(place / "report.html", render(sections=shown))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": tables.shown, "groups": tables.groups, "printable": tables.printable}
    environment.filters |= {"csv": tables.to_csv, "latex": tables.to_latex, "data_url": _data_url}
    environment.tests["system"] = lambda cell: isinstance(cell, SystemName)
    return environment.get_template("report.html.j2")


def _data_url(text: str, media_type: str) -> str:
    """A file within the page, so that its link works wherever the page is sent."""
    return (
        f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode(errors='replace')).decode()}"
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))


def write_report(outputs: StudyOutputs, results: Results, folder: Path) -> None:
    """Write `report.html`, `tables/` and `figures/`, and in `shareable/` the same without corpus text.

    The same inputs give the same bytes.
    """
    from orchestrator.report.context import ReportContext

    write_page(ReportContext(outputs, results), folder)
