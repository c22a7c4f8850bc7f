"""A study's per-document outputs, as the statistics and the report read them."""

import functools
from dataclasses import dataclass

import numpy as np

from orchestrator.jobs.base import History
from orchestrator.search.ledger import Trial
from orchestrator.stages.baselines import Baselines
from orchestrator.stages.context import StudyContext
from orchestrator.stages.imported import OUTPUTS
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import classifiers
from trainables.corpus.store import Split
from trainables.corpus.unread import Unread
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
        is_free = self.study.has_auto_length or self.study.words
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
