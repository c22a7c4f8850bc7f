"""A job runs in one process, or in each of several, and reports after every round."""

import sqlite3
import traceback
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orchestrator.jobs.context import HaltError, WorkerContext
from search_spaces.schema import Resources
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from trainables.training.workers import Workers

History = list[dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class JobResult:
    history: History = field(default_factory=list)
    error: str | None = None
    trace: str | None = None
    halts: bool = False  # the machine is at fault, not the trial: stop the study, and resume it later
    unforeseen: bool = False  # under DDP, this is also how the death of another worker looks

    @property
    def is_last(self) -> bool:
        return not self.history or self.history[-1]["step"] == self.history[-1]["steps"]

    @classmethod
    def of(cls, error: Exception) -> "JobResult":
        halts = isinstance(error, HaltError | OSError | sqlite3.OperationalError)
        foreseen = isinstance(error, InputError | RunError)
        message = str(error) if foreseen else f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        return cls(error=message, trace=trace, halts=halts, unforeseen=not (halts or foreseen))


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    context: WorkerContext
    stage: str
    number: int
    location: str  # of what it writes
    resources: Resources

    @abstractmethod
    def work(self, workers: "Workers") -> Iterator[History]:
        """Whatever has been yielded is in storage."""

    def run(self) -> Generator[JobResult]:
        """Close the generator to stop early. An error is the last report."""
        try:
            self.context.load_plugins()
            for history in self.work(self._set_up()):
                yield JobResult(history=history)
        except Exception as error:
            yield JobResult.of(error)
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
            torch.cuda.empty_cache()
