"""Differences between systems, with their intervals and p-values."""

from collections.abc import Iterator

from orchestrator.report.answer import LEVEL
from orchestrator.report.blocks import COUNT, GAIN, P_VALUE, Block, Cell, Column, Figure, Table
from orchestrator.report.drawing import FAINT, plotting
from orchestrator.report.material import Material
from orchestrator.statistics import RESAMPLES


def blocks(material: Material) -> Iterator[Block]:
    yield _gains(material)
    for split in reversed(material.evidence.splits):
        yield _table(material, split)


def _gains(material: Material) -> Figure:
    split = material.split
    entries = [e for name in material.evidence.systems if (e := material.comparison(name, "lead"))]
    entries.sort(key=lambda entry: -entry["difference"])
    title = f"Gain over {material.system('lead').title}, {split}"
    with plotting("gains", title, "Difference in mean ROUGE", "", material.mark) as plot:
        plot.axes.axvline(0, color=FAINT, linewidth=1)
        for row, entry in enumerate(entries):
            colour = material.system(entry["system"]).colour
            if entry["low"] is not None:
                plot.line([entry["low"], entry["high"]], [row, row], color=colour)
            plot.line([entry["difference"]], [row], color=colour, marker="o", markersize=5)
        plot.rows([material.system(entry["system"]).title for entry in entries])
    return Figure(
        title="Gains over the lead",
        caption=f"Each system’s mean ROUGE less the lead’s on the {material.documents(split)}, with its 95% "
        "interval. Two intervals can overlap although the systems differ: the paired comparisons in the "
        "table settle that.",
        panels=[plot.panel],
    )


def _table(material: Material, split: str) -> Table:
    return Table(
        name=f"comparisons-{split}",
        title=f"Paired comparisons on {split}",
        caption=f"Differences in mean ROUGE on {split}, averaged over seeds. Intervals and two-sided "
        f"p-values come from {RESAMPLES:,} paired resamples of the documents, so no raw p is below "
        f"{1 / RESAMPLES:g}. They include the variation between seeds only where a system has several. "
        f"Holm’s correction covers all the rows, and the verdict is by the corrected p at {LEVEL}."
        + " Validation chose the winners, so these differences flatter them."
        * (split == "validation"),
        columns=[
            *(Column("System"), Column("Against"), Column("Difference", GAIN)),
            *(Column(end, GAIN, "95% interval") for end in ("Low", "High")),
            *(Column(kind, P_VALUE, "p") for kind in ("Raw", "Holm")),
            *(Column("Documents", COUNT), Column("Seeds"), Column("Verdict")),
        ],
        rows=[_row(material, entry) for entry in material.results["comparisons"][split]],
        folded=split != material.split,
    )


def _row(material: Material, entry: dict) -> list[Cell]:
    verdict = "unclear" if entry["p_holm"] >= LEVEL else "better" if entry["difference"] > 0 else "worse"
    return [
        *(material.system(entry[role]) for role in ("system", "against")),
        *(entry[name] for name in ("difference", "low", "high", "p", "p_holm", "documents")),
        ", ".join(map(str, entry["seeds"])),
        verdict,
    ]
