"""A Ray cluster as an executor: started, or joined, only when there is work for it."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, ClassVar

from orchestrator.process_pool import local_mapper
from orchestrator.ray.connection import LOCAL, connect, environment, is_connected
from orchestrator.study.hardware import Node, check_fit, check_gpu_sharing, most_workers
from orchestrator.study.scheduler import StageScheduler
from orchestrator.tracking.progress import Progress
from search_spaces.schema import Resources, Study
from trainables.corpus.preparing import Mapper
from trainables.errors import RunError

if TYPE_CHECKING:
    from orchestrator.ray.autoscaler import RayCluster


class RayExecutor:
    """Runs a study's jobs on Ray. `scheduler.Executor` says what each method is for.

    Args:
        study: The study.
        address: Of the cluster to join. With none here or in RAY_ADDRESS, Ray is started on this machine.
    """

    in_process: ClassVar[bool] = False

    def __init__(self, study: Study, address: str | None) -> None:
        self._study, self._address = study, address or os.environ.get("RAY_ADDRESS") or LOCAL
        self._progress = Progress({})
        self._has_connected = False  # rather than found the caller connected
        self._cluster: RayCluster | None = None

    def check(self) -> None:
        if self._address == LOCAL and not is_connected():
            check_fit(self._study, [Node.local()], "this machine")
        else:
            self._connect()

    def nodes(self) -> list[Node]:
        if self._address == LOCAL and not is_connected():
            return [Node.local()]
        return self._connect().nodes

    def slots(self) -> int:
        study = self._study
        workers = most_workers(self.nodes(), study.resources)
        if study.concurrent_trials:
            workers = min(workers, study.concurrent_trials * study.resources.workers)
        return max(workers, 1)

    def report_to(self, progress: Progress) -> None:
        self._progress = progress

    def mapper(self) -> AbstractContextManager[Mapper]:
        return local_mapper(None) if self._address == LOCAL else nullcontext(self._map)

    def on_workers(
        self, function: Callable[[Any], Any], items: Sequence[Any], resources: Resources, workers: int
    ) -> Iterator[Any]:
        self._connect().wait_for(resources, self._progress)
        import ray

        from orchestrator.ray.jobs import hide_gpus

        @ray.remote(num_cpus=resources.cpus_per_worker, num_gpus=resources.gpus_per_worker, max_restarts=2)
        class Worker:
            def call(self, item: Any) -> Any:
                hide_gpus()
                return function(item)

        actors = [Worker.options(max_task_retries=2).remote() for _ in range(workers)]  # type: ignore[attr-defined]
        try:
            yield from ray.util.ActorPool(actors).map_unordered(
                lambda actor, item: actor.call.remote(item), items
            )
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            raise RunError(
                "A worker keeps dying, perhaps for lack of memory. The same command goes on."
            ) from error
        finally:
            for actor in actors:
                ray.kill(actor)

    def execute(self, scheduler: StageScheduler) -> None:
        cluster = self._connect()
        from orchestrator.ray.tune import tune_all

        tune_all(scheduler, cluster)
        scheduler.progress.wait(None)

    def close(self) -> None:
        if self._has_connected:
            import ray

            ray.shutdown()
        elif self._cluster:
            self._cluster.withdraw()
        self._cluster, self._has_connected = None, False

    def _connect(self) -> "RayCluster":
        if self._cluster:
            return self._cluster
        check_gpu_sharing(self._study)
        if not is_connected():
            self._has_connected = True
            connect(self._address)
        from orchestrator.ray.autoscaler import RayCluster, SharedCluster

        is_ours, minutes = self._has_connected and self._address == LOCAL, self._study.cluster.wait_minutes
        self._cluster = RayCluster() if is_ours else SharedCluster(minutes)
        if is_ours or minutes == 0:
            check_fit(self._study, self._cluster.nodes, "the cluster")
        return self._cluster

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order, with a few items a core in flight. An autoscaler adds nodes for those that wait."""
        self._connect().wait_for(Resources(), self._progress)
        import ray

        def without_gpus(item: Any) -> Any:
            with environment({"CUDA_VISIBLE_DEVICES": ""}):  # the process goes on to serve other tasks
                return function(item)

        remote = ray.remote(without_gpus).options(name="prepare", scheduling_strategy="SPREAD")
        pending = collections.deque[Any]()
        try:
            for item in items:
                pending.append(remote.remote(item))
                if len(pending) >= 2 * ray.cluster_resources().get("CPU", 1) + 2:
                    yield ray.get(pending.popleft())
            yield from (ray.get(reference) for reference in pending)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error  # Ray's wrapper has a traceback in its message
