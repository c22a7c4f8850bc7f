"""Ray Tune as the executor of a whole study.

One Tuner serves every stage, so that its actors are reused across them and independent stages run side by
side. Its searcher and scheduler only pass on what the scheduler, and Optuna within it, decide.
"""

import os
import pickle
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from orchestrator.execution.ray.actor import JobActor
from orchestrator.execution.ray.capacity import Capacity
from orchestrator.execution.ray.tune_adapter import TuneAdapter
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.base import JobResult
from trainables.errors import RunError

_RESTARTS = 2  # of a trial whose process or node dies; each goes on from its checkpoint
_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # the ledgers are what a study resumes from
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `has_room` is the limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Searcher(Searcher):
    def __init__(self, adapter: TuneAdapter) -> None:
        super().__init__()
        self.adapter = adapter

    def suggest(self, trial_id: str) -> Any:
        if self.adapter.error or not self.adapter.scheduler.needs_workers:
            return Searcher.FINISHED
        with self.adapter.guarded():
            if job := self.adapter.start(trial_id):
                return {"job": pickle.dumps(job).hex()}
        return None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if result and not error:
            with self.adapter.guarded():
                self.adapter.end(trial_id, pickle.loads(result["report"]))

    def save(self, checkpoint_path: str) -> None:
        with open(checkpoint_path, "wb"):  # noqa: PTH123
            pass


class _Scheduler(FIFOScheduler):
    def __init__(self, adapter: TuneAdapter) -> None:
        super().__init__()
        self.adapter = adapter

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        with self.adapter.guarded():
            if self.adapter.observe(trial.trial_id, pickle.loads(result["report"])):
                return self.CONTINUE
        return self.STOP


class _Deaths(tune.Callback):
    def __init__(self, adapter: TuneAdapter) -> None:
        self.adapter = adapter

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self.adapter.guarded():
            trace = Path(trial.error_file).read_text() if trial.error_file else ""
            self.adapter.end(trial.trial_id, _death(trial.num_failures, trace))

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        with self.adapter.guarded():
            self.adapter.capacity.watch()


def _death(count: int, trace: str) -> JobResult:
    if count > _RESTARTS:
        error = f"Its process died {count} times, perhaps for lack of memory; `leadsum -v run` says more."
        return JobResult(error=error, trace=trace)
    reason = trace.strip().rpartition("\n")[2].rstrip(".")  # Tune gives up at once on an actor that never ran
    return JobResult(error=f"A worker could not start: {reason}.", trace=trace, halts=True)


class _Stopper(tune.Stopper):
    def __init__(self, adapter: TuneAdapter) -> None:
        self.adapter = adapter

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.adapter.error is not None


def tune_all(scheduler: StageScheduler, capacity: Capacity) -> None:
    adapter = TuneAdapter(scheduler, capacity)
    search = tune.TuneConfig(
        search_alg=_Searcher(adapter), scheduler=_Scheduler(adapter), num_samples=-1, reuse_actors=True
    )
    with tempfile.TemporaryDirectory(prefix="leadsum-") as scratch, mock.patch.dict(os.environ, _SETTINGS):
        run = tune.RunConfig(
            name="study",
            storage_path=scratch,
            stop=_Stopper(adapter),
            callbacks=[_Deaths(adapter)],
            verbose=0,
            failure_config=tune.FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"ray\b")
            tune.Tuner(JobActor, tune_config=search, run_config=run).fit()
    if adapter.error:
        raise adapter.error
    if scheduler.needs_workers:
        raise RunError("Ray Tune stopped before the study had finished. The same command resumes it.")
