"""JOINED: What a job asks of Ray, and what it needs of the node where it lands.

A job as Tune shows it: its config and its name. The key `leadsum` holds all that is not a parameter.

An actor through which the driver and its workers pass what is neither a parameter nor a metric.

That is the job itself, the errors, and the word to stop. Tune's configs and results stay readable.
"""

import asyncio
import pickle
import socket
from collections import defaultdict
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import ray
from ray import tune

from orchestrator.stages.jobs import Job, JobResult
from orchestrator.storage.study_folder import DESCRIPTION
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


Config = dict[str, Any]

# Tune keeps one idle actor for reuse until a trial asks for other resources. This trial asks for none.
RELEASE: Config = {"leadsum": {"stage": "release_idle_worker"}}


def config_of(job: Job) -> Config:
    resources = job.resources.model_dump(exclude={"max_workers"})
    about = {"stage": job.stage, "number": job.number, "resources": resources}
    return {**getattr(job, "params", {}), "leadsum": about}


def request_of(config: Config) -> tune.PlacementGroupFactory:
    wanted = NO_ROOM if config == RELEASE else bundle(Resources(**config["leadsum"]["resources"]))
    if wanted is NO_ROOM:
        return tune.PlacementGroupFactory([wanted], bundle_label_selector=[on_this_node()])
    return tune.PlacementGroupFactory([wanted])


def trial_name(trial: Any) -> str:
    about = trial.config["leadsum"]
    return f"{about['stage']}/{about['number']}" if "number" in about else about["stage"]


def trial_folder(trial: Any) -> str:
    return f"{trial_name(trial).replace('/', '-')}-{trial.trial_id}"


class _Slots:
    """It holds bytes, so that its process imports none of their classes."""

    def __init__(self) -> None:
        self._slots: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._changed = asyncio.Condition()

    async def put(self, trial: str, slot: str, message: bytes) -> None:
        async with self._changed:
            self._slots[trial][slot] = message
            self._changed.notify_all()

    async def get(self, trial: str, slot: str) -> bytes | None:
        return self._slots[trial].get(slot)

    async def take(self, trial: str, slot: str, seconds: float) -> bytes | None:
        async with self._changed:
            with suppress(TimeoutError):  # at 0 seconds, this times out even if the slot is full
                await asyncio.wait_for(self._changed.wait_for(lambda: slot in self._slots[trial]), seconds)
            return self._slots[trial].pop(slot, None)

    async def clear(self, trial: str) -> None:
        self._slots.pop(trial, None)


def open_post(label_selector: dict[str, str]) -> Any:
    """Start the actor. It lives as long as the handle that this returns."""
    options = {"name": _name(), "get_if_exists": True, "label_selector": label_selector}
    return ray.remote(num_cpus=0)(_Slots).options(**options).remote()


def find_post() -> Any:
    return ray.get_actor(_name())


class Mailbox:
    """One Tune trial's named slots."""

    def __init__(self, post: Any, trial_id: str) -> None:
        self._post, self._trial = post, trial_id

    def put(self, slot: str, message: object) -> None:
        ray.get(self._post.put.remote(self._trial, slot, pickle.dumps(message)))

    def get(self, slot: str) -> Any:
        """What the slot holds, or None."""
        return _opened(ray.get(self._post.get.remote(self._trial, slot)))

    def take(self, slot: str, seconds: float) -> Any:
        """Empty the slot, waiting this long for it to be filled."""
        return _opened(ray.get(self._post.take.remote(self._trial, slot, seconds)))

    def clear(self) -> None:
        self._post.clear.remote(self._trial)


def _opened(message: bytes | None) -> Any:
    return None if message is None else pickle.loads(message)


def _name() -> str:
    return f"leadsum-mailbox-{ray.get_runtime_context().get_job_id()}"
