"""JOINED: The one objective that every side is scored by.

From each side's scores on the same documents to what `leadsum.compare` returns.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np
from pydantic import ValidationError

from orchestrator.evaluation.statistics import compare, mean_intervals
from orchestrator.report.results import corrected
from orchestrator.storage.results import ComparisonResult, ObjectiveResult, ScoreSummary
from search_spaces.schema import ObjectiveSettings, Study, spelt_out
from trainables.errors import InputError
from trainables.length import count_words
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scores import Scores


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


@dataclass(frozen=True)
class Scored:
    """One side. Its rows are the same documents, in the same order, as every other side's."""

    scores: Scores
    summaries: Sequence[Sequence[str]]


class SideResult(TypedDict):
    name: str  # as it was given
    system: str | None  # in its study, if it is of one
    scores: ScoreSummary
    low: float | None  # of the 95% interval of `scores["mean"]`; None with a single document
    high: float | None
    sentences: float  # in a summary
    words: float  # between spaces


class SideBySide(TypedDict):
    """What `leadsum.compare` returns. docs/compare.md explains each field."""

    source: Literal["stored", "data"]
    split: str | None  # None where `data` was given without one, and is no study's own
    documents: int
    left_out: int  # documents that a model was trained on
    objective: ObjectiveResult
    tokenizer: str
    systems: list[SideResult]
    comparisons: list[ComparisonResult]
    warnings: list[str]


def side_results(
    systems: dict[str, str | None], sides: Sequence[Scored], objective: Objective
) -> tuple[list[SideResult], list[ComparisonResult]]:
    """Each side's figures, and each side against every earlier one. `systems` has an entry for each side."""
    scores = {
        name: replace(side.scores, objective=objective) for name, side in zip(systems, sides, strict=True)
    }
    intervals = mean_intervals([own.mean for own in scores.values()])
    results = [
        SideResult(
            name=name,
            system=systems[name],
            scores=scores[name].summary(),
            low=interval.low,
            high=interval.high,
            sentences=float(np.mean([len(summary) for summary in side.summaries])),
            words=float(np.mean([sum(map(count_words, summary)) for summary in side.summaries])),
        )
        for name, side, interval in zip(systems, sides, intervals, strict=True)
    ]
    pairs = [(later, earlier) for earlier, later in itertools.combinations(systems, 2)]
    found = compare([(scores[a].mean[None], scores[b].mean[None]) for a, b in pairs])
    return results, corrected(dict(zip(pairs, found, strict=True)))
