"""A job in Ray's terms: the resources that it asks for, and its Tune config.

The config holds the job's parameters, with its stage, number and resources under the key `leadsum`.
"""

import os
import socket
from collections.abc import Generator
from typing import Any

import ray
from ray import tune

from orchestrator.ray.mailbox import on_this_node
from orchestrator.stages.jobs import Job, JobResult
from orchestrator.storage.study_folder import DESCRIPTION
from search_spaces.schema import Resources

Config = dict[str, Any]

# Tune keeps one idle actor for reuse until a trial asks for other resources. This trial asks for none.
RELEASE: Config = {"leadsum": {"stage": "release_idle_worker"}}
_NO_RESOURCES: dict[str, float] = {"memory": 1 << 20}  # Tune refuses an empty bundle


def bundle(resources: Resources) -> dict[str, float]:
    """What the Tune actor asks for. With several workers, it only drives them."""
    return _NO_RESOURCES if resources.workers > 1 else per_worker(resources)


def scaling(resources: Resources) -> dict[str, Any]:
    """The arguments of Ray Train's ScalingConfig."""
    return {
        "num_workers": resources.workers,
        "use_gpu": resources.gpus_per_worker > 0,
        "resources_per_worker": per_worker(resources),
        "placement_strategy": strategy(resources),
    }


def per_worker(resources: Resources) -> dict[str, float]:
    """One worker's bundle."""
    return {"CPU": resources.cpus_per_worker, "GPU": resources.gpus_per_worker}


def strategy(resources: Resources) -> str:
    return "STRICT_SPREAD" if resources.spread else "PACK"


def hide_gpus() -> None:
    """Hide the node's GPUs from an actor that holds none. Call it before torch first looks for them.

    Ray leaves them visible, and even on the CPU a step of torch's Adam then opens a CUDA context. An actor
    keeps its resources for life: Tune reuses it only for a trial that asks for the same.
    """
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def run_here(job: Job) -> Generator[JobResult]:
    """Like `job.run`, but on a node that cannot see the study's folder it says so."""
    storage = job.context.storage
    if storage.is_local and not storage.exists(DESCRIPTION):
        problem = f"The node {socket.gethostname()} cannot see {storage.location}."
        yield JobResult(error=f"{problem} Mount it on every node, or give --out as s3://….", halts=True)
    else:
        yield from job.run()


def config_of(job: Job) -> Config:
    resources = job.resources.model_dump(exclude={"max_workers"})
    about = {"stage": job.stage, "number": job.number, "resources": resources}
    return {**getattr(job, "params", {}), "leadsum": about}


def request_of(config: Config) -> tune.PlacementGroupFactory:
    """What the Tune actor of the trial with this config asks for."""
    wanted = _NO_RESOURCES if config == RELEASE else bundle(Resources(**config["leadsum"]["resources"]))
    if wanted is _NO_RESOURCES:
        return tune.PlacementGroupFactory([wanted], bundle_label_selector=[on_this_node()])
    return tune.PlacementGroupFactory([wanted])
