"""Room for a study's jobs: what the cluster has, what the study asks of it, and how long it waits."""

import logging
import time
from collections.abc import Collection

from orchestrator.execution.ray.capacity import Capacity
from orchestrator.execution.ray.demand import Demand, holds_room, is_free
from orchestrator.planning.hardware import LOWER_RESOURCES, grant, most_workers, shown_nodes, shown_request
from orchestrator.tracking.progress import Progress, Wait
from orchestrator.tracking.wording import duration
from search_spaces.schema import Resources
from trainables.errors import InputError

_LOOK_SECONDS = 1
_SETTLING_SECONDS = 30  # nodes that were asked for together arrive within about this long
_HOLD_SECONDS = 10  # long enough for the autoscaler to see the rest of a request that is partly met
_BRIEF_SECONDS = 5  # a shorter wait for room is only Ray at work
_REMINDER_SECONDS = 60

log = logging.getLogger("leadsum")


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
