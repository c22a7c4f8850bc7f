"""The run of a stage whose jobs are all known when it opens, and none of which may fail."""

from collections.abc import Callable, Mapping

from orchestrator.jobs.base import Job, JobResult
from orchestrator.stages.base import Result, StageRun
from search_spaces.schema import Resources
from trainables.errors import RunError


class JobList(StageRun):
    """Hands out the jobs in order.

    Args:
        jobs: By a label, for messages. Their numbers differ.
        is_done: Whether an earlier run has left a job's outputs.
        conclude: The stage's result, once every job is done.
    """

    def __init__(
        self, jobs: Mapping[str, Job], is_done: Callable[[Job], bool], conclude: Callable[[], Result]
    ) -> None:
        self._jobs = {job.number: (label, job) for label, job in jobs.items()}
        self._waiting = [job for job in jobs.values() if not is_done(job)]
        self._unfinished, self._conclude = len(self._waiting), conclude

    @property
    def share_done(self) -> float:
        return 1 - self._unfinished / max(len(self._jobs), 1)

    @property
    def finished(self) -> bool:
        return not self._unfinished

    def wanted(self) -> Resources | None:
        return self._waiting[0].resources if self._waiting else None

    def ready(self) -> list[Resources]:
        return [job.resources for job in self._waiting]

    def start(self) -> Job:
        return self._waiting.pop(0)

    def end(self, number: int, result: JobResult) -> None:
        label, job = self._jobs[number]
        if result.error:
            raise RunError(f"{job.stage} failed on {label}: {result.error}")
        self._unfinished -= 1

    def close(self) -> Result:
        return self._conclude()
