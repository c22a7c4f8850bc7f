"""JOINED: One run as MLflow holds it, and the fewest writes that make it equal a record.

A model folder as an MLflow pyfunc that needs no installed leadsum.

A model folder as a logged model with its scores, and as a version in the registry.

A connection to MLflow that knows which of the study's runs are there. Replace it after an error.

Where in MLflow's UI a study's own run is.
"""

import hashlib
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import mlflow.pyfunc
import yaml
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag
from mlflow.entities import Run as FoundRun
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model

import trainables
from orchestrator.storage.base import TRACKING_ARTIFACTS
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.moved import MLMODEL
from orchestrator.tracking.mlflow.runs import KEY_TAG, STUDY_KEY, STUDY_TAG, ModelFacts, Run, storable_texts
from trainables.formats import digest, file_digest
from trainables.inference.requirements import model_requirements
from trainables.model_folder import CARD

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


EXAMPLE = "The river rose overnight. Two roads are closed. Nobody was hurt. More rain is due on Friday."
_PACKAGE = Path(trainables.__file__).parent
_SERVING = ("mlflow", "pandas")  # what `served_model` itself imports


def save_pyfunc(folder: Path, scratch: Path, description: Model) -> Path:
    """Write the pyfunc of the model in `folder` somewhere in the empty folder `scratch`, and say where."""
    requirements = [f"{name}=={metadata.version(name)}" for name in _SERVING] + model_requirements(folder)
    code = shutil.copytree(_PACKAGE, scratch / _PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    # MLflow cannot find a folder whose own name has to be escaped in a URI, as one with an accent does.
    model = shutil.copytree(folder, scratch / "model")
    mlflow.pyfunc.save_model(
        scratch / "pyfunc",
        mlflow_model=description,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"model": model.as_uri()},
        code_paths=[str(code)],
        signature=Model.from_dict(yaml.safe_load(MLMODEL.read_text())).signature,
        input_example={"text": [EXAMPLE]},
        pip_requirements=requirements,
    )
    return scratch / "pyfunc"


CONTENT_TAG = "leadsum_content"  # Unity Catalog allows no dot in a tag's name
VERSIONS_TAG = "mlflow.modelVersions"  # where the UI looks to see whether a logged model is registered


def log_model(
    client: MlflowClient, experiment_id: str, run_id: str, folder: Path, facts: ModelFacts
) -> LoggedModel:
    """The logged model that holds `folder`, as an output of the run. What is there already is not sent."""
    content = _content(folder)
    if earlier := client.search_logged_models([experiment_id], f"tags.{CONTENT_TAG} = '{content}'"):
        logged = client.get_logged_model(earlier[0].model_id)
    else:
        name = re.sub(r"[/:.%\"']", "_", facts.system)  # MLflow refuses these in a logged model's name
        tags, params = {CONTENT_TAG: content}, storable_texts(facts.params)
        logged = client.create_logged_model(experiment_id, name, run_id, tags, params)
    if logged.status != "READY":
        with tempfile.TemporaryDirectory() as scratch:
            header = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
            client.log_model_artifacts(logged.model_id, str(save_pyfunc(folder, Path(scratch), header)))
        client.finalize_logged_model(logged.model_id, "READY")
    outputs = client.get_run(run_id).outputs
    if not outputs or all(output.model_id != logged.model_id for output in outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged


def log_scores(client: MlflowClient, logged: LoggedModel, run_id: str, scores: Mapping[str, float]) -> None:
    """Attach to a model the scores that this run measured, unless it has them."""
    present = {metric.key for metric in logged.metrics or () if metric.run_id == run_id}
    metrics = [
        Metric(name, value, milliseconds(None), step=0, model_id=logged.model_id)
        for name, value in scores.items()
        if name not in present
    ]
    client.log_batch(run_id, metrics, synchronous=True)


def register(client: MlflowClient, logged: LoggedModel, run_id: str, name: str, link: bool) -> None:
    """Make `logged` the latest version of `name`, unless it is that already.

    `link` says whether the registry may be given the model's id, which it then looks up.
    """
    content, version = logged.tags[CONTENT_TAG], _latest_version(client, name)
    # A study that has moved logs its model anew, and a version in another's database keeps the old path.
    if version is None or version.tags.get(CONTENT_TAG) != content or _has_moved(version, logged):
        # A "models:/" source would be looked up in MLflow's default database, not in this client's.
        version = client.create_model_version(
            name,
            logged.artifact_location,
            run_id,
            {CONTENT_TAG: content},
            model_id=logged.model_id if link else None,
        )
    versions = json.loads(logged.tags.get(VERSIONS_TAG, "[]"))
    if (entry := {"name": name, "version": str(version.version)}) not in versions:
        client.set_logged_model_tags(logged.model_id, {VERSIONS_TAG: json.dumps([*versions, entry])})


def _has_moved(version: ModelVersion, logged: LoggedModel) -> bool:
    return version.source.startswith("file:") and version.source != logged.artifact_location


def _latest_version(client: MlflowClient, name: str) -> ModelVersion | None:
    """The name is created if it is new. Unity Catalog searches by name alone, and gives no tags or order."""
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    numbers = [int(version.version) for version in client.search_model_versions(f"name='{name}'")]
    return client.get_model_version(name, str(max(numbers))) if numbers else None


def _content(folder: Path) -> str:
    """A digest of the model. Its card is left out, so that a new card makes no new version."""
    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {folder}")
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / CARD)
    return digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in files])


_SUPERSEDED = " superseded "  # between a key and the id of a run that had it


class Session:
    def __init__(self, destination: Destination, study_id: str, experiment: str) -> None:
        self._destination, self._study_id = destination, study_id
        self._client = destination.client()
        if destination.is_databricks:
            from orchestrator.tracking.mlflow.destination import experiment_path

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

        run_id = self._stored(key).id
        logged = log_model(self._client, self._experiment_id, run_id, folder, facts)
        for measuring, scores in facts.scores.items():
            log_scores(self._client, logged, self._stored(measuring).id, scores)
        if self._destination.is_databricks:
            from orchestrator.tracking.mlflow.destination import check_model_name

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


_EXPERIMENTS_A_SEARCH = 100  # the most that Databricks takes
_CLASSIC = "workflowType=machine_learning"  # without it, the UI shows its pages for traces


def find_study_run(destination: Destination, study_id: str) -> FoundRun | None:
    """The study's own run, in whichever experiment holds it."""
    client, token = destination.client(), None
    query = f"tags.`{STUDY_TAG}` = '{study_id}' AND tags.`{KEY_TAG}` = '{STUDY_KEY}'"
    while True:
        page = client.search_experiments(max_results=_EXPERIMENTS_A_SEARCH, page_token=token)
        if page and (runs := client.search_runs([each.experiment_id for each in page], query, max_results=1)):
            return runs[0]
        if not (token := page.token):
            return None


def run_address(base: str, run: FoundRun | None) -> str:
    """The page of `run` in the UI at `base`, or the list of experiments if there is no run."""
    parts = urlsplit(base)
    base = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")
    if run is None:
        return f"{base}/#/experiments?{_CLASSIC}"
    return f"{base}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}?{_CLASSIC}"


def server_address(destination: Destination, run: FoundRun | None) -> str:
    """As `run_address`, in the UI of the tracking server itself."""
    if not destination.is_databricks:
        return run_address(destination.open(), run)
    from orchestrator.tracking.mlflow.destination import workspace_address

    experiments = f"{workspace_address(destination.open())}/ml/experiments"
    return experiments if run is None else f"{experiments}/{run.info.experiment_id}/runs/{run.info.run_id}"
