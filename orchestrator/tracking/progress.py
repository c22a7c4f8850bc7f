"""The state of every stage, kept by the driver and read by whoever shows it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from orchestrator.artifacts.manifests import Manifest
from orchestrator.artifacts.results import StageRecord
from orchestrator.search.ledger import Trial
from orchestrator.stages.base import StageRun
from orchestrator.stages.kinds import Kind
from orchestrator.tracking.wording import waiting_sentence
from search_spaces.schema import Resources

_PRIOR_SECONDS = 30  # the weight of the plan's estimate against the pace seen so far


@dataclass(kw_only=True)
class StageState:
    name: str
    planned: int = 0  # trials
    estimate: float = 0  # seconds of one worker
    state: Literal["waiting", "running", "done"] = "waiting"
    folder: str | None = None
    trials: Sequence[Trial] = ()
    share_done: float = 0
    inherited: float = 0  # the share that an earlier run had done
    started: float | None = None
    done: Manifest | None = None

    @property
    def kind(self) -> Kind:
        return Kind.of(self.name)

    @property
    def seconds(self) -> float:
        if self.done:
            return self.done.seconds
        return time.time() - self.started if self.started else 0

    @property
    def best(self) -> float | None:
        return max((t.score for t in self.trials if t.history and t.state != "failed"), default=None)

    def record(self) -> StageRecord:
        """An entry of `stages` in `results.json`."""
        failed = sum(trial.state == "failed" for trial in self.trials)
        cached = bool(self.done and self.done.cached)
        return {"trials": len(self.trials), "failed": failed, "seconds": self.seconds, "cached": cached}


@dataclass(frozen=True, kw_only=True)
class Wait:
    """Why jobs that are ready do not run."""

    request: Resources
    what: str  # follows "waiting for"
    limit: float | None = None  # seconds, after which the study stops
    since: float = field(default_factory=time.time)

    @property
    def seconds(self) -> float:
        return time.time() - self.since

    def sentence(self) -> str:
        return waiting_sentence(self.what, self.seconds, self.limit)


class Listener(Protocol):
    def stage_changed(self, stage: StageState) -> None: ...
    def trial_changed(self, stage: StageState, trial: Trial) -> None: ...


@dataclass
class Progress:
    stages: dict[str, StageState]
    parallelism: float = 1  # as planned
    listeners: list[Listener] = field(default_factory=list)
    began: float = field(default_factory=time.time)
    deadline: float | None = None  # of a study with a time limit
    waiting: Wait | None = None
    idle: float = 0  # seconds in which the cluster gave the study nothing, which say nothing of its pace

    def wait(self, reason: Wait | None) -> Wait | None:
        """Note what the study is waiting for. A wait for the same request keeps its start."""
        before = self.waiting
        if reason and before and (reason.request, reason.limit) == (before.request, before.limit):
            reason = replace(reason, since=before.since)
        self.waiting = reason
        return reason

    def opened(self, name: str, folder: str, run: StageRun | None) -> None:
        """A stage that hands out jobs is waiting until the first of them starts."""
        stage = self.stages[name]
        stage.folder = folder
        if run is None:
            self._start(stage)
        else:
            stage.trials, stage.share_done, stage.inherited = run.trials, run.share_done, run.share_done

    def progressed(self, name: str, run: StageRun, number: int) -> None:
        stage = self.stages[name]
        stage.share_done = run.share_done
        if stage.state == "waiting":
            self._start(stage)
        if stage.trials:
            for listener in self.listeners:
                listener.trial_changed(stage, stage.trials[number])

    def finished(self, name: str, done: Manifest) -> None:
        stage = self.stages[name]
        stage.trials = [Trial(**trial) for trial in done.result.get("trials", ())]
        stage.state, stage.folder, stage.done, stage.share_done = "done", done.folder, done, 1
        if done.cached:
            stage.inherited = 1
        for listener in self.listeners:
            listener.stage_changed(stage)

    def seconds_left(self) -> float:
        """The plan's estimate of what is left, at the pace that this run has kept."""
        stages = self.stages.values()
        left = sum(stage.estimate * (1 - stage.share_done) for stage in stages)
        covered = sum(stage.estimate * (stage.share_done - stage.inherited) for stage in stages)
        spent = time.time() - self.began - self.idle
        seconds = left * (spent + _PRIOR_SECONDS) / (covered + _PRIOR_SECONDS * self.parallelism)
        return seconds if self.deadline is None else min(seconds, max(self.deadline - time.time(), 0))

    def _start(self, stage: StageState) -> None:
        stage.state, stage.started = "running", time.time()
        for listener in self.listeners:
            listener.stage_changed(stage)
