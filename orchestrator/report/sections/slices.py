"""The documents whose best sentences come earliest and latest (thesis, Figure 3.2 and Table 3.4)."""

from collections.abc import Iterator

import numpy as np

from orchestrator.report import published
from orchestrator.report.blocks import SCORE, Block, Column, Figure, Table, Text
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from orchestrator.report.sections.articles import indexed
from trainables.corpus.store import Split
from trainables.wording import counted

_SIZES = {"validation": 50, "test": 100}
_SLICES = ("Earliest", "Median", "Latest")


def blocks(report: ReportContext) -> Iterator[Block]:
    splits = [name for name in report.outputs.splits if len(indexed(report.outputs.split(name))[0]) >= 3]
    if splits:
        yield Text(
            "A document’s extractive index is the mean position of its oracle sentences, as a share of its "
            "length. The thesis calls three different pairs of sets early and late. Here, the validation "
            "extremes are the 50 documents at each end of that index, and the test extremes the 100. The "
            "early side and the late side, which routing uses, divide a whole split by its proportion score."
        )
    if "validation" in splits:
        yield _figure(report)
    for split in splits:
        yield _table(report, split)


def index_slices(split: Split, size: int) -> dict[str, np.ndarray]:
    """A small split gives each slice a third of its documents."""
    rows, index = indexed(split)
    size, order = min(size, len(rows) // 3), rows[np.argsort(index, kind="stable")]
    middle = rows[np.argsort(np.abs(index - np.median(index)), kind="stable")]
    return dict(zip(_SLICES, (order[:size], middle[:size], order[-size:]), strict=True))


def _scores(report: ReportContext, split: str) -> tuple[dict[str, list[float]], str]:
    slices = index_slices(report.outputs.split(split), _SIZES[split]).values()
    scores = {
        name: [float(report.outputs.means(name, split)[:, rows].mean()) for rows in slices]
        for name in report.main_systems
    }
    return scores, counted(len(next(iter(slices))), f"{split} document")


def _figure(report: ReportContext) -> Figure:
    (scores, documents), panels = _scores(report, "validation"), []
    for column in (0, 2):
        name, title = f"extremes-{_SLICES[column].lower()}", f"The {_SLICES[column].lower()} {documents}"
        with plotting(name, title, report.metric_title, "", report.mark) as plot:
            systems, values = [*map(report.system, scores)], [row[column] for row in scores.values()]
            bars = plot.axes.barh(range(len(scores)), values, 0.65, color=[s.colour for s in systems])
            plot.axes.bar_label(bars, fmt="%.1f", padding=3, size=8)
            plot.axes.set_xlim(0, 1 + 1.14 * max(map(max, scores.values())))
            plot.axes.grid(visible=False, axis="y")
            plot.rows([system.title for system in systems])
        panels.append(plot.panel)
    return Figure(
        title="The validation extremes",
        source="Thesis, Figure 3.2",
        caption=f"{report.metric_title} on the {documents} with the lowest extractive index, and on as many "
        "with the highest. These are the finished models, where the thesis draws learning curves.",
        panels=panels,
    )


def _table(report: ReportContext, split: str) -> Table:
    scores, documents = _scores(report, split)
    beside = split == "test" and report.is_comparable
    table = Table(
        name=f"extremes-{split}",
        title=f"Scores on the {split} extremes",
        source="Thesis, Table 3.4" if split == "test" else "",
        caption=f"{report.metric_title}, averaged over seeds, on the {documents} with the lowest extractive "
        "index, those nearest its median, and those with the highest.",
        columns=[Column("System"), *(Column(name, SCORE, "Ours" if beside else "") for name in _SLICES)],
        rows=[[report.system(name), *row] for name, row in scores.items()],
        folded=split == "validation",
    )
    if not beside:
        return table
    return table.extended(
        [Column(name, SCORE, "Published") for name in _SLICES],
        [published.SLICES.get(name, (None, None, None)) for name in scores],
        "The published figures are on other documents, with Perl ROUGE.",
    )
