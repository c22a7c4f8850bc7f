"""The nodes of the cluster that the driver has joined, as they come and go."""

import logging
import math
import time
from typing import Any

import ray

from orchestrator.planning.hardware import Node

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
