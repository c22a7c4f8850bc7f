"""JOINED: How long things take on these workers: the plan's estimates, corrected by the trials that have run.

The training that is left of a study, and how much of it fits a given time.

A run's time, shared out: whether another trial may start, and when each job has to end.

The stages that follow training are provided for first. Then come the trials that the study cannot do without,
all shortened alike if they do not fit. What is left goes to further trials, the same share of each search.
"""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.search.ledger import Trial
from orchestrator.stages.base import Stage
from orchestrator.stages.context import Kind
from orchestrator.stages.costs import Sizes
from orchestrator.stages.jobs import Job
from orchestrator.stages.trials import TrialStage
from orchestrator.study.plan import StudyPlan
from orchestrator.timing.estimates import (
    CLOSING,
    Load,
    TrialCost,
    closing_seconds,
    estimate,
    estimated_predicting,
    span,
    start_seconds,
    trial_cost,
)
from orchestrator.tracking.progress import Progress
from trainables.training.schedule import TimeLimit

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


_SHORTEST_TRIAL = 0.5  # of the length of its search's others. An optional trial is not begun for less.
_MOST_STRETCH = 1e6
_HALVINGS = 30


@dataclass(frozen=True)
class _Begun:
    expected: float  # when it will end
    deadline: float

    def seconds_left(self, now: float) -> float:
        """A trial that is late is taken to need as long again as it is late."""
        return max(min(abs(self.expected - now), self.deadline - now), 0)


class Workload:
    """*Stretch* multiplies each trial's training, and *breadth* is the share of optional trials that run."""

    def __init__(self, plan: StudyPlan, sizes: Sizes, progress: Progress, pace: Pace) -> None:
        self._progress, self._pace = progress, pace
        self._workers = {name: plan.study.resources_of(name).workers for name in plan.study.trained()}
        self._stages = [stage for stage in plan.stages if stage.kind not in CLOSING]
        self._estimates = {s.name: estimate(s, plan.study, plan.spaces, sizes).seconds for s in self._stages}
        self._begun: dict[tuple[str, int], _Begun] = {}
        self._longest: dict[str, float] = {}  # the most time that a trial of each stage has been given

    def begin(self, stage: TrialStage, number: int, now: float, deadline: float) -> None:
        self._begun[stage.name, number] = _Begun(min(now + self._each(stage), deadline), deadline)
        self._longest[stage.name] = max(self._longest.get(stage.name, 0), deadline - now)

    def end(self, stage: str, number: int) -> None:
        self._begun.pop((stage, number), None)

    def allowance(
        self, stage: TrialStage, is_optional: bool, now: float, left: float, slots: int
    ) -> float | None:
        """The seconds for a stage's next trial, if all training has to end in `left`. None refuses it."""

        def load(other: Stage, stretch: float, breadth: float) -> Load:
            if not isinstance(other, TrialStage):
                state = self._progress.stages[other.name]
                return Load(jobs=1 - state.share_done, each=self._pace.overall * self._estimates[other.name])
            # A search whose trials are too long for the time that is left has no claim on it.
            own = self._load(other, now, stretch, breadth if self._shortest(other) <= left else 0)
            return replace(own, running=[min(seconds, left) for seconds in own.running])

        def fits(stretch: float = 1, breadth: float = 0, part: float = 1) -> bool:
            loads = {other.name: load(other, stretch, breadth) for other in self._stages}
            loads[stage.name] = replace(loads[stage.name], jobs=max(loads[stage.name].jobs, part))
            return span(self._stages, loads, slots) <= left

        stretch = _largest(lambda stretch: fits(stretch=stretch), _MOST_STRETCH)
        if not is_optional:
            return self._each(stage, stretch)
        breadth = _largest(lambda breadth: fits(breadth=breadth, part=0), 1)
        share = load(stage, 1, breadth).jobs * self._each(stage)
        if breadth < 1 and share < self._shortest(stage):
            return None
        if stretch >= 1:
            return self._each(stage, stretch)
        seconds = self._each(stage) * _largest(lambda part: fits(part=part), 1)  # the others stay whole
        return seconds if seconds >= self._shortest(stage) else None

    def _load(self, stage: TrialStage, now: float, stretch: float, breadth: float) -> Load:
        state = self._progress.stages[stage.name]
        if state.done:
            return Load()
        wanted = stage.fewest_trials + breadth * (stage.count - stage.fewest_trials)
        ended = sum(trial.state != "running" for trial in state.trials)
        running = [job.seconds_left(now) for (name, _), job in self._begun.items() if name == stage.name]
        jobs = max(wanted - ended - len(running), 0)
        return Load(running, jobs, self._each(stage, stretch), self._workers[stage.system])

    def _each(self, stage: TrialStage, stretch: float = 1) -> float:
        """The seconds of one trial, by the clock."""
        cost, workers = self._pace.trial(stage.name), self._workers[stage.system]
        return (cost.fixed + stretch * (cost.whole - cost.fixed)) / workers + start_seconds(workers)

    def _shortest(self, stage: TrialStage) -> float:
        usual = min(self._each(stage), self._longest.get(stage.name, math.inf))
        return max(_SHORTEST_TRIAL * usual, self._each(stage, stretch=0.1))


def _largest(holds: Callable[[float], bool], most: float) -> float:
    """The largest number up to `most` for which this holds, if it does for all below that. At worst 0."""
    if holds(most):
        return most
    low, high = 0.0, most
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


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
