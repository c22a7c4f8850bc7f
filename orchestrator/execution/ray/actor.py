"""The Tune actor: it runs one job after another, a round for each of Tune's steps."""

import pickle
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from ray import tune

from orchestrator.execution.ray.placement import bundle, run_here
from orchestrator.jobs.base import Job, JobResult

if TYPE_CHECKING:
    from orchestrator.execution.ray.distributed import WorkerGroup


class JobActor(tune.Trainable):
    _group: "WorkerGroup | None" = None

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([bundle(_job(config).resources)])

    def setup(self, config: dict[str, Any]) -> None:
        self._reports = self._run(_job(config))

    def step(self) -> dict[str, Any]:
        report = next(self._reports, JobResult())
        return {"report": pickle.dumps(report), "done": report.is_last}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._reports.close()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self._reports.close()
        self._dismiss_group()

    def _run(self, job: Job) -> Generator[JobResult]:
        if self._group and self._group.resources != job.resources:
            self._dismiss_group()
        if job.resources.workers == 1:
            yield from run_here(job)
            return
        from orchestrator.execution.ray.distributed import WorkerGroup

        self._group = self._group or WorkerGroup(job.resources)
        yield from self._group.run(job)

    def _dismiss_group(self) -> None:
        if self._group:
            self._group.close()
        self._group = None


def _job(config: dict[str, Any]) -> Job:
    return pickle.loads(bytes.fromhex(config["job"]))
