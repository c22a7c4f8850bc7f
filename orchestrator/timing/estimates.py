"""JOINED: What one trial will cost, and which part of that a time limit can cut.

What a stage will cost: the documents that it goes through, at the speeds that have been measured.

How long the rest of a study takes on some workers, and the least time that a whole study needs.

The size of a study's corpus, guessed in a second or two, so that a time can be refused at once.
"""

import graphlib
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.stages.analyses import Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.context import Kind
from orchestrator.stages.costs import Sizes, Speed, million_weights, preparing, speed
from orchestrator.stages.ensemble import CHOICE_WORDS, ChooseEnsemble, combinable, dearest_system
from orchestrator.stages.prepare import Perturb, Prepare, preparation_of
from orchestrator.stages.refit import Merge
from orchestrator.stages.search import SearchStage, TrainFolds
from orchestrator.stages.testing import ScoreTest
from orchestrator.stages.trials import TrialStage
from orchestrator.storage.corpora import is_prepared
from orchestrator.study.plan import StudyPlan
from search_spaces.schema import Study, format_duration
from search_spaces.spaces import Space, complete
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions, read_corpus
from trainables.corpus.readers.sources import find_files
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import UNSPLIT, Corpus, split_sizes
from trainables.encoders.features import sentence_features
from trainables.errors import InputError
from trainables.kernels import is_cached
from trainables.registry import MODELS
from trainables.rouge.scorer import score_references
from trainables.settings import Params
from trainables.summarizers.coverage.model import decoding_cost

_SHARES = {"late": 0.75, "early": 0.35}  # of the training documents, assumed until the sweep has run
_PRUNED = 0.8  # of a search's steps are left after ASHA
_SAVING_SECONDS = 0.5  # to build a model and store it


@dataclass(frozen=True, kw_only=True)
class TrialCost:
    """In seconds of one worker."""

    training: float
    steps: float
    validation: float  # of one round
    rounds: int
    validation_documents: int
    finished: float  # the share of its steps that a trial is expected to take before it is pruned
    gpus: float
    model_bytes: float
    kept: int  # trials whose models stay

    @property
    def whole(self) -> float:
        return self.training + self.rounds * self.validation + _SAVING_SECONDS

    @property
    def expected(self) -> float:
        return self.finished * (self.whole - _SAVING_SECONDS) + _SAVING_SECONDS

    @property
    def fixed(self) -> float:
        """What the shortest trial takes: it still validates once."""
        return self.validation + _SAVING_SECONDS


def trial_cost(stage: TrialStage, study: Study, sizes: Sizes) -> TrialCost:
    """Of the stage's first trial, which stands for the others."""
    system, gpus = study.trained()[stage.system], study.resources_of(stage.system).gpus_per_worker
    documents = min(sizes.train * _SHARES.get(stage.system, 1), system.documents or math.inf)
    validation, params, kept, finished = sizes.validation, _first_trial(stage.space), stage.count, 1.0
    if isinstance(stage, SearchStage):
        search, cells = stage.settings, len(stage.space.cells)
        documents = min(documents, search.documents or math.inf)
        validation = min(validation, search.validation_documents or validation)
        params, kept = params | search.params, max(cells, min(stage.candidates, stage.count))
        if search.pruning and cells == 1 and stage.count > 2 and _rounds(params) > search.grace:
            finished = _PRUNED
    elif isinstance(stage, TrainFolds):
        documents, validation = documents * (1 - 1 / stage.count), min(validation, 500)

    each = speed(stage.space.model, params, sizes, gpus > 0)
    seen = params["steps"] * params["batch_size"] if params["steps"] else documents * params["epochs"]
    seen += documents * params["pretrain_epochs"]
    return TrialCost(
        training=seen * each.train / 1000,
        steps=seen / params["batch_size"],
        validation=(validation * each.predict + _calibrating(stage, study, sizes, validation, each)) / 1000,
        rounds=_rounds(params),
        validation_documents=validation,
        finished=finished,
        gpus=gpus,
        model_bytes=4e6 * million_weights(params, with_embeddings=True),
        kept=kept,
    )


def predicting(space: Space, sizes: Sizes, on_gpu: bool) -> float:
    """The seconds that a trained model takes over a document."""
    return speed(space.model, _first_trial(space), sizes, on_gpu).predict / 1000


def _calibrating(stage: TrialStage, study: Study, sizes: Sizes, validation: int, each: Speed) -> float:
    """Milliseconds a round, to choose a model's length or its decoder in a few passes over a sample."""
    auto_length = study.length.is_auto and study.objective.measure != "recall"
    return MODELS[stage.space.model].calibration_cost(sizes, validation, each.predict, auto_length)


def _first_trial(space: Space) -> Params:
    drawn = space.draw(lambda _, given: given.start if given.has_start else given.values[0])
    return complete(space.model, drawn)[0]


def _rounds(params: Params) -> int:
    return params["validations"] or params.get("epochs", 1)


_RANKING_PASSES = 6
_BYTES_A_WORD = 15  # of a prepared corpus


@dataclass(frozen=True)
class Cost:
    seconds: float  # of one worker
    gpus: float = 0  # that the worker holds
    disk: float = 0  # bytes, once the stage is done


def estimate(stage: Stage, study: Study, spaces: dict[str, Space], sizes: Sizes) -> Cost:
    """The cost of running `stage` from nothing. That of a refit depends on the winner, and is left out."""

    def applying(system: str, documents: float) -> Cost:
        gpus = study.resources_of(system).gpus_per_worker
        return Cost(documents * predicting(spaces[system], sizes, gpus > 0), gpus)

    def members() -> list[float]:
        trials = {name: study.systems[name].trials or len(spaces[name].cells) for name in combinable(study)}
        each = [applying(name, 1).seconds for name, count in trials.items() for _ in range(count)]
        return each[: study.ensemble.candidates] if study.ensemble else []

    match stage:
        case Prepare():
            return _preparing(sizes, SPLITS, sizes.reading_seconds)
        case Perturb():
            return _preparing(sizes, [stage.split])
        case Merge():
            return _preparing(sizes, ["train", "validation"])
        case TrialStage():
            trial = trial_cost(stage, study, sizes)
            return Cost(stage.count * trial.expected, trial.gpus, disk=trial.model_bytes * (trial.kept + 1))
        case SummarizeFolds():
            return applying("late", sizes.train)
        case Perturbations():
            return applying(stage.system, len(PERTURBATIONS) * sizes.validation * study.seeds)
        case RankSummaries():
            return applying(stage.system, _RANKING_PASSES * min(stage.settings.documents, sizes.validation))
        case ChooseEnsemble():
            return Cost(
                ensembling(members(), sizes), study.resources_of(dearest_system(study)).gpus_per_worker
            )
        case Assemble():
            return Cost(baselines(sizes.validation, sizes))
        case ScoreTest():
            costs = [applying(name, sizes.test * study.seeds) for name in study.trained()]
            seconds = sum(cost.seconds for cost in costs) + sizes.test * sum(members())
            return Cost(seconds + baselines(sizes.test, sizes), max(cost.gpus for cost in costs))
    return Cost(reporting(study, sizes) if stage.kind is Kind.REPORT else 2)


def ensembling(candidates: Sequence[float], sizes: Sizes) -> float:
    """Seconds to choose an ensemble, from the seconds that each candidate takes over a document."""
    ensembles_tried = 3 * len(candidates)
    chosen_on = min(sizes.validation, CHOICE_WORDS / sizes.words)
    return 1 + sizes.validation * sum(candidates) + ensembles_tried * chosen_on * decoding_cost(sizes) / 1000


def baselines(documents: int, sizes: Sizes) -> float:
    """Seconds for the leads, the random pick and the oracle."""
    return 1 + 0.5 * documents * preparing(sizes) / 1000


def reporting(study: Study, sizes: Sizes) -> float:
    """Seconds for the figures, and for `rouge-score`, whose ROUGE-L is quadratic in the summary's length."""
    systems = 4 + len(study.trained())
    return 3 + systems * (0.8 + 1e-5 * sizes.reference_words**2)


def _preparing(sizes: Sizes, splits: Sequence[str], reading: float = 0) -> Cost:
    documents = sum(getattr(sizes, split) for split in splits)
    return Cost(reading + documents * preparing(sizes) / 1000, disk=documents * sizes.words * _BYTES_A_WORD)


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


_HEAD_BYTES = 1_000_000  # of text, that are read
_COMPRESSED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".parquet", ".xlsx")
_COMPRESSION = 3  # of prose


def rough_sizes(plan: StudyPlan) -> Sizes:
    """Of the whole corpus, whatever `data.limit` is."""
    settings = replace(preparation_of(plan.study), limit=None)
    if settings.sentences == "auto":  # advising K would take longer than all the rest
        settings = replace(settings, sentences=min(3, settings.read))
    if plan.source is None:
        return Sizes.of_documents(sample_documents(), settings)
    if is_prepared(Path(plan.source)):
        return Sizes.of_corpus(Corpus(Path(plan.source)))
    return _of_files(plan.source, plan.study.data.reading(), settings)


def _of_files(source: str, reading: ReadOptions, settings: Preparation) -> Sizes:
    """The files are taken to hold more documents like their first."""
    head: list[Document] = []
    read, began = 0, 0.0
    for document in read_corpus(source, reading):
        began = began or time.perf_counter()  # the first document also waits for the libraries
        head.append(document)
        read += sum(len(sentence.encode()) + 1 for sentence in (*document.sentences, *document.reference))
        if read > _HEAD_BYTES and len(head) >= len(SPLITS):
            break
    else:
        return Sizes.of_documents(head, settings)
    seconds, parts = time.perf_counter() - began, Counter[str]()
    for file, split in find_files(source).items():
        compression = _COMPRESSION if file.suffix.lower() in _COMPRESSED else 1
        parts[split or UNSPLIT] += compression * file.stat().st_size
    counts = split_sizes({part: max(size * len(head) // read, len(SPLITS)) for part, size in parts.items()})
    return replace(
        Sizes.of_documents((replace(document, split=None) for document in head), settings),
        train=counts["train"],
        validation=counts["validation"],
        test=counts["test"],
        reading_seconds=seconds * parts.total() / read,
    )
