"""Optuna's samplers and pruners, by the names that a study gives them."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import optuna
from optuna import pruners, samplers

from orchestrator.search.pacing import startup_trials
from search_spaces.schema import Search
from trainables.errors import InputError, unknown

_TRIALS_CHECKED = 6

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def build_sampler(settings: Search, seed: int, number: int) -> samplers.BaseSampler:
    """The sampler of one trial. Each has its own seed, so that resuming a search changes no proposal."""
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    learning = {"seed": own_seed, "n_startup_trials": startup_trials(settings)}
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
    """Its steps are a trial's validations, counted from 1."""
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
        study = optuna.create_study(sampler=build_sampler(settings, 0, 0), pruner=build_pruner(settings))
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
