"""Where a study is tracked: in its own SQLite database, in another database, on a server or on Databricks.

A study's own database is created, upgraded and repaired here. Any other is only checked, because a
migration would lock its other users out. MLflow is imported late, once `configure_mlflow` has run.
"""

import functools
import hashlib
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
from typing import Any

from orchestrator.storage.base import TRACKING_ARTIFACTS, TRACKING_DATABASE, Storage, replacing
from orchestrator.tracking.mlflow.moved import sqlite_file, study_database
from orchestrator.wording import redact
from trainables.errors import InputError, RunError

_ENVIRONMENT = {
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # Repeating a request blindly can create a run twice. The tracker looks before it repeats.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_SERVERS = ("http", "https", "databricks")
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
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


def configure_mlflow() -> None:
    """Make MLflow quiet and quick to fail. Call it before the import. The user's own variables stand."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic", "databricks.sdk"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    # The user should hear what MLflow says of a database, such as that it migrates one.
    logging.getLogger("mlflow.store.db").handlers = [_PassOn(logging.WARNING)]
    warnings.filterwarnings("ignore", module=r"(mlflow|alembic)\b")


class _PassOn(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.warning("MLflow: %s", redact(record.getMessage()))


def describe_error(error: Exception) -> str:
    """One line that holds no secret."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return redact(text).splitlines()[0][:300]


@dataclass(frozen=True, repr=False)
class Destination:
    """A tracking URI, with the study whose runs go there."""

    storage: Storage
    uri: str | None  # None for the database in the study's own folder

    def __post_init__(self) -> None:
        if self.uri and _scheme(self.uri) not in _DATABASES + _SERVERS:
            raise InputError(
                "A tracking URI must name a server (http://, https://, databricks) or a database "
                f"(sqlite:///, postgresql://), but got {redact(self.uri)!r}."
            )

    def __str__(self) -> str:
        return redact(self.uri) if self.uri else str(self.storage.path(TRACKING_DATABASE))

    @property
    def is_server(self) -> bool:
        return _scheme(self.uri) in _SERVERS

    @property
    def is_databricks(self) -> bool:
        return _scheme(self.uri) == "databricks"

    @property
    def artifacts(self) -> str | None:
        """The URI that artifacts go under, or None to leave the choice to the server."""
        if self.is_databricks:
            return None
        if self.uri and not self.storage.is_local:
            return f"{self.storage.location}/{TRACKING_ARTIFACTS}"
        return None if self.is_server else self.storage.path(TRACKING_ARTIFACTS).as_uri()

    def client(self) -> Any:
        """An `MlflowClient`, once the database is ready."""
        from mlflow import MlflowClient

        self.check()
        uri = self.open()
        return MlflowClient(uri, registry_uri=self.registry_uri() or uri)

    def registry_uri(self) -> str | None:
        """None where the registry lies with the runs. Databricks has two, and MLflow's default is taken."""
        if not self.is_databricks:
            return None
        unity_catalog = str(self.uri).replace("databricks", "databricks-uc", 1)  # under the same profile
        return os.environ.get("MLFLOW_REGISTRY_URI") or unity_catalog

    def workspace(self) -> Any:
        """A client of the Databricks workspace that `databricks` or `databricks://PROFILE` names."""
        from databricks.sdk import WorkspaceClient

        return WorkspaceClient(profile=str(self.uri).partition("://")[2].strip("/") or None)

    def check(self) -> None:
        """Refuse a database that is not the study's own, if MLflow would migrate it."""
        if not self._is_own_database():
            for uri in filter(None, (self.uri, self.registry_uri())):
                check_schema(uri)

    def open(self) -> str:
        """The URI to give MLflow. If it is the study's own database, that is created or upgraded first."""
        if not self._is_own_database():
            return str(self.uri)
        database, artifacts = self.storage.path(TRACKING_DATABASE), str(self.artifacts)
        if not database.exists():
            with _empty_database(artifacts) as empty:
                if not database.exists():
                    with replacing(database) as file:
                        file.write(empty.read_bytes())
        upgrade(database)
        # MLflow stores absolute paths, so a study that was copied would write into its original.
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            previous = connection.execute(_DEFAULT_LOCATION).fetchone()[0].removesuffix("/0")
            if previous != artifacts:
                for table, column in _ARTIFACT_COLUMNS:
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, (previous, artifacts))
        return _sqlite_uri(database)

    def open_experiment(self, client: Any, name: str) -> str:
        """The id of the experiment that takes this study's runs. It is created or restored if need be."""
        if self.is_databricks and not name.startswith("/"):  # there, a name is a path in the workspace
            name = f"/Users/{self.workspace().current_user.me().user_name}/{name}"
        artifacts, found = self.artifacts, client.get_experiment_by_name(name)
        if found and self.uri:
            # An experiment has one artifact location. If that is another study's, this one needs its own.
            location = found.artifact_location
            if location != artifacts and (artifacts or location.endswith(f"/{TRACKING_ARTIFACTS}")):
                name = f"{name}-{hashlib.sha256(str(artifacts).encode()).hexdigest()[:8]}"
                found = client.get_experiment_by_name(name)
        if found is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its traces
            return client.create_experiment(name, artifacts, tags)
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return found.experiment_id

    def replace_if_damaged(self) -> None:
        """Set the study's own database aside if it is damaged. The caller then writes every run again."""
        database = self.storage.path(TRACKING_DATABASE)
        if self.uri or not database.exists() or not _is_damaged(database):
            return
        copies = (database.with_name(f"{database.name}.damaged-{number}") for number in itertools.count(1))
        copy = shutil.copyfile(database, next(path for path in copies if not path.exists()))
        with _empty_database(str(self.artifacts)) as empty:
            database.write_bytes(b"")
            _copy(empty, database)
        log.warning(
            "%s was damaged, so it is set aside as %s and built again from the study's stages. "
            "What you added in MLflow yourself, such as an alias, is not carried over.",
            database,
            copy.name,
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read MLflow into one message."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except InputError:
            raise
        # Databricks raises ValueError for missing credentials, and a database's driver may not be installed.
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ValueError, ImportError) as error:
            raise RunError(f"Cannot read MLflow at {self} ({describe_error(error)}).") from error

    def _is_own_database(self) -> bool:
        if not self.uri:
            return True
        named = study_database(self.uri) if self.storage.is_local else None
        return named is not None and named.resolve() == self.storage.path(TRACKING_DATABASE).resolve()


def check_schema(uri: str) -> None:
    """Refuse a database of another MLflow version. A client would migrate an older one on opening it."""
    if (found := _schema(uri)) in (None, _known_schemas()[0]):
        return
    remedy = "Install the MLflow that wrote it"
    if found in _known_schemas():
        remedy += ", or have its owner run `mlflow db upgrade`"
    raise InputError(
        f"leadsum leaves the database at {redact(uri)} as it is: its schema ({found}) is not that of MLflow "
        f"{metadata.version('mlflow')}, and a migration would lock its other users out. {remedy}, or name "
        "its server's http(s) address."
    )


def upgrade(database: Path) -> None:
    """Bring a study's own database up to the installed MLflow. An interruption changes nothing."""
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
    """The database's revision, or None where MLflow has yet to make its tables. Nothing is written."""
    from alembic.migration import MigrationContext
    from sqlalchemy import NullPool, create_engine, inspect

    if _scheme(uri) not in _DATABASES or ((file := sqlite_file(uri)) and not file.is_file()):
        return None
    timeout = {"postgresql": {"connect_timeout": 10}, "sqlite": {"timeout": 30}}.get(_scheme(uri), {})
    with create_engine(uri, poolclass=NullPool, connect_args=timeout).connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        return revision or ("none" if inspect(connection).has_table("experiments") else None)


@functools.cache
def _known_schemas() -> list[str]:
    """The revisions that the installed MLflow knows, its own first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    scripts = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    return [script.revision for script in scripts.walk_revisions()]


@contextmanager
def _empty_database(artifacts: str) -> Iterator[Path]:
    """It is made in a temporary folder, because a migration that is interrupted or raced ruins a database."""
    # MlflowClient cannot be told where a new database keeps its artifacts, and would make ./mlruns.
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty.db")
        SqlAlchemyStore(_sqlite_uri(empty), artifacts).engine.dispose()
        yield empty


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


def _copy(source: Path, target: Path) -> None:
    """In place, because MLflow keeps its connections to a file for as long as the process lives."""
    with closing(sqlite3.connect(source)) as read, closing(sqlite3.connect(target, timeout=30)) as written:
        read.backup(written)


def _scheme(uri: str | None) -> str:
    return (uri or "").partition(":")[0].partition("+")[0]


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()
