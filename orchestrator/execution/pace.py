"""How long things take on these workers: the plan's estimates, corrected by the trials that have run."""

import statistics
from dataclasses import replace

from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import estimated_predicting
from orchestrator.planning.trial_costs import TrialCost, trial_cost
from orchestrator.search.ledger import Trial
from orchestrator.stages.trials import TrialStage
from orchestrator.tracking.progress import Progress

_PRIOR_SECONDS = 5  # the weight of the estimates against what has been measured


class Pace:
    """It reads the rounds of this run's trials and of earlier runs', from the study's progress."""

    def __init__(self, plan: StudyPlan, sizes: Sizes, progress: Progress) -> None:
        self._progress, self._study = progress, plan.study
        self._stages = {stage.name: stage for stage in plan.stages if isinstance(stage, TrialStage)}
        self._costs = {name: trial_cost(stage, plan.study, sizes) for name, stage in self._stages.items()}
        self._predict = estimated_predicting(plan, sizes)
        self.update()

    def update(self) -> None:
        """Set `overall`, the time taken over the time estimated; and the same for each system."""
        spent, expected = dict.fromkeys(self._predict, 0.0), dict.fromkeys(self._predict, 0.0)
        for name, stage in self._stages.items():
            cost, workers = self._costs[name], self._study.resources_of(stage.system).workers
            for trial in self._measured(name):
                last = trial.history[-1]
                share = last["step"] / last.get("planned_steps", last["steps"])
                spent[stage.system] += workers * sum(metrics["seconds"] for metrics in trial.history)
                expected[stage.system] += share * cost.training + len(trial.history) * cost.validation
        self.overall = (sum(spent.values()) + _PRIOR_SECONDS) / (sum(expected.values()) + _PRIOR_SECONDS)
        self._of = {
            system: (spent[system] + _PRIOR_SECONDS * self.overall) / (expected[system] + _PRIOR_SECONDS)
            for system in spent
        }

    def trial(self, stage: str) -> TrialCost:
        cost, factor = self._costs[stage], self._of[self._stages[stage].system]
        return replace(cost, training=factor * cost.training, validation=factor * cost.validation)

    def predicting(self) -> dict[str, float]:
        """The seconds that each system takes over a document."""
        seconds = {system: self._of[system] * own for system, own in self._predict.items()}
        for name, stage in self._stages.items():
            rounds = [trial.history[-1] for trial in self._measured(name)]
            timed = [metrics["predict_seconds"] for metrics in rounds if "predict_seconds" in metrics]
            # A frozen encoder has cached its validation documents, but has yet to read those of the test.
            if timed and True not in stage.space.options("frozen"):
                workers = self._study.resources_of(stage.system).workers
                seconds[stage.system] = (
                    workers * statistics.mean(timed) / self._costs[name].validation_documents
                )
        return seconds

    def _measured(self, stage: str) -> list[Trial]:
        return [trial for trial in self._progress.stages[stage].trials if trial.history]
