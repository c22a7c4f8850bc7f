"""The one objective that every side is scored by."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from search_spaces.objective import ObjectiveSettings, spelt_out
from search_spaces.schema import Study
from trainables.errors import InputError
from trainables.rouge.objective import MEAN_ROUGE, Objective


def common_objective(
    studies: Mapping[str, Study], asked: str | Mapping[str, object] | None
) -> tuple[Objective, list[str]]:
    """The one that was asked for; else the studies' own; else, with a warning, mean ROUGE."""
    if asked is not None:
        return _parsed(asked), []
    own = {name: study.objective.scoring() for name, study in studies.items()}
    if len(set(own.values())) <= 1:
        return next(iter(own.values()), MEAN_ROUGE), []
    listed = "; ".join(f"{name}: {objective.describe()}" for name, objective in own.items())
    warning = f"The objectives differ ({listed}), so all are scored by mean ROUGE. --objective names another."
    return MEAN_ROUGE, [warning]


def budget_warnings(objective: Objective, budgets: Sequence[int | None]) -> list[str]:
    """`budgets` has each side's most words."""
    if objective.measure == "recall" and (None in budgets or len(set(budgets)) > 1):
        return [
            "Recall favours the longer summary, and these have no word budget in common. "
            "With --data, --words gives them one."
        ]
    return []


def _parsed(asked: str | Mapping[str, object]) -> Objective:
    try:
        return ObjectiveSettings.model_validate(spelt_out(asked)).scoring()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(['objective', *map(str, first['loc'])])}: {first['msg']}.") from error
    except ValueError as error:
        raise InputError(f"objective: {error}.") from error
