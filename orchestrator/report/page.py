"""From the sections to files."""

import base64
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import jinja2

from orchestrator.report import tables
from orchestrator.report.answer import answer, definition
from orchestrator.report.blocks import Block, Figure, System, Table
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


def write_page(report: ReportContext, folder: Path) -> None:
    sections = {title: blocks for title, build in _SECTIONS.items() if (blocks := list(build(report)))}
    opening = leaderboard(report)
    for block in itertools.chain([opening], *sections.values()):
        if isinstance(block, Table):
            _write(folder / "tables" / f"{block.name}.csv", tables.to_csv(block, report.mark))
            _write(folder / "tables" / f"{block.name}.tex", tables.to_latex(block, report.mark))
        elif isinstance(block, Figure):
            for panel in block.panels:
                _write(folder / "figures" / f"{panel.name}.svg", panel.svg)
    page = _template().render(
        results=report.results,
        mark=report.mark,
        answer=answer(report),
        leaderboard=opening,
        definition=definition(report),
        edges=search.edge_warnings(report),
        sections=sections,
    )
    _write(folder / "report.html", page)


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
