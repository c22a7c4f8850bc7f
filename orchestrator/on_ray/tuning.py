"""Ray Tune as the executor of a whole study.

One Tuner serves every stage, so that its actors are reused across them and independent stages run side by
side. Its searcher and scheduler only pass on what the agenda, and Optuna within it, decide.
"""

import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from orchestrator.agenda import Agenda
from orchestrator.jobs.base import Job, Report
from orchestrator.on_ray.actor import JobActor
from search_spaces.schema import Resources
from trainables.errors import RunError

_RESTARTS = 2  # of a trial whose process or node dies; each goes on from its checkpoint
_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # the ledgers are what a study resumes from
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `fits` is the limit
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}


@dataclass
class _Link:
    """What the searcher, the scheduler and the stopper share."""

    agenda: Agenda
    fits: Callable[[Resources], bool]
    jobs: dict[str, Job] = field(default_factory=dict)  # by Tune's trial id
    error: Exception | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would wrap an error in its own, or take it for the trial's."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def __reduce__(self) -> Any:
        return type(None), ()  # Tune's snapshots are never read


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def suggest(self, trial_id: str) -> Any:
        if self.link.error or not self.link.agenda.needs_workers:
            return Searcher.FINISHED
        with self.link.guarded():
            if job := self.link.agenda.next_job(self.link.fits):
                self.link.jobs[trial_id] = job
                return {"job": pickle.dumps(job).hex()}
        return None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        job = self.link.jobs.pop(trial_id, None)
        if job and not self.link.error:
            died = Report(error=f"Its process died {_RESTARTS + 1} times, perhaps for lack of memory.")
            with self.link.guarded():
                self.link.agenda.end(job, died if error or not result else pickle.loads(result["report"]))

    def save(self, checkpoint_path: str) -> None:
        with open(checkpoint_path, "wb"):  # noqa: PTH123
            pass


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        with self.link.guarded():
            job, report = self.link.jobs[trial.trial_id], pickle.loads(result["report"])
            if self.link.agenda.observe(job, report.history):
                return self.CONTINUE
        return self.STOP


class _Stopper(tune.Stopper):
    def __init__(self, link: _Link) -> None:
        self.link = link

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.link.error is not None


def tune_all(agenda: Agenda, fits: Callable[[Resources], bool]) -> None:
    link = _Link(agenda, fits)
    search = tune.TuneConfig(
        search_alg=_Searcher(link), scheduler=_Scheduler(link), num_samples=-1, reuse_actors=True
    )
    with tempfile.TemporaryDirectory(prefix="leadsum-") as scratch, mock.patch.dict(os.environ, _SETTINGS):
        run = tune.RunConfig(
            name="study",
            storage_path=scratch,
            stop=_Stopper(link),
            verbose=0,
            failure_config=tune.FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"ray\b")
            tune.Tuner(JobActor, tune_config=search, run_config=run).fit()
    if link.error:
        raise link.error
    if agenda.needs_workers:
        raise RunError("Ray Tune stopped before the study had finished. The same command resumes it.")
