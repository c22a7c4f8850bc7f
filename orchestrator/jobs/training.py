"""One trial: a model, its data and its objective, handed to the training loop."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.jobs.base import History, Job
from orchestrator.jobs.objectives import Objective, rouge_objective, routing_objective
from orchestrator.jobs.task import Task
from trainables.classifiers.base import Classifier, gain_targets, proportion_targets
from trainables.context import Context
from trainables.corpus.store import Split
from trainables.errors import RunError
from trainables.model_folder import DESCRIPTION, WEIGHTS
from trainables.registry import MODELS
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
            auto_length=task.auto_length,
            words=task.words,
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

    def _objective(self, model: Any, validation: Split) -> Objective:
        if self.task.late is None:
            return rouge_objective(validation, self.task.side)
        return routing_objective(validation, self._scores(self.task.late), vars(model.config))

    def _scores(self, stored: ArtifactRef) -> Scores:
        return Outputs.from_bytes(self.context.read(stored.location)).scores
