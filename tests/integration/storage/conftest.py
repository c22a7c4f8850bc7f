import pytest

from orchestrator.storage import open_storage
from tests import services


@pytest.fixture(scope="session")
def s3_server():
    with services.s3_server() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch, tmp_path):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "first node"))
    return s3_server


@pytest.fixture
def remote(s3):
    return open_storage(f"{s3.new_location()}/my study")


@pytest.fixture(params=["local", "s3"])
def storage(request, tmp_path):
    return (
        open_storage(tmp_path / "my study") if request.param == "local" else request.getfixturevalue("remote")
    )
