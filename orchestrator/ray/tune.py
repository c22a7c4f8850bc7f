"""JOINED: The Tune actor: it runs one job after another, a round for each of Tune's steps.

What Tune's searcher, callback and stopper share: the scheduler's jobs, by Tune's trial id.

Ray Tune as the executor of a whole study.

One Tuner serves every stage, so that its actors are reused across them and independent stages run side by
side. Its searcher only passes on what the stage scheduler, and Optuna within it, decide.
"""

import logging
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.logger import JsonLoggerCallback
from ray.tune.search import Searcher

from orchestrator.ray.autoscaler import Room, SharedRoom
from orchestrator.ray.connection import environment
from orchestrator.ray.jobs import (
    RELEASE,
    Config,
    Mailbox,
    config_of,
    find_post,
    on_this_node,
    open_post,
    request_of,
    run_here,
    trial_folder,
    trial_name,
)
from orchestrator.stages.jobs import Job, JobResult
from orchestrator.study.scheduler import StageScheduler
from trainables.errors import MachineError, RunError


class JobActor(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: Config) -> tune.PlacementGroupFactory:
        return request_of(config)

    def setup(self, config: Config) -> None:
        self._post = find_post()
        self.reset_config(config)

    def reset_config(self, new_config: Config) -> bool:
        self._rounds: Generator[JobResult] | None = None
        self._latest = JobResult()
        return True

    def step(self) -> dict[str, Any]:
        """A job is closed before its end is reported, so that it writes nothing once the driver tidies up."""
        if self.config == RELEASE:
            return {"done": True}
        mailbox, is_pruned = Mailbox(self._post, self.trial_id), False
        if self._rounds is None:
            self._rounds = _start(mailbox.get("job"), mailbox)
        else:
            is_pruned = bool(mailbox.get("stop"))
        result = self._latest if is_pruned else next(self._rounds, JobResult())
        is_done = is_pruned or result.is_last
        if is_done:
            result = result.after_closing(self._rounds)
        mailbox.put("result", result)
        if result.machine_fault:
            raise MachineError(result.error)  # Tune ends this process, and starts the trial in another
        self._latest = result
        return _metrics(result) | {"pruned": is_pruned, "done": is_done or bool(result.error)}

    def cleanup(self) -> None:
        if self._rounds:
            self._rounds.close()


def _start(job: Job, mailbox: Mailbox) -> Generator[JobResult]:
    if job.resources.workers == 1:
        return run_here(job)
    from orchestrator.ray.train import run_with_train

    return run_with_train(job, mailbox)


def _metrics(result: JobResult) -> dict[str, Any]:
    if result.error:
        return {"error": result.error}
    if not result.history:
        return {}
    best = max(metrics["score"] for metrics in result.history)
    return result.history[-1] | {"best_score": best, "round": len(result.history)}


RESTARTS = 2  # of a trial whose process dies or meets a fault; each goes on from its checkpoint
_IDLE_SECONDS = 15  # that an actor may hold a shared cluster's room with nothing to do
_NAP_SECONDS = 0.1

log = logging.getLogger("leadsum")


@dataclass
class _Attempt:
    """A job as one Tune trial."""

    job: Job
    losses: int = 0  # nodes lost before it began
    false_starts: int = 0  # earlier Tune trials of this job, whose actor never ran
    faults: list[JobResult] = field(default_factory=list)


class TuneAdapter:
    def __init__(self, scheduler: StageScheduler, room: Room, post: Any) -> None:
        self._scheduler, self._room, self._post = scheduler, room, post
        self.error: Exception | None = None
        self._attempts: dict[str, _Attempt] = {}
        self._again: list[_Attempt] = []
        self._trials: set[str] = set()  # that Tune has, ours or not
        self._idle_since: float | None = None

    @property
    def is_finished(self) -> bool:
        return self.error is not None or not self._scheduler.needs_workers

    def start(self, trial_id: str) -> Config | None:
        """The next trial, if any. With none running this waits, since Tune would sleep for longer."""
        config = self._next_config(trial_id)
        while config is None and not self._trials and not self.is_finished:
            time.sleep(_NAP_SECONDS)
            config = self._next_config(trial_id)
        if config is not None:
            self._trials.add(trial_id)
            self._idle_since = None
        return config

    def observe(self, trial_id: str) -> None:
        mailbox = Mailbox(self._post, trial_id)
        if not self._scheduler.observe(self._attempts[trial_id].job, mailbox.get("result").history):
            mailbox.put("stop", True)

    def end(self, trial_id: str) -> None:
        if trial_id in self._attempts:
            if self._attempts[trial_id].job.resources.workers == 1:  # else its actor holds no room
                self._idle_since = time.monotonic()
            self._end(trial_id, Mailbox(self._post, trial_id).get("result"))
        self._trials.discard(trial_id)

    def restart(self, trial_id: str) -> None:
        """Tune is about to run the trial again, in a fresh process."""
        if fault := self._fault_of(trial_id):
            job = self._attempts[trial_id].job
            log.warning("%s/%d runs again in a fresh process, after: %s", job.stage, job.number, fault.error)

    def give_up(self, trial_id: str, failures: int, trace: str) -> None:
        self._trials.discard(trial_id)
        if trial_id not in self._attempts:
            return
        self._fault_of(trial_id)
        attempt = self._attempts[trial_id]
        if attempt.faults:
            fault = attempt.faults[-1]
            result = replace(fault, error=f"The machine failed in {failures} processes. {fault.error}")
        elif failures > RESTARTS:
            error = (
                f"Its process died {failures} times, perhaps for lack of memory; `leadsum -v run` says more."
            )
            result = JobResult(error=error, trace=trace)
        elif attempt.false_starts < RESTARTS:  # Tune gives up at once if the actor that it reuses has died
            Mailbox(self._post, trial_id).clear()
            self._again.append(replace(self._attempts.pop(trial_id), false_starts=attempt.false_starts + 1))
            return
        else:
            reason = trace.strip().rpartition("\n")[2].rstrip(".")
            result = JobResult(error=f"A worker could not start: {reason}.", trace=trace, halts=True)
        self._end(trial_id, result)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would wrap an error in its own, or take it for the trial's."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def __reduce__(self) -> Any:
        return type(None), ()  # a study resumes from its ledgers, not from Tune's snapshots

    def _next_config(self, trial_id: str) -> Config | None:
        scheduler, running = self._scheduler, self._scheduler.running.values()
        scheduler.advance_in_background()
        if self._again:
            return self._post_job(trial_id, self._again.pop())
        if job := scheduler.next_job(lambda wanted: self._room.grant(wanted, running)):
            return self._post_job(trial_id, _Attempt(job))
        self._room.watch(scheduler.ready(), running, scheduler.progress)
        is_idle = self._idle_since is not None and time.monotonic() - self._idle_since > _IDLE_SECONDS
        return RELEASE if is_idle and isinstance(self._room, SharedRoom) else None

    def _post_job(self, trial_id: str, attempt: _Attempt) -> Config:
        self._attempts[trial_id] = replace(attempt, losses=self._room.capacity.losses, faults=[])
        Mailbox(self._post, trial_id).put("job", attempt.job)
        return config_of(attempt.job)

    def _fault_of(self, trial_id: str) -> JobResult | None:
        """The fault of the machine that ended the trial's last process, if that is what did."""
        result = Mailbox(self._post, trial_id).take("result", 0)
        if result is None or not result.machine_fault:
            return None
        self._attempts[trial_id].faults.append(result)
        return result

    def _end(self, trial_id: str, result: JobResult) -> None:
        """A job that failed while the cluster was losing nodes is not to blame, and runs again."""
        attempt, capacity = self._attempts.pop(trial_id), self._room.capacity
        Mailbox(self._post, trial_id).clear()
        if self.error:
            return
        if result.error:
            capacity.recount()
        if result.error and capacity.losses > attempt.losses:
            self._again.append(attempt)
            return
        if result.history:  # Tune shows its searcher no trial's last result
            self._scheduler.observe(attempt.job, result.history)
        self._scheduler.end(attempt.job, result)


EXPERIMENTS = "tune"  # in the study's folder
_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "60",  # each time, Tune copies every trial's files
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `Room.grant` is the limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Searcher(Searcher):
    def __init__(self, adapter: TuneAdapter) -> None:
        super().__init__()
        self.adapter = adapter

    def suggest(self, trial_id: str) -> Any:
        with self.adapter.guarded():
            if not self.adapter.is_finished and (config := self.adapter.start(trial_id)):
                return config
        return Searcher.FINISHED if self.adapter.is_finished else None

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        with self.adapter.guarded():
            self.adapter.observe(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if result and not error:
            with self.adapter.guarded():
                self.adapter.end(trial_id)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Failures(tune.Callback):
    def __init__(self, adapter: TuneAdapter) -> None:
        self.adapter = adapter

    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self.adapter.guarded():
            self.adapter.restart(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self.adapter.guarded():
            trace = Path(trial.error_file).read_text() if trial.error_file else ""
            self.adapter.give_up(trial.trial_id, trial.num_failures, trace)


class _Stopper(tune.Stopper):
    def __init__(self, adapter: TuneAdapter) -> None:
        self.adapter = adapter

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.adapter.error is not None


def tune_all(scheduler: StageScheduler, room: Room) -> None:
    """Run jobs until the study needs no more, as one experiment in the study's `tune/`."""
    storage, name = scheduler.context.storage, time.strftime("%Y-%m-%d_%H-%M-%S")
    adapter = TuneAdapter(scheduler, room, open_post(on_this_node()))
    search = tune.TuneConfig(
        search_alg=_Searcher(adapter),
        num_samples=-1,
        reuse_actors=True,
        trial_name_creator=trial_name,
        trial_dirname_creator=trial_folder,
    )
    run = tune.RunConfig(
        name=name,
        storage_path=str(storage.path(EXPERIMENTS)),
        stop=_Stopper(adapter),
        callbacks=[_Failures(adapter), JsonLoggerCallback()],
        verbose=0,
        failure_config=tune.FailureConfig(max_failures=RESTARTS),
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
    )
    with environment(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\b")
        tune.Tuner(JobActor, tune_config=search, run_config=run).fit()
    if adapter.error:
        raise adapter.error
    if scheduler.needs_workers:
        raise RunError("Ray Tune stopped before the study had finished. The same command resumes it.")
    storage.publish(f"{EXPERIMENTS}/{name}")
