"""Models run over train and validation: out of fold, under perturbations, and ranking whole summaries."""

from dataclasses import dataclass, replace

import numpy as np

from orchestrator.jobs.applying import Application
from orchestrator.jobs.objectives import classification, labels_of
from orchestrator.jobs.ranking import ranking_table
from orchestrator.stages.applying import ApplyingStage, Order
from orchestrator.stages.base import Result
from orchestrator.stages.routing import classifiers
from orchestrator.workspace import Workspace
from search_spaces.schema import Ranking
from trainables.corpus.perturbations import PERTURBATIONS

_FITTED_DOCUMENTS = 2000


class SummarizeFolds(ApplyingStage):
    def orders(self, workspace: Workspace) -> dict[str, Order]:
        models, train = workspace.kept("folds/train"), workspace.data("train")
        folds = [replace(train, fold=(fold, len(models)), held_out=True) for fold in range(len(models))]
        return {
            str(fold): Order("late", Application(model=kept.model, data=folds[fold]))
            for fold, kept in enumerate(models)
        }


@dataclass(frozen=True, kw_only=True)
class Perturbations(ApplyingStage):
    """A row of the thesis's Table 3.1."""

    system: str

    def orders(self, workspace: Workspace) -> dict[str, Order]:
        return {
            f"{name}/{seed}": Order(
                self.system, Application(model=kept.model, data=workspace.data("validation", name))
            )
            for name in PERTURBATIONS
            for seed, kept in enumerate(workspace.models(self.system))
        }

    def conclude(self, workspace: Workspace, folder: str) -> Result:
        def mean(name: str) -> float:
            seeds = range(len(workspace.models(self.system)))
            return float(
                np.mean([workspace.outputs(f"{folder}/{name}/{s}.safetensors").scores.mean for s in seeds])
            )

        return {"scores": {name: mean(name) for name in PERTURBATIONS}}


@dataclass(frozen=True, kw_only=True)
class RankSummaries(ApplyingStage):
    """On validation for Table 1, and on train too for Figure 3's gap."""

    system: str
    settings: Ranking

    def orders(self, workspace: Workspace) -> dict[str, Order]:
        def application(split: str) -> Application:
            cap = workspace.study.systems[self.system].documents if split == "train" else None
            data = replace(
                workspace.data(split), documents=min(self.settings.documents, cap or self.settings.documents)
            )
            model = workspace.models(self.system)[0].model
            return Application(model=model, data=data, pool=self.settings.pool, seed=workspace.study.seed)

        return {split: Order(self.system, application(split)) for split in ("validation", "train")}

    def conclude(self, workspace: Workspace, folder: str) -> Result:
        outputs = {
            split: workspace.outputs(f"{folder}/{split}.safetensors") for split in ("validation", "train")
        }
        return {split: ranking_table(found.arrays["ranks"]) for split, found in outputs.items()}


class ClassifierFit(ApplyingStage):
    """Table 4.1's training accuracy, on documents that each classifier was trained on."""

    def orders(self, workspace: Workspace) -> dict[str, Order]:
        orders = {}
        for label, (name, kept) in classifiers(workspace).items():
            settings = workspace.study.trained()[name]
            documents = min(filter(None, (_FITTED_DOCUMENTS, settings.documents, settings.search.documents)))
            if kept.params["target"] == "proportion":
                data = replace(workspace.data("train"), documents=documents)
                orders[label] = Order(name, Application(model=kept.model, data=data))
        return orders

    def conclude(self, workspace: Workspace, folder: str) -> Result:
        figures, known = {}, classifiers(workspace)
        for label, (_, application) in self.orders(workspace).items():
            labels, kept = labels_of(application.data.load(workspace.site), None, known[label].kept.params)
            probability = workspace.outputs(f"{folder}/{label}.safetensors").probability
            figures[label] = classification(probability[kept], labels[kept])
        return {"train": figures}
