"""A Ray cluster as an executor: started, or joined, only when there is work for it."""

import collections
import logging
import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.data.processes import local_mapper
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.planning.hardware import Node, check_fit
from search_spaces.schema import Study
from trainables.corpus.preparing import Mapper
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from orchestrator.execution.ray.capacity import Capacity

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}

log = logging.getLogger("leadsum")


class RayExecutor:
    def __init__(self, study: Study, address: str | None) -> None:
        self._study, self._address = study, address or os.environ.get("RAY_ADDRESS") or "local"
        self._is_ours = False
        self._capacity: Capacity | None = None

    def check(self) -> None:
        import ray

        if self._address == "local" and not ray.is_initialized():
            check_fit(self._study, [Node.local()], "this machine")
        else:
            self._connect()

    def mapper(self) -> AbstractContextManager[Mapper]:
        return local_mapper(None) if self._address == "local" else nullcontext(self._map)

    def execute(self, scheduler: StageScheduler) -> None:
        capacity = self._connect()
        from orchestrator.execution.ray.tuning import tune_all

        tune_all(scheduler, capacity)

    def close(self) -> None:
        if self._is_ours:
            import ray

            ray.shutdown()
        self._capacity, self._is_ours = None, False

    def _connect(self) -> "Capacity":
        if self._capacity:
            return self._capacity
        for name, value in _SETTINGS.items():
            os.environ.setdefault(name, value)
        import ray

        from orchestrator.execution.ray.capacity import Capacity

        if not ray.is_initialized():
            self._is_ours = True
            on_termination = signal.getsignal(signal.SIGTERM)
            self._start()
            if callable(on_termination) and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_termination)  # Ray's own prints a native stack trace
        self._capacity = Capacity()
        check_fit(self._study, self._capacity.nodes, "the cluster")
        return self._capacity

    def _start(self) -> None:
        import ray

        if self._address.startswith(("ray://", "http://", "https://")):
            raise InputError(
                f"--address takes HOST:PORT or auto, on a node. For {self._address}, use ray job submit."
            )
        options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        if self._address == "local":
            _provide_token()
            # Data reaches workers through mapped files, so the object store can be small.
            options |= {
                "include_dashboard": False,
                "object_store_memory": 200 << 20,
                "_node_ip_address": "127.0.0.1",
            }
        # Even without `log_to_driver`, Ray reports a worker's death on standard output, among the results.
        ray._private.worker._worker_logs_enabled = log.isEnabledFor(logging.DEBUG)
        log.info("Starting Ray" if self._address == "local" else f"Joining Ray at {self._address}")
        try:
            ray.init(self._address, **options)
        except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
            raise InputError(f"Cannot reach Ray at {self._address}: {error}") from error
        except Exception as error:  # Ray gives a node 30 s to start, and then raises no narrower class
            raise RunError(f"Ray did not start: {error} The same command tries again.") from error

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order, with a bounded number of items in flight."""
        self._connect()
        import ray

        remote = ray.remote(lambda item: function(item)).options(name="prepare", scheduling_strategy="SPREAD")
        window, pending = 2 * int(ray.cluster_resources().get("CPU", 1)) + 2, collections.deque[Any]()
        try:
            for item in items:
                pending.append(remote.remote(item))
                if len(pending) >= window:
                    yield ray.get(pending.popleft())
            yield from (ray.get(reference) for reference in pending)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error  # Ray's wrapper has a traceback in its message


def _provide_token() -> None:
    """Ray would otherwise write one into the user's home, and say so on standard error."""
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not Path("~/.ray/auth_token").expanduser().exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
