"""Optuna proposes and prunes a search's trials.

The Optuna study lives in memory, and is rebuilt by replaying the ledger. Every trial has a sampler with its
own seed, so a search that is resumed or extended proposes what an unbroken one would have.
"""

import inspect
import itertools
import json
import random
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import optuna
from optuna import pruners, samplers
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from orchestrator.search.ledger import Trial
from search_spaces.distributions import Distribution, Option, Value
from search_spaces.schema import Search
from search_spaces.spaces import Space
from trainables.errors import InputError, unknown
from trainables.formats import digest
from trainables.settings import Params

STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
_STARTUP_TRIALS = 4
_BLIND_SHARE = 4  # one trial in this many may start before any result is known
_TRIALS_CHECKED = 6
_ALTERNATIVES_CHECKED = 5000

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


class OptunaSearcher:
    """Optuna's ask-and-tell interface, for one search.

    Args:
        space: What is searched.
        settings: The sampler, the pruner and their options.
        seed: The study's.
        past: The trials in the ledger, which are replayed.
    """

    def __init__(self, space: Space, settings: Search, seed: int, past: list[Trial]) -> None:
        self._space, self._settings, self._seed, self._cells = space, settings, seed, space.cells
        # Hyperband draws a trial's bracket from the study's name, which is random unless one is given.
        self.study = optuna.create_study(
            study_name=f"seed {seed}", direction="maximize", pruner=build_pruner(settings)
        )
        self._open: dict[int, optuna.Trial] = {}
        self._reported: dict[int, int] = {}
        self._tried: set[str] = set()
        for trial in past:
            self.ask(trial.number, trial.sampled)
            self.should_stop(trial)
            if trial.state != "running":
                self.tell(trial)

    def proposable(self, count: int, trials: list[Trial]) -> int:
        """How many new trials can start now, in a search of `count` that has begun `trials`.

        A first wave starts blind. The others wait until the sampler has its first results, and from then on
        no more trials run at once than the first wave had, or than have ended.
        """
        left, needed = max(0, count - len(trials)), _startup_trials(self._settings)
        if not needed or all(given.grid for given in self._space.searched.values()):
            return left
        wave = max(needed, len(self._cells), count // _BLIND_SHARE)
        scored = sum(trial.has_model for trial in trials)
        running = sum(trial.state == "running" for trial in trials)
        # A failed trial teaches nothing, so another takes its place in the first wave.
        allowed = wave - scored if scored < needed else max(wave, scored)
        return min(left, max(0, allowed - running))

    def ask(self, number: int, fixed: Params | None = None) -> Params:
        """The sampled values of a new trial. With `fixed`, only those that it leaves out are sampled.

        Otherwise trials go round the cells of the grid, and the first in each cell takes the `start` values.
        No setting is repeated while another is untried.
        """
        visit, place = divmod(number, len(self._cells))
        cell = self._cells[place]
        usual = cell if visit else self._space.starts | cell
        sampled = self._ask(number, usual if fixed is None else fixed)
        is_repeat = fixed is None and self._identity(sampled) in self._tried
        if is_repeat and (other := self._untried(sampled, cell)) is not None:
            self.study.tell(self._open[number], state=TrialState.FAIL)  # from which no sampler learns
            sampled = self._ask(number, other)
        self._tried.add(self._identity(sampled))
        return sampled

    def has_untried(self) -> bool:
        """Whether the space has a setting that no trial has had."""
        return self._untried({}, {}) is not None

    def should_stop(self, trial: Trial) -> bool:
        """Report a trial's new rounds to the pruner, and say whether to stop it.

        The first trial, which has the `start` values, is never pruned, nor is any trial of a grid.
        """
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
        self.study.sampler = _build_sampler(self._settings, self._seed, number)
        self.study.enqueue_trial({name: to_optuna_value(value) for name, value in fixed.items()})
        asked = self._open[number] = self.study.ask()
        if self._settings.sampler == "qmc":
            _ = asked.relative_params  # a replayed trial must use up its point of the sequence too
        sampled: Params = {}

        def choose(name: str, given: Distribution) -> Option:
            sampled[name] = _suggest(asked, name, given)
            return sampled[name]

        self._space.draw(choose)
        return sampled

    def _identity(self, sampled: Params) -> str:
        """Two trials that share it train the same model, but for the seed."""
        params = self._space.draw(lambda name, _: sampled[name]) | self._settings.params
        return digest(sorted(self._space.effective(params).items()))

    def _untried(self, near: Params, cell: Params) -> Params | None:
        """An untried setting in this cell, as like `near` as may be. Continuous values are left open."""
        rng, searched = random.Random(f"{self._seed} {len(self._tried)}"), self._space.searched
        # The last names vary first, and a parameter with a `when` may vary to no effect.
        names = sorted(searched, key=lambda name: (not searched[name].when, rng.random()))
        options = [
            [cell[name]] if name in cell else _nearest(searched[name], near.get(name), len(self._tried), rng)
            for name in names
        ]
        for values in itertools.islice(itertools.product(*options), _ALTERNATIVES_CHECKED):
            if self._identity(other := dict(zip(names, values, strict=True))) not in self._tried:
                return {name: value for name, value in other.items() if not _is_continuous(searched[name])}
        return None


def _is_continuous(given: Distribution) -> bool:
    return given.is_range and not (given.is_whole or given.step)


def _nearest(given: Distribution, value: Any, reach: int, rng: random.Random) -> list[Option]:
    """A parameter's values from `value` outwards, by up to `reach` steps. One stands for a continuum."""
    if not given.is_range:
        return sorted(given.values, key=lambda option: (option != value, rng.random()))
    low, high = given.values
    if _is_continuous(given):
        return [rng.uniform(low, high)]
    step = given.step or 1
    at, last = round(((low if value is None else value) - low) / step), round((high - low) / step)
    places = sorted(range(max(at - reach, 0), min(at + reach, last) + 1), key=lambda place: abs(place - at))
    return [int(low + p * step) if given.is_whole else float(f"{low + p * step:.12g}") for p in places]


def _build_sampler(settings: Search, seed: int, number: int) -> samplers.BaseSampler:
    """The sampler of the trial of this number."""
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    learning = {"seed": own_seed, "n_startup_trials": _startup_trials(settings)}
    known: dict[str, tuple[Callable[..., samplers.BaseSampler], dict[str, Any]]] = {
        "tpe": (samplers.TPESampler, learning | {"multivariate": True, "group": True, "constant_liar": True}),
        "gp": (samplers.GPSampler, learning),
        "random": (samplers.RandomSampler, {"seed": own_seed}),
        "qmc": (  # all trials share one sequence
            samplers.QMCSampler,
            {
                "seed": seed,
                "independent_sampler": samplers.RandomSampler(own_seed),
                "warn_independent_sampling": False,
            },
        ),
    }
    if "seed" in settings.sampler_options:
        raise InputError("A sampler takes the study's seed: remove seed from sampler_options.")
    return _build(*known[settings.sampler], settings.sampler_options)


def build_pruner(settings: Search) -> pruners.BasePruner:
    """The pruner that the settings name. Its steps are a trial's validations, counted from 1."""
    halving = {"min_resource": settings.grace, "reduction_factor": 2}
    ranking = {"n_warmup_steps": settings.grace, "n_startup_trials": 1}
    known: dict[str, tuple[Callable[..., pruners.BasePruner], dict[str, Any]]] = {
        "asha": (pruners.SuccessiveHalvingPruner, halving),
        "hyperband": (pruners.HyperbandPruner, halving),
        "median": (pruners.MedianPruner, ranking),
        "percentile": (pruners.PercentilePruner, ranking | {"percentile": 25.0}),
    }
    return _build(*known[settings.pruner], settings.pruner_options)


def check_options(settings: Search, system: str) -> None:
    """Optuna finds some wrong options only when it uses them, so a toy search tries them out."""

    def objective(trial: optuna.Trial) -> float:
        value = trial.suggest_float("x", 0, 1)
        for step in range(1, 4):
            trial.report(value, step)
            trial.should_prune()
        return value

    try:
        study = optuna.create_study(sampler=_build_sampler(settings, 0, 0), pruner=build_pruner(settings))
        for _ in range(_TRIALS_CHECKED):
            trial = study.ask()
            study.tell(trial, objective(trial))
    except InputError as error:
        raise InputError(f"The search of {system}: {error}") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        options = settings.sampler_options | settings.pruner_options
        raise InputError(f"The search of {system}: Optuna refuses the options {options}: {error}") from None


def _build(kind: Callable[..., Any], defaults: dict[str, Any], options: Mapping[str, object]) -> Any:
    accepted = inspect.signature(kind).parameters
    for name in options:
        if name not in accepted:
            raise unknown(f"option of {kind.__name__}", name, accepted)
    return kind(**{**defaults, **options})


def _startup_trials(settings: Search) -> int:
    """The results that a sampler needs before it stops drawing at random; 0 for one that never learns."""
    if settings.sampler in ("random", "qmc"):
        return 0
    given = settings.sampler_options.get("n_startup_trials")
    return given if isinstance(given, int) else _STARTUP_TRIALS


def to_optuna(given: Distribution) -> BaseDistribution:
    """A distribution of the study's file, as Optuna's own."""
    if not given.is_range:
        return CategoricalDistribution([to_optuna_value(option) for option in given.values])
    low, high = given.values
    if given.is_whole:
        return IntDistribution(low, high, log=bool(given.loguniform), step=int(given.step or 1))
    return FloatDistribution(low, high, log=bool(given.loguniform), step=given.step)


def to_optuna_value(value: Option) -> Value:
    """Optuna stores only plain values, so a list becomes its JSON text."""
    return json.dumps(value) if isinstance(value, list) else value


def _suggest(trial: optuna.Trial, name: str, given: Distribution) -> Option:
    """The trial's value of one parameter, as the study file would write it."""
    if not given.is_range:
        options = {to_optuna_value(option): option for option in given.values}
        chosen = trial.suggest_categorical(name, [to_optuna_value(option) for option in given.values])
        return options[chosen] if isinstance(chosen, str) else chosen
    low, high = given.values
    if given.is_whole:
        return trial.suggest_int(name, low, high, log=bool(given.loguniform), step=int(given.step or 1))
    value = trial.suggest_float(name, low, high, log=bool(given.loguniform), step=given.step)
    return float(f"{value:.12g}") if given.step else value  # 0.3, not 0.30000000000000004
