"""A run's time, shared out: whether another trial may start, and when each job has to end.

The stages that follow training are provided for first. Then come the trials that the study cannot do without,
all shortened alike if they do not fit. What is left goes to further trials, the same share of each search.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.execution.pace import Pace
from orchestrator.jobs.base import Job
from orchestrator.planning.costs import estimate
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import CLOSING, Load, closing_seconds, span, start_seconds
from orchestrator.stages.base import Stage
from orchestrator.stages.kinds import Kind
from orchestrator.stages.trials import TrialStage
from orchestrator.tracking.progress import Progress
from trainables.training.schedule import TimeLimit

_SHORTEST_TRIAL = 0.5  # of its length. A trial that the search can do without is not begun for less.
_REFIT_VALIDATION_STEPS = 10
_MOST_STRETCH = 1e6
_HALVINGS = 30


@dataclass(frozen=True)
class _Begun:
    expected: float  # when it will end
    deadline: float

    def seconds_left(self) -> float:
        """A job that is late may take all that it was given."""
        now = time.time()
        return max((self.expected if now < self.expected else self.deadline) - now, 0)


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
        self._estimates = {s.name: estimate(s, plan.study, plan.spaces, sizes).seconds for s in plan.stages}
        self._begun: dict[tuple[str, int], _Begun] = {}
        self._half = (deadline - time.time()) / 2

    def limit_of_next(self, name: str, is_optional: bool, waiting: int) -> TimeLimit | None:
        """For the next of a stage's `waiting` jobs. None if it is optional, and there is no time for it."""
        self._pace.update()
        stage, now = self._stages[name], time.time()
        if not isinstance(stage, TrialStage):
            return self._limit_of_other(stage, waiting)
        closing, cost = self._closing(stage), self._pace.trial(name)
        seconds = self._allowance(stage, is_optional, self._deadline - now - closing - self._refitting())
        if seconds is None:
            return None
        step_seconds = cost.training / cost.steps
        return TimeLimit(now + seconds, cost.validation / step_seconds, self._deadline, closing, step_seconds)

    def begin(self, job: Job) -> None:
        stage = self._stages[job.stage]
        if isinstance(stage, TrialStage) and job.time_limit:
            deadline = job.time_limit.deadline
            expected = min(time.time() + self._load(stage, 1).each, deadline)
            self._begun[job.stage, job.number] = _Begun(expected, deadline)

    def end(self, job: Job) -> None:
        self._begun.pop((job.stage, job.number), None)

    def _allowance(self, stage: TrialStage, is_optional: bool, left: float) -> float | None:
        """The seconds for a stage's next trial, when all the training has to end in `left`."""
        training = [other for other in self._plan.stages if other.kind not in CLOSING]
        # A search whose trials are too long for the time that is left has no claim on it.
        claimants = [other for other in training if _SHORTEST_TRIAL * self._load(other, 1).each <= left]

        def fits(stretch: float = 1, breadth: float = 0, own: float = 1) -> bool:
            loads = {other.name: self._load(other, stretch) for other in training}
            loads |= {other.name: self._load(other, stretch, breadth) for other in claimants}
            loads[stage.name] = replace(loads[stage.name], jobs=max(loads[stage.name].jobs, own))
            return span(self._plan.stages, loads, self._slots()) <= left

        stretch = _largest(lambda stretch: fits(stretch=stretch), _MOST_STRETCH)
        if not is_optional:
            return self._load(stage, stretch).each
        breadth = _largest(lambda breadth: fits(breadth=breadth, own=0), 1)
        if (
            self._load(stage, 1, breadth).jobs < _SHORTEST_TRIAL and breadth < 1
        ):  # the search has had its share
            return None
        if stretch >= 1:
            return self._load(stage, stretch).each
        part = _largest(lambda own: fits(own=own), 1)  # it must not shorten the others
        return part * self._load(stage, 1).each if part >= _SHORTEST_TRIAL else None

    def _load(self, stage: Stage, stretch: float, breadth: float = 0) -> Load:
        """With each trial's training `stretch` times as long, and this share of the optional trials."""
        state = self._progress.stages[stage.name]
        if state.done:
            return Load()
        if not isinstance(stage, TrialStage):
            return Load(
                jobs=1, each=self._pace.overall * self._estimates[stage.name] * (1 - state.share_done)
            )
        cost, workers = self._pace.trial(stage.name), self._plan.study.resources_of(stage.system).workers
        wanted = stage.fewest_trials + breadth * (stage.count - stage.fewest_trials)
        begun = sum(trial.state != "running" for trial in state.trials)
        running = [job.seconds_left() for (name, _), job in self._begun.items() if name == stage.name]
        each = (cost.fixed + stretch * (cost.whole - cost.fixed)) / workers + start_seconds(workers)
        return Load(running, max(wanted - begun - len(running), 0), each, workers)

    def _closing(self, asking: Stage, after: Kind | None = None) -> float:
        """The seconds of the stages that follow training, or of those among them that follow `after`."""
        trials = dict.fromkeys(self._plan.study.trained(), 0)
        for name, stage in self._stages.items():
            if isinstance(stage, TrialStage):
                begun = len(self._progress.stages[name].trials) + (stage is asking)
                trials[stage.system] += max(begun, stage.fewest_trials)
        seconds = closing_seconds(
            self._plan, self._sizes, self._slots(), self._pace.predicting(), trials, self._pace.overall
        )
        later = CLOSING[CLOSING.index(after) + 1 :] if after else CLOSING
        return sum(seconds.get(kind, 0) for kind in later)

    def _refitting(self) -> float:
        """An ensemble's members may be all the trials, which is half of the time. Else it is one trial."""
        if Kind.REFIT not in self._stages:
            return 0
        if self._plan.study.ensemble:
            return 0.9 * self._half
        trained = (name for name, stage in self._stages.items() if isinstance(stage, TrialStage))
        return min(self._half, max(self._pace.trial(name).whole for name in trained))

    def _limit_of_other(self, stage: Stage, waiting: int) -> TimeLimit:
        """The choice of an ensemble can stop early, and a refit can be shortened. Others ignore it."""
        now, after = time.time(), stage.kind if stage.kind in CLOSING else None
        left = self._deadline - now - self._closing(stage, after)
        if stage.kind is Kind.ENSEMBLE:
            left -= self._refitting()
        waves = math.ceil(waiting / self._slots())
        return TimeLimit(now + left / waves, validation_steps=_REFIT_VALIDATION_STEPS)


def _largest(holds: Callable[[float], bool], most: float) -> float:
    """The largest number up to `most` for which this holds, if it does for all below that. At worst 0."""
    if holds(most):
        return most
    low, high = 0.0, most
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
