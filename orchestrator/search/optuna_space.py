"""A study's distributions and values, in the forms that Optuna takes."""

import json

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from search_spaces.distributions import Distribution, Option, Value


def to_optuna(given: Distribution) -> BaseDistribution:
    if not given.is_range:
        return CategoricalDistribution([to_optuna_value(option) for option in given.values])
    low, high = given.values
    if given.integers:
        return IntDistribution(low, high, step=int(given.step or 1))
    return FloatDistribution(low, high, log=bool(given.loguniform), step=given.step)


def to_optuna_value(value: Option) -> Value:
    """Optuna stores only plain values, so a list becomes its JSON text."""
    return json.dumps(value) if isinstance(value, list) else value


def suggest(trial: optuna.Trial, name: str, given: Distribution) -> Option:
    """The trial's value of one parameter, as the study file would write it."""
    if not given.is_range:
        options = {to_optuna_value(option): option for option in given.values}
        chosen = trial.suggest_categorical(name, [to_optuna_value(option) for option in given.values])
        return options[chosen] if isinstance(chosen, str) else chosen
    low, high = given.values
    if given.integers:
        return trial.suggest_int(name, low, high, step=int(given.step or 1))
    value = trial.suggest_float(name, low, high, log=bool(given.loguniform), step=given.step)
    return float(f"{value:.12g}") if given.step else value  # 0.3, not 0.30000000000000004
