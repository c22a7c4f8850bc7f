"""`optuna.db`: a copy of the ledgers for Optuna's own tools, such as its dashboard.

No search ever reads from it, so a copy that is lost, damaged or out of date is simply made again.
"""

import logging
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import optuna
from optuna.trial import FrozenTrial

from orchestrator.search.ledger import Trial
from orchestrator.search.searcher import STATES, to_optuna, to_optuna_value
from orchestrator.storage import Storage
from search_spaces.spaces import Space
from trainables.errors import RunError

DATABASE = "optuna.db"
_BUSY = ("SQLITE_FULL", "SQLITE_BUSY", "SQLITE_IOERR")

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class SearchSnapshot:
    """A search, as far as it has come."""

    folder: str  # of its stage
    space: Space
    trials: list[Trial]


class OptunaDatabase:
    """The file, in which each search is an Optuna study with its stage's name. Use it from one thread."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._path = storage, storage.path(DATABASE)
        self._database: optuna.storages.RDBStorage | None = None
        self._copies: dict[str, _StudyCopy] = {}

    def update(self, searches: dict[str, SearchSnapshot]) -> None:
        """Add what the file lacks of these searches. A file that is lost or damaged is made again."""
        try:
            self._write(searches)
        except Exception as error:  # damage shows as an error of SQLite, SQLAlchemy, Optuna or json
            if _is_storage_fault(error):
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

    def _write(self, searches: dict[str, SearchSnapshot]) -> None:
        if self._database is None or not self._path.exists():
            self.close()
            self._database = self._open()
        for name, search in searches.items():
            if name not in self._copies:
                self._copies[name] = _StudyCopy(self._database, name, search)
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


class _StudyCopy:
    """One search's study in the database. If what is stored there is of another ledger, it is replaced."""

    def __init__(self, database: optuna.storages.RDBStorage, name: str, search: SearchSnapshot) -> None:
        self._database = database
        study = optuna.create_study(
            storage=database, study_name=name, direction="maximize", load_if_exists=True
        )
        stored = study.get_trials(deepcopy=False)
        if stored and not (study.user_attrs.get("folder") == search.folder and _agree(stored, search)):
            optuna.delete_study(study_name=name, storage=database)
            study, stored = optuna.create_study(storage=database, study_name=name, direction="maximize"), []
        if not stored:
            study.set_user_attr("folder", search.folder)
            study.set_user_attr("model", search.space.model)
        self._id, self._count = database.get_study_id_from_name(name), len(stored)
        self._running = {t.number: len(t.intermediate_values) for t in stored if not t.state.is_finished()}

    def update(self, search: SearchSnapshot) -> None:
        for number in list(self._running):
            self._continue(search.trials[number])
        for trial in search.trials[self._count :]:
            self._database.create_new_trial(self._id, _frozen(trial, search.space))
            self._count += 1
            if trial.state == "running":
                self._running[trial.number] = len(trial.history)

    def _continue(self, trial: Trial) -> None:
        database = self._database
        row = database.get_trial_id_from_study_id_trial_number(self._id, trial.number)
        for seen in range(self._running[trial.number], len(trial.history)):
            database.set_trial_intermediate_value(row, seen + 1, trial.history[seen]["score"])
        self._running[trial.number] = len(trial.history)
        if trial.state == "running":
            return
        if trial.error:
            database.set_trial_user_attr(row, "error", trial.error)
        database.set_trial_state_values(row, STATES[trial.state], [trial.score] if trial.has_model else None)
        del self._running[trial.number]


def _agree(stored: list[FrozenTrial], search: SearchSnapshot) -> bool:
    """Whether the stored trials are the ledger's first, each as it is or as it was while it ran."""
    if len(stored) > len(search.trials):
        return False
    for found, trial in zip(stored, search.trials, strict=False):
        wanted = _frozen(trial, search.space)
        if (found.params, found.user_attrs.get("started")) != (wanted.params, trial.started):
            return False
        if found.state.is_finished() and _outcome(found) != _outcome(wanted):
            return False
    return True


def _outcome(trial: FrozenTrial) -> object:
    return trial.state, trial.values, trial.intermediate_values


def _frozen(trial: Trial, space: Space) -> FrozenTrial:
    frozen = optuna.create_trial(
        state=STATES[trial.state],
        value=trial.score if trial.has_model else None,
        params={name: to_optuna_value(value) for name, value in trial.sampled.items()},
        distributions={name: to_optuna(space.searched[name]) for name in trial.sampled},
        intermediate_values={number: metrics["score"] for number, metrics in enumerate(trial.history, 1)},
        user_attrs={"seed": trial.seed, "started": trial.started},
    )
    if trial.error:
        frozen.set_user_attr("error", trial.error)
    frozen.datetime_start = datetime.fromtimestamp(trial.started)
    frozen.datetime_complete = datetime.fromtimestamp(trial.ended) if trial.ended else None
    return frozen


def _is_storage_fault(error: BaseException | None) -> bool:
    """Whether the error, or one behind it, says that the file cannot be used just now."""
    while error:
        if isinstance(error, OSError | RunError) or getattr(error, "sqlite_errorname", "").startswith(_BUSY):
            return True
        error = error.__cause__
    return False
