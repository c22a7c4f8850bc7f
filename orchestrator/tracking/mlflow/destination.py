"""Which database or server a study is tracked in, and where its artifacts go."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from orchestrator.storage import Storage
from orchestrator.storage.disk import replacing
from orchestrator.storage.names import TRACKING_ARTIFACTS, TRACKING_DATABASE
from orchestrator.storage.redaction import redact
from trainables.errors import InputError

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_SERVERS = ("http", "https", "databricks")
_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


@dataclass(frozen=True, repr=False)
class Destination:
    storage: Storage
    uri: str | None

    def __post_init__(self) -> None:
        if self.uri and self._scheme not in _DATABASES + _SERVERS:
            raise InputError(
                "A tracking URI must name a server (http://, https://) or a database (sqlite:///, "
                f"postgresql://), but got {redact(self.uri)!r}."
            )

    def __str__(self) -> str:
        return redact(self.uri) if self.uri else str(self.storage.path(TRACKING_DATABASE))

    @property
    def is_server(self) -> bool:
        return self._scheme in _SERVERS

    @property
    def artifacts(self) -> str | None:
        """The URI that artifacts go under, or None to leave the choice to the server."""
        if self.uri and not self.storage.is_local:
            return f"{self.storage.location}/{TRACKING_ARTIFACTS}"
        return None if self.is_server else self.storage.path(TRACKING_ARTIFACTS).as_uri()

    def open(self) -> str:
        """The URI to give MLflow, once the study's own database, if that is the one, is ready."""
        if self.uri:
            return self.uri
        database, artifacts = self.storage.path(TRACKING_DATABASE), str(self.artifacts)
        if not database.exists():
            _create(database, artifacts)
        _follow_move(database, artifacts)
        return _sqlite_uri(database)

    @property
    def _scheme(self) -> str:
        return (self.uri or "").partition(":")[0].partition("+")[0]


def _create(database: Path, artifacts: str) -> None:
    """Migrate elsewhere: a migration that is interrupted, or raced, ruins a database for good."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, database.name)
        SqlAlchemyStore(_sqlite_uri(fresh), artifacts).engine.dispose()
        if not database.exists():
            with replacing(database) as file:
                file.write(fresh.read_bytes())


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths, so a study that was copied would write into its original."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        previous = connection.execute(query).fetchone()[0].removesuffix("/0")
        if previous != artifacts:
            for table, column in _ARTIFACT_COLUMNS.items():
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, (previous, artifacts))


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()
