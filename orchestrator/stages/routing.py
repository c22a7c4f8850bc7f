"""JOINED:
LeadClassifySum as arithmetic on stored outputs: which classifier, at which cutoff, sends what where.

`sweep`: the threshold that defines early and late documents (thesis, Figure 4.1).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import Kind, StudyContext, SweepResult, TrainedModel
from orchestrator.stages.keys import artifact_key, data_key
from orchestrator.stages.search import THESIS_THRESHOLD
from trainables.classifiers.routing import best_cutoff, cross_fitted_routes, to_lead
from trainables.corpus.store import Split
from trainables.rouge.scores import Scores
from trainables.training.outputs import Outputs

ROUTED = "lead_classify_sum"
THESIS_CUTOFF = 0.5


class RouterCandidate(NamedTuple):
    search: str
    kept: TrainedModel


@dataclass(frozen=True)
class Router:
    classifier: str  # a label of `classifiers`
    cutoff: float
    routes: np.ndarray  # on validation; where the cutoff was fitted, each fold's by the others'
    gain: float  # over the late specialist alone


def classifiers(context: StudyContext) -> dict[str, RouterCandidate]:
    """Every classifier that has been kept, as `<search>.<trial>`, and `<search>.retrained`."""
    found = {}
    for name in context.study.classifiers():
        if context.has(Kind.TRAIN, name):
            found[f"{name}.retrained"] = RouterCandidate(name, context.kept(Kind.TRAIN, name)[0])
        found |= {
            f"{name}.{kept.trial}": RouterCandidate(name, kept) for kept in context.kept(Kind.SEARCH, name)
        }
    return found


def choose_routers(context: StudyContext, gain: np.ndarray) -> dict[str, Router]:
    """By system. `gain` is the lead's validation score less the late specialist's, for each document."""
    groups: dict[str, list[Router]] = {"thesis": [], "proportion": [], "gain": [], "retrained": []}
    for label, (_, kept) in classifiers(context).items():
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
    return Outputs.of(lead.scores.where(routes, late.scores), to_lead=routes)


THRESHOLDS = [step / 20 for step in range(1, 20)]


def sweep(split: Split, model: Scores) -> list[float]:
    """For each T, the score of giving the lead to the documents at or above it, and `model` to the rest."""
    return [float(np.where(split.proportion >= t, split.lead.mean, model.mean).mean()) for t in THRESHOLDS]


@dataclass(frozen=True, kw_only=True)
class Sweep(DriverStage):
    kind = Kind.SWEEP

    system: str

    def inputs(self, context: StudyContext) -> object:
        system = context.best_of(self.system)
        return [system, artifact_key(context.validation(system)[0]), data_key(context.data("validation"))]

    def run(self, context: StudyContext, folder: Path) -> SweepResult:
        system = context.best_of(self.system)
        scores = sweep(context.split("validation"), context.outputs(context.validation(system)[0]).scores)
        _, threshold = max(
            zip(scores, THRESHOLDS, strict=True), key=lambda p: (p[0], -abs(p[1] - THESIS_THRESHOLD))
        )
        return {"system": system, "threshold": threshold, "thresholds": THRESHOLDS, "scores": scores}
