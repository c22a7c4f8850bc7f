"""JOINED: One trial: a model, its data and its objective, handed to the training loop.

What a system is trained on and judged by, given the stages before it.

The trials of a stage while they run: their ledger, and the models worth keeping.

What the stages that train have in common: how their trials are proposed, seeded and kept.
"""

import shutil
import time
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
import safetensors.torch
import torch

from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import StageRun, WorkerStage
from orchestrator.stages.context import KeptTrial, Kind, StudyContext, TrialsResult
from orchestrator.stages.jobs import (
    History,
    Job,
    JobResult,
    Task,
    TrialObjective,
    rouge_objective,
    routing_objective,
)
from orchestrator.storage.manifests import ArtifactRef, Manifest
from search_spaces.defaults import changed_defaults, defaults_of
from search_spaces.schema import Resources, Study
from search_spaces.spaces import Space, complete
from trainables.classifiers.base import Classifier, gain_targets, proportion_targets
from trainables.context import Context
from trainables.corpus.store import Split
from trainables.errors import InputError, RunError
from trainables.length import Length
from trainables.model_folder import DESCRIPTION, WEIGHTS
from trainables.plugins import module_name
from trainables.registry import ENCODERS, MODELS, REGULARIZERS
from trainables.rouge.scores import Scores
from trainables.settings import Params
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.outputs import Outputs
from trainables.training.schedule import TimeLimit
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers


@dataclass(frozen=True, kw_only=True)
class TrainingJob(Job):
    task: Task
    params: Params
    seed: int
    time_limit: TimeLimit | None = None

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
        task, worker = self.task, self.context
        corpus, whole, validation = (
            task.train.corpus(worker),
            task.train.whole(worker),
            task.validation.load(worker),
        )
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
            folder=folder,
            workers=workers,
            plugins=task.plugins,
            keep_first=task.keep_first,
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
        if self.task.late is None:
            return rouge_objective(validation, self.task.side)
        return routing_objective(validation, self._scores(self.task.late), vars(model.config))

    def _scores(self, stored: ArtifactRef) -> Scores:
        return Outputs.from_bytes(self.context.read(stored.location)).scores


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
        length=None if is_classifier else study.length,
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


class TrialRun(StageRun):
    trials: list[Trial]

    def __init__(self, stage: "TrialStage", context: StudyContext, folder: str) -> None:
        self._stage, self._context, self._folder = stage, context, folder
        self._ledger = Ledger(context.storage, folder)
        self.trials = self._ledger.read()
        self._proposer = stage.proposer(context, self.trials)
        self._resumable = [trial for trial in self.trials if trial.state == "running"]
        self._running: set[int] = set()
        stored = {int(name.split("/")[0]) for name in self._names_in(f"{folder}/trials")}
        self._kept = stage.to_keep([t for t in self.trials if t.has_model and t.number in stored])
        self._to_repeat = stage.shortened(self._kept)
        self._count = max(stage.count, len(self.trials) + len(self._to_repeat))

    @property
    def share_done(self) -> float:
        return sum(trial.share_done for trial in self.trials) / self._count

    @property
    def finished(self) -> bool:
        return len(self.trials) >= self._count and not self._running and not self._resumable

    @property
    def is_optional(self) -> bool:
        sound = sum(trial.state != "failed" for trial in self.trials)
        return not self._resumable and sound >= self._stage.fewest_trials

    def cut_short(self) -> None:
        if not self._running:
            self._count = len(self.trials)

    def wanted(self) -> Resources | None:
        return self._context.study.resources_of(self._stage.system) if self._startable() else None

    def ready(self) -> list[Resources]:
        return [self._context.study.resources_of(self._stage.system)] * self._startable()

    def _startable(self) -> int:
        left = len(self._resumable) + self._stage.proposable(self.trials, self._count)
        if self._stage.parallel is None:
            return left
        return min(left, self._stage.parallel - len(self._running))

    def start(self) -> Job:
        stage, context = self._stage, self._context
        trial = self._resumable.pop(0) if self._resumable else self._propose()
        self._running.add(trial.number)
        return TrainingJob(
            context=context.worker,
            stage=stage.name,
            number=trial.number,
            location=self._location(trial),
            resources=context.study.resources_of(stage.system),
            task=stage.task(context, trial.number),
            params=stage.params(context, trial.sampled),
            seed=trial.seed,
        )

    def observe(self, number: int, history: History) -> bool:
        self.trials[number].history = history
        return not self._proposer.should_stop(self.trials[number])

    def end(self, number: int, result: JobResult) -> None:
        trial = self.trials[number]
        trial.error, trial.trace = result.error, result.trace
        if result.error:
            self._stage.on_failure(trial)
            trial.state = "failed"
        else:
            trial.state = "complete" if trial.share_done == 1 else "pruned"
        trial.ended = time.time()
        self._ledger.append(trial)
        self._proposer.tell(trial)
        self._running.remove(number)
        rivals = sorted([*self._kept, trial], key=lambda rival: rival.number)
        self._kept = self._stage.to_keep([rival for rival in rivals if rival.has_model])
        for rival in rivals:
            self._tidy(rival)

    def close(self) -> TrialsResult:
        if not self._kept:
            self._context.storage.delete(self._folder)  # so that the next run tries again
            raise RunError(f"Every trial of {self._stage.name} failed. The first: {self.trials[0].error}")
        left = {name.split("/")[0] for name in self._names_in(f"{self._folder}/trials")}
        for number in left:  # an earlier driver may have died before it tidied up
            self._tidy(self.trials[int(number)])
        result = TrialsResult(
            system=self._stage.system,
            space=self._stage.space.describe(),
            trials=[trial.record() for trial in self.trials],
            kept=[self._entry(trial) for trial in self._kept],
        )
        is_cut = len(self.trials) < self._stage.count or self._stage.shortened(self._kept)
        if is_cut and (seconds := self._context.study.seconds):
            result["time"] = seconds
        return self._stage.amend(result)

    def _propose(self) -> Trial:
        stage, context, number = self._stage, self._context, len(self.trials)
        sampled = self._proposer.ask(number, self._to_repeat.pop().sampled if self._to_repeat else None)
        seed, params = stage.seed(context, sampled, self.trials), stage.params(context, sampled)
        self.trials.append(
            Trial(number=number, sampled=sampled, params=params, seed=seed, started=time.time())
        )
        self._ledger.append(self.trials[-1])
        return self.trials[-1]

    def _entry(self, trial: Trial) -> KeptTrial:
        params = complete(self._stage.space.model, trial.params)[0]
        return KeptTrial(
            trial=trial.number,
            round=trial.best_round,
            score=trial.score,
            sampled=trial.sampled,
            params=params,
        )

    def _tidy(self, trial: Trial) -> None:
        """An ended trial needs no checkpoint, and a beaten one no model."""
        storage, location = self._context.storage, self._location(trial)
        if trial not in self._kept:
            storage.delete(location)
            return
        storage.delete(f"{location}/checkpoints")
        wanted = {trial.best_round}
        if self._stage.task(self._context, trial.number).keep_first:
            wanted.add(1)
        for number in {int(name.split("/")[0]) for name in self._names_in(f"{location}/rounds")} - wanted:
            storage.delete(f"{location}/rounds/{number}")

    def _names_in(self, folder: str) -> list[str]:
        return [name.removeprefix(f"{folder}/") for name in self._context.storage.list(folder)]

    def _location(self, trial: Trial) -> str:
        return f"{self._folder}/trials/{trial.number}"


class Proposer(Protocol):
    def ask(self, number: int, again: Params | None = None) -> Params: ...
    def should_stop(self, trial: Trial) -> bool: ...
    def tell(self, trial: Trial) -> None: ...


@dataclass(frozen=True, kw_only=True)
class TrialStage(WorkerStage):
    version: ClassVar[int] = 3
    # Models of version 2 know words that only two documents share; those of 1 may also repeat a sentence.
    accepted_versions: ClassVar[tuple[int, ...]] = (2, 1)

    system: str
    space: Space
    count: int
    parallel: int | None = None

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.system,)

    @property
    def planned_trials(self) -> int:
        return self.count

    def resolved_settings(self, context: StudyContext) -> Params:
        return {"model": self.space.model, "seed": context.study.seed, "params": resolved_space(self.space)}

    @abstractmethod
    def task(self, context: StudyContext, number: int) -> Task: ...

    @abstractmethod
    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer: ...

    @abstractmethod
    def seed(self, context: StudyContext, sampled: Params, earlier: list[Trial]) -> int: ...

    @abstractmethod
    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """Of the trials that have a model. One that is left out must never be wanted again."""

    def params(self, context: StudyContext, sampled: Params) -> Params:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]))

    @property
    def fewest_trials(self) -> int:
        """That it needs, however short the time."""
        return self.count

    def shortened(self, kept: list[Trial]) -> list[Trial]:
        """Those of the kept trials that should be trained again in full, once there is time."""
        return [trial for trial in kept if trial.is_shortened]

    def proposable(self, trials: list[Trial], count: int) -> int:
        """How many new trials are worth starting now, after these, if there are to be `count`."""
        return max(0, count - len(trials))

    def on_failure(self, trial: Trial) -> None:
        """Raise to stop the study. The trial then stays open, and the next run takes it up."""

    def amend(self, result: TrialsResult) -> TrialsResult:
        """A chance to add to the manifest's result."""
        return result

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """What a time limit has cut short is taken up again by a run that has more time."""
        result: TrialsResult = manifest.result
        if "time" in result:
            return context.study.seconds is not None and context.study.seconds <= result["time"]
        return len(result["trials"]) >= self.count

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return TrialRun(self, context, folder)
