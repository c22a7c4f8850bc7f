"""The MLflow UI for a study."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.storage import Storage
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.errors import reading
from orchestrator.tracking.mlflow.settings import configure_mlflow
from trainables.errors import InputError, RunError

HOST = "127.0.0.1"

log = logging.getLogger("leadsum")


def serve_ui(storage: Storage, uri: str | None, port: int, study_id: str = "") -> None:
    """Print the address of the study's run, and serve it on loopback until Ctrl-C.

    A tracking server has its own UI, which is only pointed to.
    """
    destination = Destination(storage, uri)
    if destination.is_server:
        print(_address(destination, study_id, port), flush=True)
        return
    _check_free(port)
    address = _address(destination, study_id, port)
    command = [sys.executable, "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    command += ["--no-serve-artifacts", f"--default-artifact-root={destination.artifacts}"]
    command += ["--uvicorn-opts=--log-level warning --timeout-graceful-shutdown 3"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": destination.open(),  # an argument would show its password in `ps`
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    log.info("Starting the MLflow UI. Its address follows when it is ready, and Ctrl-C stops it.")
    with suppress(KeyboardInterrupt), _signals_interrupt(), _process_group(command, environment) as server:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            print(address, flush=True)
        if status := server.wait():
            raise RunError(f"The MLflow UI stopped with status {status}.")


def _address(destination: Destination, study_id: str, port: int) -> str:
    configure_mlflow()
    from orchestrator.tracking.mlflow.address import find_study_run, run_address, server_address

    with reading(destination):
        if (run := find_study_run(destination, study_id)) is None:
            log.warning("MLflow at %s has no run of this study. `leadsum run` writes it.", destination)
        if destination.is_server:
            return server_address(destination, run)
        return run_address(f"http://{HOST}:{port}", run)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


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
