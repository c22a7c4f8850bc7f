"""What a study's stages have stored, read by system and by split.

Results, the report and `compare` are arithmetic on these arrays. None of them runs a model or a metric.
"""

import functools
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np
import safetensors.numpy

from orchestrator.stages.assemble import assemble_result
from orchestrator.stages.baselines import Baselines
from orchestrator.stages.context import StudyContext
from orchestrator.stages.imported import OUTPUTS
from orchestrator.stages.jobs import History
from orchestrator.stages.routing import classifiers
from orchestrator.storage import Storage
from orchestrator.storage.results import ModelLabelled
from trainables.corpus.document import MODEL_LABELLED, UNREAD_BY_TEACHER
from trainables.formats import digest, read_description
from trainables.metrics import Metric
from trainables.registry import stored_plugins
from trainables.rouge.scores import Scores
from trainables.training.outputs import Outputs

DECISIONS, FORMAT = "decisions.json", 1  # what `leadsum run auto` decided, and that file's format


class ImportedScores(NamedTuple):
    """Of another system's summaries of some test documents."""

    rows: np.ndarray  # of the test split
    scores: Scores


class StoredDecision(TypedDict):
    topic: str
    choice: str
    reason: str


class StudyOutputs:
    """The stored outputs of a study that has been assembled.

    A `split` is "validation" or, once the study has been tested, "test".

    Attributes:
        systems: Those that the study made, in the order in which they are shown. `imported` has the others.
        objective: The weighting of ROUGE that the models were trained on.
        objective_metric: The plug-in's metric that the study maximised instead, if any.
        metrics: The digest of each plug-in's metric that the systems were scored by, by its name.
    """

    def __init__(self, context: StudyContext) -> None:
        self.context, self.study = context, context.study
        self.corpus = context.corpus()
        self.assembled = assemble_result(context)
        self.systems: list[str] = list(self.assembled["seeds"])
        self.splits = ("validation", "test") if "test" in context.done else ("validation",)
        self.baselines = Baselines.of(context)
        self.lead_k = self.assembled.get("lead_k")
        self.ensemble = self.assembled.get("ensemble")
        self.refitted = context.refitted
        self.objective, self.objective_metric = self.study.scoring, self.study.objective.metric
        self.metrics: dict[str, str] = {
            name.removeprefix("metrics/"): context.done[name].result["digest"]
            for name in sorted(context.done)
            if name.startswith("metrics/")
        }
        self.split = functools.cache(context.split)
        self.of = functools.cache(self._read_outputs)
        self._values = functools.cache(self._read_values)

    @property
    def lead_k_differs(self) -> bool:
        """Whether the best Lead-k is another system than `lead`."""
        return self.lead_k is not None and self.lead_k != self.baselines.lead_length.sentences

    @property
    def best_single(self) -> str:
        """The trained summariser with the highest validation score."""
        return max(self.study.summarizers(), key=lambda name: self.scores(name, "validation").mean.mean())

    @functools.cached_property
    def imported(self) -> dict[str, ImportedScores]:
        """The imported systems that have a document in common with the test split."""
        found = {}
        for name in self.study.imports:
            if (done := self.context.done.get(f"import/{name}")) and done.result["documents"]:
                stored = self.context.outputs(f"{done.folder}/{OUTPUTS}")
                rows, scores = stored.arrays["rows"], stored.scores
                if metric := self.objective_metric:
                    scores = replace(scores, metric=self.metric_values(metric, name, "test")[0, rows])
                found[name] = ImportedScores(rows, scores)
        return found

    @functools.cached_property
    def model_labelled(self) -> ModelLabelled | None:
        """Which of the references a teacher wrote, if any."""
        found = {name: list(self.split(name).with_field(MODEL_LABELLED)) for name in ("train", *self.splits)}
        fields = {digest(d.sentences): d.fields for documents in found.values() for d in documents}.values()
        if not fields:
            return None
        return ModelLabelled(
            teachers=sorted({own[MODEL_LABELLED] for own in fields}),
            documents={name: len(documents) for name, documents in found.items()},
            shortened=sum(UNREAD_BY_TEACHER in own for own in fields),
        )

    def scores(self, system: str, split: str) -> Scores:
        """Of the system's saved model."""
        return self.of(system, split)[0].scores

    def picks(self, system: str, split: str) -> np.ndarray:
        """[documents, K] the sentences that the saved model picked, padded with -1."""
        return self.of(system, split)[0].arrays["picks"]

    def means(self, system: str, split: str) -> np.ndarray:
        """[seeds, documents] values of the objective. An imported system has NaN where it has no summary."""
        if system not in self.imported:
            return np.stack([outputs.scores.mean for outputs in self.of(system, split)])
        means = np.full((1, len(self.split(split))), np.nan)
        if split == "test":
            means[0, self.imported[system].rows] = self.imported[system].scores.mean
        return means

    def metric_values(self, name: str, system: str, split: str) -> np.ndarray:
        """The same as `means`, for the plug-in's metric of this name."""
        return self._values(name, split).get(system, np.full((1, len(self.split(split))), np.nan))

    def load_metric(self, name: str) -> Metric:
        """The metric, from the study's copy of its plug-in, which the user must trust as a model's."""
        folder = self.context.storage.fetch(self.context.done[f"metrics/{name}"].folder)
        ((file, source),) = stored_plugins(folder).items()
        return Metric(name, file, source)

    def probability(self, classifier: str, split: str) -> np.ndarray:
        """What a classifier, named by its label in `classifiers`, gives each document."""
        if split == "test":
            folder = self.context.done["test"].folder
            return self.context.outputs(f"{folder}/classifiers/{classifier}.safetensors").probability
        return self.context.outputs(classifiers(self.context)[classifier].validation).probability

    def history(self, name: str) -> History:
        """Of the trial that made a summariser's validation scores and, but for a refit, its saved model."""
        saved = self.context.models(name)[0]
        return self.context.trials(saved.stage)[saved.trial].history

    def classifier_history(self, label: str) -> History:
        kept = classifiers(self.context)[label]
        return self.context.trials(kept.stage)[kept.trial].history

    def _read_outputs(self, system: str, split: str) -> list[Outputs]:
        """For each seed. The first is the saved model's."""
        folder = self.context.done["test" if split == "test" else "assemble"].folder
        seeds = range(self.assembled["seeds"][system])
        found = [self.context.outputs(f"{folder}/systems/{system}/{seed}.safetensors") for seed in seeds]
        if self.objective_metric:
            values = self.metric_values(self.objective_metric, system, split)
            return [own.with_metric(row) for own, row in zip(found, values, strict=True)]
        return found

    def _read_values(self, name: str, split: str) -> dict[str, np.ndarray]:
        folder = self.context.done[f"metrics/{name}"].folder
        return safetensors.numpy.load(self.context.storage.read(f"{folder}/{split}.safetensors"))


def read_decisions(storage: Storage) -> list[StoredDecision]:
    """What `leadsum run auto` decided. It is empty for a study that was not planned automatically."""
    if not storage.exists(DECISIONS):
        return []
    return read_description(storage.fetch(DECISIONS), FORMAT)["decisions"]
