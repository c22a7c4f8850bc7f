"""Models run over train and validation: out of fold, under perturbations, and ranking whole summaries."""

from dataclasses import dataclass, replace

import numpy as np

from orchestrator.evaluation.ranking import ranking_table
from orchestrator.stages.base import InferenceStage, Request, Result
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.jobs import InferenceSpec, classification, labels_of
from orchestrator.stages.routing import classifiers
from search_spaces.schema import Ranking
from trainables.corpus.perturbations import PERTURBATIONS

_FITTED_DOCUMENTS = 2000


class SummarizeFolds(InferenceStage):
    """The late specialist's summary of each training document, by the model that has not seen it."""

    kind = Kind.SUMMARIZE_FOLDS

    def requests(self, context: StudyContext) -> dict[str, Request]:
        models, train = context.kept(Kind.TRAIN_FOLDS), context.data("train")
        folds = [replace(train, fold=(fold, len(models)), held_out=True) for fold in range(len(models))]
        return {
            str(fold): Request("late", InferenceSpec(model=kept.model, data=folds[fold]))
            for fold, kept in enumerate(models)
        }


@dataclass(frozen=True, kw_only=True)
class Perturbations(InferenceStage):
    """A row of the thesis's Table 3.1."""

    kind = Kind.PERTURBATIONS

    system: str

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.system,)

    def requests(self, context: StudyContext) -> dict[str, Request]:
        return {
            f"{name}/{seed}": Request(
                self.system, InferenceSpec(model=kept.model, data=context.data("validation", name))
            )
            for name in PERTURBATIONS
            for seed, kept in enumerate(context.models(self.system))
        }

    def conclude(self, context: StudyContext, folder: str) -> Result:
        def mean(name: str) -> float:
            seeds = range(len(context.models(self.system)))
            return float(
                np.mean([context.outputs(f"{folder}/{name}/{s}.safetensors").scores.mean for s in seeds])
            )

        return {"scores": {name: mean(name) for name in PERTURBATIONS}}


@dataclass(frozen=True, kw_only=True)
class RankSummaries(InferenceStage):
    """On validation for Table 1, and on train too for Figure 3's gap."""

    kind = Kind.RANKING

    system: str
    settings: Ranking

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.system,)

    def requests(self, context: StudyContext) -> dict[str, Request]:
        def spec(split: str) -> InferenceSpec:
            cap = context.study.systems[self.system].documents if split == "train" else None
            data = replace(
                context.data(split), documents=min(self.settings.documents, cap or self.settings.documents)
            )
            model = context.models(self.system)[0].model
            return InferenceSpec(model=model, data=data, pool=self.settings.pool, seed=context.study.seed)

        return {split: Request(self.system, spec(split)) for split in ("validation", "train")}

    def conclude(self, context: StudyContext, folder: str) -> Result:
        outputs = {
            split: context.outputs(f"{folder}/{split}.safetensors") for split in ("validation", "train")
        }
        return {split: ranking_table(found.arrays["ranks"]) for split, found in outputs.items()}


class ClassifierFit(InferenceStage):
    """Table 4.1's training accuracy, on documents that each classifier was trained on."""

    kind = Kind.CLASSIFIER_FIT

    def requests(self, context: StudyContext) -> dict[str, Request]:
        requests = {}
        for label, (name, kept) in classifiers(context).items():
            settings = context.study.trained()[name]
            documents = min(filter(None, (_FITTED_DOCUMENTS, settings.documents, settings.search.documents)))
            if kept.params["target"] == "proportion":
                data = replace(context.data("train"), documents=documents)
                requests[label] = Request(name, InferenceSpec(model=kept.model, data=data))
        return requests

    def conclude(self, context: StudyContext, folder: str) -> Result:
        metrics, known = {}, classifiers(context)
        for label, (_, spec) in self.requests(context).items():
            labels, kept = labels_of(spec.data.load(context.worker), None, known[label].kept.params)
            probability = context.outputs(f"{folder}/{label}.safetensors").probability
            metrics[label] = classification(probability[kept], labels[kept])
        return {"train": metrics}
