"""How far each stage of a study is, and `status.json`, which tells other processes.

The driver keeps one `Progress`, and the terminal, MLflow and `optuna.db` follow it as listeners. A thread
writes it to `status.json` every few seconds, which is what `leadsum status` reads.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NotRequired, Protocol, TypedDict, cast

from orchestrator.search.ledger import Trial
from orchestrator.storage import Storage
from orchestrator.storage.base import Holder
from orchestrator.storage.manifests import Manifest
from orchestrator.storage.results import StageRecord
from orchestrator.wording import duration
from trainables.errors import InputError, RunError
from trainables.formats import check_format

if TYPE_CHECKING:  # `leadsum status` does without numba and pydantic
    from orchestrator.stages.base import StageRun
    from search_spaces.schema import Resources

FORMAT = 1
_STATUS = "status.json"
_HEARTBEAT_SECONDS = 3
_SILENT_SECONDS = 60  # after which a driver is taken for dead
_PRIOR_SECONDS = 30  # the weight of the plan's estimate against the speed seen so far


@dataclass(kw_only=True)
class StageState:
    """One stage, as far as it has come."""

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

    request: "Resources"
    what: str  # follows "waiting for"
    limit: float | None = None  # seconds, after which the study stops
    since: float = field(default_factory=time.time)

    @property
    def seconds(self) -> float:
        return time.time() - self.since

    def sentence(self) -> str:
        return waiting_sentence(self.what, self.seconds, self.limit)


class Listener(Protocol):
    """Told when a stage starts or ends, and when a trial starts, reports or ends. It must not block."""

    def stage_changed(self, stage: StageState) -> None: ...
    def trial_changed(self, stage: StageState, trial: Trial) -> None: ...


@dataclass
class Progress:
    """The state of a whole study, which the scheduler updates."""

    stages: dict[str, StageState]
    parallelism: float = 1  # as planned
    listeners: list[Listener] = field(default_factory=list)
    began: float = field(default_factory=time.time)
    deadline: float | None = None  # of a study with a time limit
    waiting: Wait | None = None
    idle: float = 0  # seconds in which the cluster gave the study nothing, which say nothing of its speed

    def wait(self, reason: Wait | None) -> Wait | None:
        """Note what the study is waiting for. A wait for the same request keeps its start."""
        before = self.waiting
        if reason and before and (reason.request, reason.limit) == (before.request, before.limit):
            reason = replace(reason, since=before.since)
        self.waiting = reason
        return reason

    def opened(self, name: str, folder: str, run: "StageRun | None") -> None:
        """A stage that hands out jobs is waiting until the first of them starts."""
        stage = self.stages[name]
        stage.folder = folder
        if run is None:
            self._start(stage)
        else:
            stage.trials, stage.share_done, stage.inherited = run.trials, run.share_done, run.share_done

    def progressed(self, name: str, run: "StageRun", number: int) -> None:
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
        """The plan's estimate of what is left, at the speed that this run has kept."""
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


class StageStatus(StageRecord):
    state: str  # waiting, running or done; or the study's state, if that stopped while this stage ran
    planned: int  # trials
    best: float | None


class Waiting(TypedDict):
    """What the cluster has not given the study yet."""

    what: str
    seconds: float  # so far
    limit_seconds: float | None  # after which the study stops


class Status(TypedDict):
    """What `leadsum.status` returns."""

    study: str
    state: Literal["running", "finished", "failed", "interrupted"]
    error: str | None
    stages: dict[str, StageStatus]
    format: NotRequired[int]  # these three are missing before the driver's first heartbeat
    seconds_left: NotRequired[float]
    updated: NotRequired[float]
    waiting: NotRequired[Waiting]  # only during a wait


@contextmanager
def keeping_status(storage: Storage, progress: Progress) -> Iterator[None]:
    """Write `status.json` every few seconds, and once more with how the block ended."""
    driver, stopped = Holder.this_process().encode().decode(), threading.Event()

    def write(state: str, error: str | None = None) -> None:
        stages = {
            name: {"state": stage.state, **stage.record(), "planned": stage.planned, "best": stage.best}
            for name, stage in progress.stages.items()
        }
        status: dict[str, object] = {"state": state, "error": error, "stages": stages}
        status["seconds_left"] = progress.seconds_left()
        if state == "running" and (wait := progress.waiting):
            status["waiting"] = Waiting(what=wait.what, seconds=wait.seconds, limit_seconds=wait.limit)
        with suppress(RunError, InputError, OSError):  # the study itself reports a fault of storage
            storage.write_json(
                _STATUS, {"format": FORMAT, **status, "updated": time.time(), "driver": driver}
            )

    def heartbeat() -> None:
        write("running")
        while not stopped.wait(_HEARTBEAT_SECONDS):
            write("running")

    thread = threading.Thread(target=heartbeat, name="leadsum-status", daemon=True)
    thread.start()
    ending: tuple[str, str | None] = ("interrupted", None)
    try:
        yield
        ending = ("finished", None)
    except Exception as error:
        ending = ("failed", str(error))
        raise
    finally:
        stopped.set()
        thread.join(_HEARTBEAT_SECONDS)
        if not thread.is_alive():  # else storage is not answering, and this would wait for it too
            write(*ending)


def read_status(storage: Storage, study: str) -> Status:
    """The status of the study of this name. One whose driver has died or fallen silent is interrupted."""
    try:
        status = check_format(storage.read_json(_STATUS), FORMAT, f"{storage.location}/{_STATUS}")
    except FileNotFoundError:
        return {"study": study, "state": "interrupted", "stages": {}, "error": None}
    driver = Holder.decode(status.pop("driver").encode())
    if status["state"] == "running" and (
        driver.is_known_dead() or time.time() - status["updated"] > _SILENT_SECONDS
    ):
        status["state"] = "interrupted"
        status.pop("waiting", None)
    for stage in status["stages"].values():
        if stage["state"] == "running":
            stage["state"] = status["state"]
    return cast(Status, {"study": study} | status)


def waiting_sentence(what: str, seconds: float, limit: float | None) -> str:
    """What the study has been waiting for, for how long, and how long it will."""
    if limit is None:
        return f"Waiting for {what} ({duration(seconds)} so far, with no limit)."
    return f"Waiting for {what} ({duration(seconds)} of at most {duration(limit)}; see cluster.wait_minutes)."


def time_left(seconds: float, is_waiting: bool) -> str:
    """The end of a line. Nothing is known of the time left during a wait, or before the corpus is read."""
    return "" if is_waiting or seconds < 1 else f", about {duration(seconds)} left"
