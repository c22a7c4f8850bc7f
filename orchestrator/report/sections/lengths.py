"""How long the summaries are, and what each length of the lead would score."""

from collections.abc import Iterator

import numpy as np

from orchestrator.report.blocks import GAIN, SCORE, SHARE, Block, Cell, Column, Figure, Table
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import INK, plotting
from trainables.corpus.length import lead_k_curve
from trainables.length import MOST_PICKS

_FEWEST_DRAWN = 10  # lengths of the lead; beyond that, up to three times the best
_FAVOURED = {
    "f1": "ROUGE F1 favours summaries of about the references’ length, so a gain over a lead that is much "
    "too short or too long says little.",
    "recall": "Recall favours the summaries that fill the word budget best.",
}


def blocks(report: ReportContext) -> Iterator[Block]:
    yield _table(report)
    if report.outputs.lead_k and not report.outputs.study.words:
        yield _lead_curve(report, report.outputs.lead_k)


def _table(report: ReportContext) -> Table:
    split, lengths = report.split, report.results["lengths"][report.split]
    references, baseline = lengths["references"], report.baseline
    rows: list[list[Cell]] = [["References", references["sentences"], references["words"], None, None, None]]
    for name in report.main_systems:
        own, mean = lengths["systems"][name], report.mean(name, split)
        gain = None if name == baseline else mean - report.mean(baseline, split)
        ratio = own["words"] / references["words"]
        rows.append([report.system(name), own["sentences"], own["words"], ratio, mean, gain])
    return Table(
        name="lengths",
        title="The summaries’ length, beside the references’",
        caption=f"Means over the {report.documents(split)}. Words are counted between spaces, as a word "
        f"budget counts them. {_FAVOURED[report.outputs.objective.measure]}",
        columns=[
            *(Column("System"), Column("Sentences", SHARE), Column("Words", SHARE)),
            *(Column("× the references", SCORE), Column(report.metric_title, SCORE)),
            Column(f"Less {report.system(baseline).title}", GAIN),
        ],
        rows=rows,
        strong=report.system(report.results["recommended"]),
    )


def _lead_curve(report: ReportContext, best: int) -> Figure:
    longest = min(MOST_PICKS, max(_FEWEST_DRAWN, 3 * best))
    curve = lead_k_curve(report.outputs.split("validation"), longest)
    with plotting("lead-k", "Lead-k, validation", "k", report.metric_title, report.mark) as plot:
        plot.line(np.arange(1, len(curve) + 1), curve, "Lead-k", color=INK)
        plot.line([best], [curve[best - 1]], f"k = {best}", color=INK, marker="o", ms=6, ls="")
        trained = report.outputs.best_single
        plot.level(report.system(trained), report.mean(trained, "validation"))
        plot.whole_numbers()
    return Figure(
        title="The lead at every length",
        caption=f"{report.metric_title} of the first k sentences on the {report.documents('validation')}, "
        "beside the best trained model. The best k is the baseline that a model has to beat.",
        panels=[plot.panel],
    )
