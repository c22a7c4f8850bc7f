"""Tracking on a real MLflow server, backed by PostgreSQL, and studies on S3."""

import time

import pytest
from mlflow import MlflowClient

from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow import tracker as tracker_module
from orchestrator.tracking.mlflow.ui import serve_ui
from tests import services
from tests.integration.tracking.records import STUDY, steps, stored, tracking, trial
from tests.lead_model import save_lead


@pytest.fixture(scope="module")
def database():
    with services.postgres_server() as server:
        yield server


@pytest.fixture(scope="module")
def server(database):
    with services.mlflow_server(database.url) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with services.s3_server() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.slow)])
def test_no_metric_is_lost_to_an_outage(storage, server, caplog, seconds):
    client, experiment = MlflowClient(server.url), f"outage {seconds}"
    with tracking(storage, server.url, experiment=experiment) as tracker:
        tracker.sync(STUDY)
        tracker.sync(trial(2))
        services.wait_until(lambda: "trial" in stored(client, experiment))
        with server.down():
            tracker.sync(trial(5, status="FINISHED"))
            services.wait_until(lambda: "will keep trying" in caplog.text)
            time.sleep(seconds)
    run = stored(client, experiment)["trial"]
    assert tracker.complete
    assert (run.info.status, steps(client, run)) == ("FINISHED", [0, 1, 2, 3, 4])


def test_ui_prints_the_address_of_the_run_on_the_server(storage, server, capsys):
    with tracking(storage, server.url, "shown", experiment="shown") as tracker:
        tracker.sync(trial(1))
        tracker.sync(STUDY)
    info = stored(MlflowClient(server.url), "shown")["study"].info
    serve_ui(storage, server.url.replace("//", "//me:hunter2@") + "/", 0, "shown")
    page = f"/#/experiments/{info.experiment_id}/runs/{info.run_id}?workflowType=machine_learning"
    assert capsys.readouterr().out == f"{server.url}{page}\n"


def test_an_absent_server_delays_exit_only_so_long(storage, caplog, monkeypatch):
    monkeypatch.setattr(tracker_module, "_GRACE_SECONDS", 0.5)
    with (
        services.unanswered_port() as port,
        tracking(storage, f"http://me:hunter2@127.0.0.1:{port}") as tracker,
    ):
        tracker.sync(STUDY)
    assert not tracker.complete
    assert "The same command again will fill it in" in caplog.text
    assert "hunter2" not in caplog.text


def test_each_study_on_s3_keeps_its_artifacts_under_its_prefix(s3, server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for study_id in ("one", "two"):
        storage = open_storage(s3.new_location())
        storage.write("report.html", b"<p>")
        with tracking(storage, server.url, study_id) as tracker:
            tracker.sync(STUDY)
            tracker.log_artifact("study", storage.path("report.html"))
        storage.publish("")
        assert [name.rpartition("/")[2] for name in storage.list("mlartifacts")] == ["report.html"]


@pytest.mark.parametrize("on_s3", [False, True])
def test_a_model_is_registered_on_the_server(s3, server, tmp_path, monkeypatch, on_s3):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    storage, name = open_storage(s3.new_location() if on_s3 else tmp_path), f"registered {on_s3}"
    save_lead(storage.path("model"), sentences=3)
    for _ in range(2):
        with tracking(storage, server.url, experiment=name) as tracker:
            tracker.register_model("study", name, storage.path("model"))
        assert tracker.complete
    client = MlflowClient(server.url, server.url)
    (version,) = client.search_model_versions(f"name = '{name}'")
    assert version.source.startswith(storage.location) == on_s3


def test_a_study_on_s3_without_a_server_uploads_no_database(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    storage = open_storage(s3.new_location())
    with tracking(storage) as tracker:
        tracker.sync(STUDY)
    storage.publish("")
    assert tracker.complete
    assert storage.path("mlflow.db").exists()
    assert storage.list() == {}


def test_a_database_uri_keeps_artifacts_in_the_study(storage, database):
    with tracking(storage, database.url, experiment="direct") as tracker:
        tracker.log_artifact("study", __file__)
    assert len(storage.list("mlartifacts")) == 1
