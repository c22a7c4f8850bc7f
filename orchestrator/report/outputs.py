"""JOINED: A study's per-document outputs, as the statistics and the report read them.

Classifiers whose training documents were all of one class.

What `leadsum run auto` decided, as it stored it at the top of the study's folder.
"""

import functools
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from orchestrator.search.ledger import Trial
from orchestrator.stages.baselines import Baselines
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.imported import OUTPUTS
from orchestrator.stages.jobs import History, labels_of
from orchestrator.stages.routing import classifiers
from orchestrator.storage import Storage
from trainables.corpus.split import Unread
from trainables.corpus.store import Split
from trainables.formats import read_description
from trainables.rouge.scores import Scores
from trainables.training.outputs import Outputs


@dataclass(frozen=True)
class ImportedScores:
    rows: np.ndarray  # of the test split
    scores: Scores


class StudyOutputs:
    """`split` is "validation" or, once the study has been tested, "test"."""

    def __init__(self, context: StudyContext) -> None:
        self.context, self.study = context, context.study
        self.corpus = context.corpus()
        self.assembled = context.assembled
        self.systems: list[str] = list(self.assembled["seeds"])
        self.splits = ("validation", "test") if context.has(Kind.TEST) else ("validation",)
        self.baselines = Baselines.of(context)
        self.lead_k = self.assembled.get("lead_k")
        self.ensemble = self.assembled.get("ensemble")
        self.refitted = context.refitted
        self.objective = self.study.scoring
        self.split = functools.cache(self._split)
        self.of = functools.cache(self._of)

    @property
    def lead_k_differs(self) -> bool:
        """Whether the best Lead-k is another system than `lead`."""
        return self.lead_k is not None and self.lead_k != self.baselines.lead_length.sentences

    @property
    def oracle_is_exact(self) -> bool:
        is_free = self.study.length.is_auto or self.study.words
        return not is_free and not self.context.prepared["inexact_oracles"]

    @property
    def best_single(self) -> str:
        """The trained summariser with the highest validation score."""
        return max(self.study.summarizers(), key=lambda name: self.scores(name, "validation").mean.mean())

    @functools.cached_property
    def unread(self) -> Unread:
        return self.corpus.unread

    def _split(self, name: str) -> Split:
        return self.context.split(name)

    def _of(self, system: str, split: str) -> list[Outputs]:
        """For each seed; the first is the saved model's."""
        folder = self.context.manifest(Kind.TEST if split == "test" else Kind.ASSEMBLE).folder
        seeds = range(self.assembled["seeds"][system])
        return [self.context.outputs(f"{folder}/systems/{system}/{seed}.safetensors") for seed in seeds]

    def scores(self, system: str, split: str) -> Scores:
        return self.of(system, split)[0].scores

    def means(self, system: str, split: str) -> np.ndarray:
        """[seeds, documents] values of the objective. An imported system has NaN where it has no summary."""
        if system not in self.imported:
            return np.stack([outputs.scores.mean for outputs in self.of(system, split)])
        means = np.full((1, len(self.split(split))), np.nan)
        if split == "test":
            means[0, self.imported[system].rows] = self.imported[system].scores.mean
        return means

    @functools.cached_property
    def imported(self) -> dict[str, ImportedScores]:
        """Those that have a document in common with the test split."""
        found = {}
        for name in self.study.imports:
            if (done := self.context.done.get(Kind.IMPORT.named(name))) and done.result["documents"]:
                stored = self.context.outputs(f"{done.folder}/{OUTPUTS}")
                found[name] = ImportedScores(stored.arrays["rows"], stored.scores)
        return found

    def probability(self, classifier: str, split: str) -> np.ndarray:
        """Of a label of `stages.routing.classifiers`."""
        if split == "test":
            folder = self.context.manifest(Kind.TEST).folder
            return self.context.outputs(f"{folder}/classifiers/{classifier}.safetensors").probability
        return self.context.outputs(classifiers(self.context)[classifier].kept.validation).probability

    def trials(self, kind: Kind, system: str) -> list[Trial]:
        return [Trial(**trial) for trial in self.context.trained(kind, system)["trials"]]

    def trial(self, stage: str, number: int) -> Trial:
        return Trial(**self.context.done[stage].result["trials"][number])

    def history(self, system: str) -> History:
        """Of the trial that made a summariser's validation scores and, but for a refit, its saved model."""
        kind = Kind.SEARCH if self.context.saves_winner(system) else Kind.TRAIN
        return self.trial(kind.named(system), self.context.models(system)[0].trial).history

    def classifier_stage(self, classifier: str) -> Kind:
        """The kind of stage that trained it."""
        search, kept = classifiers(self.context)[classifier]
        return Kind.SEARCH if kept in self.context.kept(Kind.SEARCH, search) else Kind.TRAIN

    def classifier_history(self, classifier: str) -> History:
        search, kept = classifiers(self.context)[classifier]
        return self.trial(self.classifier_stage(classifier).named(search), kept.trial).history


def one_class_warnings(outputs: StudyOutputs) -> dict[str, str]:
    """A sentence on each such classifier, by its label."""
    warnings = {}
    for label in classifiers(outputs.context):
        labels = _training_labels(outputs, label)
        if labels.all() or not labels.any():
            right = "all" if labels.any() else "none"
            warnings[label] = (
                f"The classifier {label} saw only one class: the lead is the right route for {right} of its "
                f"training documents ({len(labels):,}). It cannot have learnt to route, whatever its "
                "accuracy."
            )
    return warnings


def _training_labels(outputs: StudyOutputs, label: str) -> np.ndarray:
    """Whether the lead is the right route, for each document that the classifier learnt from."""
    context = outputs.context
    search, kept = classifiers(context)[label]
    settings, train = outputs.study.trained()[search], outputs.split("train")
    limits = [settings.documents]
    if outputs.classifier_stage(label) is Kind.SEARCH:
        limits.append(settings.search.documents)
    rows = replace(context.data("train"), documents=min(filter(None, limits), default=None)).rows(train)
    if kept.params["target"] == "gain":
        return (train.lead.mean > _out_of_fold(outputs))[rows]
    labels, is_kept = labels_of(train.take(rows), None, kept.params)
    return labels[is_kept]


def _out_of_fold(outputs: StudyOutputs) -> np.ndarray:
    """The late specialist's score on each training document, by the model that had not seen it."""
    done, scores = outputs.context.manifest(Kind.SUMMARIZE_FOLDS), np.empty(len(outputs.split("train")))
    folds = done.result["labels"]
    for fold, name in enumerate(folds[: len(scores)]):
        scores[fold :: len(folds)] = outputs.context.outputs(f"{done.folder}/{name}.safetensors").scores.mean
    return scores


FORMAT = 1
DECISIONS = "decisions.json"


class StoredDecision(TypedDict):
    topic: str
    choice: str
    reason: str


def read_decisions(storage: Storage) -> list[StoredDecision]:
    """Empty for a study that was not planned automatically."""
    if not storage.exists(DECISIONS):
        return []
    return read_description(storage.fetch(DECISIONS), FORMAT)["decisions"]
