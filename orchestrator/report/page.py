"""From the sections to files."""

import base64
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import jinja2

from orchestrator.report import tables
from orchestrator.report.answer import answer, definition
from orchestrator.report.blocks import Block, Figure, System, Table, shareable
from orchestrator.report.context import ReportContext
from orchestrator.report.sections import (
    articles,
    choices,
    classifiers,
    comparisons,
    ensemble,
    lengths,
    perturbations,
    positions,
    ranking,
    routing,
    scores,
    search,
    slices,
    subsets,
    training,
)
from orchestrator.report.sections.leaderboard import leaderboard
from orchestrator.storage.names import SHAREABLE

_SECTIONS: dict[str, Callable[[ReportContext], Iterable[Block]]] = {
    "Choices": choices.blocks,
    "Scores": scores.blocks,
    "Length": lengths.blocks,
    "Comparisons": comparisons.blocks,
    "Ensemble": ensemble.blocks,
    "Parts of the corpus": subsets.blocks,
    "Perturbations": perturbations.blocks,
    "Early and late articles": slices.blocks,
    "Sentence positions": positions.blocks,
    "Routing": routing.blocks,
    "Classifiers": classifiers.blocks,
    "Ranking summaries": ranking.blocks,
    "Search": search.blocks,
    "Training": training.blocks,
    "Sample articles": articles.blocks,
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
        edges=search.edge_warnings(report),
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
    environment.tests["system"] = lambda cell: isinstance(cell, System)
    return environment.get_template("report.html.j2")


def _data_url(text: str, media_type: str) -> str:
    """A file within the page, so that its link works wherever the page is sent."""
    return (
        f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode(errors='replace')).decode()}"
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))
