import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from mlflow import MlflowClient

from orchestrator.tracking.mlflow.ui import serve_ui
from tests import services
from trainables.errors import InputError, RunError


def test_a_client_with_the_address_reads_the_study(ui_address, tmp_path):
    client = MlflowClient(ui_address.partition("/#")[0])
    run_id = ui_address.partition("/runs/")[2].partition("?")[0]
    assert client.get_run(run_id).info.run_name == "tiny"
    assert "<html" in Path(client.download_artifacts(run_id, "report.html", str(tmp_path))).read_text()


def test_no_route_answers_without_the_token(ui_address):
    parts = urlsplit(ui_address)
    token, run_id = parts.path.strip("/"), ui_address.partition("/runs/")[2].partition("?")[0]
    routes = ["", "health", f"get-artifact?path=report.html&run_uuid={run_id}", "static-files/favicon.ico"]
    for route in routes:
        answer = requests.get(f"http://{parts.netloc}/{token}/{route}")
        assert answer.status_code == 200
        assert not answer.cookies  # a browser would send one to every other port
    assistant = "ajax-api/3.0/mlflow/assistant/config"
    for route in [*routes, assistant, "graphql", "v1/traces"]:
        for prefix in ("", "/", f"{token[:-1]}/", f"{token}0/", f"é/{token}/"):
            for method in ("GET", "POST", "OPTIONS"):
                assert requests.request(method, f"http://{parts.netloc}/{prefix}{route}").status_code == 403
    assert requests.get(f"http://{parts.netloc}/{token}/{assistant}").status_code == 403


def test_the_ui_has_one_port_and_its_token_is_in_no_command_line(ui_address):
    parts = urlsplit(ui_address)
    listed = subprocess.check_output([services.program("ps"), "-eww", "-o", "pid=,ppid=,args="], text=True)
    assert parts.path.strip("/") not in listed
    rows = [line.split() for line in listed.splitlines()]
    (ui,) = (row[0] for row in rows if row[-2:] == ["--port", str(parts.port)])
    own = [row[0] for row in rows if ui in row[:2]]
    sockets = subprocess.check_output([services.program("ss"), "-Hlntp"], text=True).splitlines()
    assert [line.split()[3] for line in sockets if any(f"pid={pid}," in line for pid in own)] == [
        parts.netloc
    ]


def test_an_absent_server_gives_one_message(storage):
    with services.unanswered_port() as port, pytest.raises(RunError, match="Cannot read MLflow at http"):
        serve_ui(storage, f"http://127.0.0.1:{port}", 0, "one")


def test_a_taken_port_is_refused(storage):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match="needs a free port"),
    ):
        serve_ui(storage, None, taken.getsockname()[1])
