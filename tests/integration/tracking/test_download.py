import mlflow
import pytest

from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.registry import download_model
from tests import services
from tests.integration.tracking.records import tracking
from tests.lead_model import save_lead
from trainables.errors import InputError, RunError
from trainables.inference.loading import load_summarizer


@pytest.fixture
def registry(storage, client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Destination(storage, None).open())
    return client


def test_each_form_of_uri_finds_its_model(storage, registry):
    with tracking(storage) as tracker:
        for sentences in (1, 2):
            save_lead(storage.path(f"models/{sentences}"), sentences=sentences)
            tracker.register_model("study", "café.v2", storage.path(f"models/{sentences}"))

    def length(uri):
        return load_summarizer(download_model(uri)).length.sentences

    assert [length(f"models:/café.v2/{version}") for version in (1, 2, "latest")] == [1, 2, 2]
    for version in (1, 2):
        registry.set_registered_model_alias("café.v2", "champion", version)
        assert length("models:/café.v2@champion") == version
    logged = registry.search_logged_models([registry.get_experiment_by_name("demo").experiment_id])
    assert sorted(length(f"models:/{model.model_id}") for model in logged) == [1, 2]
    assert len(list(download_model("models:/café.v2/1").parent.iterdir())) == 2
    for uri in ("models:/other/1", "models:/café.v2/3", "models:/café.v2@other", "models:/m-123"):
        with pytest.raises(InputError, match=f"Cannot load {uri} from MLflow at sqlite"):
            download_model(uri)


def test_another_kind_of_model_is_refused(registry, tmp_path):
    (tmp_path / "other").mkdir()
    mlflow.models.Model(flavors={"sklearn": {}}).save(tmp_path / "other/MLmodel")
    registry.create_registered_model("other")
    registry.create_model_version("other", (tmp_path / "other").as_uri())
    with pytest.raises(InputError, match="not one of leadsum's models"):
        download_model("models:/other/1")


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("models:/", "is named as"),
        ("models:/a/1/b", "is named as"),
        ("models:/demo", "Try models:/demo/latest"),
        ("models:/demo/1", "no MLflow database at"),
    ],
)
def test_a_wrong_uri_is_explained_and_no_database_is_made(storage, uri, message, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(InputError, match=message):
        download_model(uri)


def test_an_absent_server_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with services.unanswered_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port}")
        with pytest.raises(RunError, match=f"127.0.0.1:{port}") as raised:
            download_model("models:/demo/1")
    assert "hunter2" not in str(raised.value)
