"""Where in a document each system looks (thesis, Figures 3.4 and 3.5)."""

from collections.abc import Iterator

import numpy as np

from orchestrator.report.blocks import Block, Figure, Panel, shortened
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from orchestrator.report.sections.articles import typical
from orchestrator.report.tables import printable

_POSITIONS = 25
_ARTICLE_PANELS = 4


def blocks(report: ReportContext) -> Iterator[Block]:
    yield Figure(
        title="Affinity and picks by position",
        source="Thesis, Figure 3.4",
        caption=f"The saved models on the {report.documents(report.split)}. Affinity is how much a model "
        "wants a sentence, averaged over the documents in which it sees that position. Each kind of model "
        "has its own scale for it, so compare the shapes. Picks above the oracle’s at the first positions "
        "are lead bias.",
        panels=[_affinities(report), _picks(report)],
    )
    yield _one_article(report)


def pick_shares(picks: np.ndarray, positions: int) -> np.ndarray:
    """[positions] the percentage of documents whose summary has the sentence there."""
    return 100 * np.bincount(picks[picks >= 0], minlength=positions)[:positions] / len(picks)


def _affinity(report: ReportContext, name: str, split: str) -> np.ndarray:
    return report.outputs.of(name, split)[0].arrays["affinity"].astype(float)


def _positions(report: ReportContext) -> np.ndarray:
    return np.arange(1, 1 + min(_POSITIONS, report.outputs.split(report.split).sentence_counts.max()))


def _affinities(report: ReportContext) -> Panel:
    x, title = _positions(report), f"Affinity, {report.split}"
    with plotting("affinity-by-position", title, "Sentence", "Mean affinity", report.mark) as plot:
        for name in report.outputs.study.summarizers():
            affinity = np.ma.masked_invalid(_affinity(report, name, report.split)[:, : len(x)])
            plot.curve(report.system(name), x, affinity.mean(axis=0))
        plot.whole_numbers()
    return plot.panel


def _picks(report: ReportContext) -> Panel:
    x, title = _positions(report), f"Picks, {report.split}"
    with plotting("picks-by-position", title, "Sentence", "Documents that pick it, %", report.mark) as plot:
        for name in [*report.outputs.study.summarizers(), "oracle"]:
            picks = report.outputs.of(name, report.split)[0].arrays["picks"]
            plot.curve(report.system(name), x, pick_shares(picks, len(x)))
        plot.whole_numbers()
    return plot.panel


def _one_article(report: ReportContext) -> Figure:
    validation, systems = report.outputs.split("validation"), report.outputs.study.systems
    row = typical(validation, 0.75)
    article = shortened(printable(validation.document(row).id), 60)
    first = ("banditsum", "banditsum_kl", report.results["recommended"])
    names = [name for name in dict.fromkeys([*first, *systems]) if name in systems][:_ARTICLE_PANELS]
    return Figure(
        title="One article’s affinities",
        source="Thesis, Figure 3.5",
        caption=f"Each sentence of the validation article “{article}”, "
        "chosen because its best sentences come late. Solid bars are the model’s picks, and triangles mark "
        "the oracle’s.",
        panels=[_bars(report, name, row, number) for number, name in enumerate(names, start=1)],
    )


def _bars(report: ReportContext, name: str, row: int, number: int) -> Panel:
    system, affinity = report.system(name), _affinity(report, name, "validation")[row]
    picks, oracle = (report.outputs.of(n, "validation")[0].arrays["picks"][row] for n in (name, "oracle"))
    seen, oracle = np.flatnonzero(np.isfinite(affinity)), oracle[oracle >= 0]
    with plotting(f"article-{number}", system.title, "Sentence", "Affinity", report.mark, 1.3) as plot:
        colours = [system.colour + ("ff" if index in picks else "55") for index in seen]
        plot.axes.bar(seen + 1, affinity[seen], color=colours)
        plot.line(
            oracle + 1, [1.04] * len(oracle), marker="v", markersize=5, color="black", linestyle="",
            transform=plot.axes.get_xaxis_transform(), clip_on=False,
        )  # fmt: skip
        plot.axes.set_xlim(0.3, max(len(seen), oracle.max() + 1) + 0.7)
        plot.whole_numbers()
    return plot.panel
