"""Model folders into MLflow's registry, and out of it again.

A model is logged as a pyfunc that carries its own copy of `trainables`, so it is served without leadsum
installed. It is known by a digest of its files, so running a study again adds no model and no version.
"""

import json
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

import trainables
from orchestrator.tracking.mlflow.destination import (
    Destination,
    check_schema,
    configure_mlflow,
    describe_error,
    upgrade,
)
from orchestrator.tracking.mlflow.moved import MLMODEL, sqlite_file, study_database
from orchestrator.wording import redact
from trainables.errors import InputError, RunError
from trainables.formats import cache_folder, digest, file_digest
from trainables.inference.requirements import model_requirements
from trainables.model_folder import CARD, DESCRIPTION

_CONTENT_TAG = "leadsum_content"  # Unity Catalog allows no dot in a tag's name
_VERSIONS_TAG = "mlflow.modelVersions"  # where the UI looks to see whether a logged model is registered
_EXAMPLE = "The river rose overnight. Two roads are closed. Nobody was hurt. More rain is due on Friday."
_SERVING_PACKAGES = ("mlflow", "pandas")  # what `served_model` itself imports
_URI_FORMS = "models:/NAME/VERSION, models:/NAME/latest, models:/NAME@ALIAS or models:/MODEL_ID"
_INPUT_ERRORS = (400, 401, 403, 404)  # as HTTP statuses, which MLflow gives its errors on a database too


def log_model(client: Any, experiment_id: str, run_id: str, folder: Path, params: dict[str, str]) -> Any:
    """The `LoggedModel` that holds `folder`, as an output of the run. What is there already is not sent."""
    from mlflow.entities import LoggedModelOutput

    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {folder}")
    # The card is left out, so that a new card makes no new version.
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / CARD)
    content = digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in files])
    if earlier := client.search_logged_models([experiment_id], f"tags.{_CONTENT_TAG} = '{content}'"):
        logged = client.get_logged_model(earlier[0].model_id)
    else:
        name = re.sub(r"[/:.%\"']", "_", folder.name)  # MLflow refuses these in a logged model's name
        logged = client.create_logged_model(experiment_id, name, run_id, {_CONTENT_TAG: content}, params)
    if logged.status != "READY":
        _upload_pyfunc(client, logged, run_id, folder)
        client.finalize_logged_model(logged.model_id, "READY")
    outputs = client.get_run(run_id).outputs
    if not outputs or all(output.model_id != logged.model_id for output in outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged


def _upload_pyfunc(client: Any, logged: Any, run_id: str, folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import Model

    serving = [f"{name}=={metadata.version(name)}" for name in _SERVING_PACKAGES]
    with tempfile.TemporaryDirectory() as scratch:
        code, model, pyfunc = (Path(scratch, name) for name in ("trainables", "model", "pyfunc"))
        shutil.copytree(Path(trainables.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        # MLflow cannot find a folder whose own name has to be escaped in a URI, as one with an accent does.
        shutil.copytree(folder, model)
        mlflow.pyfunc.save_model(
            pyfunc,
            mlflow_model=Model(
                artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id
            ),
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": model.as_uri()},
            code_paths=[str(code)],
            signature=Model.from_dict(yaml.safe_load(MLMODEL.read_text())).signature,
            input_example={"text": [_EXAMPLE]},
            pip_requirements=serving + model_requirements(folder),
        )
        client.log_model_artifacts(logged.model_id, str(pyfunc))


def log_scores(client: Any, logged: Any, run_id: str, scores: Mapping[str, float]) -> None:
    """Attach to a logged model the scores that this run measured, unless it has them."""
    from mlflow.entities import Metric

    present = {metric.key for metric in logged.metrics or () if metric.run_id == run_id}
    metrics = [
        Metric(name, value, round(1000 * time.time()), step=0, model_id=logged.model_id)
        for name, value in scores.items()
        if name not in present
    ]
    client.log_batch(run_id, metrics, synchronous=True)


def register(client: Any, destination: Destination, logged: Any, run_id: str, name: str) -> None:
    """Make a logged model the latest version of `name`, unless it is that already."""
    if (destination.registry_uri() or "").startswith("databricks-uc") and name.count(".") != 2:
        raise InputError(
            f"Unity Catalog names a model as catalog.schema.name, so {name} is logged but not registered. "
            "Add --set tracking.registered_model=CATALOG.SCHEMA.NAME"
        )
    content, source = logged.tags[_CONTENT_TAG], logged.artifact_location
    version = _latest_version(client, name)
    # A study that has moved logs its model anew, and a version in another's database keeps the old path.
    has_moved = version and version.source.startswith("file:") and version.source != source
    if version is None or version.tags.get(_CONTENT_TAG) != content or has_moved:
        # MLflow would look up a "models:/" source, or an id for Unity Catalog, in its default database.
        model_id = None if destination.is_databricks else logged.model_id
        version = client.create_model_version(
            name, source, run_id, {_CONTENT_TAG: content}, model_id=model_id
        )
    versions = json.loads(logged.tags.get(_VERSIONS_TAG, "[]"))
    if (entry := {"name": name, "version": str(version.version)}) not in versions:
        client.set_logged_model_tags(logged.model_id, {_VERSIONS_TAG: json.dumps([*versions, entry])})


def _latest_version(client: Any, name: str) -> Any:
    """None for a new name, which is created. Unity Catalog's search gives neither tags nor an order."""
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    numbers = [int(version.version) for version in client.search_model_versions(f"name='{name}'")]
    return client.get_model_version(name, str(max(numbers))) if numbers else None


def download_model(uri: str) -> Path:
    """The leadsum model folder behind a `models:/` URI, in the user's cache.

    MLflow is asked each time what the URI stands for, so an alias that has moved is followed. The files of
    a model are downloaded once. None of the code that was registered with them is run.

    Args:
        uri: `models:/NAME/VERSION`, `models:/NAME/latest`, `models:/NAME@ALIAS` or `models:/MODEL_ID`. It is
            looked up where MLflow's own settings say, such as `MLFLOW_TRACKING_URI`.

    Raises:
        InputError: There is no such model, or it is not one of leadsum's.
        RunError: MLflow could not be reached, or the download failed.
    """
    if "mlflow" not in sys.modules:  # a program that uses MLflow itself keeps its own settings
        configure_mlflow()
    import mlflow
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    parts = uri.removeprefix("models:/").split("/")
    if not uri.startswith("models:/") or len(parts) > 2 or not all(parts) or uri.endswith("@"):
        raise InputError(f"An MLflow model is named as {_URI_FORMS}, but got {redact(uri)!r}.")
    if len(parts) == 1 and "@" not in uri and not parts[0].startswith("m-"):
        raise InputError(f"{uri} names no version. Try {uri}/latest.")
    registry = mlflow.get_registry_uri()
    if (database := sqlite_file(registry)) and not database.is_file():  # MLflow would create an empty one
        raise InputError(
            f"Cannot look up {uri}: there is no MLflow database at {database}. Set "
            "MLFLOW_TRACKING_URI to a server, or to a study's database, as in sqlite:///runs/demo/mlflow.db."
        )
    try:
        for store in {registry, mlflow.get_tracking_uri()}:
            if own := study_database(store):
                upgrade(own)
            else:
                check_schema(store)
        return _fetch(uri)
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        message = redact(f"Cannot load {uri} from MLflow at {registry}: {describe_error(error)}")
        if isinstance(error, MlflowException) and error.get_http_status_code() in _INPUT_ERRORS:
            raise InputError(message) from error
        raise RunError(message) from error


def _fetch(uri: str) -> Path:
    from mlflow.artifacts import download_artifacts
    from mlflow.models import Model

    cache = cache_folder() / "mlflow-models"
    description = Model.load(uri)
    _model_path(description.flavors, uri)
    if (folder := cache / digest(description.model_uuid)).is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        pyfunc = Path(download_artifacts(uri, dst_path=f"{scratch}/pyfunc")).resolve()
        description = Model.load(pyfunc)  # an alias may have moved meanwhile
        model = (pyfunc / _model_path(description.flavors, uri)).resolve()
        if not model.is_relative_to(pyfunc) or not (model / DESCRIPTION).is_file():
            raise InputError(f"{uri} is not one of leadsum's models: it has no {DESCRIPTION}.")
        folder = cache / digest(description.model_uuid)
        try:
            model.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process has just put it there
                raise
    return folder


def _model_path(flavors: dict[str, dict], uri: str) -> str:
    try:
        return flavors["python_function"]["artifacts"]["model"]["path"]
    except KeyError:
        raise InputError(f"{uri} is not one of leadsum's models: it holds no model folder.") from None
