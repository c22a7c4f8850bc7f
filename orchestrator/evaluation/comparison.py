"""Several systems side by side: the one objective that they are judged by, and a paired test of each pair."""

import itertools
from collections.abc import Collection, Mapping
from typing import TypedDict

import numpy as np
from pydantic import ValidationError

from orchestrator.evaluation.scoring import EvaluationSet, ScoredSystem, Source
from orchestrator.evaluation.statistics import compare, corrected, mean_intervals
from orchestrator.storage.results import ComparisonResult, ObjectiveResult, ScoreSummary
from search_spaces.schema import ObjectiveSettings, Study, spelt_out
from trainables.errors import InputError
from trainables.length import count_words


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

    source: Source
    split: str | None  # None where `data` was given without one, and is no study's own
    documents: int
    left_out: int  # documents that a model was trained on
    objective: ObjectiveResult
    metrics: list[str]  # of plug-ins; each side's `scores` has them
    tokenizer: str
    systems: list[SideResult]
    comparisons: list[ComparisonResult]
    warnings: list[str]


def common_objective(
    studies: Mapping[str, Study], asked: str | Mapping[str, object] | None, metrics: Collection[str]
) -> tuple[ObjectiveSettings, list[str]]:
    """The one that was asked for; else the studies' own; else, with a warning, mean ROUGE.

    Args:
        studies: By the name of their side.
        asked: As the study key `objective` takes it.
        metrics: The names of those that every side is scored by.
    """
    if asked is not None:
        return _parsed(asked, metrics), []
    own = {name: study.objective for name, study in studies.items()}
    first = next(iter(own.values()), ObjectiveSettings())
    is_shared = all((one.scoring(), one.metric) == (first.scoring(), first.metric) for one in own.values())
    if is_shared and first.metric in (None, *metrics):
        return first, []
    listed = "; ".join(f"{name}: {one.metric or one.scoring().describe()}" for name, one in own.items())
    fault = "need a metric that is not scored" if is_shared else "differ"
    warning = (
        f"The objectives {fault} ({listed}), so all are scored by mean ROUGE. --objective names another."
    )
    return ObjectiveSettings(), [warning]


def _parsed(asked: str | Mapping[str, object], metrics: Collection[str]) -> ObjectiveSettings:
    try:
        objective = ObjectiveSettings.model_validate(spelt_out(asked))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(['objective', *map(str, first['loc'])])}: {first['msg']}.") from error
    if objective.metric not in (None, *metrics):
        raise InputError(
            "--objective takes a form of ROUGE, such as rouge2 or rouge1_recall, or a metric of the studies "
            f"or of a --plugin ({', '.join(metrics) or 'there is none'}), but got {objective.metric!r}."
        )
    return objective


def side_by_side(on: EvaluationSet, systems: Mapping[str, ScoredSystem]) -> SideBySide:
    """Each system's figures, and a test of each against every earlier one."""
    values = {name: system.scores.mean for name, system in systems.items()}
    intervals = mean_intervals(list(values.values()))
    sides = [
        SideResult(
            name=name,
            system=system.name_in_study,
            scores=system.means(),
            low=interval.low,
            high=interval.high,
            sentences=float(np.mean([len(summary) for summary in system.summaries])),
            words=float(np.mean([sum(map(count_words, summary)) for summary in system.summaries])),
        )
        for (name, system), interval in zip(systems.items(), intervals, strict=True)
    ]
    pairs = [(later, earlier) for earlier, later in itertools.combinations(systems, 2)]
    tests = compare([(values[a][None], values[b][None]) for a, b in pairs])
    warnings, budgets = list(on.warnings), {system.length.words for system in systems.values()}
    if on.objective["measure"] == "recall" and (None in budgets or len(budgets) > 1):
        warnings.append(
            "Recall favours the longer summary, and these have no word budget in common. "
            "With --data, --words gives them one."
        )
    return SideBySide(
        source=on.source,
        split=on.split,
        documents=len(on.documents),
        left_out=on.left_out,
        objective=on.objective,
        metrics=list(next(iter(systems.values())).metrics),
        tokenizer=on.tokenizer,
        systems=sides,
        comparisons=corrected(dict(zip(pairs, tests, strict=True))),
        warnings=warnings,
    )
