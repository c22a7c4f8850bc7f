"""How long a study takes: estimated before it starts, and corrected by measurement once trials have run.

Before a run, `rough_sizes` guesses the size of the corpus in a second or two, so that `check_time` can refuse
too short a limit at once. During a run, `MeasuredCosts` scales the cost model to the workers at hand.
"""

import graphlib
import logging
import statistics
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from orchestrator.search.ledger import Trial
from orchestrator.stages.base import Stage
from orchestrator.stages.costs import CostModel, Projection, Sizes, TrialCost
from orchestrator.stages.prepare import preparation_of
from orchestrator.stages.trials import TrialStage
from orchestrator.storage.corpora import is_prepared
from search_spaces.schema import Study, format_duration
from trainables.corpus.carving import split_sizes
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions, read_corpus
from trainables.corpus.readers.sources import find_files
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import UNSPLIT, Corpus
from trainables.encoders.features import sentence_features
from trainables.errors import InputError
from trainables.kernels import is_cached
from trainables.rouge.scorer import score_references
from trainables.settings import Params

_START_SECONDS = {"ray": 30, "in process": 12}  # to import the libraries, and to start Ray and its workers
_TRAIN_START_SECONDS = 30  # for Ray Train to start a trial with several workers
_COMPILING_SECONDS = {
    score_references: 45,
    sentence_features: 15,
}  # by the last kernel of ROUGE and of models
_LEAST_TRAINING = 5  # seconds for each trial that a study cannot do without
_PRIOR_SECONDS = 5.0  # the weight of the estimates against what has been measured
_PROBE_SECONDS = 0.25  # of a core, which is many of a scheduler's time slices
_HEAD_BYTES = 1_000_000  # of text, that are read
_COMPRESSED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".parquet", ".xlsx")
_COMPRESSION = 3  # of prose
_BUSY = 1.5  # the contention above which a machine is taken for busy

log = logging.getLogger("leadsum")


def rough_sizes(study: Study, source: str | None) -> Sizes:
    """A quick guess at the whole corpus, whatever `data.limit` is. A `source` of None is the embedded one."""
    settings = replace(preparation_of(study), limit=None)
    if settings.sentences == "auto":  # advising K would take longer than all the rest
        settings = replace(settings, sentences=min(3, settings.read))
    if source is None:
        return Sizes.of_documents(sample_documents(), settings)
    if is_prepared(Path(source)):
        return Sizes.of_corpus(Corpus(Path(source)))
    was_disabled, log.disabled = log.disabled, True  # preparing reads the same text, and gives its warnings
    try:
        return _of_files(source, study.data.reading(), settings)
    finally:
        log.disabled = was_disabled


def _of_files(source: str, reading: ReadOptions, settings: Preparation) -> Sizes:
    """The files are taken to hold more documents like their first."""
    head: list[Document] = []
    read, began = 0, 0.0
    for document in read_corpus(source, reading, check_splits=False):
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


def check_time(stages: Sequence[Stage], costs: CostModel, slots: int, in_process: bool) -> None:
    """Refuse a time in which the study could not have a model of each system, and its report.

    A time that is too short only while other programs keep the machine busy gets a warning instead.
    """
    study, least = costs.study, least_seconds(stages, costs, slots, in_process)
    if study.seconds is not None and study.seconds < least:
        compiling = ", on a first run, which also compiles leadsum's kernels" if _compiling_seconds() else ""
        raise InputError(
            f"{study.time} is too short for the study {study.name} to prepare this corpus, train a model of "
            f"each system and report{compiling}. The least that would do is --time {format_duration(least)}."
        )
    if study.seconds and (contention := measure_contention()) > max(study.seconds / least, _BUSY):
        log.warning(
            "Other programs leave this one %.0f%% of a core, so even the shortest training may end late. "
            "While they run, the study needs about --time %s.",
            100 / contention,
            format_duration(contention * least),
        )


def least_seconds(stages: Sequence[Stage], costs: CostModel, slots: int, in_process: bool) -> float:
    """The time of a run from nothing in which each search has one trial, with a few seconds of training.

    Args:
        stages: The study's.
        costs: For its corpus.
        slots: The workers that can run at once.
        in_process: Whether the run does without Ray.
    """
    study, loads = costs.study, {}
    for stage in stages:
        if isinstance(stage, TrialStage):
            cost, workers = stage.trial_cost(costs), study.resources_of(stage.system).workers
            each = min(cost.whole, cost.fixed + _LEAST_TRAINING) + start_seconds(workers)
            loads[stage.name] = Load(jobs=stage.min_trials, each=each, workers=workers)
        elif not stage.after_training:
            loads[stage.name] = Load(jobs=1, each=stage.cost(costs).seconds)
    projection = Projection(
        slots=slots,
        trials=dict.fromkeys(study.trained(), 1),
        predict_seconds={system: costs.inference(system, 1).seconds for system in costs.spaces},
    )
    starting = _START_SECONDS["in process" if in_process else "ray"] + _compiling_seconds()
    refitting = 2 * _LEAST_TRAINING if study.refit else 0
    return starting + makespan(stages, loads, slots) + refitting + reserved_seconds(stages, costs, projection)


def reserved_seconds(stages: Sequence[Stage], costs: CostModel, projection: Projection) -> float:
    """The time to set aside for those of these stages that come after training. They run one by one."""
    return sum(stage.reserved_seconds(costs, projection) for stage in stages if stage.after_training)


def start_seconds(workers: int) -> float:
    """What it takes to start a trial on this many workers."""
    return _TRAIN_START_SECONDS if workers > 1 else 0


def measure_contention() -> float:
    """How many times longer work takes because other programs share the cores: 1 on an idle machine."""
    began, used = time.perf_counter(), time.process_time()
    while (seconds := time.process_time() - used) < _PROBE_SECONDS:
        pass
    return max((time.perf_counter() - began) / seconds, 1)


def _compiling_seconds() -> float:
    return sum(seconds for kernel, seconds in _COMPILING_SECONDS.items() if not is_cached(kernel))


@dataclass(frozen=True)
class Load:
    """The work that is left of a stage. Times are in wall-clock seconds."""

    running: Sequence[float] = ()  # the time left of each job that is under way
    jobs: float = 0  # that have not begun. A fraction stands for a job that is shortened.
    each: float = 0  # the time of one of those
    workers: int = 1  # that a job takes


def makespan(stages: Sequence[Stage], loads: Mapping[str, Load], slots: int) -> float:
    """The time that the loads take on `slots` workers: their even share, or the critical path if longer."""
    needs, ends, work = {stage.name: stage.needs for stage in stages}, dict[str, float](), 0.0
    for name in graphlib.TopologicalSorter(needs).static_order():
        load = loads.get(name, Load())
        own = load.workers * (sum(load.running) + load.jobs * load.each)
        alone = max(*load.running, load.each * min(load.jobs, 1), own / slots)
        ends[name] = max((ends[need] for need in needs.get(name, ())), default=0) + alone
        work += own
    return max(work / slots, *ends.values(), 0)


class StageProgress(Protocol):
    """How far a stage is, counting the work of earlier runs."""

    @property
    def trials(self) -> Sequence[Trial]: ...
    @property
    def share_done(self) -> float: ...
    @property
    def done(self) -> object | None: ...


class MeasuredCosts:
    """The cost model's estimates, corrected by the timings of the trials of this run and of earlier ones.

    Attributes:
        stages: Those that train, by name.
        settings: The sampled values that stand for each of them, since a search's trials may differ several
            times in cost: those of its upcoming trial if they are known, and else the best so far.
        trials: The corrected cost of a trial of each of them, with those values.
        slowdown: The time that all trials have taken, over the time that they were estimated to take.
            Until one has reported, it is the machine's `contention`.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        costs: CostModel,
        progress: Mapping[str, StageProgress],
        contention: float = 1,
    ) -> None:
        self.contention = contention
        self.stages = {stage.name: stage for stage in stages if isinstance(stage, TrialStage)}
        self._study, self._progress = costs.study, progress
        self._costs, self._estimates = costs, dict[tuple[str, str], tuple[TrialCost, float]]()
        self.update({})

    def update(self, upcoming: Mapping[str, Params]) -> None:
        """Take in the rounds reported so far, and by stage the sampled values of a trial about to start."""
        # For each trial of a system, the slowdown of its training and that of its validation.
        self._slowdowns: dict[str, list[tuple[float, float]]] = {system: [] for system in self._costs.spaces}
        spent, expected = self.contention * _PRIOR_SECONDS, _PRIOR_SECONDS
        self.settings: dict[str, Params] = {}
        self._best = {system: space.first_settings[0] for system, space in self._costs.spaces.items()}
        for name, stage in self.stages.items():
            workers = self._study.resources_of(stage.system).workers
            for trial in self._reported(name):
                history, cost = trial.history, self._estimate(name, trial.sampled)[0]
                last, rounds = history[-1], len(history)
                training = cost.training * last["step"] / last.get("planned_steps", last["steps"])
                seconds = workers * sum(metrics["seconds"] for metrics in history)
                trained = workers * sum(metrics["train_seconds"] for metrics in history)
                self._slowdowns[stage.system].append(
                    (trained / training, (seconds - trained) / (rounds * cost.validation))
                )
                spent, expected = spent + seconds, expected + training + rounds * cost.validation
            if scored := [trial for trial in self._progress[name].trials if trial.has_model]:
                self._best[stage.system] = max(scored, key=lambda trial: trial.score).sampled
            self.settings[name] = upcoming.get(name, self._best[stage.system])
        self.slowdown = spent / expected
        self._medians = {system: self._slowdown_of(system) for system in self._slowdowns}
        self.trials = {name: self.cost(name, sampled) for name, sampled in self.settings.items()}

    def cost(self, stage: str, sampled: Params) -> TrialCost:
        """The corrected cost of a `stage`'s trial with these `sampled` values."""
        cost = self._estimate(stage, sampled)[0]
        training, validation = self._medians[self.stages[stage].system]
        return replace(cost, training=training * cost.training, validation=validation * cost.validation)

    def predict_seconds(self) -> dict[str, float]:
        """The seconds that each system takes over a document, with the slowest settings that may yet win."""
        slowdowns = {system: validation for system, (_, validation) in self._medians.items()}
        estimates = {system: self._costs.inference(system, 1).seconds for system in self._costs.spaces}
        for name, stage in self.stages.items():
            running = (trial.sampled for trial in self._progress[name].trials if trial.state == "running")
            rivals = (self.settings[name], self._best[stage.system], *running)
            estimates[stage.system] = max(self._estimate(name, sampled)[1] for sampled in rivals)
            timed = [
                trial.history[-1]["predict_seconds"] / (cost.validation_documents * each)
                for trial in self._reported(name)
                for cost, each in [self._estimate(name, trial.sampled)]
                if "predict_seconds" in trial.history[-1]
            ]
            # A frozen encoder has cached its validation documents, but has yet to read those of the test.
            if timed and True not in stage.space.options("frozen"):
                slowdowns[stage.system] = self._study.resources_of(stage.system).workers * statistics.mean(
                    timed
                )
        return {system: slowdowns[system] * seconds for system, seconds in estimates.items()}

    def _estimate(self, name: str, sampled: Params) -> tuple[TrialCost, float]:
        """The cost model's figures for a trial of a stage, and for its model's time over a document."""
        if (key := (name, repr(sampled))) not in self._estimates:
            stage = self.stages[name]
            costs = self._costs.of_trial(stage.system, sampled)
            self._estimates[key] = stage.trial_cost(costs), costs.inference(stage.system, 1).seconds
        return self._estimates[key]

    def _slowdown_of(self, system: str) -> tuple[float, float]:
        """The medians for a system's training and its validation. Until it has run, the overall slowdown."""
        training, validation = zip(*self._slowdowns[system] or [(self.slowdown, self.slowdown)], strict=True)
        return statistics.median(training), statistics.median(validation)

    def _reported(self, stage: str) -> list[Trial]:
        return [trial for trial in self._progress[stage].trials if trial.history]
