"""The nodes of the cluster that the driver has joined, as they come and go."""

import logging
import time
from typing import Any

import ray

from orchestrator.planning.hardware import Node

_RECOUNT_SECONDS = 5
_UNLIMITED = 10_000  # nodes, where the autoscaler names no limit

log = logging.getLogger("leadsum")


class Capacity:
    def __init__(self) -> None:
        self.nodes: list[Node] = []  # those that are there, or with an autoscaler those that it may start
        self.losses = 0  # nodes that have died since the driver joined
        self._alive: dict[str, Any] = {}
        self.recount()

    def watch(self) -> None:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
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
        present = [_node(node["Resources"], 1) for node in alive.values()]
        groups = getattr(ray._private.state.state.get_cluster_config(), "node_group_configs", ())
        possible = [_node(g.resources, g.max_count if g.max_count >= 0 else _UNLIMITED) for g in groups]
        self.nodes = max(present, possible, key=lambda nodes: sum(n.cpus * n.count for n in nodes))
        self._alive, self._counted = alive, time.monotonic()


def _node(resources: Any, count: int) -> Node:
    return Node(resources.get("CPU", 0), resources.get("GPU", 0), count)
