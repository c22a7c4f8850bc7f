"""Optuna's TPE and ASHA. Its study lives in memory, and is rebuilt from the ledger."""

import warnings
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from orchestrator.search.ledger import Trial
from search_spaces.distributions import Distribution
from search_spaces.schema import Search
from search_spaces.spaces import Space
from trainables.settings import Params

_RANDOM_TRIALS = 4  # before TPE has anything to model
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


class OptunaSearcher:
    def __init__(self, space: Space, settings: Search, seed: int, past: list[Trial]) -> None:
        self._space, self._settings, self._seed, self._cells = space, settings, seed, space.cells
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=settings.grace, reduction_factor=2)
        self.study = optuna.create_study(direction="maximize", pruner=pruner)
        self._open: dict[int, optuna.Trial] = {}
        self._reported: dict[int, int] = {}
        for trial in past:
            self._ask(trial.number, trial.sampled)
            self.should_stop(trial)
            if trial.state != "running":
                self.tell(trial)

    def ask(self, number: int) -> Params:
        """The first visit to each cell of the grid takes the `start` values."""
        visit, cell = divmod(number, len(self._cells))
        starts = {name: d.start for name, d in self._space.searched.items() if d.has_start and visit == 0}
        return self._ask(number, starts | self._cells[cell])

    def should_stop(self, trial: Trial) -> bool:
        """Never the first trial, which is the paper's; nor any of a grid, whose cells are all wanted."""
        if not self._settings.pruning or len(self._cells) > 1 or not self._space.searched:
            return False
        stop, scores = False, np.maximum.accumulate([metrics["score"] for metrics in trial.history])
        for seen in range(self._reported.get(trial.number, 0), len(scores)):
            self._open[trial.number].report(float(scores[seen]), seen + 1)
            self._reported[trial.number] = seen + 1
            is_last = trial.history[seen]["step"] == trial.history[seen]["steps"]
            stop = not is_last and self._open[trial.number].should_prune()
        return stop and trial.number > 0

    def tell(self, trial: Trial) -> None:
        value = trial.score if trial.state == "complete" else None
        self.study.tell(self._open.pop(trial.number), value, _STATES[trial.state])

    def _ask(self, number: int, fixed: Params) -> Params:
        self.study.sampler = self._sampler(number)
        self.study.enqueue_trial(fixed)
        asked = self._open[number] = self.study.ask()
        self._space.draw(lambda name, given: _suggest(asked, name, to_optuna(given)))
        return asked.params

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Seeded for each trial, so that a resumed search proposes what an unbroken one would."""
        seed = int(np.random.SeedSequence([self._seed, number]).generate_state(1)[0])
        if self._settings.sampler == "random":
            return optuna.samplers.RandomSampler(seed)
        return optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True, group=True, constant_liar=True
        )


def to_optuna(given: Distribution) -> BaseDistribution:
    if not given.is_range:
        return CategoricalDistribution(given.values)
    low, high = given.values
    return (
        IntDistribution(low, high)
        if given.integers
        else FloatDistribution(low, high, log=bool(given.loguniform))
    )


def _suggest(trial: optuna.Trial, name: str, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
