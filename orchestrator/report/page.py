"""The report: one offline page, with its tables and figures as files beside it.

A section is a function from the study to blocks. This module puts the sections in order and writes them.
"""

import base64
import hashlib
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import jinja2

from orchestrator.report import learning_curve, overview, positions, ranking, routing, scores, searches
from orchestrator.report.blocks import (
    Article,
    Block,
    Figure,
    SystemName,
    Table,
    cell_text,
    groups,
    printable,
    to_csv,
    to_latex,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import StudyOutputs
from orchestrator.storage.base import SHAREABLE
from orchestrator.storage.results import Results

_SECTIONS: dict[str, Callable[[ReportContext], Iterable[Block]]] = {
    "Choices": overview.choices_section,
    "More references": learning_curve.learning_curve_section,
    "Scores": scores.scores_section,
    "Metrics": scores.metrics_section,
    "Length": scores.lengths_section,
    "Comparisons": scores.comparisons_section,
    "Ensemble": overview.ensemble_section,
    "Parts of the corpus": scores.subsets_section,
    "Perturbations": positions.perturbations_section,
    "Early and late articles": positions.extremes_section,
    "Sentence positions": positions.positions_section,
    "Routing": routing.routing_section,
    "Classifiers": routing.classifiers_section,
    "Ranking summaries": ranking.ranking_section,
    "Search": searches.search_section,
    "Training": searches.training_section,
    "Sample articles": positions.articles_section,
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


def write_report(outputs: StudyOutputs, results: Results, folder: Path) -> None:
    """Write `report.html`, `tables/` and `figures/`, and in `shareable/` the same without corpus text.

    The same inputs give the same bytes.

    Args:
        outputs: The study's stored outputs.
        results: What `build_results` makes of them.
        folder: Where the files go.
    """
    report = ReportContext(outputs, results)
    sections = {title: blocks for title, build in _SECTIONS.items() if (blocks := list(build(report)))}
    without_text = {
        title: [block.shareable or block for block in blocks if not isinstance(block, Article)]
        for title, blocks in sections.items()
    }
    leaderboard, template = overview.leaderboard(report), _template()
    opening = {
        "results": results,
        "mark": report.mark,
        "answer": overview.answer(report),
        "leaderboard": leaderboard,
        "definition": overview.definition(report),
        "edges": searches.edge_warnings(report),
        "script": _SCRIPT,
        "script_digest": base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    }
    for place, shown in ((folder, sections), (folder / SHAREABLE, without_text)):
        for block in itertools.chain([leaderboard], *shown.values()):
            if isinstance(block, Table):
                _write(place / "tables" / f"{block.name}.csv", to_csv(block, report.mark))
                _write(place / "tables" / f"{block.name}.tex", to_latex(block, report.mark))
            elif isinstance(block, Figure):
                for subplot in block.subplots:
                    _write(place / "figures" / f"{subplot.name}.svg", subplot.svg)
        _write(place / "report.html", template.render(opening, sections=shown))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell_text": cell_text, "groups": groups, "printable": printable}
    environment.filters |= {"csv": to_csv, "latex": to_latex, "data_url": _data_url}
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
