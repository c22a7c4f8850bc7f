"""Where jobs run: in this process, or on Ray."""

from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.base import Job, JobResult
from orchestrator.planning.hardware import Node, check_fit, gpu_faults
from orchestrator.tracking.progress import Progress
from search_spaces.schema import Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError


class Executor(Protocol):
    in_process: ClassVar[bool]

    def nodes(self) -> list[Node]:
        """Those that can take jobs now."""

    def slots(self) -> int:
        """How many workers can run at once."""

    def check(self) -> None:
        """Raise an InputError if some trial could never be placed."""

    def report_to(self, progress: Progress) -> None:
        """Where to say that the study is waiting for room."""

    def mapper(self) -> AbstractContextManager[Mapper]:
        """For preparing corpora."""

    def execute(self, scheduler: StageScheduler) -> None:
        """Until the scheduler needs no more workers."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class InProcessExecutor:
    """One job after another, without Ray: for a debugger, and for tests."""

    in_process: ClassVar[bool] = True

    study: Study

    def nodes(self) -> list[Node]:
        return [replace(Node.local(), cpus=1)]

    def slots(self) -> int:
        return 1

    def check(self) -> None:
        if any(self.study.resources_of(name).workers > 1 for name in self.study.trained()):
            raise InputError(
                "--in-process runs one worker a trial: set resources.workers=1, or leave it out."
            )
        check_fit(self.study, [Node.local()], "this machine")

    def report_to(self, progress: Progress) -> None:
        pass

    def mapper(self) -> AbstractContextManager[Mapper]:
        return nullcontext(map)

    def execute(self, scheduler: StageScheduler) -> None:
        while scheduler.needs_workers:
            if job := scheduler.next_job(lambda wanted: wanted.with_workers(1)):
                scheduler.end(job, self._run(job, scheduler))
            scheduler.advance()

    def _run(self, job: Job, scheduler: StageScheduler) -> JobResult:
        if job.resources.gpus_per_worker and any(faults := gpu_faults()):
            import torch

            torch.cuda.set_device(faults.index(None))
        last = JobResult()
        with closing(job.run()) as reports:
            for last in reports:
                if last.error or not scheduler.observe(job, last.history):
                    break
            return last.after_closing(reports)

    def close(self) -> None:
        pass
