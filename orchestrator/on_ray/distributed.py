"""A job on several workers, under Ray Train.

The workers wait after each round until they are told to go on, and so stop of their own accord: killing
them would cut a checkpoint short, and can hang a Tune trial for ever.
"""

import asyncio
import os
import tempfile
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import ray
from ray import train
from ray.train.torch import TorchTrainer, get_device

from orchestrator.jobs.base import Job, Report

_RESTARTS = 2  # of the group, when a worker or its node dies


class _Mailbox:
    def __init__(self) -> None:
        self._letters: asyncio.Queue[tuple[Report | None, asyncio.Future[bool]]] = asyncio.Queue()
        self._unanswered: list[asyncio.Future[bool]] = []
        self._is_open = True

    async def post(self, report: Report | None) -> bool:
        """Whether to go on. None says that the workers have ended."""
        if not self._is_open:
            return False
        answer = asyncio.get_running_loop().create_future()
        self._letters.put_nowait((report, answer))
        return await answer

    async def take(self) -> Report | None:
        """Asking for the next report lets the workers go on from the last."""
        self._answer(True)
        report, answer = await self._letters.get()
        self._unanswered.append(answer)
        return report

    async def close(self) -> None:
        self._is_open = False
        while not self._letters.empty():
            self._unanswered.append(self._letters.get_nowait()[1])
        self._answer(False)

    async def is_open(self) -> bool:
        return self._is_open

    def _answer(self, go_on: bool) -> None:
        while self._unanswered:
            if not (answer := self._unanswered.pop()).done():
                answer.set_result(go_on)


def run_distributed(job: Job) -> Generator[Report]:
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")
    mailbox = ray.remote(num_cpus=0)(_Mailbox).options(scheduling_strategy=_this_node()).remote()
    trainer = threading.Thread(target=_fit, args=(job, mailbox), daemon=True)
    trainer.start()
    try:
        while report := ray.get(mailbox.take.remote()):
            yield report
    finally:
        ray.get(mailbox.close.remote())
        trainer.join()
        ray.kill(mailbox)


def _this_node() -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


def _fit(job: Job, mailbox: Any) -> None:
    resources = job.resources
    scaling = train.ScalingConfig(
        num_workers=resources.workers,
        use_gpu=resources.gpus_per_worker > 0,
        resources_per_worker={"CPU": resources.cpus_per_worker, "GPU": resources.gpus_per_worker},
        placement_strategy="STRICT_SPREAD" if resources.spread else "PACK",
    )
    outcome = None
    with tempfile.TemporaryDirectory(prefix="leadsum-") as scratch:  # checkpoints go to the study's storage
        run = train.RunConfig(
            storage_path=scratch, failure_config=train.FailureConfig(max_failures=_RESTARTS)
        )
        try:
            config = {"job": job, "mailbox": mailbox}
            TorchTrainer(_work, train_loop_config=config, scaling_config=scaling, run_config=run).fit()
        except Exception as error:
            outcome = Report(error=str(error).strip().splitlines()[-1], trace=str(error))
    with suppress(ray.exceptions.RayError):
        ray.get(mailbox.post.remote(outcome))


def _work(config: dict[str, Any]) -> None:
    import torch

    job, mailbox = config["job"], config["mailbox"]
    if not ray.get(mailbox.is_open.remote()):  # restarted after an error that has been reported
        return
    if job.resources.gpus_per_worker:
        torch.cuda.set_device(get_device())
    with closing(job.run()) as reports:
        for report in reports:
            if report.error:
                if not report.unforeseen:
                    ray.get(mailbox.post.remote(report))
                raise RuntimeError(report.error)  # the others may be waiting for this worker: end the group
            go_on = [torch.distributed.get_rank() == 0 and ray.get(mailbox.post.remote(report))]
            torch.distributed.broadcast_object_list(go_on)
            if not go_on[0]:
                return
