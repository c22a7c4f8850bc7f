"""The `databricks` tracking URI, against a mock."""

import os

import pytest
from mlflow import MlflowClient

from orchestrator.tracking.mlflow.ui import serve_ui
from tests import services
from tests.integration.tracking.databricks_mock import TOKEN, USER, workspace
from tests.integration.tracking.records import STUDY, stored, tracking
from tests.lead_model import save_lead

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    with services.mlflow_server() as server, workspace(server.url, tmp_path_factory.mktemp("dbfs")) as mock:
        yield mock


@pytest.fixture(params=["databricks", "databricks://team"])
def uri(request, mock, tmp_path, monkeypatch):
    """The mock is the only workspace that is known, and a token the only way to sign in."""
    for name in [name for name in os.environ if name.startswith(("DATABRICKS_", "MLFLOW_REGISTRY"))]:
        monkeypatch.delenv(name)
    profile = request.param.partition("://")[2] or "DEFAULT"
    (tmp_path / "profiles").write_text(f"[{profile}]\nhost = {mock.url}\ntoken = {TOKEN}\n")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "profiles"))
    monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")
    monkeypatch.setenv("MLFLOW_USE_DATABRICKS_SDK_MODEL_ARTIFACTS_REPO_FOR_UC", "true")  # not a cloud's store
    return request.param


def test_a_study_is_tracked_in_the_users_folder_and_registered_in_unity_catalog(storage, mock, uri, capsys):
    name, folder = uri.replace("://", "_"), storage.path("models/lead")
    save_lead(folder, sentences=3)
    for _ in range(2):
        with tracking(storage, uri, name, experiment=name) as tracker:
            tracker.sync(STUDY)
            scores = {"study": {"test/mean": 30}}
            tracker.register_model("study", f"main.news.{name}", folder, scores=scores)
        assert tracker.complete
    assert len(mock.models[f"main.news.{name}"]) == 1
    assert mock.files[f"/Models/main/news/{name}/1/artifacts/model/model.json"] == storage.read(
        "models/lead/model.json"
    )

    info = stored(MlflowClient(mock.mlflow_url), f"/Users/{USER}/{name}")["study"].info
    serve_ui(storage, uri, 0, name)
    assert capsys.readouterr().out == f"{mock.url}/ml/experiments/{info.experiment_id}/runs/{info.run_id}\n"


def test_a_model_without_a_catalog_is_logged_and_the_setting_is_named(storage, mock, uri, caplog):
    save_lead(storage.path("models/lead"), sentences=3)
    with tracking(storage, uri, experiment="/Shared/news") as tracker:
        tracker.register_model("study", "news", storage.path("models/lead"))
    assert "tracking.registered_model=CATALOG.SCHEMA.NAME" in caplog.text
    assert "keep trying" not in caplog.text
    client = MlflowClient(mock.mlflow_url)
    (logged,) = client.search_logged_models([client.get_experiment_by_name("/Shared/news").experiment_id])
    assert logged.status == "READY"
