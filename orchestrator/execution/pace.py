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

_PRIOR_SECONDS = 5.0  # the weight of the estimates against what has been measured


class Pace:
    """It reads the rounds of this run's trials and of earlier runs', from the study's progress."""

    def __init__(self, plan: StudyPlan, sizes: Sizes, progress: Progress) -> None:
        self._progress, self._study = progress, plan.study
        self._stages = {stage.name: stage for stage in plan.stages if isinstance(stage, TrialStage)}
        self._costs = {name: trial_cost(stage, plan.study, sizes) for name, stage in self._stages.items()}
        self._predict = estimated_predicting(plan, sizes)
        self.update()

    def update(self) -> None:
        """Set `overall`, the time taken over the time estimated, and keep each trial's own such factors."""
        self._factors: dict[str, list[tuple[float, float]]] = {system: [] for system in self._predict}
        spent = expected = _PRIOR_SECONDS
        for name, stage in self._stages.items():
            cost, workers = self._costs[name], self._study.resources_of(stage.system).workers
            for trial in self._measured(name):
                last, rounds = trial.history[-1], len(trial.history)
                training = cost.training * last["step"] / last.get("planned_steps", last["steps"])
                seconds = workers * sum(metrics["seconds"] for metrics in trial.history)
                trained = workers * sum(metrics["train_seconds"] for metrics in trial.history)
                self._factors[stage.system].append(
                    (trained / training, (seconds - trained) / (rounds * cost.validation))
                )
                spent, expected = spent + seconds, expected + training + rounds * cost.validation
        self.overall = spent / expected
        self._trials = {name: self._corrected(name) for name in self._stages}

    def trial(self, stage: str) -> TrialCost:
        return self._trials[stage]

    def _corrected(self, stage: str) -> TrialCost:
        cost, (training, validation) = self._costs[stage], self._of(self._stages[stage].system)
        return replace(cost, training=training * cost.training, validation=validation * cost.validation)

    def predicting(self) -> dict[str, float]:
        """The seconds that each system takes over a document."""
        seconds = {system: self._of(system)[1] * own for system, own in self._predict.items()}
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

    def _of(self, system: str) -> tuple[float, float]:
        """The factors of its training and of its validation. Until it has run, both are the overall one."""
        training, validation = zip(*self._factors[system] or [(self.overall, self.overall)], strict=True)
        return statistics.median(training), statistics.median(validation)

    def _measured(self, stage: str) -> list[Trial]:
        return [trial for trial in self._progress.stages[stage].trials if trial.history]
