"""How the saved models were trained: their curves (thesis, Figure 3.3) and their settings."""

from collections.abc import Iterator

from orchestrator.jobs.base import History
from orchestrator.progress.wording import shown
from orchestrator.report.blocks import Block, Column, Figure, Panel, Table
from orchestrator.report.drawing import plotting
from orchestrator.report.material import Material


def blocks(material: Material) -> Iterator[Block]:
    study = material.evidence.study
    is_perturbed = any(system.perturbation != "original" for system in study.systems.values())
    yield Figure(
        title="Training curves",
        source="Thesis, Figure 3.3",
        caption="Each saved model on validation while it trained. The point with the highest mean ROUGE is "
        f"the one that was saved. The lead scores {material.mean('lead', 'validation'):.2f}."
        + " A system trained on a perturbation is validated on that perturbation."
        * is_perturbed,
        panels=[
            _curves(material, "score", "Mean ROUGE"),
            _curves(material, "lead_overlap", "Lead overlap, %"),
        ],
    )
    yield Table(
        name="settings",
        title="Settings of the saved models",
        caption="Every setting that has an effect, defaults included.",
        columns=[Column("System"), Column("Name"), Column("Settings")],
        rows=[
            [material.system(name), name, shown({k: v for k, v in params.items() if v is not None})]
            for name, entry in material.results["systems"].items()
            if (params := dict(sorted(entry["params"].items())))
        ],
        folded=True,
    )


def history_of(material: Material, name: str) -> History:
    """Of the trial that made a system's saved model."""
    workspace = material.evidence.workspace
    is_retrained = f"train/{name}" in workspace.done and not workspace.result(f"train/{name}")["with_winner"]
    trials = material.evidence.trials(f"train/{name}" if is_retrained else f"search/{name}")
    return trials[workspace.models(name)[0].trial].history


def _curves(material: Material, figure: str, label: str) -> Panel:
    name, title = f"training-{figure.replace('_', '-')}", f"{label.removesuffix(', %')}, validation"
    with plotting(name, title, "Share of the training, %", label, material.mark) as plot:
        for system in material.evidence.study.systems:
            history = history_of(material, system)
            x, y = [100 * f["step"] / f["steps"] for f in history], [f[figure] for f in history]
            plot.curve(material.system(system), x, y, marker="o")
        plot.axes.set_xlim(0, 103)
    return plot.panel
