"""JOINED: What every job of a study needs on the node where it lands.

Telling a fault of the machine from a fault of the trial.

A job runs in one process, or in each of several, and reports after every round.

Some documents of a stored corpus, described so that any node can find them.

What a trial is trained on and judged by.

What a trial is scored by, and the metrics that go on its curves.

A saved model, run over some documents.
"""

import functools
import re
import socket
import sqlite3
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.evaluation.ranking import rank_pool
from orchestrator.storage import Storage, localize
from orchestrator.storage.manifests import ArtifactRef
from search_spaces.schema import Resources
from trainables.classifiers.routing import cross_fitted_routes, side, trim
from trainables.corpus.example import Example
from trainables.corpus.store import UNSPLIT, Corpus, Split, sample_indices
from trainables.errors import InputError, MachineError, RunError
from trainables.formats import digest
from trainables.length import Length
from trainables.plugins import load_plugin, trust
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scores import Scores
from trainables.settings import Params
from trainables.summarizers.ensemble import load_saved
from trainables.training.outputs import Outputs
from trainables.training.prediction import Row, map_documents, predict
from trainables.training.workers import Workers

if TYPE_CHECKING:
    from trainables.training.schedule import TimeLimit
    from trainables.training.workers import Workers


class HaltError(RunError):
    """Storage has failed, which says nothing about the trial that met it."""


@dataclass(frozen=True, kw_only=True)
class WorkerContext:
    storage: Storage
    plugins: dict[str, str] = field(default_factory=dict)  # source by file name
    revisions: dict[str, str] = field(default_factory=dict)  # of the files and models that parameters name
    copies: dict[str, str] = field(default_factory=dict)  # where such files lie in a remote storage

    @property
    def cache(self) -> Path:
        """One for each node, because SQLite cannot be shared over a network file system."""
        return self.storage.path(f"cache/{socket.gethostname()}/{digest(self.revisions, self.plugins)}")

    @property
    def hub_commits(self) -> dict[str, str]:
        """The commit of each model that comes from the Hugging Face Hub, whose revision is NAME@COMMIT."""
        return {
            name: revision.removeprefix(f"{name}@")
            for name, revision in self.revisions.items()
            if revision.startswith(f"{name}@")
        }

    def load_plugins(self) -> None:
        """For a process that has not run them yet."""
        for name, source in self.plugins.items():
            load_plugin(name, source)
        self.trust_plugins()

    def trust_plugins(self) -> None:
        """Let this user load the study's models later, on this node, without a question."""
        for source in self.plugins.values():
            with suppress(OSError):  # with no cache folder, loading the model will say what to do
                trust(source)

    def with_local_files(self, params: Params) -> Params:
        """The parameters, with this node's path for each file or folder that lies elsewhere."""
        return {
            name: self._local(value) if isinstance(value, str) else value for name, value in params.items()
        }

    def _local(self, value: str) -> str:
        if value in self.copies:
            return str(self.fetch(self.copies[value]))
        if value in self.revisions and "://" in value:
            with _halting():
                return localize(value)
        return value

    def fetch(self, name: str) -> Path:
        with _halting():
            return self.storage.fetch(name)

    def publish(self, name: str) -> None:
        with _halting():
            self.storage.publish(name)

    def read(self, name: str) -> bytes:
        with _halting():
            return self.storage.read(name)

    def write(self, name: str, data: bytes) -> None:
        with _halting():
            self.storage.write(name, data)


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        raise HaltError(str(error)) from error


# torch raises most of these as a plain RuntimeError.
_DEVICE_FAULT = re.compile(
    r"CUDA (\w+ )?error|CUDA driver|No CUDA GPUs|cuDNN error|CUDNN_STATUS_|CUBLAS_STATUS_|NCCL (error|comm)"
)


def is_machine_fault(error: Exception) -> bool:
    """Whether the same trial might succeed in a fresh process. Running out of memory is the trial's doing."""
    import torch

    if isinstance(error, InputError | RunError):
        return isinstance(error, MachineError)
    if isinstance(error, torch.AcceleratorError | torch.distributed.DistError):
        return True
    return isinstance(error, RuntimeError) and bool(_DEVICE_FAULT.search(str(error)))


History = list[dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class JobResult:
    history: History = field(default_factory=list)
    error: str | None = None
    trace: str | None = None
    halts: bool = False  # the machine is at fault, not the trial: stop the study, and resume it later
    machine_fault: bool = False  # of those, one that a fresh process may not meet

    @property
    def is_last(self) -> bool:
        return not self.history or self.history[-1]["step"] == self.history[-1]["steps"]

    @classmethod
    def of(cls, error: Exception, machine_fault: bool = False) -> "JobResult":
        machine_fault = machine_fault or is_machine_fault(error)
        halts = machine_fault or isinstance(error, HaltError | OSError | sqlite3.OperationalError)
        foreseen = isinstance(error, InputError | RunError)
        message = str(error) if foreseen else f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        if machine_fault:  # CUDA's errors go on with lines of advice on debugging
            message = message.strip().partition("\n")[0].rstrip(".") + "."
        return cls(error=message, trace=trace, halts=halts, machine_fault=machine_fault)

    def after_closing(self, reports: Generator["JobResult"]) -> "JobResult":
        """This last report of a job, unless closing the job fails, as a write in the background may."""
        try:
            reports.close()
        except Exception as error:
            return self if self.error else JobResult.of(error)
        return self


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    context: WorkerContext
    stage: str
    number: int
    location: str  # of what it writes
    resources: Resources
    time_limit: "TimeLimit | None" = None

    @abstractmethod
    def work(self, workers: "Workers") -> Iterator[History]:
        """Whatever has been yielded is in storage."""

    def run(self) -> Generator[JobResult]:
        """Close the generator to stop early. An error is the last report."""
        with closing(self._rounds()) as rounds:
            try:
                for history in rounds:
                    yield JobResult(history=history)
            except Exception as error:
                yield JobResult.of(error)

    def _rounds(self) -> Generator[History]:
        try:
            self.context.load_plugins()
            yield from self.work(self._set_up())
        finally:
            self._release()

    def _set_up(self) -> "Workers":
        import torch

        from trainables.training.workers import Workers

        torch.set_num_threads(max(1, int(self.resources.cpus_per_worker)))
        torch.set_flush_denormal(True)  # saturated affinities otherwise slow a CPU several times
        on_gpu = self.resources.gpus_per_worker > 0
        return Workers.current(
            torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
        )

    def _release(self) -> None:
        """The process lives on, for another trial, which may share its GPU."""
        import torch

        torch.set_flush_denormal(False)
        if torch.cuda.is_initialized():
            with suppress(RuntimeError):  # after a CUDA error every call fails, and the first says why
                torch.cuda.empty_cache()


Side = tuple[str, float]  # early or late, and of which threshold


@dataclass(frozen=True, kw_only=True)
class DataRef:
    location: str
    split: str  # or UNSPLIT, for the only part of a perturbed corpus
    fingerprint: str
    fold: tuple[int, int] | None = None  # which, and of how many
    held_out: bool = False  # that fold, rather than all the others
    side: Side | None = None
    documents: int | None = None
    objective: Objective = MEAN_ROUGE

    def corpus(self, context: WorkerContext) -> Corpus:
        return Corpus(context.fetch(self.location))

    def whole(self, context: WorkerContext) -> Split:
        folder = context.fetch(self.location)
        if self.objective.is_default:
            return _open(folder, self.split)
        return _open_for(folder, self.split, self.fingerprint, self.objective)

    def rows(self, whole: Split) -> np.ndarray:
        rows = np.arange(len(whole))
        if self.fold:
            inside = whole.folds(self.fold[1]) == self.fold[0]
            rows = rows[or_all(inside == self.held_out)]
        if self.side:
            rows = rows[on_side(whole.proportion[rows], self.side)]
        return rows[sample_indices(len(rows), self.documents)]

    def load(self, context: WorkerContext) -> Split:
        whole = self.whole(context)
        return whole.take(self.rows(whole))


def _open(folder: Path, split: str) -> Split:
    corpus = Corpus(folder)
    return corpus.part(UNSPLIT) if split == UNSPLIT else corpus.split(split)


@functools.lru_cache(maxsize=8)
def _open_for(folder: Path, split: str, fingerprint: str, objective: Objective) -> Split:
    """Only the default objective's oracle is stored. A process keeps these splits, to find theirs once."""
    return _open(folder, split).with_objective(objective)


def on_side(proportion: np.ndarray, which: Side | None) -> np.ndarray:
    return or_all(side(proportion, which[1], which[0])) if which else np.ones(len(proportion), bool)


def or_all(mask: np.ndarray) -> np.ndarray:
    """A small corpus may have no late document at all. Its specialist is then an ordinary model."""
    return mask if mask.any() else ~mask


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that a trial's result depends on, besides its parameters and its seed."""

    model: str
    train: DataRef
    validation: DataRef
    side: Side | None = None  # of the validation documents that count
    shuffled: DataRef | None = None  # for pretraining
    late: ArtifactRef | None = None  # a classifier routes to this specialist's validation summaries
    out_of_fold: tuple[ArtifactRef, ...] = ()  # its summaries of each fold of train
    inputs: dict[str, ArtifactRef] = field(default_factory=dict)
    initial: ArtifactRef | None = None  # the stored model that is fine-tuned
    plugins: dict[str, str] = field(default_factory=dict)  # those that the model needs
    keep_first: bool = False  # whether another system needs its model of the first round
    length: Length | None = None  # of a summary; by default, the corpus's K sentences
    changed_defaults: Params = field(default_factory=dict)  # see `search_spaces.defaults`


TrialObjective = Callable[[Outputs], dict[str, float]]


def rouge_objective(validation: Split, side: Side | None) -> TrialObjective:
    """A specialist summarises every document, but is chosen on those of its side."""
    judged = on_side(validation.proportion, side) if side else np.ones(len(validation), bool)
    return lambda outputs: _metrics(outputs.scores[judged], validation.lead[judged])


def routing_objective(validation: Split, late: Scores, params: Params) -> TrialObjective:
    """The ROUGE of what the classifier routes. Accuracy would only reward removing the hard cases."""

    def objective(outputs: Outputs) -> dict[str, float]:
        routes = cross_fitted_routes(outputs.probability, validation.lead.mean - late.mean)
        metrics = _metrics(validation.lead.where(routes, late), validation.lead)
        labels, _ = labels_of(validation, late, params)
        return metrics | {"to_lead": 100 * float(routes.mean())} | classification(outputs.probability, labels)

    return objective


def labels_of(split: Split, late: Scores | None, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Whether the lead is the right route, by a classifier's own target; and the mask of its D_x."""
    if params["target"] == "gain":
        assert late is not None
        return split.lead.mean > late.mean, np.ones(len(split), bool)
    kept = trim(split.proportion, params["threshold"], params["removal"], params["trimming"])
    return split.proportion >= params["threshold"], kept


def classification(probability: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy at 0.5 and the majority class's, in percent; the AUC where both classes occur."""
    if not len(labels):
        return {}
    metrics = {
        "accuracy": 100 * float(np.mean((probability >= 0.5) == labels)),
        "majority": 100 * float(max(labels.mean(), 1 - labels.mean())),
    }
    if labels.any() and not labels.all():
        negatives = np.sort(probability[~labels])
        below = sum(np.searchsorted(negatives, probability[labels], end) for end in ("left", "right"))
        metrics["auc"] = float(np.mean(below) / 2 / len(negatives))
    return metrics


def _metrics(scores: Scores, lead: Scores) -> dict[str, float]:
    summary = scores.summary()
    del summary["documents"]
    score = summary.pop("mean")
    return {"score": score, "gain": score - float(lead.mean.mean()), **summary}


_BATCH = 16


@dataclass(frozen=True, kw_only=True)
class InferenceSpec:
    model: ArtifactRef
    data: DataRef
    pool: int | None = None  # rank this many candidates a document, rather than summarise
    seed: int = 0  # of the pool


@dataclass(frozen=True, kw_only=True)
class InferenceJob(Job):
    spec: InferenceSpec

    def work(self, workers: Workers) -> Iterator[History]:
        model = load_saved(self.context.fetch(self.spec.model.location)).to(workers.device)
        split, pool = self.spec.data.load(self.context), self.spec.pool

        def rank(examples: Sequence[Example]) -> list[Row]:
            assert pool is not None
            k, seed, scorers = model.context.sentences, self.spec.seed, model.subset_scorers(examples)
            return [
                {"ranks": rank_pool(example, k, scorer, pool, seed)}
                for example, scorer in zip(examples, scorers, strict=True)
            ]

        outputs = (
            map_documents(rank, split, workers, _BATCH) if pool else predict(model, split, workers, _BATCH)
        )
        self.context.write(self.location, outputs.to_bytes())
        yield from ()
