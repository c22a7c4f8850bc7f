"""What a finished search says about its parameters."""

import math
from dataclasses import dataclass, replace

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.search.ledger import Trial
from orchestrator.stages.kinds import Kind
from search_spaces.distributions import Distribution

ENOUGH_TRIALS = 8  # for importances
_EDGE = 0.05  # of a range, on the scale that it is sampled on


@dataclass(frozen=True, kw_only=True)
class Search:
    name: str
    space: dict[str, Distribution]  # the parameters that are searched
    trials: list[Trial]
    winner: Trial

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.has_model]

    def edges(self) -> dict[str, str]:
        """The ranges at whose `low` or `high` end the winner lies. A lone trial has won nothing."""
        places = {
            name: _place(self.winner.sampled[name], given)
            for name, given in self.space.items()
            if given.is_range and name in self.winner.sampled and len(self.scored) > 1
        }
        return {n: "low" if p < 0.5 else "high" for n, p in places.items() if min(p, 1 - p) <= _EDGE}

    def importances(self) -> dict[str, float]:
        """By PED-ANOVA, summing to 1. A pruned trial counts with its best score."""
        varied = [
            name for name in self.space if len({_hashable(t.sampled.get(name)) for t in self.scored}) > 1
        ]
        if len(self.scored) < ENOUGH_TRIALS or len(varied) < 2 or len({t.score for t in self.scored}) < 2:
            return {}

        import optuna

        from orchestrator.search.optuna_space import to_optuna, to_optuna_value

        study = optuna.create_study(direction="maximize")
        for trial in self.scored:
            params = {name: to_optuna_value(value) for name, value in trial.sampled.items() if name in varied}
            distributions = {name: to_optuna(self.space[name]) for name in params}
            study.add_trial(
                optuna.create_trial(params=params, distributions=distributions, value=trial.score)
            )
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return dict(sorted(((n, float(v)) for n, v in found.items()), key=lambda item: (-item[1], item[0])))


def searches(outputs: StudyOutputs) -> list[Search]:
    return [_search(outputs, name) for name in outputs.study.trained()]


def _search(outputs: StudyOutputs, name: str) -> Search:
    result, trials = outputs.context.trained(Kind.SEARCH, name), outputs.trials(Kind.SEARCH, name)
    given = {
        n: Distribution.model_validate(d) for n, d in sorted(result["space"].items()) if isinstance(d, dict)
    }
    space = {n: distribution for n, distribution in given.items() if distribution.kind != "value"}
    defaults = {n: v for n, v in result["kept"][0]["params"].items() if n not in result["space"]}
    trials = [replace(trial, params=defaults | trial.params) for trial in trials]
    return Search(name=name, space=space, trials=trials, winner=trials[result["kept"][0]["trial"]])


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _place(value: float, given: Distribution) -> float:
    """From 0 at the low end to 1 at the high."""
    low, high, at = (math.log(x) if given.loguniform else x for x in (*given.values, value))
    return (at - low) / (high - low)
