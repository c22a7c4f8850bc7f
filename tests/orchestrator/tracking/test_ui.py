import signal
import socket
import sys

import pytest

from orchestrator.tracking.mlflow import serve_ui
from tests import services
from tests.orchestrator.tracking.records import STUDY, tracking
from trainables.errors import InputError, RunError


def test_the_ui_shows_the_study_and_ends_with_ctrl_c(storage, tmp_path):
    with tracking(storage, experiment="shown") as tracker:
        tracker.sync(STUDY)
    (port,) = services.free_ports(1)
    url = f"http://127.0.0.1:{port}"
    code = (
        "from orchestrator.storage import open_storage; from orchestrator.tracking.mlflow import serve_ui;"
        f"serve_ui(open_storage({storage.location!r}), None, {port})"
    )
    ui = services.Server(
        [sys.executable, "-c", code],
        url=url,
        probe=lambda: services.get(f"{url}/health"),
        folder=tmp_path,
        stop_signal=signal.SIGINT,
        cwd=services.CHECKOUT,
    )
    with ui.running():
        assert b"shown" in services.get(f"{url}/api/2.0/mlflow/experiments/get-by-name?experiment_name=shown")
    assert "Traceback" not in ui.log.read_text()
    socket.create_server(("127.0.0.1", port)).close()


def test_an_absent_server_gives_one_message(storage):
    with services.unanswered_port() as port, pytest.raises(RunError, match="Cannot read MLflow at http"):
        serve_ui(storage, f"http://127.0.0.1:{port}", 0, "one")


def test_a_taken_port_is_refused(storage):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match="needs a free port"),
    ):
        serve_ui(storage, None, taken.getsockname()[1])
