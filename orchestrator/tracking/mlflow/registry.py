"""From a `models:/` URI to a model folder on this machine."""

import sqlite3
import sys
import tempfile
from pathlib import Path

from orchestrator.tracking.mlflow.destination import (
    check_schema,
    configure_mlflow,
    describe_error,
    sqlite_file,
    study_database,
    upgrade,
)
from orchestrator.wording import redact
from trainables.errors import InputError, RunError
from trainables.formats import digest
from trainables.model_folder import DESCRIPTION
from trainables.user_cache import cache_folder

_FORMS = "models:/NAME/VERSION, models:/NAME/latest, models:/NAME@ALIAS or models:/MODEL_ID"
_USERS_FAULTS = (400, 401, 403, 404)  # as HTTP statuses, which MLflow gives its errors on a database too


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

    _check_form(uri)
    registry = mlflow.get_registry_uri()
    _check_exists(registry, uri)
    try:
        for store in {registry, mlflow.get_tracking_uri()}:
            if own := study_database(store):
                upgrade(own)
            else:
                check_schema(store)
        return _fetch(uri)
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        message = redact(f"Cannot load {uri} from MLflow at {registry}: {describe_error(error)}")
        if isinstance(error, MlflowException) and error.get_http_status_code() in _USERS_FAULTS:
            raise InputError(message) from error
        raise RunError(message) from error


def _check_form(uri: str) -> None:
    parts = uri.removeprefix("models:/").split("/")
    if not uri.startswith("models:/") or len(parts) > 2 or not all(parts) or uri.endswith("@"):
        raise InputError(f"An MLflow model is named as {_FORMS}, but got {redact(uri)!r}.")
    if len(parts) == 1 and "@" not in uri and not parts[0].startswith("m-"):
        raise InputError(f"{uri} names no version. Try {uri}/latest.")


def _check_exists(registry: str, uri: str) -> None:
    """MLflow would create an empty database in the place of a missing one."""
    if (database := sqlite_file(registry)) and not database.is_file():
        raise InputError(
            f"Cannot look up {uri}: there is no MLflow database at {database}. Set "
            "MLFLOW_TRACKING_URI to a server, or to a study's database, as in sqlite:///runs/demo/mlflow.db."
        )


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
