"""How the saved models were trained: their curves (thesis, Figure 3.3) and their settings."""

from collections.abc import Iterator

from orchestrator.report.blocks import Block, Column, Figure, Panel, Table
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting
from orchestrator.tracking.wording import shown
from trainables.model_folder import ENSEMBLE


def blocks(report: ReportContext) -> Iterator[Block]:
    study = report.outputs.study
    caption = (
        f"Each saved model on validation while it trained. The point with the highest {report.metric} is the "
        f"one that was saved. {report.system('lead').title} scores {report.mean('lead', 'validation'):.2f}."
    )
    if any(system.perturbation != "original" for system in study.systems.values()):
        caption += " A system trained on a perturbation is validated on that perturbation."
    if report.outputs.refitted:
        caption += " The refit has no documents left to validate on, so the curves are from before it."
    yield Figure(
        title="Training curves",
        source="Thesis, Figure 3.3",
        caption=caption,
        panels=[
            _curves(report, "score", report.metric_title),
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
            and not (report.outputs.ensemble and name == ENSEMBLE)
        ],
        folded=True,
    )


def _curves(report: ReportContext, metric: str, label: str) -> Panel:
    name, title = f"training-{metric.replace('_', '-')}", f"{label.removesuffix(', %')}, validation"
    with plotting(name, title, "Share of the training, %", label, report.mark) as plot:
        for system in report.outputs.study.systems:
            history = report.outputs.history(system)
            x, y = [100 * f["step"] / history[-1]["steps"] for f in history], [f[metric] for f in history]
            plot.curve(report.system(system), x, y, marker="o")
        plot.axes.set_xlim(0, 103)
    return plot.panel
