"""How the saved models were trained: their curves (thesis, Figure 3.3) and their settings."""

from collections.abc import Iterator

from orchestrator.jobs.base import History
from orchestrator.report.blocks import Block, Column, Figure, Panel, Table
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from orchestrator.stages.kinds import Kind
from orchestrator.tracking.wording import shown


def blocks(report: ReportContext) -> Iterator[Block]:
    study = report.outputs.study
    caption = (
        "Each saved model on validation while it trained. The point with the highest mean ROUGE is the one "
        f"that was saved. {report.system('lead').title} scores {report.mean('lead', 'validation'):.2f}."
    )
    if any(system.perturbation != "original" for system in study.systems.values()):
        caption += " A system trained on a perturbation is validated on that perturbation."
    yield Figure(
        title="Training curves",
        source="Thesis, Figure 3.3",
        caption=caption,
        panels=[
            _curves(report, "score", "Mean ROUGE"),
            _curves(report, "lead_overlap", "Lead overlap, %"),
        ],
    )
    yield Table(
        name="settings",
        title="Settings of the saved models",
        caption="Every setting that has an effect, defaults included.",
        columns=[Column("System"), Column("Name"), Column("Settings")],
        rows=[
            [report.system(name), name, shown({k: v for k, v in params.items() if v is not None})]
            for name, entry in report.results["systems"].items()
            if (params := dict(sorted(entry["params"].items())))
        ],
        folded=True,
    )


def history_of(report: ReportContext, name: str) -> History:
    """Of the trial that made a system's saved model."""
    context = report.outputs.context
    trials = report.outputs.trials(Kind.SEARCH if context.saves_winner(name) else Kind.TRAIN, name)
    return trials[context.models(name)[0].trial].history


def _curves(report: ReportContext, metric: str, label: str) -> Panel:
    name, title = f"training-{metric.replace('_', '-')}", f"{label.removesuffix(', %')}, validation"
    with plotting(name, title, "Share of the training, %", label, report.mark) as plot:
        for system in report.outputs.study.systems:
            history = history_of(report, system)
            x, y = [100 * f["step"] / f["steps"] for f in history], [f[metric] for f in history]
            plot.curve(report.system(system), x, y, marker="o")
        plot.axes.set_xlim(0, 103)
    return plot.panel
