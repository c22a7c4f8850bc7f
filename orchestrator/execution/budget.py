"""A run's time, shared out: whether another trial may start, and when each job has to end.

The stages that follow training are provided for first. Then come the trials that the study cannot do without,
all shortened alike if they do not fit. What is left goes to further trials, the same share of each search.
"""

import math
import time
from collections.abc import Callable

from orchestrator.execution.pace import Pace
from orchestrator.execution.workload import Workload
from orchestrator.jobs.base import Job
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import CLOSING, closing_seconds
from orchestrator.stages.base import Stage
from orchestrator.stages.kinds import Kind
from orchestrator.stages.trials import TrialStage
from orchestrator.tracking.progress import Progress
from trainables.training.schedule import TimeLimit

_STAGE_SECONDS = 1  # to open and close a stage, and to hand its first job to a worker
_REFIT_SHARE = 0.45  # of the time: refitting an ensemble may repeat every trial
_REFIT_VALIDATION_STEPS = 10


class TimeBudget:
    """It plans afresh whenever a job could start, so an error in one estimate is made good by the next.

    Args:
        plan: The study.
        sizes: Of its corpus.
        progress: Which tells how far each stage is.
        deadline: When the run has to have ended, in seconds since the epoch.
        slots: Gives the number of workers that can run at once.
    """

    def __init__(
        self, plan: StudyPlan, sizes: Sizes, progress: Progress, deadline: float, slots: Callable[[], int]
    ) -> None:
        self._plan, self._sizes, self._progress = plan, sizes, progress
        self._deadline, self._slots, self._pace = deadline, slots, Pace(plan, sizes, progress)
        self._stages = {stage.name: stage for stage in plan.stages}
        self._trained = [stage for stage in plan.stages if isinstance(stage, TrialStage)]
        self._workload = Workload(plan, sizes, progress, self._pace)
        self._longest_refit = _REFIT_SHARE * (deadline - time.time())

    def limit_of_next(self, name: str, is_optional: bool, waiting: int) -> TimeLimit | None:
        """For the next of a stage's `waiting` jobs. None if it is optional, and there is no time for it."""
        self._pace.update()
        stage, now = self._stages[name], time.time()
        if not isinstance(stage, TrialStage):
            return self._limit_of_other(stage, waiting)
        closing, cost = self._closing(stage), self._pace.trial(name)
        stages_left = sum(state.done is None for state in self._progress.stages.values())
        left = self._deadline - now - closing - self._refitting() - _STAGE_SECONDS * stages_left
        seconds = self._workload.allowance(stage, is_optional, now, left, self._slots())
        if seconds is None:
            return None
        step_seconds = cost.training / cost.steps
        return TimeLimit(now + seconds, cost.validation / step_seconds, self._deadline, closing, step_seconds)

    def begin(self, job: Job) -> None:
        stage = self._stages[job.stage]
        if isinstance(stage, TrialStage) and job.time_limit:
            self._workload.begin(stage, job.number, time.time(), job.time_limit.deadline)

    def end(self, job: Job) -> None:
        self._workload.end(job.stage, job.number)

    def _closing(self, asking: Stage) -> float:
        """The seconds of the stages that follow training; for one of those, of the ones that follow it."""
        trials = dict.fromkeys(self._plan.study.trained(), 0)
        for stage in self._trained:
            begun = len(self._progress.stages[stage.name].trials)
            trials[stage.system] += begun + 1 if stage is asking else max(begun, stage.fewest_trials)
        seconds = closing_seconds(
            self._plan, self._sizes, self._slots(), self._pace.predicting(), trials, self._pace.overall
        )
        later = CLOSING[CLOSING.index(asking.kind) + 1 :] if asking.kind in CLOSING else CLOSING
        return sum(seconds.get(kind, 0) for kind in later)

    def _refitting(self) -> float:
        if not self._plan.study.refit:
            return 0
        if self._plan.study.ensemble:
            return self._longest_refit
        return min(self._longest_refit, max(self._pace.trial(stage.name).whole for stage in self._trained))

    def _limit_of_other(self, stage: Stage, waiting: int) -> TimeLimit:
        """The choice of an ensemble can stop early, and a refit can be shortened. Others ignore it."""
        now = time.time()
        left = self._deadline - now - self._closing(stage)
        if stage.kind is Kind.ENSEMBLE:
            left -= self._refitting()
        waves = math.ceil(waiting / self._slots())
        return TimeLimit(now + left / waves, _REFIT_VALIDATION_STEPS)
