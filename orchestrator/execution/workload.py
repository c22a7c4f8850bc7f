"""The training that is left of a study, and how much of it fits a given time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.execution.pace import Pace
from orchestrator.planning.costs import estimate
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import CLOSING, Load, span, start_seconds
from orchestrator.stages.base import Stage
from orchestrator.stages.trials import TrialStage
from orchestrator.tracking.progress import Progress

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
