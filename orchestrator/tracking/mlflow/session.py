"""A connection to MLflow that knows which of the study's runs are there. Replace it after an error."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from mlflow.entities import Run as FoundRun

from orchestrator.storage.names import TRACKING_ARTIFACTS
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.run import KEY_TAG, STUDY_TAG, ModelFacts, Run
from orchestrator.tracking.mlflow.stored_run import PARENT_TAG, StoredRun, milliseconds

_SUPERSEDED = " superseded "  # between a key and the id of a run that had it


class Session:
    def __init__(self, destination: Destination, study_id: str, experiment: str) -> None:
        self._destination, self._study_id = destination, study_id
        self._client = destination.client()
        if destination.is_databricks:
            from orchestrator.tracking.mlflow.databricks import experiment_path

            experiment = experiment_path(destination.open(), experiment)
        self._experiment_id = self._open_experiment(experiment, destination)
        self._runs = {found.data.tags[KEY_TAG]: StoredRun(self._client, found) for found in self._search()}

    def write(self, run: Run) -> None:
        parent_id = None if run.parent is None else self._stored(run.parent).id
        if run.params_are_outcome and run.key in self._runs and self._runs[run.key].contradicts(run):
            self._supersede(run.key)
        stored = self._stored(run.key, run.name, run.started)
        stored.update(run, parent_id)
        if run.params_are_outcome:
            self._adopt(run, stored)

    def log_artifact(self, key: str, path: Path) -> None:
        if path.is_dir():
            self._client.log_artifacts(self._stored(key).id, str(path), path.name)
        else:
            self._client.log_artifact(self._stored(key).id, str(path))

    def register_model(self, key: str, name: str, folder: Path, facts: ModelFacts) -> None:
        from orchestrator.tracking.mlflow.registry import log_model, log_scores, register

        run_id = self._stored(key).id
        logged = log_model(self._client, self._experiment_id, run_id, folder, facts)
        for measuring, scores in facts.scores.items():
            log_scores(self._client, logged, self._stored(measuring).id, scores)
        if self._destination.is_databricks:
            from orchestrator.tracking.mlflow.databricks import check_model_name

            check_model_name(self._destination.registry(), name)
        # For Unity Catalog, MLflow would look the model's id up in its default database.
        register(self._client, logged, run_id, name, link=not self._destination.is_databricks)

    def kill_running(self) -> None:
        for stored in self._runs.values():
            if stored.status == "RUNNING":
                stored.set_status("KILLED")

    def _supersede(self, key: str) -> None:
        """Free the key for a new run. That comes last, so that an attempt that is cut short is repeated."""
        earlier = self._runs.pop(key)
        earlier.supersede()
        earlier.set_tag(KEY_TAG, f"{key}{_SUPERSEDED}{earlier.id}")
        self._runs[earlier.tags[KEY_TAG]] = earlier

    def _adopt(self, run: Run, stored: StoredRun) -> None:
        """Nest under a run those that it has superseded, and take over the children that still count."""
        earlier = {each.id for key, each in self._runs.items() if key.startswith(run.key + _SUPERSEDED)}
        for key, each in self._runs.items():
            still_counts = run.children is None or key in run.children
            if each.id in earlier or (each.tags.get(PARENT_TAG) in earlier and still_counts):
                each.set_tag(PARENT_TAG, stored.id)

    def _stored(self, key: str, name: str | None = None, started: float | None = None) -> StoredRun:
        """The run with this key. One that is referred to before its record arrives starts out empty."""
        if key not in self._runs:
            tags = {STUDY_TAG: self._study_id, KEY_TAG: key}
            created = self._client.create_run(self._experiment_id, milliseconds(started), tags, name or key)
            self._runs[key] = StoredRun(self._client, created)
        return self._runs[key]

    def _search(self) -> Iterator[FoundRun]:
        query, token = f"tags.`{STUDY_TAG}` = '{self._study_id}'", None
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
