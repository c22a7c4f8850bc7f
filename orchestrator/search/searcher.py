"""Optuna proposes and stops a search's trials. This study lives in memory, and is rebuilt from the ledger."""

import numpy as np
import optuna
from optuna.trial import TrialState

from orchestrator.search.algorithms import build_pruner, build_sampler
from orchestrator.search.ledger import Trial
from orchestrator.search.optuna_space import suggest, to_optuna_value
from search_spaces.distributions import Distribution, Option
from search_spaces.schema import Search
from search_spaces.spaces import Space
from trainables.settings import Params

STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


class OptunaSearcher:
    def __init__(self, space: Space, settings: Search, seed: int, past: list[Trial]) -> None:
        self._space, self._settings, self._seed, self._cells = space, settings, seed, space.cells
        # Hyperband draws a trial's bracket from the study's name, which is random unless one is given.
        self.study = optuna.create_study(
            study_name=f"seed {seed}", direction="maximize", pruner=build_pruner(settings)
        )
        self._open: dict[int, optuna.Trial] = {}
        self._reported: dict[int, int] = {}
        for trial in past:
            self._ask(trial.number, trial.sampled)
            self.should_stop(trial)
            if trial.state != "running":
                self.tell(trial)

    def ask(self, number: int, again: Params | None = None) -> Params:
        """The first visit to each cell of the grid takes the `start` values. `again` repeats a trial's."""
        if again is not None:
            return self._ask(number, again)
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
        self.study.tell(self._open.pop(trial.number), value, STATES[trial.state])

    def _ask(self, number: int, fixed: Params) -> Params:
        self.study.sampler = build_sampler(self._settings, self._seed, number)
        self.study.enqueue_trial({name: to_optuna_value(value) for name, value in fixed.items()})
        asked = self._open[number] = self.study.ask()
        if self._settings.sampler == "qmc":
            _ = asked.relative_params  # a replayed trial must use up its point of the sequence too
        sampled: Params = {}

        def choose(name: str, given: Distribution) -> Option:
            sampled[name] = suggest(asked, name, given)
            return sampled[name]

        self._space.draw(choose)
        return sampled
