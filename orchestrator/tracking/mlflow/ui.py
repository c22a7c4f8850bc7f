"""`leadsum ui`: MLflow's UI for one study, opened at the study's own run.

A study that was copied, damaged or run on another machine may lack its runs, so they are first written
again from its stages. The server itself is `guarded_server`, in a process of its own.
"""

import json
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orchestrator.stages.context import StudyContext
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.base import TRACKING_ARTIFACTS, TRACKING_DATABASE
from orchestrator.tracking.mlflow.destination import Destination, configure_mlflow
from orchestrator.tracking.mlflow.logger import DESCRIPTION_TAG, STUDY_KEY, MlflowLogger
from orchestrator.tracking.mlflow.tracker import KEY_TAG, STUDY_TAG, Tracker
from orchestrator.tracking.progress import Progress, StageState
from trainables.errors import InputError, RunError

_HOST = "127.0.0.1"
_EXPERIMENTS_PER_PAGE = 100  # the most that Databricks takes
_NO_TRACES = "workflowType=machine_learning"  # without it, the UI shows its pages for traces

log = logging.getLogger("leadsum")


@contextmanager
def writable(storage: Storage) -> Iterator[Storage]:
    """Where MLflow can open the study's database: the study's folder or, if that is read-only, a copy."""
    paths = (storage.path(""), storage.path(TRACKING_DATABASE))
    if not storage.is_local or all(os.access(path, os.W_OK) for path in paths if path.exists()):
        yield storage
        return
    log.warning(
        "%s is read-only, so MLflow shows a copy. What you change in it is not kept.", storage.location
    )
    with tempfile.TemporaryDirectory(prefix="leadsum-ui-") as scratch:
        for name in filter(storage.exists, [TRACKING_DATABASE, *storage.list(TRACKING_ARTIFACTS)]):
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(storage.path(name), Path(scratch, name))
        yield open_storage(scratch)


def holds_answer(home: Storage, study_id: str) -> bool:
    """Whether the database in `home` has the study's run with its results. A damaged one is started anew."""
    configure_mlflow()
    destination = Destination(home, None)
    with destination.reading():
        destination.replace_if_damaged()
        run = _find_study_run(destination, study_id)
    return run is not None and DESCRIPTION_TAG in run.data.tags


def replay(context: StudyContext, study_id: str, home: Storage, report: Path) -> None:
    """Write the runs and the models of a finished study, from its stages, into the database in `home`.

    `report` is a folder that `write_report` has filled.
    """
    log.info("Writing the study's runs to MLflow, from its stages.")
    experiment = context.study.tracking.experiment or context.study.name
    with Tracker(home, study_id=study_id, experiment=experiment, uri=None) as tracker:
        logger = MlflowLogger(tracker, context)
        progress = Progress({name: StageState(name=name) for name in context.done}, listeners=[logger])
        for name, done in context.done.items():
            progress.finished(name, done)
        logger.close("FINISHED", context.done["report"].result, report)


def serve_ui(storage: Storage, uri: str | None, port: int, study_id: str = "") -> None:
    """Print the address of the study's run, and serve it on loopback until Ctrl-C.

    The address holds a token, without which nothing is served. A tracking server has its own UI, which is
    only pointed to.

    Args:
        storage: The study's folder.
        uri: The tracking server or database. None is the database in the study's folder.
        port: The port to serve on.
        study_id: The study whose run the address leads to.
    """
    destination = Destination(storage, uri)
    if destination.is_server:
        print(_address(destination, study_id), flush=True)
        return
    token = secrets.token_hex(24)
    with suppress(KeyboardInterrupt), _listen(port) as listener, _signals_interrupt():
        port = listener.getsockname()[1]
        address = _address(destination, study_id, f"http://{_HOST}:{port}/{token}")
        settings = {"database": destination.open(), "artifacts": destination.artifacts, "token": token}
        log.info("Starting the MLflow UI. Its address follows when it is ready, and Ctrl-C stops it.")
        with _server(listener, settings) as server:
            if _answers(port, f"/{token}/health"):
                print(address, flush=True)
            if status := server.wait():
                raise RunError(f"The MLflow UI stopped with status {status}.")


def _address(destination: Destination, study_id: str, base: str | None = None) -> str:
    """The page of the study's run, or else the list of experiments, at `base` or on the tracking server."""
    configure_mlflow()
    with destination.reading():
        if (run := _find_study_run(destination, study_id)) is None:
            log.warning("MLflow at %s has no run of this study. `leadsum run` writes it.", destination)
        page = f"experiments/{run.info.experiment_id}/runs/{run.info.run_id}" if run else "experiments"
        if destination.is_databricks:
            return f"{destination.workspace().config.host.rstrip('/')}/ml/{page}"
    parts = urlsplit(base or str(destination.uri))
    without_login = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="")
    return f"{without_login.geturl().rstrip('/')}/#/{page}?{_NO_TRACES}"


def _find_study_run(destination: Destination, study_id: str) -> Any:
    """The study's own run, in whichever experiment holds it, or None."""
    client, token = destination.client(), None
    query = f"tags.`{STUDY_TAG}` = '{study_id}' AND tags.`{KEY_TAG}` = '{STUDY_KEY}'"
    while True:
        page = client.search_experiments(max_results=_EXPERIMENTS_PER_PAGE, page_token=token)
        if page and (runs := client.search_runs([each.experiment_id for each in page], query, max_results=1)):
            return runs[0]
        if not (token := page.token):
            return None


def _answers(port: int, path: str) -> bool:
    """Waits, since the socket listens before the server has started."""
    with suppress(OSError), closing(HTTPConnection(_HOST, port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def _listen(port: int) -> socket.socket:
    """The port is ours from here on, so that the token cannot reach another program."""
    try:
        return socket.create_server((_HOST, port))
    except (OSError, OverflowError):
        raise InputError(f"The UI needs a free port, but {port} is not one.") from None


@contextmanager
def _server(listener: socket.socket, settings: Mapping[str, object]) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.guarded_server"],
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        start_new_session=True,
    )
    try:
        assert process.stdin
        with process.stdin, listener:
            process.stdin.write(json.dumps({**settings, "socket": listener.fileno()}).encode())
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
