"""A trial with several workers, as one run of Ray Train's `TorchTrainer`.

The workers report each round with `ray.train.report`, and then wait to hear whether to go on. A pruned
trial therefore ends of its own accord: killing its workers can hang the Tune trial for ever.
"""

import os
import socket
import tempfile
import uuid
from collections.abc import Generator
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import ray
import torch
from ray import train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from orchestrator.ray.jobs import Config, config_of, hide_gpus, run_here, scaling
from orchestrator.ray.mailbox import Mailbox
from orchestrator.stages.jobs import History, Job, JobResult
from orchestrator.study.scheduler import in_background

_POLL_SECONDS = 0.2
_TorchBackend: Any = TorchConfig().backend_cls


class _JobError(Exception):
    """Carries a worker's result out through Ray Train."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.error)


@dataclass
class _Channel(train.UserCallback):
    """Between one run of Ray Train and the Tune actor: reports go one way, and orders the other."""

    mailbox: Mailbox
    run: str
    history: History

    def after_report(self, run_context: Any, metrics: list[dict[str, float]], checkpoint: Any) -> None:
        self.history.append(metrics[0])
        if checkpoint:  # the rounds before a restart have none
            self.mailbox.put(f"{self.run}/history", self.history)

    def next_history(self, fit: Future[JobResult | None]) -> History | None:
        while not fit.done():
            if history := self.mailbox.take(f"{self.run}/history", _POLL_SECONDS):
                return history
        return None

    def order(self, go_on: bool) -> None:
        self.mailbox.put(f"{self.run}/order", go_on)

    def next_order(self) -> bool:
        go_on = None
        while go_on is None:
            go_on = self.mailbox.take(f"{self.run}/order", 60)
        return go_on


class _Backend(_TorchBackend):
    """Workers that share a machine meet in a file and talk over loopback.

    Ray has them meet at torch's TCPStore, which listens on every interface and asks for no token.
    """

    def on_start(self, worker_group: Any, config: TorchConfig) -> None:
        worker_group.execute(hide_gpus)
        if len(set(worker_group.execute(lambda: ray.get_runtime_context().get_node_id()))) > 1:
            super().on_start(worker_group, config)
        else:
            worker_group.execute(_join_on_loopback, config.backend, worker_group.execute_single(0, _new_file))


class _Config(TorchConfig):
    backend_cls = _Backend


def _new_file() -> str:
    """Only this user can open it, and torch deletes it with the process group."""
    with tempfile.NamedTemporaryFile(prefix="leadsum-workers-", delete=False) as file:
        return file.name


def _join_on_loopback(backend: str, path: str) -> None:
    loopback = socket.if_indextoname(1)  # lo, or lo0 on macOS
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")  # as Ray does
    rank, count = train.get_context().get_world_rank(), train.get_context().get_world_size()
    store = torch.distributed.FileStore(path, count)
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=count)


def run_with_train(job: Job, mailbox: Mailbox) -> Generator[JobResult]:
    """Like `job.run`. If a worker dies this raises, and Tune starts the trial again."""
    channel = _Channel(mailbox, uuid.uuid4().hex, [])
    fit = in_background(partial(_fit, job, channel))
    try:
        while history := channel.next_history(fit):
            yield JobResult(history=history)
            channel.order(go_on=True)
    finally:
        channel.order(go_on=False)
        wait([fit])  # once the last round is reported it is stored, however the workers then end
    if failure := fit.result():
        yield failure


def _fit(job: Job, channel: _Channel) -> JobResult | None:
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", str(_POLL_SECONDS))  # each report waits for it
    storage, folder = job.context.storage, f"{job.location}/checkpoints"
    try:
        for name in storage.list(folder):
            if "/" not in name.removeprefix(f"{folder}/"):  # Train's list of checkpoints, from an earlier run
                storage.delete(name)
        TorchTrainer(
            partial(_train, job, channel),
            train_loop_config=config_of(job),
            torch_config=_Config(),
            scaling_config=train.ScalingConfig(**scaling(job.resources)),
            run_config=train.RunConfig(
                name=folder, storage_path=_for_pyarrow(storage.location), callbacks=[channel]
            ),
        ).fit()
    except train.WorkerGroupError as error:
        failures = list(error.worker_failures.values())
        results = [failure.result for failure in failures if isinstance(failure, _JobError)]
        causes = [result for result in results if not _has_lost_a_peer(result)]
        if len(results) < len(failures) or not causes:
            raise
        return causes[0]
    except Exception as error:  # no worker raised it, so it is not the trial's
        return JobResult.of(error, machine_fault=True)
    return None


def _train(job: Job, channel: _Channel, config: Config) -> None:
    is_first, reported = train.get_context().get_world_rank() == 0, 0
    if job.resources.gpus_per_worker:
        torch.cuda.set_device(get_device())
    with closing(run_here(job)) as rounds:
        for result in rounds:
            if result.error:
                raise _JobError(result)
            for metrics in result.history[reported:-1]:
                train.report(metrics)
            reported = len(result.history)
            # The job has stored the checkpoint, inside this run's folder.
            stored = f"{job.context.storage.location}/{job.location}/checkpoints/{reported}"
            train.report(
                result.history[-1],
                train.Checkpoint(_for_pyarrow(stored)) if is_first else None,
                checkpoint_upload_mode=train.CheckpointUploadMode.NO_UPLOAD,
            )
            if not broadcast_from_rank_zero(channel.next_order() if is_first else None):
                break


def _for_pyarrow(location: str) -> str:
    """Ray Train has pyarrow parse an s3:// location as a URI, which may hold no space or accent."""
    return quote(location, safe=":/") if location.startswith("s3://") else location


def _has_lost_a_peer(result: JobResult) -> bool:
    """This is how the others see a worker's death, which they may notice before Ray does."""
    return "gloo" in (result.error or "").lower()
