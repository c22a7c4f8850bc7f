"""What a Ray cluster can give a study, what the study asks of its autoscaler, and how long it waits.

Jobs that are ready but do not fit are shown to the autoscaler as pending placement groups.
`request_resources` would not do: a cluster has only one such request, which a second study overwrites and
a killed driver leaves standing. A placement group belongs to its driver, and ends with it. The jobs
themselves cannot be the demand, because the sampler would have to propose them long before they could run.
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
from orchestrator.study.hardware import (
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

_POLL_SECONDS = 1
_SETTLING_SECONDS = 30  # nodes that were asked for together arrive within about this long
_HOLD_SECONDS = 10  # long enough for the autoscaler to see the rest of a request that is partly met
_PAUSE_SECONDS = (
    5  # after a group was placed, so that jobs can take its resources before it is asked for again
)
_BRIEF_SECONDS = 5  # a shorter wait for resources is only Ray at work
_REMINDER_SECONDS = 60

log = logging.getLogger("leadsum")


class RayCluster:
    """The nodes of the cluster that the driver is connected to.

    This class serves one that leadsum has started for itself, which neither grows nor is shared.
    """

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
                    "The node %s is gone. Its trials go on from their checkpoints once they fit again.",
                    self._alive[name]["NodeManagerAddress"],
                )
        if self._alive and alive.keys() - self._alive.keys():
            self.grown = time.monotonic()
        resources = [node["Resources"] for node in alive.values()]
        self.nodes = [Node(each.get("CPU", 0), each.get("GPU", 0)) for each in resources]
        self._alive = alive

    def grant(self, wanted: Resources, running: Collection[Resources]) -> Resources | None:
        """What a job gets if it starts beside those that are running, or None if it has to wait."""
        return grant(self.nodes, wanted, running)

    def request(self, ready: list[Resources], running: Collection[Resources], progress: Progress) -> None:
        """Ask for nodes for the jobs that are ready and do not fit. Tune's loop calls this over and over."""

    def wait_for(self, wanted: Resources, progress: Progress) -> None:
        """Block until the cluster has been able to place this."""

    def withdraw(self) -> None:
        """Ask for nothing more."""


class SharedCluster(RayCluster):
    """A cluster that the study has joined. It may have an autoscaler, and other studies.

    Args:
        wait_minutes: How long to wait for a kind of node that the cluster has never had.
    """

    def __init__(self, wait_minutes: float) -> None:
        super().__init__()
        self._limit = 60 * wait_minutes
        self._groups: dict[Resources, list[PlacementGroup]] = defaultdict(list)
        self._met: set[Resources] = set()  # requests that the nodes have been able to hold
        self._polled = self._logged = self._started = self._paused_until = 0.0
        self._placed: float | None = None  # since when one of the groups has been placed
        self._stalled: float | None = None  # since when none of the started jobs has been placed
        self._idled: float | None = None  # the time of the last report, if the study was then idle

    def grant(self, wanted: Resources, running: Collection[Resources]) -> Resources | None:
        granted = super().grant(wanted, running)
        if granted is None:
            return None
        self._met.add(wanted.with_workers(wanted.workers))
        is_growing = time.monotonic() - self.grown < _SETTLING_SECONDS
        if is_growing and granted.workers < wanted.most_workers:
            return None
        self._started = time.monotonic()
        return granted

    def request(self, ready: list[Resources], running: Collection[Resources], progress: Progress) -> None:
        if time.monotonic() - self._polled < _POLL_SECONDS:
            return
        self._polled = time.monotonic()
        self.recount()
        is_stalled = bool(running) and not _has_placed_work()
        jobs_are_starting = is_stalled or time.monotonic() - self._started < _HOLD_SECONDS
        self._show_demand(ready, hold=0 if jobs_are_starting else _HOLD_SECONDS)
        self._met.update(running)
        self._report([*ready, *running], progress, is_stalled, is_idle=is_stalled or not running)

    def wait_for(self, wanted: Resources, progress: Progress) -> None:
        while not self._show_demand([wanted], hold=0):
            self.recount()
            self._report([wanted], progress, is_stalled=True, is_idle=True)
            time.sleep(_POLL_SECONDS / 4)
        self._stalled = self._idled = None
        progress.wait(None)

    def withdraw(self) -> None:
        self._keep_groups([])

    def _show_demand(self, ready: list[Resources], hold: float) -> bool:
        """Ask for these alone. Returns True on giving all back, `hold` seconds after one is placed."""
        groups = [group for alike in self._groups.values() for group in alike]
        if any(ray.util.placement_group_table(group)["state"] == "CREATED" for group in groups):
            self._placed = self._placed or time.monotonic()
        if self._placed and time.monotonic() - self._placed >= hold:
            self.withdraw()
            self._placed, self._paused_until = None, time.monotonic() + _PAUSE_SECONDS
            return True
        if time.monotonic() >= self._paused_until:
            self._keep_groups(ready)
        return False

    def _keep_groups(self, ready: list[Resources]) -> None:
        """Optional workers get a group each, since the autoscaler grants a group whole or not at all."""
        wanted = Counter[Resources]()
        for job in ready:
            wanted[job.with_workers(job.workers)] += 1
            wanted[job.with_workers(1)] += job.most_workers - job.workers
        for size in wanted.keys() | self._groups.keys():
            groups = self._groups[size]
            while len(groups) > wanted[size]:
                ray.util.remove_placement_group(groups.pop())
            while len(groups) < wanted[size]:
                groups.append(ray.util.placement_group([per_worker(size)] * size.workers, strategy(size)))

    def _report(self, requests: list[Resources], progress: Progress, is_stalled: bool, is_idle: bool) -> None:
        """Say what the study is waiting for, count the time that it loses, and stop it at the limit."""
        self._stalled = (self._stalled or time.time()) if is_stalled else None
        wait = progress.wait(self._reason_to_wait(requests))
        if self._idled:
            progress.idle += time.monotonic() - self._idled
        self._idled = time.monotonic() if is_idle and wait else None
        if wait is None:
            return
        if wait.limit is not None and wait.seconds >= wait.limit:
            raise InputError(
                f"The study has waited {duration(wait.limit)} for {wait.what}. "
                f"{LOWER_RESOURCES}, add nodes, or raise cluster.wait_minutes."
            )
        if self._logged < wait.since or time.time() - self._logged > _REMINDER_SECONDS:
            self._logged = time.time()
            log.info("%s", wait.sentence())

    def _reason_to_wait(self, requests: list[Resources]) -> Wait | None:
        unmet = [r.with_workers(r.workers) for r in requests if most_workers(self.nodes, r) < r.workers]
        if unmet:
            # Nodes that were there once, such as spot machines, are waited for however long it takes.
            new = [wanted for wanted in unmet if wanted not in self._met]
            wanted = (new or unmet)[0]
            what = f"nodes with {shown_request(wanted)}: the cluster can give {shown_nodes(self.nodes)}"
            return Wait(request=wanted, what=what, limit=self._limit if new else None)
        if self._stalled and time.time() - self._stalled > _BRIEF_SECONDS and not _is_free(requests[-1]):
            wanted = requests[-1]
            return Wait(request=wanted, what=f"{shown_request(wanted)}: other work is using the cluster")
        return None


def _has_placed_work() -> bool:
    """Whether Ray has placed any of this driver's work. A group's id ends with that of its job."""
    job = ray.get_runtime_context().get_job_id()
    for name, group in ray.util.placement_group_table().items():
        computes = any("CPU" in bundle for bundle in group["bundles"].values())
        if name.endswith(job) and group["state"] == "CREATED" and computes:
            return True
    return False


def _is_free(wanted: Resources) -> bool:
    """Whether the cluster has this much unused, as it has while Ray Train is still starting."""
    free = ray.available_resources()
    return all(free.get(name, 0) >= wanted.workers * each for name, each in per_worker(wanted).items())
