"""What a system is trained on and judged by, given the stages before it."""

from dataclasses import replace
from typing import Any

from orchestrator.jobs.site import Stored
from orchestrator.jobs.training import Task
from orchestrator.references import plugins_used
from orchestrator.workspace import Workspace
from search_spaces.schema import Study
from search_spaces.spaces import Space


def full_task(workspace: Workspace, name: str, space: Space) -> Task:
    study, system = workspace.study, workspace.study.trained()[name]
    order = getattr(system, "perturbation", "original")
    side = (name, workspace.result("sweep")["threshold"]) if name in ("early", "late") else None
    is_classifier = name in study.classifiers()
    return Task(
        model=system.model,
        train=replace(workspace.data("train", order), side=side, documents=system.documents),
        validation=workspace.data("validation", order),
        side=side,
        shuffled=workspace.data("train", "random") if pretrains(study, name, space) else None,
        late=workspace.models("late")[0].validation if is_classifier else None,
        out_of_fold=_out_of_fold(workspace) if predicts_gain(space) else (),
        inputs=_inputs(workspace, getattr(system, "inputs", {})),
        plugins=plugins_used(space, workspace.site.plugins),
        keep_first=any(name in other.inputs.values() for other in study.summarizers().values()),
    )


def pretrains(study: Study, name: str, space: Space) -> bool:
    return any(
        [*space.options("pretrain_epochs"), study.trained()[name].search.params.get("pretrain_epochs")]
    )


def predicts_gain(space: Space) -> bool:
    return "gain" in space.options("target")


def by_revision(workspace: Workspace, settings: Any) -> Any:
    """Settings with each file and pretrained model that they name replaced by its revision."""
    if isinstance(settings, dict):
        return {name: by_revision(workspace, value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [by_revision(workspace, value) for value in settings]
    return workspace.site.revisions.get(settings, settings)


def _out_of_fold(workspace: Workspace) -> tuple[Stored, ...]:
    done = workspace.done["folds/summarize"]
    return tuple(done.stored(f"{label}.safetensors") for label in done.result["labels"])


def _inputs(workspace: Workspace, systems: dict[str, str]) -> dict[str, Stored]:
    kept = {role: workspace.models(system)[0] for role, system in systems.items()}
    best = {f"{role}/best": model.model for role, model in kept.items()}
    return best | {f"{role}/early": model.first_model for role, model in kept.items()}
