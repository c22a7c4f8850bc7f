"""`leadsum run --dry-run`: the plan and its cost. Nothing is written or trained."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from orchestrator.stages.costs import Sizes
from orchestrator.stages.prepare import documents_of, preparation_of
from orchestrator.stages.trials import TrialStage
from orchestrator.storage.corpora import is_prepared
from orchestrator.study.hardware import Node
from orchestrator.study.plan import StudyPlan
from orchestrator.study.references import Labelling, TeacherCost
from orchestrator.timing.estimates import least_seconds
from search_spaces.schema import Resources, format_duration
from trainables.corpus.document import SPLITS
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import read_corpus
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import Corpus

_START_UP = 25  # seconds, for Ray, its workers and MLflow


class PlannedStage(TypedDict):
    trials: int
    workers: int  # that a trial needs
    max_workers: int  # that it takes if that many are free
    gpus_per_worker: float
    hours: float  # of all its workers together
    gpu_hours: float
    disk_gb: float


class DocumentSize(TypedDict):
    """Means over a sample of the training documents, as far as they are read."""

    sentences: float
    words: float
    reference_words: float


class DryRun(TypedDict):
    """What `leadsum.dry_run` returns."""

    study: str
    corpus: str
    documents: dict[str, int]  # by split
    document_size: DocumentSize
    sentences: int  # K; with `auto`, as a sample of the documents advises
    stages: dict[str, PlannedStage]
    trials: int
    hours: float
    gpu_hours: float
    disk_gb: float
    gpus_per_trial: float
    shortest_hours: float  # the longest chain of stages, which no cluster can beat
    hours_here: float | None  # None if a trial does not fit on this machine
    time: str | None  # the study's limit, to which a run cuts all of the above
    least_time: str  # that the study can be given on this machine
    teacher: TeacherCost | None  # which comes before all of the above


def cost_of(plan: StudyPlan) -> DryRun:
    """Each stage's trials, resources and estimated cost, and their totals, for a run from nothing."""
    study = plan.study
    labelling = Labelling.of(study, plan.source) if study.teacher else None
    sizes, corpus = _sizes(plan, labelling)
    costs = plan.costs(sizes)
    stages: dict[str, PlannedStage] = {}
    ends: dict[str, float] = {}  # on a cluster of any size
    for stage in plan.stages:
        cost, trials = stage.cost(costs), stage.planned_trials
        hours, resources, at_once = cost.seconds / 3600, Resources(), 1
        if isinstance(stage, TrialStage):
            resources = study.resources_of(stage.system)
            at_once = resources.most_workers * min(trials, stage.parallel or trials)
        stages[stage.name] = {
            "trials": trials,
            "workers": resources.workers,
            "max_workers": resources.most_workers,
            "gpus_per_worker": cost.gpus,
            "hours": hours,
            "gpu_hours": hours * cost.gpus,
            "disk_gb": cost.disk / 1e9,
        }
        ends[stage.name] = max((ends.get(need, 0) for need in stage.needs), default=0) + hours / at_once
    planned = stages.values()
    hours, chain = sum(stage["hours"] for stage in planned), max(ends.values())
    slots = max(Node.local().workers(study.resources), 1)
    return {
        "study": study.name,
        "corpus": corpus,
        "documents": {split: getattr(sizes, split) for split in SPLITS},
        "document_size": {
            "sentences": float(sizes.sentences.mean()),
            "words": sizes.words,
            "reference_words": sizes.reference_words,
        },
        "sentences": sizes.k,
        "stages": stages,
        "trials": sum(stage["trials"] for stage in planned),
        "hours": hours,
        "gpu_hours": sum(stage["gpu_hours"] for stage in planned),
        "disk_gb": sum(stage["disk_gb"] for stage in planned),
        "gpus_per_trial": max(stage["workers"] * stage["gpus_per_worker"] for stage in planned),
        "shortest_hours": chain,
        "hours_here": _hours_here(plan, hours, chain),
        "time": study.time,
        "least_time": format_duration(least_seconds(plan.stages, costs, slots, in_process=False)),
        "teacher": labelling.cost() if labelling else None,
    }


def _hours_here(plan: StudyPlan, hours: float, chain: float) -> float | None:
    study, here = plan.study, Node.local()
    slots = min(
        here.workers(study.resources), (study.concurrent_trials or here.cpus) * study.resources.workers
    )
    if not slots:
        return None
    return max(chain, hours / slots) + _START_UP / 3600


def _sizes(plan: StudyPlan, labelling: Labelling | None) -> tuple[Sizes, str]:
    """The corpus's size, and what to call it."""
    data, source, settings = plan.study.data, plan.source, preparation_of(plan.study)
    if labelling:
        return Sizes.of_documents(labelling.stand_ins(), settings), f"{source}, as the teacher will label it"
    if source is None and data.sample:
        return Sizes.of_documents(sample_documents(), settings), "the embedded synthetic sample"
    if source is None:
        return _cnn_daily_mail(settings), "the full CNN/Daily Mail, assumed for want of --data"
    if not is_prepared(Path(source)):
        return Sizes.of_documents(read_corpus(source, data.reading()), settings), source
    corpus = Corpus(Path(source))
    if set(settings.differences(corpus)) <= {"seed", "group_field"}:
        return Sizes.of_corpus(corpus), source
    return Sizes.of_documents(documents_of(corpus), settings), source


def _cnn_daily_mail(settings: Preparation) -> Sizes:
    train, validation, test = (min(n, settings.limit or n) for n in (287_227, 13_368, 11_490))
    sentences = np.minimum([13, 22, 30, 40, 60], settings.read)
    k = 3 if settings.sentences == "auto" else settings.sentences
    return Sizes(train, validation, test, sentences, 20 * float(sentences.mean()), 50, k)
