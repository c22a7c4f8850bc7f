"""What this machine has, and whether a study's trials fit on some nodes."""

import functools
import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from search_spaces.schema import Resources, Study
from trainables.devices import gpu_fault
from trainables.errors import InputError, counted

LOWER_RESOURCES = "Lower resources.workers, cpus_per_worker or gpus_per_worker"

log = logging.getLogger("leadsum")


@functools.cache
def gpu_faults() -> tuple[str | None, ...]:
    """For each GPU of this machine, why it cannot be used, or None if it can.

    They are tried in a child process, so that the driver takes up none of their memory.
    """
    import loky
    import torch

    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not names:
        return ()
    try:
        with loky.ProcessPoolExecutor(1) as pool:
            faults = tuple(pool.map(gpu_fault, names))
    except loky.BrokenProcessPool:
        faults = ("The GPUs cannot be used: the process that tried them crashed.",) * len(names)
    for fault in dict.fromkeys(filter(None, faults)):
        log.warning("%s Going on without it.", fault)
    return faults


@dataclass(frozen=True)
class Node:
    """`count` machines of one size."""

    cpus: float
    gpus: float
    count: int = 1
    fault: str | None = None  # why a GPU of it is not counted

    @classmethod
    def local(cls) -> "Node":
        import loky

        faults = gpu_faults()
        return cls(loky.cpu_count(), faults.count(None), fault=next(filter(None, faults), None))

    def workers(self, resources: Resources) -> int:
        """How many such workers the nodes of this kind can hold."""
        each = int(self.cpus / resources.cpus_per_worker + 1e-9)
        if resources.gpus_per_worker:
            each = min(each, int(self.gpus * int(1 / resources.gpus_per_worker + 1e-9)))
        if resources.spread:
            each = min(each, 1)
        return self.count * each


def most_workers(nodes: Iterable[Node], wanted: Resources) -> int:
    """How many such workers the nodes hold when nothing else runs on them."""
    return sum(node.workers(wanted) for node in nodes)


def check_gpu_sharing(study: Study) -> None:
    """Refuse a trial whose several workers would have to share a GPU."""
    for name in study.trained():
        wanted = study.resources_of(name)
        if wanted.workers > 1 and wanted.shares_gpus:
            raise InputError(
                f"The workers of a trial of {name} cannot share a GPU, but resources.gpus_per_worker is "
                f"{wanted.gpus_per_worker:g}. Set it to 1, or resources.workers to 1."
            )


def check_fit(study: Study, nodes: Collection[Node], where: str) -> None:
    """Refuse a study with a trial that could never be placed. `where` names the nodes in the message."""
    check_gpu_sharing(study)
    for name in study.trained():
        wanted = study.resources_of(name)
        if most_workers(nodes, wanted) < wanted.workers:
            faults = "".join(f"{node.fault} " for node in nodes if node.fault and wanted.gpus_per_worker)
            raise InputError(
                f"A trial of {name} needs {shown_request(wanted)}, but {where} can give "
                f"{shown_nodes(nodes)}. {faults}{LOWER_RESOURCES}."
            )


def can_place(nodes: list[Node], wanted: Resources, running: Iterable[Resources]) -> bool:
    """Whether the nodes could hold one more trial beside those that are running.

    Ray does the placing. This only keeps the sampler from being asked long before its trial could start.
    """
    demands = [wanted, *running]
    cpus = sum(demand.workers * demand.cpus_per_worker for demand in demands)
    gpus = sum(demand.workers * demand.gpus_per_worker for demand in demands)
    alike = sum(demand.workers for demand in demands if demand.with_workers(1) == wanted.with_workers(1))
    return (
        (wanted.workers if wanted.spread else alike) <= most_workers(nodes, wanted)
        and cpus <= sum(node.cpus * node.count for node in nodes) + 1e-6
        and gpus <= sum(node.gpus * node.count for node in nodes) + 1e-6
    )


def grant(nodes: list[Node], wanted: Resources, running: Collection[Resources]) -> Resources | None:
    """The most workers that a trial can have now, or None if it has to wait.

    A trial keeps its workers to its end, so one that the nodes could give several waits for at least two.
    """
    most = min(wanted.most_workers, most_workers(nodes, wanted))
    fewest = max(wanted.workers, min(most, 2))
    for count in range(most, fewest - 1, -1):
        if can_place(nodes, wanted.with_workers(count), running):
            return wanted.with_workers(count)
    return None


def shown_request(wanted: Resources) -> str:
    request = f"{wanted.workers} × ({wanted.cpus_per_worker:g} CPU, {wanted.gpus_per_worker:g} GPU)"
    return f"{request} on separate nodes" if wanted.spread else request


def shown_nodes(nodes: Collection[Node]) -> str:
    cpus = sum(node.cpus * node.count for node in nodes)
    gpus = sum(node.gpus * node.count for node in nodes)
    return f"{cpus:g} CPU and {gpus:g} GPU in all, on {counted(sum(node.count for node in nodes), 'node')}"
