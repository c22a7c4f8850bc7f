import shutil
import signal

import pytest

import leadsum
from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.tracker import Tracker
from tests.integration.tracking.studies import TINY, serving_ui


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    storage = open_storage(tmp_path_factory.mktemp("empty"))
    with Tracker(storage, study_id="none", experiment="demo", uri=None):
        pass
    return storage.path("mlflow.db")


@pytest.fixture
def storage(tmp_path, empty_database, monkeypatch):
    """A study with an awkward path. Its database is a copy, which saves the migration."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my study 100% β"
    folder.mkdir()
    shutil.copy(empty_database, folder)
    yield open_storage(folder)
    assert not (tmp_path / "mlruns").exists()
    assert not (tmp_path / "mlflow.db").exists()


@pytest.fixture
def client(storage):
    from mlflow import MlflowClient

    uri = Destination(storage, None).open()
    return MlflowClient(uri, uri)


@pytest.fixture(scope="session")
def finished_folder(tmp_path_factory):
    """A tiny study that has run to its end. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("finished") / "tiny"
    leadsum.run(TINY, out=folder, in_process=True)
    return folder


@pytest.fixture(scope="session")
def ui_address(finished_folder, tmp_path_factory):
    """What `leadsum ui` prints for that study. It must end cleanly on Ctrl-C."""
    with serving_ui(finished_folder, tmp_path_factory.mktemp("ui") / "errors", signal.SIGINT) as printed:
        yield printed


@pytest.fixture
def copied(finished_folder, tmp_path):
    return shutil.copytree(finished_folder, tmp_path / "copy")
