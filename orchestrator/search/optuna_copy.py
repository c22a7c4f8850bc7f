"""A search's ledger, as an Optuna study in a database."""

from dataclasses import dataclass
from datetime import datetime

import optuna
from optuna.trial import FrozenTrial

from orchestrator.search.ledger import Trial
from orchestrator.search.optuna_space import to_optuna, to_optuna_value
from orchestrator.search.searcher import STATES
from search_spaces.spaces import Space


@dataclass(frozen=True)
class Ledgered:
    """A search, as far as it has come."""

    folder: str  # of its stage
    space: Space
    trials: list[Trial]


class OptunaCopy:
    """It begins afresh if what is stored is not of this ledger."""

    def __init__(self, database: optuna.storages.RDBStorage, name: str, search: Ledgered) -> None:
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

    def update(self, search: Ledgered) -> None:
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


def _agree(stored: list[FrozenTrial], search: Ledgered) -> bool:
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
