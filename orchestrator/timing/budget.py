"""A run's time, shared out: whether another trial may start, and when each job has to end.

The stages that follow training are provided for first. Then come the trials that the study cannot do without,
all shortened alike if they do not fit. What is left goes to further trials, the same share of each search.
The rungs of successive halving get a third of their system's time, unless more is to spare.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.stages.base import Stage, StageRun
from orchestrator.stages.costs import CostModel, Projection, TrialCost
from orchestrator.stages.jobs import Job
from orchestrator.stages.trials import TrialStage
from orchestrator.timing.estimates import (
    Load,
    MeasuredCosts,
    StageProgress,
    makespan,
    measure_contention,
    reserved_seconds,
    start_seconds,
)
from trainables.settings import Params
from trainables.training.schedule import TimeLimit

_STAGE_SECONDS = 1  # to open and close a stage, and to hand its first job to a worker
_REFIT_SHARE = 0.45  # of the time: refitting an ensemble may repeat every trial
_REFIT_VALIDATION_STEPS = 10
_SHORTEST_TRIAL = 0.5  # of the share that its search's other trials got; no optional one is begun for less
_SCREENING_RATIO = 0.5  # the time of a system's rungs, over that of its full trials
_MAX_SCALE = 1e6
_BISECTIONS = 30


class TimeBudget:
    """It plans afresh whenever a job could start, so an error in one estimate is made good by the next.

    Args:
        stages: The study's, in the order of its plan.
        costs: For its corpus.
        progress: How far each stage is, by name. The driver keeps it up to date.
        deadline: When the run has to have ended, in seconds since the epoch.
        slots: Gives the number of workers that can run at once.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        costs: CostModel,
        progress: Mapping[str, StageProgress],
        deadline: float,
        slots: Callable[[], int],
    ) -> None:
        self._stages, self._costs, self._progress = list(stages), costs, progress
        self._deadline, self._slots = deadline, slots
        self._measured = MeasuredCosts(stages, costs, progress, measure_contention())
        self._allocator = TrialAllocator(stages, costs, progress, self._measured)
        self._longest_refit = _REFIT_SHARE * (deadline - time.time())

    def limit_of_next(self, stage: Stage, run: StageRun) -> TimeLimit | None:
        """The limit for the next job of a stage's `run`. None if it is optional, and does not fit."""
        self._measured.update({} if run.upcoming is None else {stage.name: run.upcoming})
        now, later = time.time(), self._stages
        if stage.after_training:
            later = later[later.index(stage) + 1 :]
        forecast = self._forecast(stage)
        reserved = reserved_seconds(later, self._costs, forecast)
        left = self._deadline - now - reserved
        if any(other.name == "refit" for other in later):
            left -= self._refit_seconds()
        if not isinstance(stage, TrialStage):  # an ensemble's choice and a refit heed this. Others ignore it.
            return TimeLimit(
                now + left / math.ceil(len(run.ready()) / self._slots()), _REFIT_VALIDATION_STEPS
            )

        unfinished = sum(state.done is None for state in self._progress.values())
        left -= self._measured.contention * _STAGE_SECONDS * unfinished
        seconds = self._allocator.allowance(stage, run.is_optional, now, left, self._slots())
        if seconds is None:
            return None
        cost = self._measured.trials[stage.name]
        step, workers = cost.training / cost.steps, self._costs.study.resources_of(stage.system).workers
        testing = min(forecast.predict_seconds[stage.system] * self._costs.sizes.test, reserved)
        return TimeLimit(
            deadline=now + seconds,
            validation_steps=cost.validation / step,
            run_ends=self._deadline,
            final_stages_seconds=reserved,
            step_seconds=step / workers,
            testing_seconds=testing,
        )

    def begin(self, job: Job) -> None:
        """Note that a job has been handed out with its limit."""
        if (stage := self._measured.stages.get(job.stage)) and job.time_limit:
            self._allocator.begin(stage, job.number, time.time(), job.time_limit.deadline)

    def end(self, job: Job) -> None:
        self._allocator.end(job.stage, job.number)

    def _forecast(self, asking: Stage) -> Projection:
        """It counts the trials that have begun, those that must, and the one that is being asked for."""
        trials = dict.fromkeys(self._costs.study.trained(), 0)
        for name, stage in self._measured.stages.items():
            begun = len(self._progress[name].trials)
            if not stage.screens_for:
                trials[stage.system] += begun + 1 if stage is asking else max(begun, stage.min_trials)
        return Projection(
            slots=self._slots(),
            trials=trials,
            predict_seconds=self._measured.predict_seconds(),
            # Trials that beat their estimate, as on a GPU, do not make the driver's report any faster.
            slowdown=max(self._measured.slowdown, self._measured.contention),
        )

    def _refit_seconds(self) -> float:
        """Which model is refitted is not known until the end, so the slowest is assumed."""
        if self._costs.study.ensemble:
            return self._longest_refit
        return min(self._longest_refit, max(cost.whole for cost in self._measured.trials.values()))


@dataclass(frozen=True)
class _RunningTrial:
    expected_end: float
    deadline: float

    def seconds_left(self, now: float) -> float:
        """A trial that is overdue is assumed to go on for as long as it is overdue, up to its deadline."""
        return max(min(abs(self.expected_end - now), self.deadline - now), 0)


class TrialAllocator:
    """Finds how long the next trial may take, by asking whether the training that is left would then fit.

    Two numbers say how much of that training is done. `scale` multiplies the training steps of every trial,
    and `optional` is the share of each search's optional trials that run. Each is found by bisection.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        costs: CostModel,
        progress: Mapping[str, StageProgress],
        measured: MeasuredCosts,
    ) -> None:
        self._progress, self._measured = progress, measured
        self._workers = {name: costs.study.resources_of(name).workers for name in costs.study.trained()}
        self._stages = [stage for stage in stages if not stage.after_training]
        self._estimates = {stage.name: stage.cost(costs).seconds for stage in self._stages}
        self._running: dict[tuple[str, int], _RunningTrial] = {}
        # The most time that a trial of each stage has been given, and that trial's sampled values.
        self._longest: dict[str, tuple[float, Params]] = {}

    def begin(self, stage: TrialStage, number: int, now: float, deadline: float) -> None:
        expected_end = min(now + self._trial_seconds(stage), deadline)
        self._running[stage.name, number] = _RunningTrial(expected_end, deadline)
        if stage.name not in self._longest or deadline - now > self._longest[stage.name][0]:
            self._longest[stage.name] = deadline - now, self._measured.settings[stage.name]

    def end(self, stage: str, number: int) -> None:
        self._running.pop((stage, number), None)

    def allowance(
        self, stage: TrialStage, is_optional: bool, now: float, left: float, slots: int
    ) -> float | None:
        """The seconds for a stage's next trial, or None if it should not start.

        Args:
            stage: The stage that asks.
            is_optional: Whether it could end without this trial.
            now: The time, in seconds since the epoch.
            left: The seconds in which all training has to end.
            slots: The workers that can run at once.
        """

        def fits(scale: float = 1, optional: float = 0, share_of_this_trial: float = 1) -> bool:
            loads = {other.name: self._load(other, now, left, scale, optional) for other in self._stages}
            own = loads[stage.name]
            loads[stage.name] = replace(own, jobs=max(own.jobs, share_of_this_trial))
            return makespan(self._stages, loads, slots) <= left

        scale = _largest(lambda scale: fits(scale=scale), _MAX_SCALE)
        if not is_optional:
            return self._trial_seconds(stage, scale)
        whole, shortest = self._trial_seconds(stage), self._shortest_trial(stage)
        optional = _largest(lambda share: fits(optional=share, share_of_this_trial=0), 1)
        if optional < 1 and self._load(stage, now, left, 1, optional).jobs * whole < shortest:
            return None  # this search has had its share of the time
        if stage.screens_for:  # a setting is screened whole, and only if it could then be trained in full
            full = self._measured.cost(stage.screens_for, self._measured.settings[stage.name])
            seconds = min(self._trial_seconds(stage, scale), left - self._seconds(stage, full))
            return seconds if seconds >= whole else None
        if scale >= 1:
            return self._trial_seconds(stage, scale)
        # Only this trial is shortened, since those that the study needs must not pay for an optional one.
        seconds = whole * _largest(lambda share: fits(share_of_this_trial=share), 1)
        return seconds if seconds >= shortest else None

    def _load(self, stage: Stage, now: float, left: float, scale: float, optional: float) -> Load:
        state = self._progress[stage.name]
        if not isinstance(stage, TrialStage):
            return Load(jobs=1 - state.share_done, each=self._measured.slowdown * self._estimates[stage.name])
        if state.done:
            return Load()
        if self._shortest_trial(stage) > left:  # none of its optional trials will start, so none is counted
            optional = 0
        ended = sum(trial.state != "running" for trial in state.trials)
        running = [
            min(trial.seconds_left(now), left)
            for (name, _), trial in self._running.items()
            if name == stage.name
        ]
        jobs = _wanted(stage, optional) - ended
        if stage.screens_for:
            full = self._measured.stages[stage.screens_for]
            share = _SCREENING_RATIO * _wanted(full, optional) * self._trial_seconds(full) / len(full.follows)
            spent = sum(m["seconds"] for t in state.trials if t.state != "running" for m in t.history)
            jobs = min(jobs, (share - spent) / self._trial_seconds(stage))
        jobs = max(jobs - len(running), 0)
        return Load(running, jobs, self._trial_seconds(stage, scale), self._workers[stage.system])

    def _trial_seconds(self, stage: TrialStage, scale: float = 1) -> float:
        """The wall-clock time of one trial whose training is multiplied by `scale`."""
        return self._seconds(stage, self._measured.trials[stage.name], scale)

    def _seconds(self, stage: TrialStage, cost: TrialCost, scale: float = 1) -> float:
        workers = self._workers[stage.system]
        return (cost.fixed + scale * (cost.whole - cost.fixed)) / workers + start_seconds(workers)

    def _shortest_trial(self, stage: TrialStage) -> float:
        """The least time for which an optional trial is worth starting."""
        seconds, settings = self._longest.get(stage.name, (math.inf, self._measured.settings[stage.name]))
        share = min(seconds / self._seconds(stage, self._measured.cost(stage.name, settings)), 1)
        usual = share * self._trial_seconds(stage)
        return max(_SHORTEST_TRIAL * usual, self._trial_seconds(stage, scale=0.1))


def _wanted(stage: TrialStage, optional: float) -> float:
    """The trials of a stage in which this share of the optional ones run."""
    return stage.min_trials + optional * (stage.count - stage.min_trials)


def _largest(holds: Callable[[float], bool], most: float) -> float:
    """The largest number from 0 to `most` that meets a condition which every smaller number meets too."""
    if holds(most):
        return most
    low, high = 0.0, most
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
