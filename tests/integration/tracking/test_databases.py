"""Databases that another version of MLflow wrote."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config, _get_schema_version
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import NullPool, create_engine

from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.destination import Destination, configure_mlflow
from orchestrator.tracking.mlflow.registry import download_model
from orchestrator.tracking.mlflow.ui import serve_ui
from tests import services
from tests.integration.tracking.records import STUDY, stored, tracking
from tests.lead_model import save_lead
from trainables.errors import InputError
from trainables.inference.loading import load_summarizer

OLDER = "b7e2c1a4d9f3"  # it lacks tables, which is what makes a client migrate it


def downgrade(uri, revision=OLDER):
    """By MLflow's own migrations."""
    config = _get_alembic_config(uri)
    with create_engine(uri, poolclass=NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.downgrade(config, revision)
    return uri


def revision(uri):
    return _get_schema_version(create_engine(uri, poolclass=NullPool))


def assert_refused_everywhere(storage, uri, monkeypatch):
    before = revision(uri)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    for use in (
        tracking(storage, uri).__enter__,
        Destination(storage, uri).client,
        lambda: serve_ui(storage, uri, 0),
        lambda: download_model("models:/demo/1"),
    ):
        with pytest.raises(InputError, match=f"leaves the database at .* its schema .{before}") as raised:
            use()
        assert services.PASSWORD not in str(raised.value)
    assert revision(uri) == before


@pytest.fixture
def team(empty_database, tmp_path):
    (tmp_path / "team").mkdir()
    return shutil.copyfile(empty_database, tmp_path / "team/mlflow.db")


def test_a_teams_older_database_is_left_as_it_is(storage, team, monkeypatch):
    uri = downgrade(f"sqlite:///{team}")
    before = team.read_bytes()
    assert_refused_everywhere(storage, uri, monkeypatch)
    storage.path("mlflow.db").unlink()
    storage.path("mlflow.db").symlink_to(team)
    with pytest.raises(InputError, match="leaves the database"):
        Destination(storage, None).client()
    assert team.read_bytes() == before


def test_a_newer_database_is_explained(storage, team, monkeypatch):
    with closing(sqlite3.connect(team)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    assert_refused_everywhere(storage, f"sqlite:///{team}", monkeypatch)


@pytest.mark.slow
def test_postgres_is_set_up_when_empty_and_left_when_older(storage, monkeypatch):
    with services.postgres_server() as server:
        with tracking(storage, server.url) as tracker:
            tracker.sync(STUDY)
        assert tracker.complete
        assert_refused_everywhere(storage, downgrade(server.url), monkeypatch)


def test_mlflows_warning_of_a_migration_is_passed_on(team, caplog):
    configure_mlflow()
    SqlAlchemyStore(downgrade(f"sqlite:///{team}"), str(team.parent))
    assert "MLflow: Migrating the existing MLflow database" in caplog.text


@pytest.mark.parametrize("older", [OLDER, "-1"])
def test_a_studys_own_older_database_opens_whole(storage, tmp_path, monkeypatch, older):
    save_lead(storage.path("models/lead"), sentences=2)
    storage.write("study.json", b"{}")
    with tracking(storage) as tracker:
        tracker.register_model("study", "demo", storage.path("models/lead"))
    first = shutil.copytree(storage.path(""), tmp_path / "first")
    downgrade(f"sqlite:///{first}/mlflow.db", older)
    second, third = (shutil.copytree(first, tmp_path / name) for name in ("second", "third"))

    assert "study" in stored(Destination(open_storage(first), None).client())
    assert "study" in stored(Destination(open_storage(second), f"sqlite:///{second}/mlflow.db").client())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{third}/mlflow.db")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert load_summarizer(download_model("models:/demo/1")).length.sentences == 2
