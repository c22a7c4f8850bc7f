"""One trial: what it is trained on and judged by, and the job that hands it to the trainer on a worker."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch

from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import DataRef, History, Job, Key, Side, artifact_key, on_side, without_none
from orchestrator.stages.routing import classification, labels_of, sweep_result
from orchestrator.storage.manifests import ArtifactRef
from search_spaces.defaults import changed_defaults
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.classifiers.base import Classifier, gain_targets, proportion_targets
from trainables.classifiers.routing import cross_fitted_routes
from trainables.context import Context
from trainables.corpus.split import Split
from trainables.errors import InputError, RunError
from trainables.length import Length
from trainables.model_folder import DESCRIPTION, WEIGHTS
from trainables.registry import ENCODERS, MODELS, REGULARIZERS, module_name
from trainables.rouge.scores import Scores
from trainables.settings import Params
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.outputs import Outputs
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers

TrialObjective = Callable[[Outputs], dict[str, float]]  # a round's metrics, of which `score` is followed


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that a trial's result depends on, besides its parameters and its seed."""

    model: str
    train: DataRef
    validation: DataRef
    side: Side | None = None  # of the validation documents that count
    shuffled: DataRef | None = None  # for pretraining
    late: ArtifactRef | None = None  # a classifier routes to this specialist's validation summaries
    out_of_fold: tuple[ArtifactRef, ...] = ()  # its summaries of each fold of train
    inputs: dict[str, ArtifactRef] = field(default_factory=dict)
    initial: ArtifactRef | None = None  # the stored model that is fine-tuned
    plugins: dict[str, str] = field(default_factory=dict)  # those that the model needs
    keep_first: bool = False  # whether another system needs its model of the first round
    length: Length | None = None  # of a summary; by default, the corpus's K sentences
    calibrates: bool = True  # whether the model fits its decoding settings to the validation documents
    changed_defaults: Params = field(default_factory=dict)  # see `search_spaces.defaults`

    def key(self) -> Key:
        return without_none(
            {
                "model": self.model,
                "train": self.train.key(),
                "validation": self.validation.key(),
                "side": self.side,
                "shuffled": self.shuffled.key() if self.shuffled else None,
                "late": artifact_key(self.late) if self.late else None,
                "out_of_fold": [artifact_key(outputs) for outputs in self.out_of_fold],
                "inputs": {role: artifact_key(model) for role, model in self.inputs.items()},
                "initial": artifact_key(self.initial) if self.initial else None,
                "plugins": self.plugins,
                "keep_first": self.keep_first,
                "auto_length": True if self.length and self.length.is_auto else None,
                "words": self.length.words if self.length else None,
                "calibrates": None if self.calibrates else False,
                "defaults": self.changed_defaults or None,
            }
        )


def full_task(context: StudyContext, name: str, space: Space) -> Task:
    """The task of a system on all of its documents, given the stages that it waits for."""
    study, system = context.study, context.study.trained()[name]
    order = study.perturbation_of(name)
    side = (name, sweep_result(context)["threshold"]) if name in ("early", "late") else None
    is_classifier = name in study.classifiers()
    return Task(
        model=system.model,
        train=replace(context.data("train", order), side=side, documents=system.documents),
        validation=context.with_metric(context.stored_data("validation", order)),
        side=side,
        shuffled=context.data("train", "random") if pretrains(study, name, space) else None,
        late=context.models("late")[0].validation if is_classifier else None,
        out_of_fold=_out_of_fold(context) if predicts_gain(space) else (),
        inputs=_inputs(context, study.inputs_of(name)),
        initial=_initial(context, space),
        plugins=_plugins_used(space, context.worker.plugins),
        keep_first=any(name in other.inputs.values() for other in study.summarizers().values()),
        length=None if is_classifier else study.length,
        calibrates=not study.cross_validation,
        changed_defaults=changed_defaults(space),
    )


def pretrains(study: Study, name: str, space: Space) -> bool:
    """Whether some trial of a system is pretrained on shuffled documents."""
    cheaper = study.trained()[name].search.fidelities().values()
    return any([*space.options("pretrain_epochs"), *(own.params.get("pretrain_epochs") for own in cheaper)])


def predicts_gain(space: Space) -> bool:
    """Whether some trial of a classifier learns the lead's gain over the late specialist."""
    return "gain" in space.options("target")


def _plugins_used(space: Space, plugins: dict[str, str]) -> dict[str, str]:
    """The plug-ins that a system's components come from. Editing any other does not retrain it."""
    named = [(MODELS, space.model)]
    named += [(ENCODERS, name) for name in space.options("encoder")]  # type: ignore[misc]
    named += [(REGULARIZERS, name) for name in space.options("regularizer")]  # type: ignore[misc]
    modules = {registry[name].__module__ for registry, name in named if name in registry.names()}
    return {name: source for name, source in plugins.items() if module_name(source) in modules}


def _initial(context: StudyContext, space: Space) -> ArtifactRef | None:
    """The stored model that a system fine-tunes, if there is one."""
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
    done = context.done["folds/summarize"]
    return tuple(done.stored(f"{label}.safetensors") for label in done.result["labels"])


def _inputs(context: StudyContext, systems: dict[str, str]) -> dict[str, ArtifactRef]:
    """For each role that another system fills, that system's best model and the one of its first round."""
    kept = {role: context.models(system)[0] for role, system in systems.items()}
    best = {f"{role}/best": model.model for role, model in kept.items()}
    return best | {f"{role}/early": model.first_model for role, model in kept.items()}


@dataclass(frozen=True, kw_only=True)
class TrainingJob(Job):
    """Trains a trial, or goes on from its last checkpoint."""

    task: Task
    params: Params
    seed: int

    def work(self, workers: Workers) -> Iterator[History]:
        folder = self.context.fetch(self.location)
        for history in self.trainer(workers).rounds():
            if not np.isfinite([history[-1]["score"], history[-1]["loss"]]).all():
                raise RunError(f"The loss is {history[-1]['loss']} at step {history[-1]['step']}.")
            is_last = history[-1]["step"] == history[-1]["steps"]
            if is_last and workers.rank == 0 and not self.context.storage.is_local:
                shutil.rmtree(folder / "checkpoints", ignore_errors=True)  # only the node's copy
            yield history

    def trainer(self, workers: Workers) -> Trainer:
        """Build the model, its batches and its objective on this worker."""
        task, worker = self.task, self.context
        corpus, whole = task.train.corpus(worker), task.train.whole(worker)
        validation = task.validation.load(worker)
        rows = task.train.rows(whole)
        inputs = {role: worker.fetch(stored.location) for role, stored in task.inputs.items()}
        reading = (corpus.sentences, corpus.max_sentences, corpus.tokenizer)
        folder = worker.storage.path(self.location)
        torch.manual_seed(self.seed)
        params = worker.with_local_files(self.params)
        context = Context(
            *reading,
            worker.cache,
            whole.take(rows),
            inputs,
            length=task.length or Length(corpus.sentences),
            revisions=worker.hub_commits,
            workers=workers.count,
            initial=worker.fetch(task.initial.location) if task.initial else None,
            resumed=next((path.parent for path in folder.glob(f"rounds/*/model/{DESCRIPTION}")), None),
        )
        model = MODELS[task.model](params, context)
        if context.initial:
            model.load_state_dict(safetensors.torch.load_file(context.initial / WEIGHTS))
        config = Training.from_params(params)
        return Trainer(
            model=model,
            name=task.model,
            config=config,
            batches=self._batches(model, config, whole, rows),
            validation=validation,
            objective=self._objective(model, validation),
            add_metric=lambda outputs: task.validation.add_metric(worker, outputs),
            folder=folder,
            workers=workers,
            plugins=task.plugins,
            keep_first=task.keep_first,
            calibrates=task.calibrates,
            time_limit=self.time_limit,
            publish=lambda: worker.publish(self.location),
        )

    def _batches(self, model: Any, config: Training, whole: Split, rows: np.ndarray) -> Batches:
        targets = None
        if isinstance(model, Classifier):
            targets = self._targets(model.config, whole, rows)
            rows, targets = rows[targets[:, 1] > 0], targets[targets[:, 1] > 0]
        shuffled = self.task.shuffled.whole(self.context).take(rows) if self.task.shuffled else None
        return Batches(
            whole.take(rows), config.batch_size, self.seed, targets, shuffled, config.pretrain_epochs
        )

    def _targets(self, config: Classifier.Config, whole: Split, rows: np.ndarray) -> np.ndarray:
        if config.target == "proportion":
            return proportion_targets(whole.proportion[rows], config)
        late, folds = np.empty(len(whole)), len(self.task.out_of_fold)
        for fold, stored in enumerate(self.task.out_of_fold[: len(whole)]):
            late[fold::folds] = self._scores(stored).mean
        return gain_targets((whole.lead.mean - late)[rows])

    def _objective(self, model: Any, validation: Split) -> TrialObjective:
        lead = self.task.validation.add_metric(self.context, Outputs.of(validation.lead)).scores
        if self.task.late is None:
            return _summary_objective(validation, lead, self.task.side)
        return _routing_objective(validation, lead, self._scores(self.task.late), vars(model.config))

    def _scores(self, stored: ArtifactRef) -> Scores:
        return Outputs.from_bytes(self.context.read(stored.location)).scores


def _summary_objective(validation: Split, lead: Scores, side: Side | None) -> TrialObjective:
    """A specialist summarises every document, but is chosen on those of its side."""
    judged = on_side(validation.proportion, side)
    return lambda outputs: _metrics(outputs.scores[judged], lead[judged])


def _routing_objective(validation: Split, lead: Scores, late: Scores, params: Params) -> TrialObjective:
    """The score of what the classifier routes. Accuracy would only reward removing the hard cases."""

    def objective(outputs: Outputs) -> dict[str, float]:
        routes = cross_fitted_routes(outputs.probability, lead.mean - late.mean)
        metrics = _metrics(lead.where(routes, late), lead)
        labels, _ = labels_of(validation, late, params)
        return metrics | {"to_lead": 100 * float(routes.mean())} | classification(outputs.probability, labels)

    return objective


def _metrics(scores: Scores, lead: Scores) -> dict[str, float]:
    summary = scores.summary()
    del summary["documents"]
    score = summary.pop("mean")
    return {"score": score, "gain": score - float(lead.mean.mean()), **summary}
