import math
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.tracker import Run
from orchestrator.wording import redact
from tests.integration.tracking.records import STUDY, steps, stored, tracking, trial
from tests.services import wait_until
from trainables.errors import InputError


def sync(storage, *runs):
    with tracking(storage) as tracker:
        for run in runs:
            tracker.sync(run)
    assert tracker.complete


def test_runs_nest_in_whatever_order_they_come(storage, client):
    stage = Run(key="stage", name="search", parent="study", status="FAILED")
    done = trial(
        2, parent="stage", params={"β": 0.5}, tags={"a": "b"}, status="FINISHED", started=10, ended=12
    )
    sync(storage, done, stage, STUDY)
    runs = stored(client)
    assert {key: (run.info.run_name, run.info.status) for key, run in runs.items()} == {
        "study": ("demo", "KILLED"),
        "stage": ("search", "FAILED"),
        "trial": ("trial 0", "FINISHED"),
    }
    for child, parent in [("trial", "stage"), ("stage", "study")]:
        assert runs[child].data.tags["mlflow.parentRunId"] == runs[parent].info.run_id
    info, data = runs["trial"].info, runs["trial"].data
    assert (info.start_time, info.end_time, data.params, data.tags["a"]) == (
        10_000,
        12_000,
        {"β": "0.5"},
        "b",
    )


def test_a_resumed_study_duplicates_nothing(storage, client):
    odd = [("nan", 0, math.nan), ("inf", 0, math.inf), ("zero", 0, -0.0)]
    sync(storage, STUDY, trial(0, metrics=[*trial(2).metrics, *odd]))
    with tracking(storage) as tracker:
        tracker.sync(trial(3))
        wait_until(lambda: stored(client)["trial"].info.status == "RUNNING")
        tracker.sync(trial(0, metrics=[*trial(1200).metrics, *odd], status="FINISHED"))
    run = stored(client)["trial"]
    assert (run.info.status, steps(client, run)) == ("FINISHED", list(range(1200)))
    assert [len(client.get_metric_history(run.info.run_id, name)) for name, _, _ in odd] == [1, 1, 1]


def test_unchanged_runs_write_nothing(storage):
    runs = replace(STUDY, status="FINISHED"), trial(3, status="FINISHED")
    sync(storage, *runs)
    before = storage.read("mlflow.db")
    sync(storage, *runs)
    assert storage.read("mlflow.db") == before


def test_changed_values_are_shown(storage, client):
    for value in (2, 3, 1, 2):
        sync(storage, replace(STUDY, params={"trials": value}, metrics=[("best", 0, value)], ended=5))
        data = stored(client)["study"].data
        assert data.params == {"trials": "2"}
        assert (data.tags.get("changed.trials", "2"), data.metrics) == (str(value), {"best": value})


def test_a_run_with_another_outcome_is_superseded(storage, client):
    def finish(stages, **params):
        children = [Run(key=key, name=key, parent="study", status="FINISHED") for key in stages]
        study = replace(STUDY, params=params, params_are_outcome=True, children=stages, status="FINISHED")
        sync(storage, *children, study)
        return stored(client)

    first = finish(["search", "old"], beta=1)["study"].info.run_id
    assert finish(["search", "old"], beta=1, cutoff=2)["study"].info.run_id == first
    for _ in range(2):
        runs = finish(["search", "new"], beta=3)
        assert (len(runs), runs["study"].data.params) == (5, {"beta": "3"})
        names = {run.info.run_id: run.info.run_name for run in runs.values()}
        assert {
            names[r.info.run_id]: names.get(r.data.tags.get("mlflow.parentRunId")) for r in runs.values()
        } == {
            "demo": None,
            "search": "demo",
            "new": "demo",
            "superseded: demo": "demo",
            "old": "superseded: demo",
        }
    assert client.get_run(first).data.params == {"beta": "1", "cutoff": "2"}


def test_a_run_that_began_later_than_its_record_says_keeps_its_duration(storage, client):
    sync(storage, replace(STUDY, started=100))
    sync(storage, replace(STUDY, started=10, ended=15, status="FINISHED"))
    info = stored(client)["study"].info
    assert (info.start_time, info.end_time) == (100_000, 105_000)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda whole: whole[: len(whole) // 2], id="truncated"),
        pytest.param(lambda whole: b"", id="emptied", marks=pytest.mark.slow),
        pytest.param(lambda whole: b"not a database" * 100, id="replaced", marks=pytest.mark.slow),
        pytest.param(lambda whole: whole[:-4096] + b"x" * 4096, id="overwritten", marks=pytest.mark.slow),
    ],
)
def test_a_damaged_database_is_set_aside_and_written_again(storage, client, damage, caplog):
    sync(storage, STUDY)
    damaged = damage(storage.read("mlflow.db"))
    storage.path("mlflow.db").write_bytes(damaged)
    sync(storage, STUDY, trial(2))
    assert stored(client).keys() == {"study", "trial"}
    assert storage.read("mlflow.db.damaged-1") == damaged
    assert "mlflow.db was damaged" in caplog.text


def test_another_study_is_left_alone(storage, client):
    with tracking(storage, study_id="two") as other:
        other.sync(STUDY)
        wait_until(lambda: stored(client))
        sync(storage)
        assert stored(client)["study"].info.status == "RUNNING"


def test_a_write_whose_answer_was_lost_is_not_repeated(storage, client, monkeypatch):
    def lose_first_answer(method):
        real = getattr(type(client), method)

        def lossy(*arguments, **keywords):
            real(*arguments, **keywords)
            monkeypatch.setattr(type(client), method, real)
            raise ConnectionError

        monkeypatch.setattr(type(client), method, lossy)

    monkeypatch.setattr("orchestrator.tracking.mlflow.tracker._RETRY_SECONDS", 0)
    lose_first_answer("create_run")
    lose_first_answer("log_batch")
    sync(storage, trial(3))
    assert steps(client, stored(client)["trial"]) == [0, 1, 2]


def test_a_refused_write_holds_up_no_other(storage, client, caplog):
    with tracking(storage) as tracker:
        tracker.log_artifact("study", "absent.html")
        tracker.sync(trial(1, params={"a[0]": "x" * 9000}))
    assert not tracker.complete
    assert "absent.html" in caplog.text
    assert list(stored(client)["trial"].data.params) == ["a_0_"]


def test_a_copied_study_keeps_its_artifacts_to_itself(storage, tmp_path):
    sync(storage, STUDY)
    copy = open_storage(shutil.copytree(storage.location, tmp_path / "copy #2?"))
    copy.write("report.html", b"<p>")
    with tracking(copy) as tracker:
        tracker.log_artifact("study", copy.path("report.html"))
    assert [name.rpartition("/")[2] for name in copy.list("mlartifacts")] == ["report.html"]
    assert not storage.list("mlartifacts")


def test_no_password_is_stored(storage, client):
    uri = "postgresql://me:hunter2@db/mlflow"
    sync(storage, replace(STUDY, params={"tracking": {"uri": uri}}, tags={"command": f"--set uri={uri}"}))
    assert stored(client)["study"].data.tags["command"] == "--set uri=postgresql://***@db/mlflow"
    assert b"hunter2" not in storage.read("mlflow.db")


@pytest.mark.parametrize(
    "text",
    ["http://me:a/@hunter2@host", "https://hunter2@host", "mysql://db?password=hunter2", "key-hunter2"],
)
def test_secrets_are_redacted(text, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key-hunter2")
    assert "hunter2" not in redact(text)


def test_a_folder_is_not_a_tracking_uri(storage):
    with pytest.raises(InputError, match="must name a server"):
        tracking(storage, uri="./mlruns")


def test_a_kill_during_the_first_migration_does_no_harm_and_mlflow_is_silent(tmp_path):
    code = f"""
import os, sys
from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.tracker import Run
from orchestrator.tracking.mlflow.tracker import Tracker
assert not {{"mlflow", "databricks.sdk", "boto3"}} & sys.modules.keys()
if "die" in sys.argv:
    import alembic.command
    alembic.command.upgrade = lambda *_: os._exit(9)
storage = open_storage({str(tmp_path / "study")!r})
with Tracker(storage, study_id="one", experiment="demo", uri=None) as tracker:
    tracker.sync(Run(key="study", name="demo"))
assert tracker.complete
"""
    assert subprocess.run([sys.executable, "-c", code, "die"]).returncode == 9
    second = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (second.returncode, second.stdout, second.stderr) == (0, "", "")
