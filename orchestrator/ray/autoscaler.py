"""JOINED: The nodes of the cluster that the driver has joined, as they come and go.

What a study's ready jobs would take, shown to the autoscaler as pending placement groups.

`request_resources` would not do: a cluster has only one such request, which a second study overwrites and
a killed driver leaves standing. A placement group belongs to its driver, and ends with it. The jobs
themselves cannot be the demand, because the sampler would have to propose them long before they could run.

Room for a study's jobs: what the cluster has, what the study asks of it, and how long it waits.
"""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from orchestrator.ray.jobs import per_worker, strategy
from orchestrator.timing.hardware import (
    LOWER_RESOURCES,
    Node,
    grant,
    most_workers,
    shown_nodes,
    shown_request,
)
from orchestrator.tracking.progress import Progress, Wait
from orchestrator.wording import duration
from search_spaces.schema import Resources
from trainables.errors import InputError

log = logging.getLogger("leadsum")


class Capacity:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.losses = 0  # nodes that have died since the driver joined
        self.grown = -math.inf  # when a node last joined, by time.monotonic
        self._alive: dict[str, Any] = {}
        self.recount()

    def recount(self) -> None:
        known = {node["NodeID"]: node for node in ray.nodes()}
        alive = {name: node for name, node in known.items() if node["Alive"]}
        for name in self._alive.keys() - alive.keys():
            if "idle" not in (known.get(name, {}).get("DeathReasonMessage") or "").lower():
                self.losses += 1
                log.warning(
                    "The node %s is gone. Its trials go on from their checkpoints once there is room.",
                    self._alive[name]["NodeManagerAddress"],
                )
        if self._alive and alive.keys() - self._alive.keys():
            self.grown = time.monotonic()
        resources = [node["Resources"] for node in alive.values()]
        self.nodes = [Node(each.get("CPU", 0), each.get("GPU", 0)) for each in resources]
        self._alive = alive


_PAUSE_SECONDS = 5  # after a group got room, so that the jobs can take it before it is asked for again


class Demand:
    def __init__(self) -> None:
        self._groups: dict[Resources, list[PlacementGroup]] = defaultdict(list)
        self._granted: float | None = None  # since when a group has held room
        self._resumes = 0.0

    def show(self, ready: list[Resources], hold: float = 0) -> bool:
        """Ask for these alone. Returns True on giving back room, `hold` seconds after it came."""
        groups = [group for alike in self._groups.values() for group in alike]
        if any(ray.util.placement_group_table(group)["state"] == "CREATED" for group in groups):
            self._granted = self._granted or time.monotonic()
        if self._granted and time.monotonic() - self._granted >= hold:
            self.withdraw()
            self._granted, self._resumes = None, time.monotonic() + _PAUSE_SECONDS
            return True
        if time.monotonic() >= self._resumes:
            self._match(_gangs(ready))
        return False

    def withdraw(self) -> None:
        self._match(Counter())

    def _match(self, wanted: Counter[Resources]) -> None:
        for gang in wanted.keys() | self._groups.keys():
            groups = self._groups[gang]
            while len(groups) > wanted[gang]:
                ray.util.remove_placement_group(groups.pop())
            while len(groups) < wanted[gang]:
                groups.append(ray.util.placement_group([per_worker(gang)] * gang.workers, strategy(gang)))


def holds_room() -> bool:
    """Whether Ray has placed any of this driver's work. A group's id ends with that of its job."""
    job = ray.get_runtime_context().get_job_id()
    for name, group in ray.util.placement_group_table().items():
        computes = any("CPU" in bundle for bundle in group["bundles"].values())
        if name.endswith(job) and group["state"] == "CREATED" and computes:
            return True
    return False


def is_free(wanted: Resources) -> bool:
    """Whether the cluster has this much unused, as it has while Ray Train is still starting."""
    free = ray.available_resources()
    return all(free.get(name, 0) >= wanted.workers * each for name, each in per_worker(wanted).items())


def _gangs(ready: list[Resources]) -> Counter[Resources]:
    """A job's further workers are asked for one by one, since the autoscaler grants a group whole or not."""
    gangs = Counter[Resources]()
    for wanted in ready:
        gangs[wanted.with_workers(wanted.workers)] += 1
        gangs[wanted.with_workers(1)] += wanted.most_workers - wanted.workers
    return gangs


_LOOK_SECONDS = 1
_SETTLING_SECONDS = 30  # nodes that were asked for together arrive within about this long
_HOLD_SECONDS = 10  # long enough for the autoscaler to see the rest of a request that is partly met
_BRIEF_SECONDS = 5  # a shorter wait for room is only Ray at work
_REMINDER_SECONDS = 60


class Room:
    """The cluster that leadsum has started for itself, which neither grows nor is shared."""

    def __init__(self) -> None:
        self.capacity = Capacity()

    def grant(self, wanted: Resources, running: Collection[Resources]) -> Resources | None:
        return grant(self.capacity.nodes, wanted, running)

    def watch(self, ready: list[Resources], running: Collection[Resources], progress: Progress) -> None:
        """Called again and again, with the jobs that have no room and those that have been started."""

    def wait_for(self, wanted: Resources, progress: Progress) -> None:
        """Until the cluster has had room for this."""

    def leave(self) -> None:
        """Ask for nothing more."""


class SharedRoom(Room):
    """A cluster that the study has joined. It may have an autoscaler, and other studies."""

    def __init__(self, wait_minutes: float) -> None:
        super().__init__()
        self._limit, self._demand = 60 * wait_minutes, Demand()
        self._met: set[Resources] = set()  # requests that the nodes have been able to hold
        self._looked = self._spoke = self._started = 0.0
        self._stalled: float | None = None  # since when none of the started jobs has had room
        self._idled: float | None = None  # the time of the last report, if the study was then idle

    def grant(self, wanted: Resources, running: Collection[Resources]) -> Resources | None:
        granted = super().grant(wanted, running)
        if granted is None:
            return None
        self._met.add(wanted.with_workers(wanted.workers))
        is_growing = time.monotonic() - self.capacity.grown < _SETTLING_SECONDS
        if is_growing and granted.workers < wanted.most_workers:
            return None
        self._started = time.monotonic()
        return granted

    def watch(self, ready: list[Resources], running: Collection[Resources], progress: Progress) -> None:
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        self.capacity.recount()
        is_stalled = bool(running) and not holds_room()
        needs_room = is_stalled or time.monotonic() - self._started < _HOLD_SECONDS
        self._demand.show(ready, hold=0 if needs_room else _HOLD_SECONDS)
        self._met.update(running)
        self._report([*ready, *running], is_stalled, progress)
        self._count_idle_time(is_stalled or not running, progress)

    def wait_for(self, wanted: Resources, progress: Progress) -> None:
        while not self._demand.show([wanted]):
            self.capacity.recount()
            self._report([wanted], True, progress)
            self._count_idle_time(True, progress)
            time.sleep(_LOOK_SECONDS / 4)
        self._stalled = self._idled = None
        progress.wait(None)

    def leave(self) -> None:
        self._demand.withdraw()

    def _report(self, requests: list[Resources], is_stalled: bool, progress: Progress) -> None:
        self._stalled = (self._stalled or time.time()) if is_stalled else None
        wait = progress.wait(self._reason_to_wait(requests))
        if wait is None:
            return
        if wait.limit is not None and wait.seconds >= wait.limit:
            raise InputError(
                f"The study has waited {duration(wait.limit)} for {wait.what}. "
                f"{LOWER_RESOURCES}, add nodes, or raise cluster.wait_minutes."
            )
        if self._spoke < wait.since or time.time() - self._spoke > _REMINDER_SECONDS:
            self._spoke = time.time()
            log.info("%s", wait.sentence())

    def _count_idle_time(self, has_no_room: bool, progress: Progress) -> None:
        now = time.monotonic()
        if self._idled:
            progress.idle += now - self._idled
        self._idled = now if has_no_room and progress.waiting else None

    def _reason_to_wait(self, requests: list[Resources]) -> Wait | None:
        nodes = self.capacity.nodes
        unmet = [r.with_workers(r.workers) for r in requests if most_workers(nodes, r) < r.workers]
        if unmet:
            # Nodes that were there once, such as spot machines, are waited for however long it takes.
            new = [wanted for wanted in unmet if wanted not in self._met]
            wanted = (new or unmet)[0]
            what = f"nodes with {shown_request(wanted)}: the cluster can give {shown_nodes(nodes)}"
            return Wait(request=wanted, what=what, limit=self._limit if new else None)
        if self._stalled and time.time() - self._stalled > _BRIEF_SECONDS and not is_free(requests[-1]):
            wanted = requests[-1]
            return Wait(request=wanted, what=f"{shown_request(wanted)}: other work has the cluster's room")
        return None
