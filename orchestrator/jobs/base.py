"""A job runs in one process, or in each of several, and reports after every round."""

import sqlite3
import traceback
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orchestrator.jobs.context import HaltError, WorkerContext
from orchestrator.jobs.faults import is_machine_fault
from search_spaces.schema import Resources
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from trainables.training.schedule import TimeLimit
    from trainables.training.workers import Workers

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
