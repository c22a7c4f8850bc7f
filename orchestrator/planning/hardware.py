"""Whether a study's trials fit on some nodes."""

from collections.abc import Iterable
from dataclasses import dataclass

from search_spaces.schema import Resources, Study
from trainables.errors import InputError


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    count: float = 1

    @classmethod
    def local(cls) -> "Node":
        import loky
        import torch

        return cls(loky.cpu_count(), torch.cuda.device_count())

    def workers(self, resources: Resources) -> float:
        """How many such workers the nodes of this kind can hold."""
        by_gpu = (
            self.gpus * int(1 / resources.gpus_per_worker + 1e-9)
            if resources.gpus_per_worker
            else float("inf")
        )
        each = min(int(self.cpus / resources.cpus_per_worker + 1e-9), by_gpu)
        return self.count * (min(each, 1) if resources.spread else each)


def check_fit(study: Study, nodes: Iterable[Node], where: str) -> None:
    nodes = list(nodes)
    for name in study.trained():
        wanted = study.resources_of(name)
        if wanted.workers > 1 and 0 < wanted.gpus_per_worker < 1 and not wanted.spread:
            raise InputError(
                f"The workers of a trial of {name} cannot share a GPU, but resources.gpus_per_worker is "
                f"{wanted.gpus_per_worker:g}. Set it to 1, or resources.workers to 1."
            )
        if sum(node.workers(wanted) for node in nodes) < wanted.workers:
            cpus, gpus = (
                sum(getattr(node, kind) * node.count for node in nodes) for kind in ("cpus", "gpus")
            )
            raise InputError(
                f"A trial of {name} needs {wanted.workers} × ({wanted.cpus_per_worker:g} CPU, "
                f"{wanted.gpus_per_worker:g} GPU){' on separate nodes' * wanted.spread}, but {where} can "
                f"give {cpus:g} CPU and {gpus:g} GPU in all, on {sum(n.count for n in nodes):g} node(s). "
                "Lower resources.workers, cpus_per_worker or gpus_per_worker."
            )


def has_room(nodes: list[Node], wanted: Resources, running: Iterable[Resources]) -> bool:
    """Ray places the trials. This only keeps the sampler from being asked long before there is room."""
    demands = [wanted, *running]
    cpus = sum(demand.workers * demand.cpus_per_worker for demand in demands)
    gpus = sum(demand.workers * demand.gpus_per_worker for demand in demands)
    return len(demands) == 1 or (
        cpus <= sum(node.cpus * node.count for node in nodes) + 1e-6
        and gpus <= sum(node.gpus * node.count for node in nodes) + 1e-6
    )
