"""Differences between systems, with their intervals and p-values."""

from collections.abc import Iterator

from orchestrator.analysis.statistics import LEVEL, RESAMPLES
from orchestrator.artifacts.results import ComparisonResult
from orchestrator.report.blocks import COUNT, GAIN, P_VALUE, Block, Cell, Column, Figure, Table
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import FAINT, plotting
from orchestrator.stages.baselines import LEAD_K


def blocks(report: ReportContext) -> Iterator[Block]:
    yield _gains(report)
    for split in reversed(report.outputs.splits):
        yield _table(report, split)


def _gains(report: ReportContext) -> Figure:
    split = report.split
    entries = [e for name in report.outputs.systems if (e := report.comparison(name, report.baseline))]
    entries.sort(key=lambda entry: -entry["difference"])
    title = f"Gain over {report.system(report.baseline).title}, {split}"
    with plotting("gains", title, f"Difference in {report.metric}", "", report.mark) as plot:
        plot.axes.axvline(0, color=FAINT, linewidth=1)
        for row, entry in enumerate(entries):
            colour = report.system(entry["system"]).colour
            if entry["low"] is not None:
                plot.line([entry["low"], entry["high"]], [row, row], color=colour)
            plot.line([entry["difference"]], [row], color=colour, marker="o", markersize=5)
        plot.rows([report.system(entry["system"]).title for entry in entries])
    return Figure(
        title="Gains over the lead",
        caption=f"Each system’s {report.metric} less the best lead’s on the {report.documents(split)}, with "
        "its 95% interval. Two intervals can overlap although the systems differ: the paired comparisons in "
        "the table settle that.",
        panels=[plot.panel],
    )


def _table(report: ReportContext, split: str) -> Table:
    caption = (
        f"Differences in {report.metric} on {split}, averaged over seeds. Intervals and two-sided p-values "
        f"come from {RESAMPLES:,} paired resamples of the documents, so no raw p is below {1 / RESAMPLES:g}. "
        "They include the variation between seeds only where a system has several. Holm’s correction covers "
        f"all the rows, and the verdict is by the corrected p at {LEVEL}."
    )
    if split == "validation":
        caption += " Validation chose the winners, so these differences flatter them."
    entries = report.results["comparisons"][split]
    if report.outputs.lead_k and not report.outputs.lead_k_differs:
        entries = [entry for entry in entries if LEAD_K not in (entry["system"], entry["against"])]
        caption += f" {report.system('lead').title} is also the best Lead-k."
    return Table(
        name=f"comparisons-{split}",
        title=f"Paired comparisons on {split}",
        caption=caption,
        columns=[
            *(Column("System"), Column("Against"), Column("Difference", GAIN)),
            *(Column(end, GAIN, "95% interval") for end in ("Low", "High")),
            *(Column(kind, P_VALUE, "p") for kind in ("Raw", "Holm")),
            *(Column("Documents", COUNT), Column("Seeds"), Column("Verdict")),
        ],
        rows=[_row(report, entry) for entry in entries],
        folded=split != report.split,
    )


def _row(report: ReportContext, entry: ComparisonResult) -> list[Cell]:
    verdict = "unclear"
    if entry["p_holm"] < LEVEL:
        verdict = "better" if entry["difference"] > 0 else "worse"
    return [
        *(report.system(entry["system"]), report.system(entry["against"])),
        *(entry["difference"], entry["low"], entry["high"], entry["p"], entry["p_holm"], entry["documents"]),
        ", ".join(map(str, entry["seeds"])),
        verdict,
    ]
