"""`sweep`: the threshold that defines early and late documents (thesis, Figure 4.1)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.keys import artifact_key, data_key
from orchestrator.stages.kinds import Kind
from orchestrator.stages.records import SweepResult
from orchestrator.stages.search import THESIS_THRESHOLD
from trainables.corpus.store import Split
from trainables.rouge.scores import Scores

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
