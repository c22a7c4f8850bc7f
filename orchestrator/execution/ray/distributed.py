"""Jobs on several workers, under Ray Train.

Starting the workers takes far longer than a small trial, so one group serves job after job. They wait for
an order after each round, and so stop of their own accord: killing them can hang a Tune trial for ever.
"""

import asyncio
import os
import re
import tempfile
import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import ray
from ray import train
from ray.train.torch import TorchTrainer, get_device
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.ray.placement import run_here, scaling
from orchestrator.jobs.base import Job, JobResult
from search_spaces.schema import Resources

_IDLE_SECONDS = 30  # then the workers leave, since another trial may be waiting for their place
_LOST_PEER = re.compile(r"gloo|nccl|^Dist\w*Error", re.IGNORECASE)

Order = Job | Literal["go on"] | None


@dataclass(frozen=True)
class _Gone:
    error: str | None


class _Mailbox:
    def __init__(self) -> None:
        self._orders, self._answers = asyncio.Queue[Order](), asyncio.Queue[JobResult | _Gone | None]()

    async def ask(self, order: Order) -> JobResult | _Gone | None:
        self._orders.put_nowait(order)
        return await self._answers.get()

    async def next_order(self) -> Order:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._orders.get(), _IDLE_SECONDS)
        return None

    async def answer(self, answer: JobResult | _Gone | None) -> None:
        self._answers.put_nowait(answer)


class WorkerGroup:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._mailbox: Any = None

    def run(self, job: Job) -> Generator[JobResult]:
        """If a worker dies this raises, and Tune starts the trial again."""
        order: Order = job
        while answer := self._ask(order):
            if isinstance(answer, _Gone) or answer.error:
                self.close()
            if isinstance(answer, JobResult):
                yield answer
            elif answer.error:
                raise RuntimeError(answer.error)
            order = "go on" if self._mailbox else job

    def close(self) -> None:
        if self._mailbox:
            self._mailbox.ask.remote(None)
            self._trainer.join()
            ray.kill(self._mailbox)
            self._mailbox = None

    def _ask(self, order: Order) -> JobResult | _Gone | None:
        if not self._mailbox:
            os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
            self._mailbox = ray.remote(num_cpus=0, scheduling_strategy=here)(_Mailbox).remote()
            self._trainer = threading.Thread(target=_fit, args=(self.resources, self._mailbox), daemon=True)
            self._trainer.start()
        return ray.get(self._mailbox.ask.remote(order))


def _fit(resources: Resources, mailbox: Any) -> None:
    failure = None
    try:
        with tempfile.TemporaryDirectory(prefix="leadsum-") as scratch:  # the study's storage has the rest
            TorchTrainer(
                _work,
                train_loop_config={"mailbox": mailbox, "on_gpu": resources.gpus_per_worker > 0},
                scaling_config=train.ScalingConfig(**scaling(resources)),
                run_config=train.RunConfig(storage_path=scratch),
            ).fit()
    except Exception as error:
        failure = str(error) or repr(error)
    with suppress(ray.exceptions.RayError):
        ray.get(mailbox.answer.remote(_Gone(failure)))


def _work(config: dict[str, Any]) -> None:
    import torch

    mailbox, is_first = config["mailbox"], torch.distributed.get_rank() == 0
    if config["on_gpu"]:
        torch.cuda.set_device(get_device())
    reports: Generator[JobResult] = (report for report in list[JobResult]())
    while order := _next_order(mailbox, is_first):
        if isinstance(order, Job):
            reports.close()
            reports = run_here(order)
        report = next(reports, None)
        if report and report.error:
            if not (report.unforeseen and _LOST_PEER.search(report.error)):
                ray.get(mailbox.answer.remote(report))
            raise RuntimeError(report.error)  # the others may be waiting for this worker: end the group
        if is_first:
            ray.get(mailbox.answer.remote(report))


def _next_order(mailbox: Any, is_first: bool) -> Order:
    import torch

    orders = [ray.get(mailbox.next_order.remote()) if is_first else None]
    torch.distributed.broadcast_object_list(orders)
    return orders[0]
