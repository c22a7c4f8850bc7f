"""The SQLite database in a study's own folder: making it, mending it, and following it when it moves."""

import itertools
import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from orchestrator.storage.disk import replacing

_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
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
    _follow_move(database, artifacts)
    return _sqlite_uri(database)


def replace_if_damaged(database: Path, artifacts: str) -> None:
    """Keep a copy of a damaged database beside it, and start an empty one."""
    if not database.exists() or not _is_damaged(database):
        return
    copies = (database.with_name(f"{database.name}.damaged-{number}") for number in itertools.count(1))
    copy = next(path for path in copies if not path.exists())
    shutil.copyfile(database, copy)
    with _fresh(artifacts) as fresh:
        # In place, because MLflow keeps its connections to a file for as long as the process lives.
        database.write_bytes(b"")
        with closing(sqlite3.connect(fresh)) as source, closing(sqlite3.connect(database)) as target:
            source.backup(target)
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
            for table, column in _ARTIFACT_COLUMNS.items():
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, (previous, artifacts))


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()
