"""Starting Ray on this machine, on loopback alone and behind a token, or joining a cluster."""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orchestrator.study.hardware import gpu_faults
from trainables.errors import InputError, RunError

LOCAL = "local"  # the address of a cluster that leadsum starts
_DEFAULTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}

log = logging.getLogger("leadsum")


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for a while. Ray takes many of its settings only from the environment."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def is_connected() -> bool:
    """Without importing Ray, which reads some of the settings below as it is imported."""
    ray = sys.modules.get("ray")
    return ray is not None and ray.is_initialized()


def connect(address: str) -> None:
    """Start Ray if `address` is LOCAL, or else join the cluster at HOST:PORT or "auto"."""
    if address.startswith(("ray://", "http://", "https://")):
        raise InputError(f"--address takes HOST:PORT or auto, on a node. For {address}, use ray job submit.")
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    settings: dict[str, str] = {}
    options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    if not log.isEnabledFor(logging.DEBUG):
        # Even without `log_to_driver`, Ray reports a worker's death on standard output, among the results.
        settings |= {"RAY_DEDUP_LOGS": "1", "RAY_DEDUP_LOGS_SKIP_REGEX": "^"}
    if address == LOCAL:
        # Without a token, Ray would write one into the user's home, and say so on standard error.
        if "RAY_AUTH_TOKEN_PATH" not in os.environ and not Path("~/.ray/auth_token").expanduser().exists():
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on 127.0.0.1
        # At Ray's niceness of 15, a worker gets a thirtieth of what other programs get of a busy core.
        settings["RAY_worker_niceness"] = os.environ.get("RAY_worker_niceness", "0")  # noqa: SIM112
        if constants := sys.modules.get("ray._private.ray_constants"):  # the caller has imported Ray
            vars(constants)["ENABLE_RAY_CLUSTER"] = False  # which read the variable, and has no option for it
        if any(faults := gpu_faults()):  # Ray would count those too
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = visible.split(",") if visible else map(str, range(len(faults)))
            working = [name for name, fault in zip(names, faults, strict=False) if not fault]
            settings["CUDA_VISIBLE_DEVICES"] = ",".join(working)
        options["num_gpus"] = faults.count(None)
        # Data reaches workers through mapped files, so the object store can be small.
        options |= {"include_dashboard": False, "object_store_memory": 200 << 20}
    log.info("Starting Ray" if address == LOCAL else f"Joining Ray at {address}")
    on_termination = signal.getsignal(signal.SIGTERM)
    with environment(settings):
        _init(address, options)
    if callable(on_termination) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_termination)  # Ray's own prints a native stack trace


def _init(address: str, options: dict[str, Any]) -> None:
    import ray

    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot reach Ray at {address}: {error}") from error
    except Exception as error:  # Ray raises no narrower class, for a mismatch or a node that is slow to start
        _, mismatch, versions = str(error).partition("Version mismatch: ")
        if mismatch:
            raise InputError(
                f"Ray and Python must have the cluster's versions. {' '.join(versions.split())}. "
                "Run leadsum from the environment or the image that the nodes use."
            ) from error
        raise RunError(f"Ray did not start: {error} The same command tries again.") from error
