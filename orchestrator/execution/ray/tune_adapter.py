"""What Tune's searcher, scheduler and stopper share: the scheduler's jobs, by Tune's trial id."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.execution.ray.capacity import Capacity
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.base import Job, JobResult
from orchestrator.planning.hardware import has_room


class TuneAdapter:
    def __init__(self, scheduler: StageScheduler, capacity: Capacity) -> None:
        self.scheduler, self.capacity = scheduler, capacity
        self.error: Exception | None = None
        self._jobs: dict[str, tuple[Job, int]] = {}  # with the nodes lost before it started
        self._again: list[Job] = []

    def start(self, trial_id: str) -> Job | None:
        nodes, running = self.capacity.nodes, self.scheduler.running.values()
        job = (
            self._again.pop()
            if self._again
            else self.scheduler.next_job(lambda r: has_room(nodes, r, running))
        )
        if job:
            self._jobs[trial_id] = job, self.capacity.losses
        return job

    def observe(self, trial_id: str, report: JobResult) -> bool:
        return self.scheduler.observe(self._jobs[trial_id][0], report.history)

    def end(self, trial_id: str, report: JobResult) -> None:
        """A job that failed while the cluster was losing nodes is not to blame, and runs again."""
        if trial_id not in self._jobs or self.error:
            return
        job, losses = self._jobs.pop(trial_id)
        if report.error:
            self.capacity.recount()
        if report.error and self.capacity.losses > losses:
            self._again.append(job)
            return
        if report.history:  # Tune shows its scheduler no trial's last result
            self.scheduler.observe(job, report.history)
        self.scheduler.end(job, report)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would wrap an error in its own, or take it for the trial's."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def __reduce__(self) -> Any:
        return type(None), ()  # Tune's snapshots are never read
