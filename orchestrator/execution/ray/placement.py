"""What a job asks of Ray, and what it needs of the node where it lands."""

import socket
from collections.abc import Generator
from typing import Any

from orchestrator.artifacts.study_folder import DESCRIPTION
from orchestrator.jobs.base import Job, JobResult
from search_spaces.schema import Resources


def bundle(resources: Resources) -> dict[str, float]:
    """The Tune actor's. With several workers it only drives them, but Tune refuses an empty bundle."""
    return {"memory": 1 << 20} if resources.workers > 1 else _per_worker(resources)


def scaling(resources: Resources) -> dict[str, Any]:
    """The arguments of Ray Train's ScalingConfig."""
    return {
        "num_workers": resources.workers,
        "use_gpu": resources.gpus_per_worker > 0,
        "resources_per_worker": _per_worker(resources),
        "placement_strategy": "STRICT_SPREAD" if resources.spread else "PACK",
    }


def run_here(job: Job) -> Generator[JobResult]:
    storage = job.context.storage
    if storage.is_local and not storage.exists(DESCRIPTION):
        problem = f"The node {socket.gethostname()} cannot see {storage.location}."
        yield JobResult(error=f"{problem} Mount it on every node, or give --out as s3://….", halts=True)
    else:
        yield from job.run()


def _per_worker(resources: Resources) -> dict[str, float]:
    return {"CPU": resources.cpus_per_worker, "GPU": resources.gpus_per_worker}
