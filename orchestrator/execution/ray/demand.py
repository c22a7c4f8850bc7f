"""What a study's ready jobs would take, shown to the autoscaler as pending placement groups.

`request_resources` would not do: a cluster has only one such request, which a second study overwrites and
a killed driver leaves standing. A placement group belongs to its driver, and ends with it. The jobs
themselves cannot be the demand, because the sampler would have to propose them long before they could run.
"""

import time
from collections import Counter, defaultdict

import ray
from ray.util.placement_group import PlacementGroup

from orchestrator.execution.ray.placement import per_worker, strategy
from search_spaces.schema import Resources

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
