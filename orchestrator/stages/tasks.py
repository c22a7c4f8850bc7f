"""What a system is trained on and judged by, given the stages before it."""

from dataclasses import replace
from typing import Any

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.jobs.task import Task
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from search_spaces.defaults import changed_defaults, defaults_of
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.errors import InputError
from trainables.plugins import module_name
from trainables.registry import ENCODERS, MODELS, REGULARIZERS
from trainables.settings import Params


def full_task(context: StudyContext, name: str, space: Space) -> Task:
    study, system = context.study, context.study.trained()[name]
    order = study.perturbation_of(name)
    side = (name, context.swept["threshold"]) if name in ("early", "late") else None
    is_classifier = name in study.classifiers()
    return Task(
        model=system.model,
        train=replace(context.data("train", order), side=side, documents=system.documents),
        validation=context.data("validation", order),
        side=side,
        shuffled=context.data("train", "random") if pretrains(study, name, space) else None,
        late=context.models("late")[0].validation if is_classifier else None,
        out_of_fold=_out_of_fold(context) if predicts_gain(space) else (),
        inputs=_inputs(context, study.inputs_of(name)),
        initial=_initial(context, space),
        plugins=plugins_used(space, context.worker.plugins),
        keep_first=any(name in other.inputs.values() for other in study.summarizers().values()),
        auto_length=study.has_auto_length and not is_classifier,
        words=None if is_classifier else study.words,
        changed_defaults=changed_defaults(space),
    )


def resolved_space(space: Space) -> Params:
    """Each parameter's value or distribution, whether the study gives it or leaves it at its default."""
    return {default.name: default.value for default in defaults_of(space)} | space.describe()


def plugins_used(space: Space, plugins: dict[str, str]) -> dict[str, str]:
    """Those that a system's components come from: editing any other leaves it as it is."""
    named = [(MODELS, space.model)]
    named += [(ENCODERS, name) for name in space.options("encoder")]  # type: ignore[misc]
    named += [(REGULARIZERS, name) for name in space.options("regularizer")]  # type: ignore[misc]
    modules = {registry[name].__module__ for registry, name in named if name in registry.names()}
    return {name: source for name, source in plugins.items() if module_name(source) in modules}


def pretrains(study: Study, name: str, space: Space) -> bool:
    return any(
        [*space.options("pretrain_epochs"), study.trained()[name].search.params.get("pretrain_epochs")]
    )


def predicts_gain(space: Space) -> bool:
    return "gain" in space.options("target")


def by_revision(context: StudyContext, settings: Any) -> Any:
    """Settings with each file and pretrained model that they name replaced by its revision."""
    if isinstance(settings, dict):
        return {name: by_revision(context, value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [by_revision(context, value) for value in settings]
    return context.worker.revisions.get(settings, settings)


def _initial(context: StudyContext, space: Space) -> ArtifactRef | None:
    stored = space.initial
    if stored is None:
        return None
    tokenizer = context.prepared["tokenizer"]
    if stored.tokenizer != tokenizer and (stored.folder / "assets/vocabulary").is_dir():
        raise InputError(
            f"init_from knows its words by the {stored.tokenizer} tokenizer, but this corpus has the "
            f"{tokenizer} one. Name a model of the corpus's language, "
            f"or set data.tokenizer: {stored.tokenizer}."
        )
    return ArtifactRef(context.worker.copies[str(stored.folder)], stored.digest)


def _out_of_fold(context: StudyContext) -> tuple[ArtifactRef, ...]:
    done = context.manifest(Kind.SUMMARIZE_FOLDS)
    return tuple(done.stored(f"{label}.safetensors") for label in done.result["labels"])


def _inputs(context: StudyContext, systems: dict[str, str]) -> dict[str, ArtifactRef]:
    kept = {role: context.models(system)[0] for role, system in systems.items()}
    best = {f"{role}/best": model.model for role, model in kept.items()}
    return best | {f"{role}/early": model.first_model for role, model in kept.items()}
