"""A Ray cluster as a runner: started, or joined, only when there is work for it."""

import collections
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from orchestrator.agenda import Agenda
from orchestrator.corpora import local_mapper
from orchestrator.runners import Node, check_fit
from search_spaces.schema import Resources, Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError

_RECOUNT_SECONDS = 5
_UNLIMITED = 10_000  # nodes, where the autoscaler names no limit
_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0", "RAY_BACKEND_LOG_LEVEL": "warning"}

log = logging.getLogger("leadsum")


class OnRay:
    def __init__(self, study: Study, address: str | None) -> None:
        self._study, self._address = study, address or os.environ.get("RAY_ADDRESS") or "local"
        self._connected = self._is_ours = False
        self._nodes: list[Node] = []
        self._counted = 0.0

    def check(self) -> None:
        import ray

        if self._address == "local" and not ray.is_initialized():
            check_fit(self._study, [Node.local()], "this machine")
        else:
            self._connect()

    def mapper(self) -> AbstractContextManager[Mapper]:
        return local_mapper(None) if self._address == "local" else nullcontext(self._map)

    def execute(self, agenda: Agenda) -> None:
        self._connect()
        from orchestrator.on_ray.tuning import tune_all

        tune_all(agenda, lambda wanted: self._fits(wanted, agenda.running.values()))

    def close(self) -> None:
        if self._is_ours:
            import ray

            ray.shutdown()
        self._connected = self._is_ours = False

    def _connect(self) -> None:
        if self._connected:
            return
        for name, value in _SETTINGS.items():
            os.environ.setdefault(name, value)
        import ray

        if not ray.is_initialized():
            self._is_ours = True
            self._start()
        self._connected = True
        check_fit(self._study, self._count_nodes(), "the cluster")

    def _start(self) -> None:
        import ray

        if self._address.startswith(("ray://", "http://", "https://")):
            raise InputError(
                f"--address takes HOST:PORT or auto, on a node. For {self._address}, use ray job submit."
            )
        options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        if self._address == "local":
            # Data reaches workers through mapped files, so the object store can be small.
            options |= {
                "include_dashboard": False,
                "object_store_memory": 200 << 20,
                "_node_ip_address": "127.0.0.1",
            }
        log.info("Starting Ray" if self._address == "local" else f"Joining Ray at {self._address}")
        try:
            ray.init(self._address, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach Ray at {self._address}: {error}") from error

    def _count_nodes(self) -> list[Node]:
        """Those that are there, or with an autoscaler those that it may start."""
        import ray

        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            alive = [_node(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
            groups = getattr(ray._private.state.state.get_cluster_config(), "node_group_configs", ())
            possible = [_node(g.resources, g.max_count if g.max_count >= 0 else _UNLIMITED) for g in groups]
            self._nodes = max(alive, possible, key=lambda nodes: sum(n.cpus * n.count for n in nodes))
            self._counted = time.monotonic()
        return self._nodes

    def _fits(self, wanted: Resources, running: Iterable[Resources]) -> bool:
        """Ray places the trials. This only keeps the sampler from being asked long before there is room."""
        nodes, demands = self._count_nodes(), [wanted, *running]
        cpus = sum(demand.workers * demand.cpus_per_worker for demand in demands)
        gpus = sum(demand.workers * demand.gpus_per_worker for demand in demands)
        has_room = (
            cpus <= sum(n.cpus * n.count for n in nodes)
            and gpus <= sum(n.gpus * n.count for n in nodes) + 1e-6
        )
        return has_room or len(demands) == 1

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order, with a bounded number of items in flight."""
        import ray

        self._connect()
        remote = ray.remote(lambda item: function(item))
        window, pending = 2 * int(ray.cluster_resources().get("CPU", 1)) + 2, collections.deque[Any]()
        for item in items:
            pending.append(remote.remote(item))
            if len(pending) >= window:
                yield ray.get(pending.popleft())
        yield from (ray.get(reference) for reference in pending)


def _node(resources: Any, count: int) -> Node:
    return Node(resources.get("CPU", 0), resources.get("GPU", 0), count)
