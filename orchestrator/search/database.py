"""`optuna.db`: a copy of the ledgers for Optuna's own tools. Nothing is ever read back from it."""

import logging
import sqlite3
from contextlib import closing

import optuna

from orchestrator.search.optuna_copy import Ledgered, OptunaCopy
from orchestrator.storage import Storage
from trainables.errors import RunError

DATABASE = "optuna.db"
_BUSY = ("SQLITE_FULL", "SQLITE_BUSY", "SQLITE_IOERR")

log = logging.getLogger("leadsum")


class OptunaDatabase:
    """For one thread. Each search is an Optuna study of its stage's name."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._path = storage, storage.path(DATABASE)
        self._database: optuna.storages.RDBStorage | None = None
        self._copies: dict[str, OptunaCopy] = {}

    def update(self, searches: dict[str, Ledgered]) -> None:
        """Add what the file lacks of these searches. A file that is lost or damaged is made again."""
        try:
            self._write(searches)
        except Exception as error:  # damage shows as an error of SQLite, SQLAlchemy, Optuna or json
            if _is_the_storage_s(error):
                raise
            if self._path.exists():
                log.warning("%s is damaged (%s), so it is made again.", DATABASE, type(error).__name__)
            self.close()
            self._storage.delete(DATABASE)
            self._write(searches)
        self._storage.publish(DATABASE)

    def close(self) -> None:
        if self._database:
            self._database.remove_session()
            self._database.engine.dispose()
        self._database, self._copies = None, {}

    def _write(self, searches: dict[str, Ledgered]) -> None:
        if self._database is None or not self._path.exists():
            self.close()
            self._database = self._open()
        for name, search in searches.items():
            if name not in self._copies:
                self._copies[name] = OptunaCopy(self._database, name, search)
            self._copies[name].update(search)

    def _open(self) -> optuna.storages.RDBStorage:
        self._storage.fetch(DATABASE).parent.mkdir(parents=True, exist_ok=True)
        with closing(self._connect()) as connection:
            if (verdict := connection.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
        # The path is kept out of the URL, where a ? or a % in it would mean something else.
        return optuna.storages.RDBStorage(f"sqlite:///{DATABASE}", engine_kwargs={"creator": self._connect})

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        connection.execute("PRAGMA synchronous=OFF")  # the ledgers outlive a power cut, and rebuild it
        return connection


def _is_the_storage_s(error: BaseException | None) -> bool:
    """Whether the error, or one behind it, says that the file cannot be used just now."""
    while error:
        if isinstance(error, OSError | RunError) or getattr(error, "sqlite_errorname", "").startswith(_BUSY):
            return True
        error = error.__cause__
    return False
