"""`leadsum doctor`: trying each thing that a study needs, by the code that the study itself would use.

Each check runs on a thread or as a Ray task, with a time limit, so one that fails or hangs hides no other.
Ray is imported late, once `connect` has made its settings.
"""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict

import torch
from huggingface_hub.constants import HF_HUB_CACHE

from orchestrator.ray.connection import LOCAL, connect, is_connected
from orchestrator.stages.jobs import History, Job, WorkerContext
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.study_folder import DESCRIPTION
from orchestrator.study.hardware import Node, check_fit, gpu_faults, most_workers, shown_nodes
from orchestrator.study.inputs import hub_models
from orchestrator.study.plan import StudyPlan
from orchestrator.study.scheduler import in_background
from orchestrator.tracking.mlflow.destination import Destination, configure_mlflow
from orchestrator.tracking.progress import Progress
from orchestrator.wording import redact
from search_spaces.schema import Resources, Study
from trainables.encoders.hub import is_cached_else_reachable
from trainables.errors import InputError, RunError, counted
from trainables.training.workers import Workers

_REMEDIES = {
    "Ray": "Check --address with `ray status`, and that RAY_AUTH_MODE and the token are the cluster's. "
    "On one machine, --in-process needs no Ray.",
    "Resources": "A cluster that adds nodes may need a longer --timeout.",
    "GPUs": "Check the driver with `nvidia-smi`, and install a build of torch for its CUDA version and this "
    "GPU. Or leave the GPU out of CUDA_VISIBLE_DEVICES, before Ray starts.",
    "Gradients": "The cluster needs room for two workers, and open ports between its nodes. Name their "
    "network in GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME. A busy machine may need a longer --timeout.",
    "Storage": "Give --out a folder that every node can write at the same path, or an s3:// prefix, with "
    "AWS_ENDPOINT_URL and the credentials set on every node.",
    "MLflow": "Check tracking.uri or MLFLOW_TRACKING_URI, and its credentials. With neither, the database "
    "lies in --out, on a file system that must support SQLite's locks.",
    "Model cache": "Set HF_HOME to a folder that can be written. Without internet, fill it elsewhere with "
    "`hf download NAME`, or name a model's folder in the study.",
}

log = logging.getLogger("leadsum")

Status = Literal["ok", "warning", "failed", "skipped"]
Finding = tuple[Status, str]


class CheckResult(TypedDict):
    """What one check found. A warning is a fault that the study would run in spite of."""

    name: str
    node: str | None  # of a check that is made on each node of a cluster
    status: Status
    detail: str
    remedy: str | None


class Diagnosis(TypedDict):
    ok: bool  # whether the study could run
    checks: list[CheckResult]


def diagnose(plan: StudyPlan, location: str, address: str | None, timeout: float) -> Diagnosis:
    """Make every check.

    Args:
        plan: The study, which names the resources, the models and the tracking URI.
        location: Its folder, below which the checks write.
        address: Of the cluster to join. With none here or in RAY_ADDRESS, Ray is started on this machine.
        timeout: The seconds that each check may take.
    """
    study, checks, models = plan.study, _Checks(timeout), hub_models(plan.spaces.values())
    address = address or os.environ.get("RAY_ADDRESS") or LOCAL
    is_local = address == LOCAL and not is_connected()
    uri = study.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or None
    with ExitStack() as cleanup:
        fallback = open_storage(cleanup.enter_context(tempfile.TemporaryDirectory()))
        fallback.write(DESCRIPTION, b"{}")
        scratch = _Scratch(location, timeout)
        cleanup.callback(scratch.remove)
        writing = checks.start("Storage", scratch.check)
        if uri:
            checks.start("MLflow", partial(_check_mlflow, fallback, uri))
        if is_local:
            checks.start("Model cache", partial(_check_models, models))
        nodes = _reach_ray(checks, address, is_local, cleanup)
        cleanup.callback(checks.cancel_tasks)
        for node in [] if is_local else nodes:
            checks.start_on(node, "GPUs", partial(_check_gpus, node["Resources"].get("GPU", 0)))
            checks.start_on(node, "Model cache", partial(_check_models, models))

        storage = scratch.ready.result() if checks.passes(writing) else None
        if not uri:
            checks.start("MLflow", partial(_check_mlflow, storage or fallback, None))
        if storage:
            for node in nodes:
                checks.start_on(node, "Storage", partial(_check_shared, storage))
        if not nodes:
            for name in ("Resources", "Gradients", *(() if is_local else ("GPUs", "Model cache"))):
                checks.note(name, ("skipped", "It needs Ray."))
        else:
            sizes = _check_resources(checks, study, is_local, timeout)
            if storage or len(nodes) == 1:
                checks.start_on(None, "Gradients", partial(_check_gradients, storage or fallback, sizes))
            else:
                checks.note("Gradients", ("skipped", "It needs the storage."))
        return checks.diagnosis()


@dataclass(eq=False)
class _Started:
    name: str
    node: str | None
    future: Future[Finding]
    deadline: float


class _Checks:
    """The checks that have been started, each with `timeout` seconds to end in."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._started: list[_Started] = []
        self._results: dict[_Started, CheckResult] = {}
        self._tasks: list[Any] = []

    def start(self, name: str, check: Callable[[], Finding]) -> _Started:
        """On a thread of this process."""
        return self._add(name, None, in_background(check))

    def start_on(self, node: dict[str, Any] | None, name: str, check: Callable[[], Finding]) -> None:
        """As a task on a node, by default the driver's. It holds no resources, so a busy node takes it."""
        import ray

        node_id = node["NodeID"] if node else ray.get_runtime_context().get_node_id()
        options = {"num_cpus": 0, "max_retries": 0, "label_selector": {"ray.io/node-id": node_id}}
        gpus_visible = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}
        task = ray.remote(max_calls=1, runtime_env=gpus_visible, **options)(lambda: check())
        self._tasks.append(task.remote())
        label = f"{node['NodeManagerAddress']} ({node_id[:6]})" if node else None
        self._add(name, label, self._tasks[-1].future())

    def run(self, name: str, check: Callable[[], Finding]) -> _Started:
        """On this thread, for a check that has a time limit of its own."""
        future = Future[Finding]()
        try:
            future.set_result(check())
        except Exception as error:
            future.set_exception(error)
        return self._add(name, None, future)

    def note(self, name: str, finding: Finding) -> None:
        self.run(name, lambda: finding)

    def passes(self, started: _Started) -> bool:
        """Wait for one check."""
        return self._result(started)["status"] != "failed"

    def diagnosis(self) -> Diagnosis:
        """Wait for them all."""
        checks = sorted(map(self._result, self._started), key=lambda c: list(_REMEDIES).index(c["name"]))
        return {"ok": all(check["status"] in ("ok", "warning") for check in checks), "checks": checks}

    def cancel_tasks(self) -> None:
        """End those that hang, since a Ray that the caller started lives on."""
        import ray

        for task in self._tasks:
            ray.cancel(task, force=True)

    def _add(self, name: str, node: str | None, future: Future[Finding]) -> _Started:
        self._started.append(_Started(name, node, future, time.monotonic() + self._timeout))
        return self._started[-1]

    def _result(self, started: _Started) -> CheckResult:
        if started not in self._results:
            name, future = started.name, started.future
            status: Status = "failed"
            if not wait([future], max(started.deadline - time.monotonic(), 0)).done:
                detail = f"No answer within {self._timeout:g} s."
            elif error := future.exception():
                detail = _described(getattr(error, "cause", error))  # Ray wraps a task's error
            else:
                status, detail = future.result()
            remedy = _REMEDIES[name] if status in ("warning", "failed") else None
            self._results[started] = CheckResult(
                name=name, node=started.node, status=status, detail=redact(detail), remedy=remedy
            )
        return self._results[started]


def _described(error: BaseException) -> str:
    text = str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"
    return text.strip().partition("\n")[0].removesuffix(".") + "."


def _reach_ray(checks: _Checks, address: str, is_local: bool, cleanup: ExitStack) -> list[dict[str, Any]]:
    """The nodes that are alive, or none if there is no Ray."""
    if is_local:
        checks.passes(gpus := checks.start("GPUs", partial(_check_gpus, None)))
        if not gpus.future.done():
            checks.note("Ray", ("skipped", "It cannot start until the GPUs answer."))
            return []
    is_ours = not is_connected()

    def check() -> Finding:
        if is_ours:
            connect(address)
        import ray

        return "ok", f"Ray {ray.__version__} " + ("starts on this machine." if is_local else "is connected.")

    # The processes of a local Ray die with the thread that started them.
    if not checks.passes(checks.run("Ray", check) if is_local else checks.start("Ray", check)):
        return []
    import ray

    if is_ours:
        cleanup.callback(ray.shutdown)
    return [node for node in ray.nodes() if node["Alive"]]


def _check_resources(checks: _Checks, study: Study, is_local: bool, timeout: float) -> list[Node]:
    """Whether each trial fits, once an autoscaler has had time to add nodes. Gives the nodes' sizes."""
    from orchestrator.ray.autoscaler import SharedCluster

    minutes = 0 if is_local else min(study.cluster.wait_minutes, timeout / 60)
    cluster = SharedCluster(minutes)

    def check() -> Finding:
        with suppress(InputError):  # the wait is over, and `check_fit` says what is lacking
            for wanted in {study.resources_of(name) for name in study.trained()}:
                if minutes and most_workers(cluster.nodes, wanted) < wanted.workers:
                    cluster.wait_for(wanted, Progress({}))
                    cluster.recount()
        cluster.withdraw()
        check_fit(study, cluster.nodes, "this machine" if is_local else "the cluster")
        return "ok", f"The trials of {study.name} fit {shown_nodes(cluster.nodes)}."

    checks.run("Resources", check)
    return cluster.nodes


def _check_gpus(counted_by_ray: float | None) -> Finding:
    """A cluster sends trials to every GPU that it counts. On its own machine, leadsum counts working ones."""
    faults, present = gpu_faults(), _gpus_present()
    working = faults.count(None)
    problems = list(dict.fromkeys(filter(None, faults)))
    if len(faults) < (expected := max(present, int(counted_by_ray or 0))):
        build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
        problems.append(
            f"Of {counted(expected, 'GPU')}, torch {torch.__version__} ({build}) finds {len(faults)}."
        )
    if problems:
        is_fatal = counted_by_ray and (any(faults) or working < counted_by_ray)
        return "failed" if is_fatal else "warning", " ".join(problems)
    return "ok", f"An operation ran on {counted(working, 'GPU')}." if working else "None, so the CPU trains."


def _gpus_present() -> int:
    """How many of the driver's GPUs this process may use. A build of torch for CPUs would count none."""
    if not (program := shutil.which("nvidia-smi")):
        return 0
    listing = subprocess.run([program, "--list-gpus"], capture_output=True, text=True, check=False)
    count = sum(line.startswith("GPU ") for line in listing.stdout.splitlines())
    if "mismatch" in listing.stdout:  # the driver was upgraded under a running kernel, and lists nothing
        count = 1
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return min(count, sum(name not in ("", "-1") for name in visible.split(",")))
    return count


class _Scratch:
    """A stand-in for the study's folder, below it. One thread makes and removes it, however late."""

    def __init__(self, location: str, timeout: float) -> None:
        self.ready, self._released, self._timeout = Future[Storage](), threading.Event(), timeout
        self._location = location
        self._holding: Future[Any] = in_background(self._hold)

    def check(self) -> Finding:
        wait([self.ready, self._holding], return_when=FIRST_COMPLETED)
        if not self.ready.done():
            self._holding.result()
        storage = self.ready.result()
        free = f", with {shutil.disk_usage(storage.path('')).free / 1e9:,.1f} GB free" * storage.is_local
        return "ok", f"{self._location} can be written, read and locked{free}."

    def remove(self) -> None:
        self._released.set()
        if self.ready.done() and (not wait([self._holding], self._timeout).done or self._holding.exception()):
            log.warning("%s could not be removed. Delete it yourself.", self.ready.result().location)

    def _hold(self) -> None:
        with _below(open_storage(self._location)).temporary() as storage:
            with storage.lock():
                _write_and_read(storage)
            self.ready.set_result(storage)
            self._released.wait()


def _below(storage: Storage) -> Storage:
    """A study that runs in `storage` meanwhile passes over a name that ends in .tmp."""
    return open_storage(f"{storage.location}/doctor-{uuid.uuid4().hex[:8]}.tmp")


def _write_and_read(storage: Storage) -> None:
    storage.write_json(DESCRIPTION, storage.location)
    if storage.read_json(DESCRIPTION) != storage.location or DESCRIPTION not in storage.list():
        raise RunError("What was written did not come back.")


def _check_shared(storage: Storage) -> Finding:
    if not storage.exists(DESCRIPTION) or storage.read_json(DESCRIPTION) != storage.location:
        raise RunError("The node cannot see what the driver wrote.")
    with _below(storage).temporary() as own:
        _write_and_read(own)
    return "ok", "A worker reads what the driver wrote, and writes beside it."


def _check_mlflow(storage: Storage, uri: str | None) -> Finding:
    """A server or a database that the study names is only read."""
    configure_mlflow()
    destination = Destination(storage, uri)
    with destination.reading():
        if not uri:
            destination.open()
            return "ok", "The study's own database can be created."
        if destination.is_server:
            destination.client().search_experiments(max_results=1)
        else:
            destination.check()
    return "ok", f"{destination} answers."


def _check_models(names: list[str]) -> Finding:
    """Nothing is downloaded, and the Hub is asked only about the study's models that the cache lacks."""
    missing = [name for name in names if not is_cached_else_reachable(name)]
    cache = Path(HF_HUB_CACHE)
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "failed" if missing else "warning", f"No model can be downloaded: {cache} cannot be written."
    held = counted(len(list(cache.glob("models--*"))), "model")
    needs = (
        f"The study will download {', '.join(missing)}." if missing else "The study names none that it lacks."
    )
    return "ok", f"{cache} holds {held}, with {shutil.disk_usage(nearest).free / 1e9:,.1f} GB free. {needs}"


@dataclass(frozen=True, kw_only=True)
class _GradientJob(Job):
    """The workers' own gradients are 1 and 2, so each must be left with 1.5."""

    def work(self, workers: Workers) -> Iterator[History]:
        model = torch.nn.Linear(256, 256, bias=False).to(workers.device)
        replicated = workers.wrap(model)  # its hooks need it to outlive the backward pass
        replicated(torch.full((1, 256), workers.rank + 1.0, device=workers.device)).sum().backward()
        gradients = workers.gather(model.weight.grad.unique().tolist())  # type: ignore[union-attr]
        if gradients != [[1.5], [1.5]]:
            raise RunError("The workers' gradients were not averaged.")
        yield [{"step": 1, "steps": 1}]


def _check_gradients(storage: Storage, nodes: list[Node]) -> Finding:
    """On two GPUs if there are two, and on two nodes if there are two."""
    from orchestrator.ray.mailbox import Mailbox, mailbox_actor
    from orchestrator.ray.train import run_with_train

    on_gpus = sum(node.gpus for node in nodes) >= 2
    wanted = Resources(workers=2, cpus_per_worker=0.5, gpus_per_worker=int(on_gpus), spread=True)
    wanted = wanted.model_copy(update={"spread": most_workers(nodes, wanted) >= 2})
    context = WorkerContext(storage=storage)
    job = _GradientJob(context=context, stage="doctor", number=0, location="gradients", resources=wanted)
    reports = list(run_with_train(job, Mailbox(mailbox_actor(), uuid.uuid4().hex)))
    if not reports or reports[-1].error:
        raise RunError(reports[-1].error if reports else "The workers reported nothing.")
    where = f"{'GPUs' if on_gpus else 'CPUs'} of {'two nodes' if wanted.spread else 'one node'}"
    return "ok", f"Two Ray Train workers averaged their gradients, on {where}."
