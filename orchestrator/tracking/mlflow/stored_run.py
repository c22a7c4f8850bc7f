"""One run as MLflow holds it, and the fewest writes that make it equal a record."""

import time

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as FoundRun

from orchestrator.tracking.mlflow.run import Run

DIGEST_TAG = "leadsum.digest"
PARENT_TAG = "mlflow.parentRunId"
NAME_TAG = "mlflow.runName"
CHANGED_PREFIX = "changed."
SUPERSEDED_PREFIX = "superseded: "


class StoredRun:
    def __init__(self, client: MlflowClient, found: FoundRun) -> None:
        self._client = client
        self.id: str = found.info.run_id
        self.status: str = found.info.status
        self._started: int = found.info.start_time
        self._ended: int | None = found.info.end_time
        self._params: dict[str, str] = dict(found.data.params)
        self.tags: dict[str, str] = dict(found.data.tags)
        self._unread_metrics = set(found.data.metrics)
        self._points: dict[tuple[str, int], str] = {}  # values as text, since NaN != NaN
        self._timestamp = 0

    def update(self, run: Run, parent_id: str | None) -> None:
        if self.tags.get(DIGEST_TAG) != (digest := run.digest()):
            self._write_content(run, parent_id)
            # Last and alone, so that it never vouches for a batch that was cut short.
            self.set_tag(DIGEST_TAG, digest)
        if parent_id:
            self.set_tag(PARENT_TAG, parent_id)
        self.set_status(run.status, self._end_of(run))

    def contradicts(self, run: Run) -> bool:
        """Whether it holds a parameter that `run` lacks, or has another value for."""
        return not self._params.items() <= run.params.items()

    def set_tag(self, name: str, value: str) -> None:
        if self.tags.get(name) != value:
            self._client.set_tag(self.id, name, value)
            self.tags[name] = value

    def set_status(self, status: str, ended: int | None = None) -> None:
        """`ended` is in milliseconds. Without it, a run whose status changes ends now."""
        if status == self.status and ended in (None, self._ended):
            return
        if status == "RUNNING":
            self._client.update_run(self.id, status=status)
        else:
            self._ended = ended or milliseconds(None)
            self._client.set_terminated(self.id, status, end_time=self._ended)
        self.status = status

    def supersede(self) -> None:
        """Leave it as it was when it last ended, under a name that says that it is out of date."""
        self.set_tag(NAME_TAG, SUPERSEDED_PREFIX + self.tags[NAME_TAG].removeprefix(SUPERSEDED_PREFIX))
        self.set_tag("kind", "superseded")
        self.set_status("FINISHED", self._ended)

    def _end_of(self, run: Run) -> int | None:
        """A start cannot be changed either. If MLflow's is later than the record's, the duration is kept."""
        if run.ended is None:
            return None
        delay = max(self._started - milliseconds(run.started or run.ended), 0)
        return milliseconds(run.ended) + delay

    def _write_content(self, run: Run, parent_id: str | None) -> None:
        params = {name: str(value) for name, value in run.params.items() if name not in self._params}
        tags, points = self._new_tags(run, parent_id), self._new_points(run)
        # Of two values at one step, MLflow shows the one with the later timestamp.
        self._timestamp = max(self._timestamp + 1, milliseconds(run.ended))
        self._client.log_batch(
            self.id,
            metrics=[Metric(name, value, self._timestamp, step) for (name, step), value in points.items()],
            params=[Param(*item) for item in params.items()],
            tags=[RunTag(*item) for item in tags.items()],
            synchronous=True,
        )
        self._params |= params
        self.tags |= tags
        self._points |= {point: _text(value) for point, value in points.items()}

    def _new_tags(self, run: Run, parent_id: str | None) -> dict[str, str]:
        tags = {**run.tags, NAME_TAG: run.name}
        if parent_id:
            tags[PARENT_TAG] = parent_id
        for name, value in run.params.items():  # MLflow refuses to change a parameter
            if self._params.get(name, value) != value or CHANGED_PREFIX + name in self.tags:
                tags[CHANGED_PREFIX + name] = str(value)
        return {name: value for name, value in tags.items() if self.tags.get(name) != value}

    def _new_points(self, run: Run) -> dict[tuple[str, int], float]:
        wanted = {(name, step): value for name, step, value in run.metrics}
        for name in self._unread_metrics & {name for name, _ in wanted}:
            self._read_history(name)
        return {point: value for point, value in wanted.items() if self._points.get(point) != _text(value)}

    def _read_history(self, name: str) -> None:
        for point in sorted(self._client.get_metric_history(self.id, name), key=lambda each: each.timestamp):
            self._points[name, point.step] = _text(point.value)
            self._timestamp = max(self._timestamp, point.timestamp)
        self._unread_metrics.remove(name)


def milliseconds(seconds: float | None) -> int:
    return round(1000 * (time.time() if seconds is None else seconds))


def _text(value: float) -> str:
    return repr(value + 0.0)  # a database does not keep the sign of zero
