"""A connection to MLflow that knows which of the study's runs are there. Replace it after an error."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

from orchestrator.storage.names import TRACKING_ARTIFACTS
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.run import Run
from orchestrator.tracking.mlflow.stored_run import StoredRun, milliseconds

STUDY_TAG = "leadsum.study"
KEY_TAG = "leadsum.key"


class Session:
    def __init__(self, destination: Destination, study_id: str, experiment: str) -> None:
        uri = destination.open()
        self._client = MlflowClient(uri, registry_uri=uri)
        self._study_id = study_id
        self._experiment_id = self._open_experiment(experiment, destination)
        self._runs = {found.data.tags[KEY_TAG]: StoredRun(self._client, found) for found in self._search()}

    def write(self, run: Run) -> None:
        parent_id = None if run.parent is None else self._stored(run.parent).id
        self._stored(run.key, run.name, run.started).update(run, parent_id)

    def log_artifact(self, key: str, path: Path) -> None:
        if path.is_dir():
            self._client.log_artifacts(self._stored(key).id, str(path), path.name)
        else:
            self._client.log_artifact(self._stored(key).id, str(path))

    def register_model(self, key: str, name: str, folder: Path) -> None:
        from orchestrator.tracking.mlflow.registry import register

        register(self._client, self._experiment_id, self._stored(key).id, name, folder)

    def kill_running(self) -> None:
        for stored in self._runs.values():
            if stored.status == "RUNNING":
                stored.set_status("KILLED")

    def _stored(self, key: str, name: str | None = None, started: float | None = None) -> StoredRun:
        """The run with this key. One that is referred to before its record arrives starts out empty."""
        if key not in self._runs:
            tags = {STUDY_TAG: self._study_id, KEY_TAG: key}
            created = self._client.create_run(self._experiment_id, milliseconds(started), tags, name or key)
            self._runs[key] = StoredRun(self._client, created)
        return self._runs[key]

    def _search(self) -> Iterator[Any]:
        query, token = f'tags.`{STUDY_TAG}` = "{self._study_id}"', None
        while True:
            page = self._client.search_runs([self._experiment_id], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _open_experiment(self, name: str, destination: Destination) -> str:
        artifacts, found = destination.artifacts, self._client.get_experiment_by_name(name)
        if found and destination.uri and not _suits(found.artifact_location, artifacts):
            # An experiment has one artifact location, and this one's belongs to another study.
            name = f"{name}-{hashlib.sha256(str(artifacts).encode()).hexdigest()[:8]}"
            found = self._client.get_experiment_by_name(name)
        if found is None:
            # Without the tag, the UI opens on its page for traces, which is empty.
            return self._client.create_experiment(
                name, artifacts, {"mlflow.experimentKind": "custom_model_development"}
            )
        if found.lifecycle_stage == "deleted":
            self._client.restore_experiment(found.experiment_id)
        return found.experiment_id


def _suits(location: str, wanted: str | None) -> bool:
    return location == wanted if wanted else not location.endswith(f"/{TRACKING_ARTIFACTS}")
