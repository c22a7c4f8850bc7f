"""Keeps `optuna.db` up with the searches, from a thread, so that no trial waits for it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from orchestrator.search.database import DATABASE, OptunaDatabase, SearchSnapshot
from orchestrator.search.ledger import Trial
from orchestrator.stages.base import Stage
from orchestrator.stages.search import SearchStage
from orchestrator.storage import Storage
from orchestrator.tracking.progress import Progress, StageState

_PERIOD_SECONDS = 5
_GRACE_SECONDS = 2  # for the last write, when the study was stopped

log = logging.getLogger("leadsum")


class _OptunaLogger:
    """A listener that copies each trial as it changes, so that the thread never reads one half updated."""

    def __init__(self, storage: Storage, stages: list[Stage]) -> None:
        self._storage = storage
        self._spaces = {stage.name: stage.space for stage in stages if isinstance(stage, SearchStage)}
        self._searches: dict[str, SearchSnapshot] = {}
        self._lock, self._has_news = threading.Lock(), False
        self.stopped = threading.Event()

    def stage_changed(self, stage: StageState) -> None:
        if stage.name in self._spaces and stage.folder:
            trials = [replace(trial) for trial in stage.trials]
            with self._lock:
                self._searches[stage.name] = SearchSnapshot(stage.folder, self._spaces[stage.name], trials)
                self._has_news = True

    def trial_changed(self, stage: StageState, trial: Trial) -> None:
        if stage.name in self._searches:
            with self._lock:  # the slice replaces a known trial, and appends a new one
                self._searches[stage.name].trials[trial.number : trial.number + 1] = [replace(trial)]
                self._has_news = True

    def write_until_stopped(self) -> None:
        with closing(OptunaDatabase(self._storage)) as database:
            is_last = False
            while not is_last:
                is_last = self.stopped.wait(_PERIOD_SECONDS)
                try:
                    if searches := self._news():
                        database.update(searches)
                except Exception as error:  # the study itself reports a fault of storage
                    reason = str(error).partition("\n")[0]
                    log.warning("Cannot write %s: %s. The next run brings it up to date.", DATABASE, reason)
                    return

    def _news(self) -> dict[str, SearchSnapshot]:
        with self._lock:
            if not self._has_news:
                return {}
            self._has_news = False
            return {name: replace(s, trials=list(s.trials)) for name, s in self._searches.items()}


@contextmanager
def logging_to_optuna(storage: Storage, stages: list[Stage], progress: Progress) -> Iterator[None]:
    """Copy the trials of the searches among `stages` to `optuna.db`, for as long as the block runs."""
    logger = _OptunaLogger(storage, stages)
    progress.listeners.append(logger)
    thread = threading.Thread(target=logger.write_until_stopped, name="leadsum-optuna", daemon=True)
    thread.start()
    timeout: float | None = _GRACE_SECONDS
    try:
        yield
        timeout = None
    finally:
        logger.stopped.set()
        thread.join(timeout)
