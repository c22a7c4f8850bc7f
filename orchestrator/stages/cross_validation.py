"""Cross-validation, for a corpus whose validation split is too small to choose by.

`merge` pools train and validation, and deals the pool into folds. `cross_validate/<system>` trains a system
without each fold in turn, and has it summarise that fold. From then on the pool is the study's validation
split, and those summaries are the system's outputs on it, so `assemble` and the report work as they always
do. The same trials on fewer documents give the learning curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from orchestrator.search.ledger import Trial
from orchestrator.stages.base import Result, StageRun
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import CostModel, TrialCost
from orchestrator.stages.refit import Merge
from orchestrator.stages.search import Retrain, RetrainRun
from orchestrator.stages.training import Task
from search_spaces.schema import CrossValidation
from trainables.corpus.duplicates import joined
from trainables.corpus.store import Corpus
from trainables.errors import InputError, counted
from trainables.rouge.scores import padded
from trainables.settings import Params
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs

FEWEST_DOCUMENTS = 20  # in the pool, for its scores to tell anything


def pooled_groups(corpus: Corpus) -> np.ndarray:
    """For train and then validation, a label that a document shares with its group and with its copies."""
    splits = corpus.split("train"), corpus.split("validation")
    labels = rows = np.arange(sum(map(len, splits)))
    copies = [split.groups if split.copies is None else split.copies for split in splits]
    for values in ([split.groups for split in splits], copies):
        _, first, inverse = np.unique(np.concatenate(values), return_index=True, return_inverse=True)
        labels = joined(labels, rows, first[inverse])
    return labels


def deal_folds(groups: np.ndarray, count: int, trainable: int) -> np.ndarray:
    """The fold of each document. Each group goes whole to the smallest fold so far, the largest first.

    Args:
        groups: A label for each document.
        count: Of folds.
        trainable: How many of the first documents may be trained on. Every fold gets some of these.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if (found := int((first < trainable).sum())) < count:
        raise InputError(
            f"cross_validation.folds is {count}, but the documents to train on form only "
            f"{counted(found, 'group')}. Copies of a document stay in one fold, as do documents that share "
            "a value of --group-field."
        )
    folds, filled = np.empty(len(sizes), np.int64), np.zeros(count, np.int64)
    for group in np.lexsort((-sizes, first >= trainable)):
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return folds[group_of]


@dataclass(frozen=True, kw_only=True)
class MergeIntoFolds(Merge):
    """Also records each document's fold. The validation documents are trained on only with `refit`."""

    folds: int

    def inputs(self, context: StudyContext) -> object:
        return [super().inputs(context), self.folds, context.study.refit]

    def run(self, context: StudyContext, folder: Path) -> Result:
        groups = pooled_groups(context.corpus())
        trainable = len(groups) if context.study.refit else context.prepared["documents"]["train"]
        folds = deal_folds(groups, self.folds, trainable)
        return {**super().run(context, folder), "folds": folds.tolist(), "trainable": trainable}


class CurvePoint(TypedDict):
    documents: int  # that a fold's model was trained on, on average
    outputs: str  # the name of the file with the out-of-fold summaries


@dataclass(frozen=True, kw_only=True)
class CrossValidate(Retrain):
    """A trial for each fold, and then as many for each point of the learning curve, if there is time.

    A trial validates once, at its end, and fits no decoder, so its fold has no part in the model it scores.
    """

    settings: CrossValidation

    @property
    def name(self) -> str:
        return f"cross_validate/{self.system}"

    @property
    def min_trials(self) -> int:
        return self.settings.folds

    def inputs(self, context: StudyContext) -> object:
        return [super().inputs(context), context.done["merge"].result, self.settings.shares]

    def params(self, sampled: Params) -> Params:
        return super().params(sampled) | {"validations": 1}

    def trial_cost(self, costs: CostModel) -> TrialCost:
        held_out = max((costs.sizes.train + costs.sizes.validation) // self.settings.folds, 1)
        return replace(costs, sizes=replace(costs.sizes, validation=held_out)).trial(self.system)

    def task(self, context: StudyContext, number: int) -> Task:
        task, merged = super().task(context, number), context.done["merge"].result
        point, fold = divmod(number, self.settings.folds)
        inside = np.array(merged["folds"]) == fold
        others = np.flatnonzero(~inside[: merged["trainable"]]).tolist()
        most = min(len(others), task.train.documents or len(others))
        documents = max(round(self.settings.shares[point] * most), 1)
        return replace(
            task,
            train=replace(context.merged(), subset=tuple(others), documents=documents),
            validation=replace(context.objective_data(), subset=tuple(np.flatnonzero(inside).tolist())),
        )

    def open(self, context: StudyContext, folder: str) -> StageRun:
        self.reopen_shortened(context, folder)
        return _CrossValidationRun(self, context, folder)


class _CrossValidationRun(RetrainRun):
    stage: CrossValidate

    def close(self) -> Result:  # type: ignore[override]
        """A point of the curve is left out if the time limit dropped or shortened any of its trials."""
        result, count, curve = super().close(), self.stage.settings.folds, []
        for start in range(0, len(self.trials) - count + 1, count):
            trials = self.trials[start : start + count]
            if not start or not any(trial.is_shortened for trial in trials):
                curve.append(self._join(trials, f"{start // count}.safetensors"))
        for trial in self.trials:
            self.context.storage.delete(f"{self._location(trial)}/rounds/1/model")
        return {**result, "curve": curve}

    def _join(self, trials: Sequence[Trial], name: str) -> CurvePoint:
        """Write the summaries of these trials' folds as one file, in the order of the pool."""
        context = self.context
        parts = [context.outputs(f"{self._location(t)}/rounds/1/{VALIDATION_OUTPUTS}") for t in trials]
        tasks = [self.stage.task(context, trial.number) for trial in trials]
        order = np.argsort([row for task in tasks for row in task.validation.subset or ()])
        rows = {key: [row for part in parts for row in part.arrays[key]] for key in parts[0].arrays}
        longest = max(map(len, rows["picks"]))
        rows["picks"] = [padded(picks, longest) for picks in rows["picks"]]
        outputs = Outputs({key: np.stack(own)[order] for key, own in rows.items()}, parts[0].objective)
        context.storage.write(f"{self._folder}/{name}", outputs.to_bytes())
        documents = sum(task.train.documents or 0 for task in tasks) / len(tasks)
        return CurvePoint(documents=round(documents), outputs=name)
