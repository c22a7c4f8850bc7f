"""How long the rest of a study takes on some workers, and the least time that a whole study needs."""

import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.planning.costs import baselines, ensembling, estimate, reporting
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.trial_costs import predicting, trial_cost
from orchestrator.stages.base import Stage
from orchestrator.stages.ensemble import combinable
from orchestrator.stages.kinds import Kind
from orchestrator.stages.trials import TrialStage
from search_spaces.durations import format_duration
from trainables.encoders.sentence_features import sentence_features
from trainables.errors import InputError
from trainables.kernels import is_cached
from trainables.rouge.subset_counts import score_references

CLOSING = (Kind.ENSEMBLE, Kind.ASSEMBLE, Kind.REFIT, Kind.TEST, Kind.IMPORT, Kind.REPORT)
TRAIN_START_SECONDS = 30  # of a trial with several workers
_START_SECONDS = {"ray": 30, "in process": 12}  # to import the libraries, and to start Ray and its workers
_COMPILING_SECONDS = {score_references: 45, sentence_features: 15}  # of ROUGE and of the models, by a kernel
_END_SECONDS = 7  # to stop Ray, and to give MLflow the report and the model
_LEAST_TRAINING = 5  # seconds for each trial that a study cannot do without


@dataclass(frozen=True)
class Load:
    """What is left of a stage, in seconds of the clock."""

    running: Sequence[float] = field(default_factory=tuple)  # of each job that is under way
    jobs: float = 0  # that have not begun. A part of a job is one that is shortened.
    each: float = 0
    workers: int = 1  # that a job takes


def span(stages: Sequence[Stage], loads: Mapping[str, Load], slots: int) -> float:
    """The time of all the work shared among the workers, or that of its longest chain, if that is more."""
    needs, ends, work = {stage.name: stage.needs for stage in stages}, dict[str, float](), 0.0
    for name in graphlib.TopologicalSorter(needs).static_order():
        load = loads.get(name, Load())
        own = load.workers * (sum(load.running) + load.jobs * load.each)
        alone = max(*load.running, load.each * min(load.jobs, 1), own / slots)
        ends[name] = max((ends[need] for need in needs.get(name, ())), default=0) + alone
        work += own
    return max(work / slots, *ends.values(), 0)


def closing_seconds(
    plan: StudyPlan,
    sizes: Sizes,
    slots: int,
    predict: Mapping[str, float],
    trials: Mapping[str, int],
    pace: float = 1,
) -> dict[Kind, float]:
    """What each stage takes that follows the training, but for a refit.

    Args:
        plan: The study.
        sizes: Of its corpus.
        slots: The workers that can run at once.
        predict: The seconds that each system takes over a document.
        trials: How many each system will have had.
        pace: This machine's time over the estimated one.
    """
    study, members = plan.study, []
    if study.ensemble:
        members = [predict[name] for name in combinable(study) for _ in range(trials[name])]
        members = sorted(members, reverse=True)[: study.ensemble.candidates]
    tests = [sum(members), *(predict[name] * study.seeds for name in study.trained())]
    seconds = {
        Kind.ENSEMBLE: pace * ensembling([member / pace for member in members], sizes),
        Kind.ASSEMBLE: pace * baselines(sizes.validation, sizes),
        Kind.TEST: sizes.test * max(*tests, sum(tests) / slots) + pace * baselines(sizes.test, sizes),
        Kind.REPORT: pace * (reporting(study, sizes) + _END_SECONDS),
    }
    planned = {stage.kind for stage in plan.stages}
    return {kind: own for kind, own in seconds.items() if kind in planned}


def estimated_predicting(plan: StudyPlan, sizes: Sizes) -> dict[str, float]:
    """The seconds that each system is expected to take over a document."""
    return {
        name: predicting(space, sizes, plan.study.resources_of(name).gpus_per_worker > 0)
        for name, space in plan.spaces.items()
    }


def least_seconds(plan: StudyPlan, sizes: Sizes, slots: int, in_process: bool) -> float:
    """For a run from nothing in which each search has one trial, and each trial a few seconds of training."""
    study, loads = plan.study, {}
    for stage in plan.stages:
        if isinstance(stage, TrialStage):
            cost, workers = trial_cost(stage, study, sizes), study.resources_of(stage.system).workers
            each = min(cost.whole, cost.fixed + _LEAST_TRAINING) + start_seconds(workers)
            loads[stage.name] = Load(jobs=stage.fewest_trials, each=each, workers=workers)
        elif stage.kind not in CLOSING:
            loads[stage.name] = Load(jobs=1, each=estimate(stage, study, plan.spaces, sizes).seconds)
    training = span(plan.stages, loads, slots)
    predict, trials = estimated_predicting(plan, sizes), dict.fromkeys(study.trained(), 1)
    closing = sum(closing_seconds(plan, sizes, slots, predict, trials).values())
    refitting = 2 * _LEAST_TRAINING if study.refit else 0
    starting = _START_SECONDS["in process" if in_process else "ray"] + _compiling()
    return starting + training + refitting + closing


def check_time(plan: StudyPlan, sizes: Sizes, slots: int, in_process: bool) -> None:
    """Refuse a time in which the study could not have a model of each system, and its report."""
    study, least = plan.study, least_seconds(plan, sizes, slots, in_process)
    if study.seconds is not None and study.seconds < least:
        compiling = ", on a first run, which also compiles leadsum's kernels" if _compiling() else ""
        raise InputError(
            f"{study.time} is too short for the study {study.name} to prepare this corpus, train a model of "
            f"each system and report{compiling}. The least that would do is --time {format_duration(least)}."
        )


def start_seconds(workers: int) -> float:
    return TRAIN_START_SECONDS if workers > 1 else 0


def _compiling() -> float:
    return sum(seconds for last, seconds in _COMPILING_SECONDS.items() if not is_cached(last))
