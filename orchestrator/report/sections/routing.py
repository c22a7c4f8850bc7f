"""The threshold, the specialists and the routers (thesis, Figures 4.1 and 4.2, Tables 4.3 to 4.5)."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from orchestrator.report import published
from orchestrator.report.answer import difference
from orchestrator.report.blocks import (
    GAIN,
    SCORE,
    SETTING,
    SHARE,
    Block,
    Cell,
    Column,
    Figure,
    Panel,
    Table,
    Text,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import INK, plotting
from orchestrator.report.sections.scores import OVERLAP_COLUMN, rouge_cells, rouge_columns
from orchestrator.report.sections.search_scores import search_scores
from orchestrator.stages.routing import ROUTED
from trainables.corpus.labels import side
from trainables.wording import counted


def blocks(report: ReportContext) -> Iterator[Block]:
    if not report.outputs.study.assembly:
        return
    proportion = report.outputs.split(report.split).proportion
    threshold = report.outputs.context.swept["threshold"]
    text = (
        f"A document’s proportion score is the lead’s {report.metric} over the oracle’s. The validation "
        f"sweep puts the late threshold at {threshold:g}: the early side is at or above it, and the late "
        "side below."
    )
    if undefined := int(np.isnan(proportion).sum()):
        documents = counted(undefined, f"{report.split} document")
        text += f" The oracle scores 0 on {documents}, which neither side counts."
    if report.outputs.study.has_auto_length:
        text += f" The proportion score is taken at {counted(report.outputs.corpus.sentences, 'sentence')}"
        text += "." if report.outputs.study.words else ", which is also the length of a routed lead."
    yield Text(text)
    yield _routers(report)
    for rival in (f"{ROUTED}_thesis", f"{ROUTED}_proportion"):
        if comparison := report.comparison(f"{ROUTED}_gain", rival):
            title, gain = report.system(rival).title.lower(), difference(report, comparison)
            yield Text(f"On {report.split}, the gain router differs from the {title} by {gain}.")
    yield search_scores(report)
    yield _sweeps(report)
    for name in ("late", "early"):
        if (mask := side(proportion, threshold, name)).any():
            yield _side(report, name, mask)


def _routers(report: ReportContext) -> Table:
    outputs, base = report.outputs, report.base
    rows: list[list[Cell]] = []
    for name in ["lead", base, "late", *outputs.assembled["routers"], "oracle_classifier"]:
        routes = outputs.of(name, report.split)[0].arrays.get("to_lead")
        params = {} if routes is None else report.results["systems"][name]["params"]
        gain = report.mean(name, report.split) - report.mean(base, report.split)
        settings = [params.get(key) for key in ("classifier", "target", "threshold", "cutoff")]
        share = None if routes is None else 100 * float(routes.mean())
        means = [report.mean(name, split) for split in outputs.splits]
        rows.append([report.system(name), *settings, share, *means, None if name == base else gain])
    return Table(
        name="routers",
        title="The routers against the base",
        source="Thesis, Table 4.5",
        caption="A router gives a document the lead when its classifier’s probability reaches the cutoff, "
        "and the late specialist’s summary otherwise. The proportion target is a proportion score of at "
        "least T; the gain target is that the lead beats the specialist. LeadClassifySum is the best router "
        "on validation, and the thesis’s has T 0.75 and cutoff 0.5. The oracle classifier knows each "
        f"document’s side. The share and the difference are on {report.split}. On validation a fitted "
        "cutoff is cross-fitted.",
        columns=[
            *(Column("System"), Column("Classifier"), Column("Target"), Column("T", SETTING)),
            *(Column("Cutoff", SETTING), Column("To the lead %", SHARE)),
            *(Column(split.capitalize(), SCORE, report.metric_title) for split in outputs.splits),
            Column("Less the base", GAIN),
        ],
        rows=rows,
    )


def _sweeps(report: ReportContext) -> Figure:
    swept = report.outputs.context.swept
    panels = [_sweep(report, "validation", swept["system"], swept["thresholds"], swept["scores"])]
    caption = (
        f"{report.metric_title} when the documents with a proportion score of at least T get the lead, and "
        f"the rest a model’s summary. The sweep on the {report.documents('validation')} chose the late "
        "threshold."
    )
    if report.split == "test":
        test, late = report.outputs.split("test"), report.outputs.scores("late", "test").mean
        thresholds = [step / 100 for step in range(101)]
        scores = [float(np.where(test.proportion >= t, test.lead.mean, late).mean()) for t in thresholds]
        panels.append(_sweep(report, "test", "late", thresholds, scores))
        caption += f" The one on the {report.documents('test')} is an analysis only, and chose nothing."
    source = "Thesis, Figures 4.1 and 4.2" if len(panels) > 1 else "Thesis, Figure 4.1"
    return Figure(title="Threshold sweeps", source=source, caption=caption, panels=panels)


def _sweep(report: ReportContext, split: str, name: str, x: Sequence[float], y: Sequence[float]) -> Panel:
    title = "Test: analysis only" if split == "test" else "Validation: chooses the late threshold"
    chosen = report.outputs.context.swept["threshold"]
    with plotting(f"sweep-{split}", title, "Threshold T", report.metric_title, report.mark) as plot:
        plot.line(x, y, "Routed by the true score", color=INK)
        plot.line([chosen], [np.interp(chosen, x, y)], f"T = {chosen:g}", color=INK, marker="o", ms=6, ls="")
        for alone in (name, "lead"):
            plot.level(report.system(alone), report.mean(alone, split))
    return plot.panel


def _side(report: ReportContext, name: str, mask: np.ndarray) -> Table:
    threshold = report.outputs.context.swept["threshold"]
    systems = [n for n in ("lead", report.base, "early", "late", "oracle") if n in report.outputs.systems]
    scores = {n: report.outputs.scores(n, report.split)[mask] for n in systems}
    table = Table(
        name=f"side-{name}",
        title=f"Scores on the {name} side",
        source=f"Thesis, Table {4.3 if name == 'late' else 4.4}",
        caption=f"The saved models on the {counted(int(mask.sum()), f'{report.split} document')} with a "
        f"proportion score {'below' if name == 'late' else 'of at least'} {threshold:g}.",
        columns=[Column("System"), *rouge_columns(report), OVERLAP_COLUMN],
        rows=[[report.system(n), *rouge_cells(own), own.lead_overlap()] for n, own in scores.items()],
    )
    if not report.is_comparable:
        return table
    theirs = {report.base if n == "base" else n: fmean(s) for n, s in published.SIDES[name].items()}
    return table.extended(
        [Column("Published mean", SCORE)],
        [[theirs.get(n)] for n in scores],
        "The published means are on other data with Perl ROUGE, at T 0.75, with BanditSum+BERT as the base.",
    )
