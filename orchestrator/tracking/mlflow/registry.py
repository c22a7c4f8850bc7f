"""A model folder as a logged model with its scores, and as a version in the registry."""

import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from orchestrator.tracking.mlflow.packaging import save_pyfunc
from orchestrator.tracking.mlflow.run import ModelFacts, storable_texts
from orchestrator.tracking.mlflow.stored_run import milliseconds
from trainables.formats import digest, file_digest
from trainables.model_folder import CARD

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
