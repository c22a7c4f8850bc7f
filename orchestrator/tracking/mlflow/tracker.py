"""The driver's handle on MLflow: calls return at once, and a thread writes until MLflow agrees."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.storage import Storage
from orchestrator.tracking.mlflow.destination import (
    Destination,
    configure_mlflow,
    describe_error,
    is_refusal,
    reading,
)
from orchestrator.tracking.mlflow.runs import ModelFacts, Run
from trainables.errors import RunError

if TYPE_CHECKING:
    from orchestrator.tracking.mlflow.session import Session

SETTLE_SECONDS = 1.0  # a write waits for later ones to replace it, so that a short trial is written once
RETRY_SECONDS = 2.0  # doubled after each failure
LONGEST_PAUSE = 30.0
GRACE_SECONDS = 10.0  # at exit, when MLflow is failing or the driver was interrupted
FLUSH_SECONDS = 600.0  # at exit, while writes succeed

Write = Callable[["Session"], None]
log = logging.getLogger("leadsum")


class Tracker:
    """A context manager. `complete` says, after exit, whether everything was written."""

    def __init__(self, storage: Storage, *, study_id: str, experiment: str, uri: str | None) -> None:
        self._destination = Destination(storage, uri)
        self._study_id, self._experiment = study_id, experiment
        self._session: Session | None = None
        self._pending: dict[tuple[str, ...], Write] = {}  # the latest write for each subject
        self._due: dict[tuple[str, ...], float] = {}
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="leadsum-tracking", daemon=True)
        self._closing = threading.Event()
        self._stopped = self._failing = self._refused = self._has_connected = False
        self.complete = False

    def __enter__(self) -> Self:
        configure_mlflow()
        if self._destination.uri and not self._destination.is_server:
            # A wrong schema is refused before any training. A database that is down is tried again later.
            with suppress(RunError), reading(self._destination):
                self._destination.check()
        self._thread.start()
        return self

    def sync(self, run: Run) -> None:
        """Make MLflow's run with this key equal `run`."""
        record = run.storable()
        self._submit(("run", run.key), lambda session: session.write(self._final(record)))

    def log_artifact(self, key: str, path: str | Path) -> None:
        """Attach a file or folder to a run. It must stay in place until exit."""
        source = Path(path).absolute()
        self._submit(("artifact", key, str(source)), lambda session: session.log_artifact(key, source))

    def register_model(self, key: str, name: str, folder: Path, facts: ModelFacts | None = None) -> None:
        """Log the model in `folder` as an output of a run, and make it the latest version of `name`."""
        source, known = folder.absolute(), facts or ModelFacts(folder.name)
        subject = ("model", name, str(source))
        self._submit(subject, lambda session: session.register_model(key, name, source, known))

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._closing.set()
        self._submit(("end of the study",), lambda session: session.kill_running())
        try:
            self._flush(interrupted=error_type is not None and not issubclass(error_type, Exception))
        finally:
            with self._changed:
                self._stopped, self.complete = True, not self._pending and not self._refused
                self._changed.notify_all()
        if self._pending:
            log.warning(
                "MLflow at %s is incomplete. The same command again will fill it in.", self._destination
            )

    def _final(self, run: Run) -> Run:
        return replace(run, status="KILLED") if self._closing.is_set() and run.status == "RUNNING" else run

    def _submit(self, subject: tuple[str, ...], write: Write) -> None:
        with self._changed:
            self._pending[subject] = write
            self._due.setdefault(subject, time.monotonic() + SETTLE_SECONDS)
            self._changed.notify_all()

    def _flush(self, interrupted: bool) -> None:
        started = healthy = time.monotonic()
        with self._changed:
            while not self._changed.wait_for(lambda: not self._pending, timeout=0.2):
                now = time.monotonic()
                if not (self._failing or interrupted):
                    healthy = now
                if now - healthy > GRACE_SECONDS or now - started > FLUSH_SECONDS:
                    return

    def _work(self) -> None:
        pause = RETRY_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._stopped)
                if self._stopped:
                    return
                subject = next(iter(self._pending))
            self._closing.wait(self._due.get(subject, 0) - time.monotonic())
            with self._changed:
                write = self._pending[subject]
                self._due.pop(subject, None)
            settled = self._attempt(subject, write)
            with self._changed:
                if settled and self._pending[subject] is write:
                    del self._pending[subject]
                elif settled or subject[0] != "run":
                    # A busy run or a failing upload goes to the back. Waiting runs keep their order.
                    self._pending[subject] = self._pending.pop(subject)
                self._changed.notify_all()
            if not settled:
                self._pause(pause)
            pause = RETRY_SECONDS if settled else min(2 * pause, LONGEST_PAUSE)

    def _pause(self, seconds: float) -> None:
        time.sleep(RETRY_SECONDS)
        self._closing.wait(seconds - RETRY_SECONDS)

    def _attempt(self, subject: tuple[str, ...], write: Write) -> bool:
        """False if the write should be tried again."""
        connected = False
        try:
            session, connected = self._connect(), True
            write(session)
        except Exception as error:  # no fault of tracking may stop a study
            self._session = None  # the write may have half happened: look again before the next
            reason = describe_error(error)
            if connected and is_refusal(error):
                log.warning("MLflow could not take the %s (%s).", " ".join(subject), reason)
                self._refused = True
                return True
            if not self._failing:
                log.warning("Cannot write to MLflow at %s (%s); will keep trying.", self._destination, reason)
            self._failing = True
            return False
        self._failing = False
        return True

    def _connect(self) -> "Session":
        from orchestrator.tracking.mlflow.session import Session

        if not self._has_connected:  # later on, the runs that were written would not be written again
            self._destination.mend()
        self._session = self._session or Session(self._destination, self._study_id, self._experiment)
        self._has_connected = True
        return self._session
