"""The MLflow UI for a study."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.storage import Storage
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.settings import configure_mlflow
from trainables.errors import InputError, RunError

HOST = "127.0.0.1"

log = logging.getLogger("leadsum")


def serve_ui(storage: Storage, uri: str | None, port: int) -> None:
    """Serve on loopback until Ctrl-C. A tracking server has its own UI, which is only pointed to."""
    destination = Destination(storage, uri)
    if destination.is_server:
        log.warning("This study is tracked on a server. Its UI is at %s", destination)
        return
    _check_free(port)
    configure_mlflow()
    command = [sys.executable, "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    command += ["--no-serve-artifacts", f"--default-artifact-root={destination.artifacts}"]
    command += ["--uvicorn-opts=--log-level warning --timeout-graceful-shutdown 3"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": destination.open(),  # an argument would show its password in `ps`
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    log.info("Starting the MLflow UI at http://%s:%d; Ctrl-C stops it.", HOST, port)
    with suppress(KeyboardInterrupt), _signals_interrupt(), _process_group(command, environment) as server:
        if status := server.wait():
            raise RunError(f"The MLflow UI stopped with status {status}.")


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"The UI needs a free port, but {port} is not one.") from None


@contextmanager
def _process_group(command: list[str], environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, so that the server is stopped too."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    can_handle = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers if can_handle}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
