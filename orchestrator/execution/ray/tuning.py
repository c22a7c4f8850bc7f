"""Ray Tune as the executor of a whole study.

One Tuner serves every stage, so that its actors are reused across them and independent stages run side by
side. Its searcher only passes on what the stage scheduler, and Optuna within it, decide.
"""

import time
import warnings
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.logger import JsonLoggerCallback
from ray.tune.search import Searcher

from orchestrator.execution.ray.actor import JobActor
from orchestrator.execution.ray.configs import trial_folder, trial_name
from orchestrator.execution.ray.environment import environment
from orchestrator.execution.ray.mailbox import open_post
from orchestrator.execution.ray.placement import on_this_node
from orchestrator.execution.ray.room import Room
from orchestrator.execution.ray.tune_adapter import RESTARTS, TuneAdapter
from orchestrator.execution.scheduler import StageScheduler
from trainables.errors import RunError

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
