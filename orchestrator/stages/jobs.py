"""What the driver sends to a worker, and what comes back.

A job is pickled, and may land on any node. It therefore names its documents and models by where they lie in
the study's storage, and it reports an error as a result that says whether the trial or the machine is at
fault. Reading a study imports this module, so it imports torch only once a job runs.
"""

import functools
import re
import socket
import sqlite3
import traceback
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.storage import Storage, localize
from orchestrator.storage.manifests import ArtifactRef
from search_spaces.schema import Resources
from trainables.classifiers.routing import side
from trainables.corpus.document import Document
from trainables.corpus.split import Split, sample_indices
from trainables.corpus.store import UNSPLIT, Corpus
from trainables.errors import InputError, MachineError, RunError
from trainables.formats import digest
from trainables.metrics import Metric, MetricError
from trainables.registry import load_plugin, trust
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.settings import Params
from trainables.training.outputs import Outputs

if TYPE_CHECKING:
    from trainables.training.schedule import TimeLimit
    from trainables.training.workers import Workers

History = list[dict[str, float]]  # the metrics of each round so far
Key = dict[str, object]  # the form in which something enters a stage's key: see `Stage.inputs`
Side = tuple[str, float]  # early or late, and of which threshold

# torch raises most of these as a plain RuntimeError.
_DEVICE_FAULT = re.compile(
    r"CUDA (\w+ )?error|CUDA driver|No CUDA GPUs|cuDNN error|CUDNN_STATUS_|CUBLAS_STATUS_|NCCL (error|comm)"
)


class _HaltError(RunError):
    """Storage has failed, which says nothing about the trial that met it."""


@dataclass(frozen=True, kw_only=True)
class WorkerContext:
    """What every job of a study needs on its node. A failure of its storage stops the study."""

    storage: Storage
    plugins: dict[str, str] = field(default_factory=dict)  # source by file name
    revisions: dict[str, str] = field(default_factory=dict)  # of the files and models that parameters name
    copies: dict[str, str] = field(default_factory=dict)  # where such files lie in a remote storage

    @property
    def cache(self) -> Path:
        """A folder for each node, because SQLite cannot be shared over a network file system."""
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
        """Run and trust the study's plug-ins, in a process that has not done so yet."""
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
        raise _HaltError(str(error)) from error


@dataclass(frozen=True, kw_only=True)
class DataRef:
    """Some documents of a stored corpus, described so that any node can find them."""

    location: str
    split: str  # or UNSPLIT, for the only part of a perturbed corpus
    fingerprint: str
    subset: tuple[int, ...] | None = None  # only these rows
    fold: tuple[int, int] | None = None  # which, and of how many
    held_out: bool = False  # that fold, rather than all the others
    side: Side | None = None
    documents: int | None = None
    objective: Objective = MEAN_ROUGE
    metric: Metric | None = None  # a plug-in's, by which their summaries are scored besides

    def key(self) -> Key:
        return without_none(
            {
                "split": self.split,
                "fingerprint": self.fingerprint,
                "subset": self.subset,
                "fold": self.fold,
                "held_out": self.held_out,
                "side": self.side,
                "documents": self.documents,
                "objective": None if self.objective.is_default else self.objective.to_array().tolist(),
                "metric": self.metric.digest if self.metric else None,
            }
        )

    def corpus(self, context: WorkerContext) -> Corpus:
        return Corpus(context.fetch(self.location))

    def whole(self, context: WorkerContext) -> Split:
        """The split, before a fold, a side or a sample is taken of it."""
        folder = context.fetch(self.location)
        if self.objective.is_default:
            return _open(folder, self.split)
        return _open_for(folder, self.split, self.fingerprint, self.objective)

    def rows(self, whole: Split) -> np.ndarray:
        rows = np.arange(len(whole)) if self.subset is None else np.array(self.subset)
        if self.fold:
            inside = whole.folds(self.fold[1])[rows] == self.fold[0]
            rows = rows[_or_all(inside == self.held_out)]
        if self.side:
            rows = rows[on_side(whole.proportion[rows], self.side)]
        return rows[sample_indices(len(rows), self.documents)]

    def load(self, context: WorkerContext) -> Split:
        whole = self.whole(context)
        return whole.take(self.rows(whole))

    def add_metric(self, context: WorkerContext, outputs: Outputs) -> Outputs:
        """Summaries of these documents with their values of `metric`, which their scores then follow."""
        if self.metric is None or "picks" not in outputs.arrays:
            return outputs
        documents = list(self.load(context).documents())
        picked = zip(documents, outputs.arrays["picks"].tolist(), strict=True)
        summaries = [[document.sentences[i] for i in picks if i >= 0] for document, picks in picked]
        return outputs.with_metric(self.score(context, summaries, documents))

    def score(
        self, context: WorkerContext, summaries: Sequence[Sequence[str]], documents: Sequence[Document]
    ) -> np.ndarray:
        """The values of `metric`, through a cache that the node's trials and stages share."""
        assert self.metric is not None
        return self.metric.score(summaries, documents, context.cache.parent)


def _open(folder: Path, split: str) -> Split:
    corpus = Corpus(folder)
    return corpus.part(UNSPLIT) if split == UNSPLIT else corpus.split(split)


@functools.lru_cache(maxsize=8)
def _open_for(folder: Path, split: str, fingerprint: str, objective: Objective) -> Split:
    """Only the default objective's oracle is stored. A process keeps these splits, to find theirs once."""
    return _open(folder, split).with_objective(objective)


def on_side(proportion: np.ndarray, which: Side | None) -> np.ndarray:
    """The mask of the documents on this side of a threshold. With None, of all of them."""
    return _or_all(side(proportion, which[1], which[0])) if which else np.ones(len(proportion), bool)


def _or_all(mask: np.ndarray) -> np.ndarray:
    """A small corpus may have no late document at all. Its specialist is then an ordinary model."""
    return mask if mask.any() else ~mask


def artifact_key(artifact: ArtifactRef) -> Key:
    """A stored file or folder enters a key by its content, never by where it lies."""
    return {"digest": artifact.digest}


def without_none(key: Mapping[str, object]) -> Key:
    """Leave out the inputs that are not in use, so that adding one changes no stored key."""
    return {name: value for name, value in key.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class JobResult:
    """What a job reports after each round, or the error that ended it."""

    history: History = field(default_factory=list)
    error: str | None = None
    trace: str | None = None
    halts: bool = False  # the machine or a metric is at fault, not the trial: stop, and resume later
    machine_fault: bool = False  # of those, one that a fresh process may not meet

    @property
    def is_last(self) -> bool:
        return not self.history or self.history[-1]["step"] == self.history[-1]["steps"]

    @classmethod
    def of(cls, error: Exception, machine_fault: bool = False) -> "JobResult":
        machine_fault = machine_fault or _is_machine_fault(error)
        halts = machine_fault or isinstance(
            error, _HaltError | MetricError | OSError | sqlite3.OperationalError
        )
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
    """A piece of a stage's work. It runs in one process, or in each of several."""

    context: WorkerContext
    stage: str
    number: int
    location: str  # of what it writes
    resources: Resources
    time_limit: "TimeLimit | None" = None

    @abstractmethod
    def work(self, workers: "Workers") -> Iterator[History]:
        """Do the job, and yield after each round, once that round's outputs are in storage."""

    def run(self) -> Generator[JobResult]:
        """Report after each round. An error is the last report. Close the generator to stop early."""
        with closing(self._rounds()) as rounds:
            try:
                for history in rounds:
                    yield JobResult(history=history)
            except Exception as error:
                if _is_interrupt(error):
                    raise KeyboardInterrupt from None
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
        device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
        return Workers.current(device)

    def _release(self) -> None:
        """Undo the set-up and free the GPU's cache, since the process lives on for other trials."""
        import torch

        torch.set_flush_denormal(False)
        if torch.cuda.is_initialized():
            with suppress(RuntimeError):  # after a CUDA error every call fails, and the first says why
                torch.cuda.empty_cache()


def _is_interrupt(error: BaseException | None) -> bool:
    """Numba wraps a Ctrl-C that arrives during a kernel in SystemErrors, which must fail no trial."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


def _is_machine_fault(error: Exception) -> bool:
    """Whether the same trial might succeed in a fresh process. Running out of memory is the trial's doing."""
    import torch

    if isinstance(error, InputError | RunError):
        return isinstance(error, MachineError)
    if isinstance(error, torch.AcceleratorError | torch.distributed.DistError):
        return True
    return isinstance(error, RuntimeError) and bool(_DEVICE_FAULT.search(str(error)))
