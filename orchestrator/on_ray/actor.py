"""The Tune actor: it runs one job after another, a round for each of Tune's steps."""

import pickle
from collections.abc import Generator
from typing import Any

from ray import tune

from orchestrator.jobs.base import Job, Report


class JobActor(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        resources = _job(config).resources
        if resources.workers > 1:  # it only drives Ray Train's workers, but Tune refuses an empty bundle
            return tune.PlacementGroupFactory([{"memory": 1 << 20}])
        return tune.PlacementGroupFactory(
            [{"CPU": resources.cpus_per_worker, "GPU": resources.gpus_per_worker}]
        )

    def setup(self, config: dict[str, Any]) -> None:
        self._reports = _run(_job(config))

    def step(self) -> dict[str, Any]:
        report = next(self._reports, None)
        return {
            "report": pickle.dumps(report or Report()),
            "done": report is None or report.error is not None,
        }

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self._reports.close()


def _job(config: dict[str, Any]) -> Job:
    return pickle.loads(bytes.fromhex(config["job"]))


def _run(job: Job) -> Generator[Report]:
    if job.resources.workers == 1:
        return job.run()
    from orchestrator.on_ray.distributed import run_distributed

    return run_distributed(job)
