"""MLflow's databases. A study's own is made, mended, upgraded and followed; any other is only checked."""

import functools
import itertools
import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import metadata
from pathlib import Path

from orchestrator.artifacts.study_folder import DESCRIPTION
from orchestrator.storage.disk import replacing
from orchestrator.storage.names import TRACKING_DATABASE
from orchestrator.storage.redaction import redact
from trainables.errors import InputError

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
