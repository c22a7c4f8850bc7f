"""LeadClassifySum, as arithmetic on stored outputs.

The stage `sweep` finds the threshold that defines early and late documents (thesis, Figure 4.1). The rest of
the module decides which classifier, at which cutoff, sends a document to the lead or to the late specialist.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import StudyContext, TrainedModel
from orchestrator.stages.jobs import artifact_key
from trainables.classifiers.routing import best_cutoff, cross_fitted_routes, to_lead, trim
from trainables.corpus.split import Split
from trainables.rouge.scores import Scores
from trainables.settings import Params
from trainables.training.outputs import Outputs

ROUTED = "lead_classify_sum"
THESIS_THRESHOLD = 0.75
THESIS_CUTOFF = 0.5
_THRESHOLDS = [step / 20 for step in range(1, 20)]


class SweepResult(TypedDict):
    system: str
    threshold: float
    thresholds: list[float]
    scores: list[float]


def sweep_result(context: StudyContext) -> SweepResult:
    """What the finished stage `sweep` recorded."""
    return context.done["sweep"].result


@dataclass(frozen=True, kw_only=True)
class Sweep(DriverStage):
    """Scores each threshold by giving the lead to the documents at or above it, and `system` to the rest."""

    name = "sweep"

    system: str

    def inputs(self, context: StudyContext) -> object:
        system = context.best_of(self.system)
        return [system, artifact_key(context.validation(system)[0]), context.objective_data().key()]

    def run(self, context: StudyContext, folder: Path) -> SweepResult:
        system, split = context.best_of(self.system), context.split("validation")
        model = context.outputs(context.validation(system)[0]).scores
        lead = context.objective_data().add_metric(context.worker, Outputs.of(split.lead)).scores
        scores = [float(np.where(split.proportion >= t, lead.mean, model.mean).mean()) for t in _THRESHOLDS]
        _, threshold = max(
            zip(scores, _THRESHOLDS, strict=True), key=lambda p: (p[0], -abs(p[1] - THESIS_THRESHOLD))
        )
        return {"system": system, "threshold": threshold, "thresholds": _THRESHOLDS, "scores": scores}


@dataclass(frozen=True)
class Router:
    """A classifier with a cutoff, and how it routes the validation documents."""

    classifier: str  # a label of `classifiers`
    cutoff: float
    routes: np.ndarray  # on validation; where the cutoff was fitted, each fold's by the others'
    gain: float  # over the late specialist alone


def classifiers(context: StudyContext) -> dict[str, TrainedModel]:
    """Every classifier that has been kept, as `<search>.<trial>`, and `<search>.retrained`."""
    found = {}
    for name in context.study.classifiers():
        if f"train/{name}" in context.done:
            found[f"{name}.retrained"] = context.kept(f"train/{name}")[0]
        found |= {f"{name}.{kept.trial}": kept for kept in context.kept(f"search/{name}")}
    return found


def choose_routers(context: StudyContext, gain: np.ndarray) -> dict[str, Router]:
    """The best router on validation, and the best of each group that the report shows, by system.

    Args:
        context: A study whose classifiers have been trained.
        gain: The lead's validation score less the late specialist's, for each document.
    """
    groups: dict[str, list[Router]] = {"thesis": [], "proportion": [], "gain": [], "retrained": []}
    for label, kept in classifiers(context).items():
        probability = context.outputs(kept.validation).probability
        routes = cross_fitted_routes(probability, gain)
        group = "retrained" if label.endswith(".retrained") else kept.params["target"]
        groups[group].append(Router(label, best_cutoff(probability, gain), routes, float(routes @ gain)))
        if kept.params.get("threshold") == THESIS_THRESHOLD:
            routes = to_lead(probability, THESIS_CUTOFF)
            groups["thesis"].append(Router(label, THESIS_CUTOFF, routes, float(routes @ gain)))
    best = {name: max(group, key=lambda router: router.gain) for name, group in groups.items() if group}
    shown = ["thesis"]
    if "proportion" in best and "gain" in best:  # the only target's best is the winner itself
        shown += ["proportion", "gain"]
    winner = max(reversed(best.values()), key=lambda router: router.gain)
    return {ROUTED: winner} | {f"{ROUTED}_{name}": best[name] for name in shown if name in best}


def routed(lead: Outputs, late: Outputs, routes: np.ndarray) -> Outputs:
    """The lead's summaries where `routes` is true, and the late specialist's elsewhere."""
    return Outputs.of(lead.scores.where(routes, late.scores), to_lead=routes)


def labels_of(split: Split, late: Scores | None, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Whether the lead is the right route, by a classifier's own ROUGE target; and its D_x as a mask."""
    if params["target"] == "gain":
        assert late is not None
        return split.lead.rouge > late.rouge, np.ones(len(split), bool)
    kept = trim(split.proportion, params["threshold"], params["removal"], params["trimming"])
    return split.proportion >= params["threshold"], kept


def classification(probability: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy at 0.5 and the majority class's, in percent; the AUC where both classes occur."""
    if not len(labels):
        return {}
    metrics = {
        "accuracy": 100 * float(np.mean((probability >= 0.5) == labels)),
        "majority": 100 * float(max(labels.mean(), 1 - labels.mean())),
    }
    if labels.any() and not labels.all():
        negatives = np.sort(probability[~labels])
        below = sum(np.searchsorted(negatives, probability[labels], end) for end in ("left", "right"))
        metrics["auc"] = float(np.mean(below) / 2 / len(negatives))
    return metrics
