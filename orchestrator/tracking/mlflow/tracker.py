"""Writing a study's runs to MLflow, so that neither an outage nor a killed driver loses or duplicates one.

The driver describes each run in full, under a key, as often as it likes. A thread compares the latest
description with what MLflow holds and writes the difference. After an error it reads MLflow again before
it retries, and a resumed study does the same, so every write is safe to repeat.

MLflow takes seconds to import, so the thread imports it while the study starts.
"""

import hashlib
import logging
import math
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from orchestrator.storage import Storage
from orchestrator.tracking.mlflow import registry
from orchestrator.tracking.mlflow.destination import Destination, configure_mlflow, describe_error
from orchestrator.wording import redact
from trainables.errors import InputError, RunError

STUDY_TAG = "leadsum.study"  # the study's id, on each of its runs
KEY_TAG = "leadsum.key"
_DIGEST_TAG = "leadsum.digest"
_PARENT_TAG = "mlflow.parentRunId"
_NAME_TAG = "mlflow.runName"
_SUPERSEDED = " superseded "  # between a key and the id of a run that had it
_LONGEST_NAME = 230  # MLflow's limit is 250, and a changed parameter's tag adds a prefix
_LONGEST_VALUE = 5000

_DELAY_SECONDS = 1.0  # a write waits for later ones to replace it, so that a short trial is written once
_RETRY_SECONDS = 2.0  # doubled after each failure
_LONGEST_RETRY_SECONDS = 30.0
_GRACE_SECONDS = 10.0  # at exit, when MLflow is failing or the driver was interrupted
_FLUSH_SECONDS = 600.0  # at exit, while writes succeed
_PERMANENT_ERRORS = ("INVALID_PARAMETER_VALUE", "BAD_REQUEST", "PERMISSION_DENIED", "FEATURE_DISABLED")

RunStatus = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
Point = tuple[str, int, float]  # a metric's name, step and value

log = logging.getLogger("leadsum")


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that one MLflow run should hold."""

    key: str  # stable within the study
    name: str
    parent: str | None = None  # the parent's key
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    metrics: Sequence[Point] = ()  # the whole history so far
    status: RunStatus = "RUNNING"
    started: float | None = None  # seconds since the epoch
    ended: float | None = None
    # MLflow refuses to change a parameter. If they are results, a run that has others is superseded.
    params_are_outcome: bool = False
    children: Sequence[str] | None = None  # the keys that move over from a superseded run; None for all


class Tracker:
    """A context manager whose calls return at once. After exit, `complete` says whether all was written.

    Args:
        storage: The study's folder.
        study_id: Tells this study's runs from those of others.
        experiment: The name of the MLflow experiment.
        uri: The tracking server or database. None is the database in the study's folder.
    """

    def __init__(self, storage: Storage, *, study_id: str, experiment: str, uri: str | None) -> None:
        self._destination, self._study_id, self._experiment = Destination(storage, uri), study_id, experiment
        self._pending: dict[tuple[str, ...], Callable[[], None]] = {}  # the latest write for each subject
        self._due: dict[tuple[str, ...], float] = {}
        self._changed, self._exiting = threading.Condition(), threading.Event()
        self._stopped = self._failing = self._refused = self.complete = False
        # What the thread knows of MLflow:
        self._client: Any = None
        self._experiment_id = ""
        self._runs: dict[str, _StoredRun] | None = None  # by key; None until they are read

    def __enter__(self) -> Self:
        configure_mlflow()
        if self._destination.uri and not self._destination.is_server:
            # A wrong schema is refused before any training. A database that is down is tried again later.
            with suppress(RunError), self._destination.reading():
                self._destination.check()
        threading.Thread(target=self._work, name="leadsum-tracking", daemon=True).start()
        return self

    def sync(self, run: Run) -> None:
        """Make MLflow's run with this key equal `run`, less its secrets and within MLflow's limits."""
        copy = replace(
            run,
            name=redact(run.name)[:_LONGEST_NAME],
            params=_texts(run.params),
            tags=_texts(run.tags),
            metrics=tuple((_name(name), int(step), _number(value)) for name, step, value in run.metrics),
        )
        self._submit(("run", run.key), lambda: self._write(copy))

    def log_artifact(self, key: str, path: str | Path) -> None:
        """Attach a file or folder to the run with this key. It must stay in place until exit."""
        source = Path(path).absolute()

        def write() -> None:
            if source.is_dir():
                self._client.log_artifacts(self._stored(key).id, str(source), source.name)
            else:
                self._client.log_artifact(self._stored(key).id, str(source))

        self._submit(("artifact", key, str(source)), write)

    def register_model(
        self,
        key: str,
        name: str,
        folder: Path,
        params: Mapping[str, object] | None = None,
        scores: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        """Log a model as an output of a run, and make it the latest version in the registry.

        Args:
            key: The run's key.
            name: The model's name in the registry.
            folder: The model's folder, after which the logged model is named.
            params: Its settings.
            scores: Its scores, by the key of the run that measured them.
        """
        source = folder.absolute()

        def write() -> None:
            client, run_id = self._client, self._stored(key).id
            logged = registry.log_model(client, self._experiment_id, run_id, source, _texts(params or {}))
            for measuring, figures in (scores or {}).items():
                named = {_name(metric): value for metric, value in figures.items()}
                registry.log_scores(client, logged, self._stored(measuring).id, named)
            registry.register(client, self._destination, logged, run_id, name)

        self._submit(("model", name, str(source)), write)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._exiting.set()
        self._submit(("end of the study",), self._kill_running)
        is_interrupted = error_type is not None and not issubclass(error_type, Exception)
        started = healthy = time.monotonic()
        with self._changed:
            try:
                while not self._changed.wait_for(lambda: not self._pending, timeout=0.2):
                    now = time.monotonic()
                    if not (self._failing or is_interrupted):
                        healthy = now
                    if now - healthy > _GRACE_SECONDS or now - started > _FLUSH_SECONDS:
                        message = "MLflow at %s is incomplete. The same command again will fill it in."
                        log.warning(message, self._destination)
                        break
            finally:
                self._stopped, self.complete = True, not self._pending and not self._refused
                self._changed.notify_all()

    def _submit(self, subject: tuple[str, ...], write: Callable[[], None]) -> None:
        with self._changed:
            self._pending[subject] = write
            self._due.setdefault(subject, time.monotonic() + _DELAY_SECONDS)
            self._changed.notify_all()

    # The rest runs on the thread.

    def _work(self) -> None:
        pause = _RETRY_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._stopped)
                if self._stopped:
                    return
                subject = next(iter(self._pending))
            self._exiting.wait(self._due.get(subject, 0) - time.monotonic())
            with self._changed:
                write = self._pending[subject]
                self._due.pop(subject, None)
            is_done = self._attempt(subject, write)
            with self._changed:
                if is_done and self._pending[subject] is write:
                    del self._pending[subject]
                elif is_done or subject[0] != "run":
                    # A busy run or a failing upload goes to the back. Waiting runs keep their order.
                    self._pending[subject] = self._pending.pop(subject)
                self._changed.notify_all()
            if not is_done:
                time.sleep(_RETRY_SECONDS)
                self._exiting.wait(pause - _RETRY_SECONDS)
            pause = _RETRY_SECONDS if is_done else min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _attempt(self, subject: tuple[str, ...], write: Callable[[], None]) -> bool:
        """False if the write should be tried again."""
        try:
            if self._runs is None:
                self._connect()
            write()
        except Exception as error:  # no fault of tracking may stop a study
            was_connected, reason = self._runs is not None, describe_error(error)
            self._runs = None  # the write may have half happened
            is_permanent = getattr(error, "error_code", None) in _PERMANENT_ERRORS
            if was_connected and (is_permanent or isinstance(error, FileNotFoundError | InputError)):
                log.warning("MLflow could not take the %s (%s).", " ".join(subject), reason)
                self._refused = True
                return True
            if not self._failing:
                log.warning("Cannot write to MLflow at %s (%s); will keep trying.", self._destination, reason)
            self._failing = True
            return False
        self._failing = False
        return True

    def _connect(self) -> None:
        """Read which of the study's runs MLflow has."""
        if not self._experiment_id:  # later on, the runs that were written would not be written again
            self._destination.replace_if_damaged()
        self._client = client = self._destination.client()
        self._experiment_id = self._destination.open_experiment(client, self._experiment)
        query = f"tags.`{STUDY_TAG}` = '{self._study_id}'"
        pages = [client.search_runs([self._experiment_id], query)]
        while token := pages[-1].token:
            pages.append(client.search_runs([self._experiment_id], query, page_token=token))
        self._runs = {run.data.tags[KEY_TAG]: _StoredRun(client, run) for page in pages for run in page}

    def _stored(self, key: str, name: str | None = None, started: float | None = None) -> "_StoredRun":
        """The run with this key. One that is referred to before it is described starts out empty."""
        assert self._runs is not None
        if key not in self._runs:
            tags = {STUDY_TAG: self._study_id, KEY_TAG: key}
            created = self._client.create_run(self._experiment_id, _milliseconds(started), tags, name or key)
            self._runs[key] = _StoredRun(self._client, created)
        return self._runs[key]

    def _write(self, run: Run) -> None:
        assert self._runs is not None
        if self._exiting.is_set() and run.status == "RUNNING":
            run = replace(run, status="KILLED")
        parent_id = None if run.parent is None else self._stored(run.parent).id
        found = self._runs.get(run.key)
        if run.params_are_outcome and found and not found.params.items() <= run.params.items():
            found.supersede()
            self._runs[found.tags[KEY_TAG]] = self._runs.pop(run.key)
        stored = self._stored(run.key, run.name, run.started)
        stored.update(run, parent_id)
        if run.params_are_outcome:  # it adopts the runs that it superseded, and their children that count
            earlier = {each.id for key, each in self._runs.items() if key.startswith(run.key + _SUPERSEDED)}
            for key, each in self._runs.items():
                still_counts = run.children is None or key in run.children
                if each.id in earlier or (each.tags.get(_PARENT_TAG) in earlier and still_counts):
                    each.set_tag(_PARENT_TAG, stored.id)

    def _kill_running(self) -> None:
        for stored in (self._runs or {}).values():
            if stored.status == "RUNNING":
                stored.set_status("KILLED")


class _StoredRun:
    """One run as MLflow holds it, remembered so that only what differs is sent."""

    def __init__(self, client: Any, found: Any) -> None:
        self._client, self.id, self.status = client, found.info.run_id, found.info.status
        self._started, self._ended = found.info.start_time, found.info.end_time
        self.params, self.tags = dict(found.data.params), dict(found.data.tags)
        self._unread_metrics = set(found.data.metrics)
        self._points: dict[tuple[str, int], str] = {}  # values as text, since NaN != NaN
        self._timestamp = 0

    def update(self, run: Run, parent_id: str | None) -> None:
        content = repr((run.name, run.parent, run.params, run.tags, run.metrics))
        if self.tags.get(_DIGEST_TAG) != (digest := hashlib.sha256(content.encode()).hexdigest()[:16]):
            self._log_batch(run, parent_id)
            self.set_tag(_DIGEST_TAG, digest)  # last and alone, in case the batch is cut short
        if parent_id:
            self.set_tag(_PARENT_TAG, parent_id)
        # A start cannot be changed. If MLflow's is later than the true one, the duration is kept.
        delay = max(self._started - _milliseconds(run.started or run.ended), 0)
        self.set_status(run.status, None if run.ended is None else _milliseconds(run.ended) + delay)

    def set_tag(self, name: str, value: str) -> None:
        if self.tags.get(name) != value:
            self._client.set_tag(self.id, name, value)
            self.tags[name] = value

    def set_status(self, status: str, ended: int | None = None) -> None:
        """`ended` is in milliseconds. Without it, a run whose status changes ends at this moment."""
        if status == self.status and ended in (None, self._ended):
            return
        if status == "RUNNING":
            self._client.update_run(self.id, status=status)
        else:
            self._ended = ended or _milliseconds(None)
            self._client.set_terminated(self.id, status, end_time=self._ended)
        self.status = status

    def supersede(self) -> None:
        """Mark it as out of date. Its key is freed last, so that an attempt that is cut short is repeated."""
        self.set_tag(_NAME_TAG, "superseded: " + self.tags[_NAME_TAG].removeprefix("superseded: "))
        self.set_tag("kind", "superseded")
        self.set_status("FINISHED", self._ended)
        self.set_tag(KEY_TAG, f"{self.tags[KEY_TAG]}{_SUPERSEDED}{self.id}")

    def _log_batch(self, run: Run, parent_id: str | None) -> None:
        from mlflow.entities import Metric, Param, RunTag

        params = {name: str(value) for name, value in run.params.items() if name not in self.params}
        tags = {**run.tags, _NAME_TAG: run.name} | ({_PARENT_TAG: parent_id} if parent_id else {})
        for name, value in run.params.items():  # MLflow refuses to change a parameter, so a tag shows it
            if self.params.get(name, value) != value or f"changed.{name}" in self.tags:
                tags[f"changed.{name}"] = str(value)
        points = self._new_points(run)
        # Of two values at one step, MLflow shows the one with the later timestamp.
        self._timestamp = max(self._timestamp + 1, _milliseconds(run.ended))
        self._client.log_batch(
            self.id,
            metrics=[Metric(name, value, self._timestamp, step) for (name, step), value in points.items()],
            params=[Param(name, value) for name, value in params.items()],
            tags=[RunTag(name, value) for name, value in tags.items() if self.tags.get(name) != value],
            synchronous=True,
        )
        self.params |= params
        self.tags |= tags
        self._points |= {point: _text(value) for point, value in points.items()}

    def _new_points(self, run: Run) -> dict[tuple[str, int], float]:
        wanted = {(name, step): value for name, step, value in run.metrics}
        for name in self._unread_metrics & {name for name, _ in wanted}:
            for point in sorted(self._client.get_metric_history(self.id, name), key=lambda p: p.timestamp):
                self._points[name, point.step] = _text(point.value)
                self._timestamp = max(self._timestamp, point.timestamp)
            self._unread_metrics.remove(name)
        return {point: value for point, value in wanted.items() if self._points.get(point) != _text(value)}


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    """Parameters or tags that hold no secret and keep MLflow's limits."""
    return {_name(name): redact(str(values[name]))[:_LONGEST_VALUE] for name in sorted(values)}


def _name(name: str) -> str:
    return re.sub(r"[^/\w.\- :]", "_", name)[:_LONGEST_NAME]


def _number(value: float) -> float:
    """Infinities as MLflow's database returns them, so that they are seen to be there already."""
    return math.copysign(sys.float_info.max, value) if math.isinf(value) else float(value)


def _text(value: float) -> str:
    return repr(value + 0.0)  # a database does not keep the sign of zero


def _milliseconds(seconds: float | None) -> int:
    return round(1000 * (time.time() if seconds is None else seconds))
