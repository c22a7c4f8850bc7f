"""Where jobs run: in this process, or on Ray."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import Protocol

from orchestrator.agenda import Agenda
from orchestrator.jobs.base import Report
from search_spaces.schema import Resources, Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError


class Runner(Protocol):
    def check(self) -> None:
        """Raise an InputError if some trial could never be placed."""

    def mapper(self) -> AbstractContextManager[Mapper]:
        """For preparing corpora."""

    def execute(self, agenda: Agenda) -> None:
        """Until the agenda needs no more workers."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    count: float = 1

    @classmethod
    def local(cls) -> "Node":
        import torch

        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return cls(cpus, torch.cuda.device_count())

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


@dataclass(frozen=True)
class InProcess:
    """One job after another, without Ray: for a debugger, and for tests."""

    study: Study

    def check(self) -> None:
        if any(self.study.resources_of(name).workers > 1 for name in self.study.trained()):
            raise InputError(
                "--in-process runs one worker a trial: set resources.workers=1, or leave it out."
            )
        check_fit(self.study, [Node.local()], "this machine")

    def mapper(self) -> AbstractContextManager[Mapper]:
        return nullcontext(map)

    def execute(self, agenda: Agenda) -> None:
        while job := agenda.next_job(lambda resources: True):
            last = Report()
            with closing(job.run()) as reports:
                for last in reports:
                    if last.error or not agenda.observe(job, last.history):
                        break
            agenda.end(job, last)

    def close(self) -> None:
        pass
