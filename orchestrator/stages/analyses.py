"""The stages that run models over train and validation: out of fold, under perturbations, and as rankers."""

from dataclasses import dataclass, replace

import numpy as np

from orchestrator.evaluation.ranking import ranking_table
from orchestrator.stages.base import Result
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel
from orchestrator.stages.inference import InferenceStage, Request
from orchestrator.stages.routing import classification, classifiers, labels_of
from search_spaces.schema import Ranking
from trainables.corpus.perturbations import PERTURBATIONS

_RANKING_PASSES = 6  # ranking a document of each split costs about as much as summarising this many
_FITTED_DOCUMENTS = 2000


class SummarizeFolds(InferenceStage):
    """The late specialist's summary of each training document, by the model that has not seen it."""

    name = "folds/summarize"

    def cost(self, costs: CostModel) -> Cost:
        return costs.inference("late", costs.sizes.train)

    def requests(self, context: StudyContext) -> dict[str, Request]:
        models, train = context.kept("folds/train"), context.data("train")
        return {
            str(fold): Request("late", kept.model, replace(train, fold=(fold, len(models)), held_out=True))
            for fold, kept in enumerate(models)
        }


@dataclass(frozen=True, kw_only=True)
class Perturbations(InferenceStage):
    """A system's validation ROUGE under each perturbation: a row of the thesis's Table 3.1."""

    system: str

    @property
    def name(self) -> str:
        return f"perturbations/{self.system}"

    def cost(self, costs: CostModel) -> Cost:
        return costs.inference(self.system, len(PERTURBATIONS) * costs.sizes.validation * costs.study.seeds)

    def requests(self, context: StudyContext) -> dict[str, Request]:
        data = {name: context.data("validation", name) for name in PERTURBATIONS}
        if context.study.perturbation_of(self.system) != "original":  # then it is chosen by these outputs
            data["original"] = context.objective_data()
        return {
            f"{name}/{seed}": Request(self.system, kept.model, data[name])
            for name in PERTURBATIONS
            for seed, kept in enumerate(context.models(self.system))
        }

    def conclude(self, context: StudyContext, folder: str) -> Result:
        def mean(name: str) -> float:
            seeds = range(len(context.models(self.system)))
            return float(
                np.mean([context.outputs(f"{folder}/{name}/{s}.safetensors").scores.rouge for s in seeds])
            )

        return {"scores": {name: mean(name) for name in PERTURBATIONS}}


@dataclass(frozen=True, kw_only=True)
class RankSummaries(InferenceStage):
    """How well a system ranks whole summaries: on validation for Table 1, and on train for Figure 3's gap."""

    system: str
    settings: Ranking

    @property
    def name(self) -> str:
        return f"ranking/{self.system}"

    def cost(self, costs: CostModel) -> Cost:
        documents = min(self.settings.documents, costs.sizes.validation)
        return costs.inference(self.system, _RANKING_PASSES * documents)

    def requests(self, context: StudyContext) -> dict[str, Request]:
        model, most = context.models(self.system)[0].model, self.settings.documents
        documents = {
            "validation": most,
            "train": min(most, context.study.systems[self.system].documents or most),
        }
        data = {split: replace(context.data(split), documents=count) for split, count in documents.items()}
        return {
            split: Request(self.system, model, data[split], self.settings.pool, context.study.seed)
            for split in data
        }

    def conclude(self, context: StudyContext, folder: str) -> Result:
        return {
            split: ranking_table(context.outputs(f"{folder}/{split}.safetensors").arrays["ranks"])
            for split in ("validation", "train")
        }


class ClassifierFit(InferenceStage):
    """Table 4.1's training accuracy, on documents that each classifier was trained on."""

    name = "classifier_fit"

    def requests(self, context: StudyContext) -> dict[str, Request]:
        requests = {}
        for label, kept in classifiers(context).items():
            settings = context.study.trained()[kept.system]
            documents = min(filter(None, (_FITTED_DOCUMENTS, settings.documents, settings.search.documents)))
            if kept.params["target"] == "proportion":
                data = replace(context.data("train"), documents=documents)
                requests[label] = Request(kept.system, kept.model, data)
        return requests

    def conclude(self, context: StudyContext, folder: str) -> Result:
        metrics, known = {}, classifiers(context)
        for label, request in self.requests(context).items():
            labels, kept = labels_of(request.data.load(context.worker), None, known[label].params)
            probability = context.outputs(f"{folder}/{label}.safetensors").probability
            metrics[label] = classification(probability[kept], labels[kept])
        return {"train": metrics}
