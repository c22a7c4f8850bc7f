"""Where in a document each system looks (thesis, Figures 3.4 and 3.5)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orchestrator.report.blocks import Block, Figure, Panel, shortened
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from orchestrator.report.sections.articles import typical
from orchestrator.report.tables import printable
from trainables.training.prediction import POSITIONS

_POSITIONS = 25
_DEPTHS = 10  # equal parts of a document
_ARTICLE_PANELS = 4


def blocks(report: ReportContext) -> Iterator[Block]:
    yield Figure(
        title="Affinity and picks by position",
        source="Thesis, Figure 3.4",
        caption=f"The saved models on the {report.documents(report.split)}. Affinity is how much a model "
        "wants a sentence, averaged over the documents in which it sees that position. Each kind of model "
        "has its own scale for it, so compare the shapes. Picks above the oracle’s at the first positions "
        "are lead bias.",
        panels=[_affinities(report), _picks(report), _depths(report)],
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


def _depths(report: ReportContext) -> Panel:
    """The first positions say little of a long document, so this takes all that was read of it."""
    counts, title = report.outputs.split(report.split).sentence_counts, f"Picks by depth, {report.split}"
    middles = 100 * (np.arange(_DEPTHS) + 0.5) / _DEPTHS
    with plotting(
        "picks-by-depth", title, "Depth in the document, %", "Of the picks, %", report.mark
    ) as plot:
        for name in [*report.outputs.study.summarizers(), "oracle"]:
            picks = report.outputs.of(name, report.split)[0].arrays["picks"]
            depths = ((picks + 0.5) / counts[:, None])[picks >= 0]
            shares = 100 * np.histogram(depths, _DEPTHS, (0, 1))[0] / max(len(depths), 1)
            plot.curve(report.system(name), middles, shares)
        plot.axes.set(xlim=(0, 100), ylim=(0, None))
    return plot.panel


def _one_article(report: ReportContext) -> Figure:
    validation, systems = report.outputs.split("validation"), report.outputs.study.systems
    row = typical(validation, 0.75)
    article = shortened(printable(validation.document(row).id), 60)
    first = ("banditsum", "banditsum_kl", report.results["recommended"])
    names = [name for name in dict.fromkeys([*first, *systems]) if name in systems][:_ARTICLE_PANELS]
    why = (
        "chosen because its best sentences come late. Solid bars are the model’s picks, and triangles mark "
        f"the oracle’s. At most the first {POSITIONS} sentences are drawn."
    )
    if any(systems[name].model == "coverage" for name in names):
        why += (
            " A coverage model picks by its gains, which “leadsum summarize --explain” shows, so its picks "
            "need not be the tallest bars."
        )
    figure = Figure(
        title="One article’s affinities",
        source="Thesis, Figure 3.5",
        caption=f"The sentences of a validation article, {why}",
        panels=[_bars(report, name, row, number) for number, name in enumerate(names, start=1)],
    )
    return replace(
        figure, caption=f"The sentences of the validation article “{article}”, {why}", shareable=figure
    )


def _bars(report: ReportContext, name: str, row: int, number: int) -> Panel:
    system, affinity = report.system(name), _affinity(report, name, "validation")[row]
    picks, oracle = (report.outputs.of(n, "validation")[0].arrays["picks"][row] for n in (name, "oracle"))
    seen, oracle = np.flatnonzero(np.isfinite(affinity)), oracle[(oracle >= 0) & (oracle < len(affinity))]
    with plotting(f"article-{number}", system.title, "Sentence", "Affinity", report.mark, 1.3) as plot:
        colours = [system.colour + ("ff" if index in picks else "55") for index in seen]
        plot.axes.bar(seen + 1, affinity[seen], color=colours)
        plot.line(
            oracle + 1, [1.04] * len(oracle), marker="v", markersize=5, color="black", linestyle="",
            transform=plot.axes.get_xaxis_transform(), clip_on=False,
        )  # fmt: skip
        plot.left = 0.9  # a saturated policy's affinities have many digits
        plot.axes.set_xlim(0.3, max(len(seen), oracle.max(initial=0) + 1) + 0.7)
        plot.whole_numbers()
    return plot.panel
