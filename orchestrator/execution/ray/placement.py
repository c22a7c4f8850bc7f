"""What a job asks of Ray, and what it needs of the node where it lands."""

import socket
from collections.abc import Generator
from typing import Any

from orchestrator.artifacts.study_folder import DESCRIPTION
from orchestrator.jobs.base import Job, JobResult
from search_spaces.schema import Resources

NO_ROOM: dict[str, float] = {"memory": 1 << 20}  # Tune refuses an empty bundle


def bundle(resources: Resources) -> dict[str, float]:
    """The Tune actor's. With several workers it only drives them."""
    return NO_ROOM if resources.workers > 1 else per_worker(resources)


def scaling(resources: Resources) -> dict[str, Any]:
    """The arguments of Ray Train's ScalingConfig."""
    return {
        "num_workers": resources.workers,
        "use_gpu": resources.gpus_per_worker > 0,
        "resources_per_worker": per_worker(resources),
        "placement_strategy": strategy(resources),
    }


def per_worker(resources: Resources) -> dict[str, float]:
    return {"CPU": resources.cpus_per_worker, "GPU": resources.gpus_per_worker}


def strategy(resources: Resources) -> str:
    return "STRICT_SPREAD" if resources.spread else "PACK"


def on_this_node() -> dict[str, str]:
    """A label selector. What only drives a job stays with the driver, and so keeps no worker node busy."""
    import ray

    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def unreachable(job: Job) -> JobResult | None:
    """The job's end, on a node that cannot see the study's folder."""
    storage = job.context.storage
    if not storage.is_local or storage.exists(DESCRIPTION):
        return None
    problem = f"The node {socket.gethostname()} cannot see {storage.location}."
    return JobResult(error=f"{problem} Mount it on every node, or give --out as s3://….", halts=True)


def run_here(job: Job) -> Generator[JobResult]:
    if problem := unreachable(job):
        yield problem
    else:
        yield from job.run()
