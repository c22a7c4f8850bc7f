"""Ray Tune as the executor of a whole study.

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

from orchestrator.ray.autoscaler import RayCluster, SharedCluster
from orchestrator.ray.connection import environment
from orchestrator.ray.jobs import RELEASE, Config, config_of, hide_gpus, request_of, run_here
from orchestrator.ray.mailbox import Mailbox, mailbox_actor
from orchestrator.stages.jobs import Job, JobResult
from orchestrator.study.scheduler import StageScheduler
from trainables.errors import MachineError, RunError

_EXPERIMENTS = "tune"  # in the study's folder
_RESTARTS = 2  # of a trial whose process dies or meets a fault; each goes on from its checkpoint
_IDLE_SECONDS = 15  # for which an actor may hold a shared cluster's resources with nothing to do
_POLL_SECONDS = 0.1
_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "60",  # each time, Tune copies every trial's files
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `RayCluster.grant` is the limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}

log = logging.getLogger("leadsum")


def tune_all(scheduler: StageScheduler, cluster: RayCluster) -> None:
    """Run jobs until the study needs no more, as one experiment in the study's `tune/`."""
    storage, name = scheduler.context.storage, time.strftime("%Y-%m-%d_%H-%M-%S")
    searcher = _Searcher(scheduler, cluster)
    search = tune.TuneConfig(
        search_alg=searcher,
        num_samples=-1,
        reuse_actors=True,
        trial_name_creator=_trial_name,
        trial_dirname_creator=lambda trial: f"{_trial_name(trial).replace('/', '-')}-{trial.trial_id}",
    )
    run = tune.RunConfig(
        name=name,
        storage_path=str(storage.path(_EXPERIMENTS)),
        stop=_Stopper(searcher),
        callbacks=[_Failures(searcher), JsonLoggerCallback()],
        verbose=0,
        failure_config=tune.FailureConfig(max_failures=_RESTARTS),
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
    )
    with environment(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\b")
        tune.Tuner(JobActor, tune_config=search, run_config=run).fit()
    if searcher.error:
        raise searcher.error
    if scheduler.needs_workers:
        raise RunError("Ray Tune stopped before the study had finished. The same command resumes it.")
    storage.publish(f"{_EXPERIMENTS}/{name}")


def _trial_name(trial: Any) -> str:
    about = trial.config["leadsum"]
    return f"{about['stage']}/{about['number']}" if "number" in about else about["stage"]


class JobActor(tune.Trainable):
    """Runs one job after another, a round for each of Tune's steps."""

    @classmethod
    def default_resource_request(cls, config: Config) -> tune.PlacementGroupFactory:
        return request_of(config)

    def setup(self, config: Config) -> None:
        hide_gpus()
        self._mailboxes = mailbox_actor()
        self.reset_config(config)

    def reset_config(self, new_config: Config) -> bool:
        self._rounds: Generator[JobResult] | None = None
        self._latest = JobResult()
        return True

    def step(self) -> dict[str, Any]:
        """A job is closed before its end is reported, so that it writes nothing once the driver tidies up."""
        if self.config == RELEASE:
            return {"done": True}
        mailbox, is_pruned = Mailbox(self._mailboxes, self.trial_id), False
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


@dataclass
class _Attempt:
    """A job as one Tune trial."""

    job: Job
    losses: int = 0  # nodes lost before it began
    false_starts: int = 0  # earlier Tune trials of this job, whose actor never ran
    faults: list[JobResult] = field(default_factory=list)


class _Searcher(Searcher):
    """Hands the scheduler's jobs to Tune as trials, and tells the scheduler what becomes of them."""

    def __init__(self, scheduler: StageScheduler, cluster: RayCluster) -> None:
        super().__init__()
        self._scheduler, self._cluster, self._mailboxes = scheduler, cluster, mailbox_actor()
        self.error: Exception | None = None
        self._attempts: dict[str, _Attempt] = {}  # by Tune's trial id
        self._again: list[_Attempt] = []
        self._trials: set[str] = set()  # that Tune has, RELEASE included
        self._idle_since: float | None = None

    def suggest(self, trial_id: str) -> Any:
        """With no trial running, this waits for the next one, since Tune would sleep for longer."""
        with self.keeping_errors():
            while not self._is_finished():
                if config := self._next_config(trial_id):
                    self._trials.add(trial_id)
                    self._idle_since = None
                    return config
                if self._trials:
                    break
                time.sleep(_POLL_SECONDS)
        return Searcher.FINISHED if self._is_finished() else None

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        with self.keeping_errors():
            mailbox = Mailbox(self._mailboxes, trial_id)
            if not self._scheduler.observe(self._attempts[trial_id].job, mailbox.get("result").history):
                mailbox.put("stop", True)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if error or not result:  # `give_up` deals with it
            return
        self._trials.discard(trial_id)
        if attempt := self._attempts.get(trial_id):
            if attempt.job.resources.workers == 1:  # else its actor holds no resources
                self._idle_since = time.monotonic()
            with self.keeping_errors():
                self._end(trial_id, Mailbox(self._mailboxes, trial_id).get("result"))

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()

    def __reduce__(self) -> Any:
        return type(None), ()  # a study resumes from its ledgers, not from Tune's snapshots

    def restart(self, trial_id: str) -> None:
        """Tune is about to run the trial again, in a fresh process."""
        if fault := self._fault_of(trial_id):
            job = self._attempts[trial_id].job
            log.warning("%s/%d runs again in a fresh process, after: %s", job.stage, job.number, fault.error)

    def give_up(self, trial_id: str, failures: int, trace: str) -> None:
        """Tune will not run the trial again."""
        self._trials.discard(trial_id)
        if trial_id not in self._attempts:
            return
        self._fault_of(trial_id)
        attempt = self._attempts[trial_id]
        if attempt.faults:
            fault = attempt.faults[-1]
            result = replace(fault, error=f"The machine failed in {failures} processes. {fault.error}")
        elif failures > _RESTARTS:
            error = (
                f"Its process died {failures} times, perhaps for lack of memory; `leadsum -v run` says more."
            )
            result = JobResult(error=error, trace=trace)
        elif attempt.false_starts < _RESTARTS:  # Tune gives up at once if the actor that it reuses has died
            Mailbox(self._mailboxes, trial_id).clear()
            self._again.append(replace(self._attempts.pop(trial_id), false_starts=attempt.false_starts + 1))
            return
        else:
            reason = trace.strip().rpartition("\n")[2].rstrip(".")
            result = JobResult(error=f"A worker could not start: {reason}.", trace=trace, halts=True)
        self._end(trial_id, result)

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """An error is kept for `tune_all` to raise. Tune would wrap it, or take it for the trial's."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def _is_finished(self) -> bool:
        return self.error is not None or not self._scheduler.needs_workers

    def _next_config(self, trial_id: str) -> Config | None:
        scheduler, running = self._scheduler, self._scheduler.running.values()
        scheduler.advance_in_background()
        if self._again:
            return self._submit(trial_id, self._again.pop())
        if job := scheduler.next_job(lambda wanted: self._cluster.grant(wanted, running)):
            return self._submit(trial_id, _Attempt(job))
        self._cluster.request(scheduler.ready(), running, scheduler.progress)
        is_idle = self._idle_since is not None and time.monotonic() - self._idle_since > _IDLE_SECONDS
        return RELEASE if is_idle and isinstance(self._cluster, SharedCluster) else None

    def _submit(self, trial_id: str, attempt: _Attempt) -> Config:
        self._attempts[trial_id] = replace(attempt, losses=self._cluster.losses, faults=[])
        Mailbox(self._mailboxes, trial_id).put("job", attempt.job)
        return config_of(attempt.job)

    def _fault_of(self, trial_id: str) -> JobResult | None:
        """The fault of the machine that ended the trial's last process, if that is what did."""
        result = Mailbox(self._mailboxes, trial_id).take("result", 0)
        if result is None or not result.machine_fault:
            return None
        self._attempts[trial_id].faults.append(result)
        return result

    def _end(self, trial_id: str, result: JobResult) -> None:
        """A job that failed while the cluster was losing nodes is not to blame, and runs again."""
        attempt = self._attempts.pop(trial_id)
        Mailbox(self._mailboxes, trial_id).clear()
        if self.error:
            return
        if result.error:
            self._cluster.recount()
        if result.error and self._cluster.losses > attempt.losses:
            self._again.append(attempt)
            return
        if result.history:  # Tune shows its searcher no trial's last result
            self._scheduler.observe(attempt.job, result.history)
        self._scheduler.end(attempt.job, result)


class _Failures(tune.Callback):
    """Tune tells a searcher neither of restarts nor of what went wrong."""

    def __init__(self, searcher: _Searcher) -> None:
        self.searcher = searcher

    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self.searcher.keeping_errors():
            self.searcher.restart(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self.searcher.keeping_errors():
            trace = Path(trial.error_file).read_text() if trial.error_file else ""
            self.searcher.give_up(trial.trial_id, trial.num_failures, trace)


class _Stopper(tune.Stopper):
    """Ends the experiment when the searcher has met an error."""

    def __init__(self, searcher: _Searcher) -> None:
        self.searcher = searcher

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.searcher.error is not None
