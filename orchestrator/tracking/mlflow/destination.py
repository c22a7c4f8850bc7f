"""JOINED: MLflow's own settings, made quiet and quick to fail.

What differs when the tracking URI is `databricks` or `databricks://PROFILE`.

MLflow's databases. A study's own is made, mended, upgraded and followed; any other is only checked.

Which database or server a study is tracked in, and where its artifacts go.

What an error of MLflow's means, and how to word it.
"""

import functools
import itertools
import logging
import os
import shutil
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from databricks.sdk import WorkspaceClient

from orchestrator.storage import Storage
from orchestrator.storage.base import TRACKING_ARTIFACTS, TRACKING_DATABASE, replacing
from orchestrator.storage.study_folder import DESCRIPTION
from orchestrator.wording import redact
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULTS = {
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # Repeating a request blindly can create a run twice. The tracker looks before it repeats.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


class _PassOn(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger("leadsum").warning("MLflow: %s", redact(record.getMessage()))


def configure_mlflow() -> None:
    """Call before MLflow is imported. A variable that the user has set stands."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic", "databricks.sdk"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    # What MLflow says of a database, such as that it migrates one, is the user's to know.
    logging.getLogger("mlflow.store.db").handlers = [_PassOn(logging.WARNING)]
    warnings.filterwarnings("ignore", module=r"(mlflow|alembic)\b")


UNITY_CATALOG = "databricks-uc"


def registry_uri(tracking_uri: str) -> str:
    """As in MLflow: Unity Catalog under the same profile, unless MLFLOW_REGISTRY_URI names another."""
    return os.environ.get("MLFLOW_REGISTRY_URI") or UNITY_CATALOG + tracking_uri.removeprefix("databricks")


def experiment_path(tracking_uri: str, name: str) -> str:
    """An experiment is named by an absolute path in the workspace. Others go into the user's own folder."""
    if name.startswith("/"):
        return name
    return f"/Users/{_workspace(tracking_uri).current_user.me().user_name}/{name}"


def workspace_address(tracking_uri: str) -> str:
    return _workspace(tracking_uri).config.host.rstrip("/")


def check_model_name(registry: str, name: str) -> None:
    if registry.startswith(UNITY_CATALOG) and name.count(".") != 2:
        raise InputError(
            f"Unity Catalog names a model as catalog.schema.name, so {name} is logged but not registered. "
            "Add --set tracking.registered_model=CATALOG.SCHEMA.NAME"
        )


def _workspace(tracking_uri: str) -> WorkspaceClient:
    return WorkspaceClient(profile=tracking_uri.partition("://")[2].strip("/") or None)


DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
_DEFAULT_LOCATION = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR)  # the last: no table

log = logging.getLogger("leadsum")


def open_database(database: Path, artifacts: str) -> str:
    """The URI to give MLflow, once the database exists and keeps its artifacts under `artifacts`."""
    if not database.exists():
        with _fresh(artifacts) as fresh:
            if not database.exists():
                with replacing(database) as file:
                    file.write(fresh.read_bytes())
    upgrade(database)
    _follow_move(database, artifacts)
    return _sqlite_uri(database)


def scheme(uri: str) -> str:
    return uri.partition(":")[0].partition("+")[0]


def sqlite_file(uri: str) -> Path | None:
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "").absolute() if scheme(uri) == "sqlite" else None


def study_database(uri: str) -> Path | None:
    """The file that `uri` names, if it is the database in a study's folder and no link to another."""
    file = sqlite_file(uri)
    if file and file.name == TRACKING_DATABASE and file.is_file() and not file.is_symlink():
        return file if file.with_name(DESCRIPTION).is_file() else None
    return None


def check_schema(uri: str) -> None:
    """Refuse a database of another MLflow version. A client would migrate an older one on opening it."""
    if (found := _schema(uri)) in (None, _known_schemas()[0]):
        return
    version = metadata.version("mlflow")
    remedy = "Install the MLflow that wrote it"
    if found in _known_schemas():
        remedy += ", or have its owner run `mlflow db upgrade`"
    raise InputError(
        f"leadsum leaves the database at {redact(uri)} as it is: its schema ({found}) is not that of MLflow "
        f"{version}, and a migration would lock its other users out. {remedy}, or name its server's http(s) "
        "address."
    )


def upgrade(database: Path) -> None:
    """Bring a study's own database up to the installed MLflow. One that is cut short changes nothing."""
    if database.is_symlink() or _schema(_sqlite_uri(database)) not in _known_schemas()[1:]:
        check_schema(_sqlite_uri(database))
        return
    import mlflow.db

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "upgraded.db")
        _copy(database, copy)
        mlflow.db.upgrade.main([_sqlite_uri(copy)], standalone_mode=False)
        _copy(copy, database)
    log.info("Upgraded %s for MLflow %s.", database, metadata.version("mlflow"))


def _schema(uri: str) -> str | None:
    """Its revision, or None where MLflow has yet to make its tables. Nothing is written."""
    from alembic.migration import MigrationContext
    from sqlalchemy import NullPool, create_engine, inspect

    if scheme(uri) not in DATABASES or ((file := sqlite_file(uri)) and not file.is_file()):
        return None
    patience = {"postgresql": {"connect_timeout": 10}, "sqlite": {"timeout": 30}}.get(scheme(uri), {})
    with create_engine(uri, poolclass=NullPool, connect_args=patience).connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        return revision or ("none" if inspect(connection).has_table("experiments") else None)


@functools.cache
def _known_schemas() -> list[str]:
    """The revisions that the installed MLflow knows, its own first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    scripts = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    return [script.revision for script in scripts.walk_revisions()]


def _copy(source: Path, target: Path) -> None:
    """In place, because MLflow keeps its connections to a file for as long as the process lives."""
    with closing(sqlite3.connect(source)) as read, closing(sqlite3.connect(target, timeout=30)) as written:
        read.backup(written)


def replace_if_damaged(database: Path, artifacts: str) -> None:
    """Keep a copy of a damaged database beside it, and start an empty one."""
    if not database.exists() or not _is_damaged(database):
        return
    copies = (database.with_name(f"{database.name}.damaged-{number}") for number in itertools.count(1))
    copy = next(path for path in copies if not path.exists())
    shutil.copyfile(database, copy)
    with _fresh(artifacts) as fresh:
        database.write_bytes(b"")
        _copy(fresh, database)
    log.warning(
        "%s was damaged, so it is set aside as %s and built again from the study's stages. "
        "What you added in MLflow yourself, such as an alias, is not carried over.",
        database,
        copy.name,
    )


def _is_damaged(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return True
            return connection.execute(_DEFAULT_LOCATION).fetchone() is None
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in _SIGNS_OF_DAMAGE:
            return True
        raise


@contextmanager
def _fresh(artifacts: str) -> Iterator[Path]:
    """An empty database, made elsewhere: a migration that is interrupted, or raced, ruins one for good."""
    # MlflowClient cannot be told where a new database keeps its artifacts, and would make ./mlruns.
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, "fresh.db")
        SqlAlchemyStore(_sqlite_uri(fresh), artifacts).engine.dispose()
        yield fresh


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths, so a study that was copied would write into its original."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        previous = connection.execute(_DEFAULT_LOCATION).fetchone()[0].removesuffix("/0")
        if previous != artifacts:
            for table, column in _ARTIFACT_COLUMNS:
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, (previous, artifacts))


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


_SERVERS = ("http", "https", "databricks")


@dataclass(frozen=True, repr=False)
class Destination:
    storage: Storage
    uri: str | None  # None for the database in the study's own folder

    def __post_init__(self) -> None:
        if self.uri and self._scheme not in DATABASES + _SERVERS:
            raise InputError(
                "A tracking URI must name a server (http://, https://, databricks) or a database "
                f"(sqlite:///, postgresql://), but got {redact(self.uri)!r}."
            )

    def __str__(self) -> str:
        return redact(self.uri) if self.uri else str(self.storage.path(TRACKING_DATABASE))

    @property
    def is_server(self) -> bool:
        return self._scheme in _SERVERS

    @property
    def is_databricks(self) -> bool:
        return self._scheme == "databricks"

    @property
    def artifacts(self) -> str | None:
        """The URI that artifacts go under, or None to leave the choice to the server."""
        if self.is_databricks:
            return None
        if self.uri and not self.storage.is_local:
            return f"{self.storage.location}/{TRACKING_ARTIFACTS}"
        return None if self.is_server else self.storage.path(TRACKING_ARTIFACTS).as_uri()

    def mend(self) -> None:
        """Start the study's own database anew if it is damaged. The caller then writes every run again."""
        if not self.uri:
            replace_if_damaged(self.storage.path(TRACKING_DATABASE), str(self.artifacts))

    def open(self) -> str:
        """The URI to give MLflow, once the study's own database, if that is the one, is ready."""
        if self.uri and not self._names_own_database():
            return self.uri
        return open_database(self.storage.path(TRACKING_DATABASE), str(self.artifacts))

    def check(self) -> None:
        """Refuse a database that is not the study's own, if MLflow would migrate it."""
        if self.uri and not self._names_own_database():
            for uri in {self.uri, self.registry()}:
                check_schema(uri)

    def registry(self) -> str:
        """The URI of the model registry. It lies with the runs, but Databricks has two to choose from."""
        if self.is_databricks:
            return registry_uri(self.open())
        return self.open()

    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        self.check()
        return MlflowClient(self.open(), registry_uri=self.registry())

    def _names_own_database(self) -> bool:
        named = study_database(self.uri or "") if self.storage.is_local else None
        return named is not None and named.resolve() == self.storage.path(TRACKING_DATABASE).resolve()

    @property
    def _scheme(self) -> str:
        return scheme(self.uri or "")


_REFUSALS = ("INVALID_PARAMETER_VALUE", "BAD_REQUEST", "PERMISSION_DENIED", "FEATURE_DISABLED")


def is_refusal(error: Exception) -> bool:
    """Whether the fault lies in what was written, so that trying again cannot help."""
    code = getattr(error, "error_code", None)
    return code in _REFUSALS or isinstance(error, FileNotFoundError | InputError)


def describe_error(error: Exception) -> str:
    """One line that holds no secret."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return redact(text).splitlines()[0][:300]


@contextmanager
def reading(destination: Destination) -> Iterator[None]:
    """Turn a failure to read MLflow into one message."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except InputError:
        raise
    # Databricks raises ValueError for missing credentials, and a database's driver may not be installed.
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ValueError, ImportError) as error:
        raise RunError(f"Cannot read MLflow at {destination} ({describe_error(error)}).") from error
