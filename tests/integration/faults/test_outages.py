"""A study on S3, and servers that go away for a minute."""

import json
import time

import pytest

from tests import services
from tests.integration.faults.resumption import Snapshot, check_finished, check_optuna, tracked
from tests.integration.faults.studies import STEPS

OUTAGE_SECONDS = 60


@pytest.fixture
def s3(study, monkeypatch):
    with services.s3_server() as server:
        study.use_s3(server, monkeypatch)
        yield server


@pytest.mark.slow
def test_another_machine_resumes_and_reads_a_study_on_s3(study, s3):
    study.hold("search/base", 3, trial=1)
    driver = study.run("--in-process")
    study.held(driver)
    driver.kill_all()
    study.release()
    snapshot = Snapshot(study)
    study.env["XDG_CACHE_HOME"], own = str(study.folder / "first"), study.env["XDG_CACHE_HOME"]
    study.run("--in-process").finish()
    assert study.numbers("search/base", 1) == [0, 1, 2, 3, 2, 3, 4, 5]
    snapshot.check()

    study.env["XDG_CACHE_HOME"] = own
    study.storage.delete("report.html")
    study.leadsum("report", study.out).finish()
    assert b"<html" in study.storage.read("report.html")
    assert json.loads(study.leadsum("status", study.out, "--json").finish().stdout)["state"] == "finished"
    (article := study.folder / "article.txt").write_text("The river rose.")
    assert study.leadsum("summarize", study.out, article).finish().stdout.strip() == "The river rose."
    with study.ui():  # it rebuilds the runs from the ledgers
        check_finished(study)


@pytest.mark.slow
def test_ray_train_restarts_on_s3_and_tune_s_results_get_there(study, s3):
    study.describe(systems={"base": {"model": "banditsum"}}, assembly=None, resources={"workers": 2})
    study.plant("nccl")
    driver = study.run("--until", "assemble").finish()
    assert "runs again in a fresh process, after: DistBackendError: NCCL error" in driver.stderr
    assert len({event["pid"] for event in study.steps()}) == 4
    assert study.numbers("search/base", 0) == [0, 1, 2, 2, 3, 4, 5]
    assert not [name for name in study.storage.list("stages") if "/checkpoints/" in name]
    assert [name for name in study.storage.list("tune") if name.endswith("/result.json")]
    check_optuna(study, ["search/base"])


@pytest.mark.slow
def test_no_metric_is_lost_while_mlflow_or_s3_is_down(study, s3):
    with services.mlflow_server(environment=s3.environment) as mlflow:
        study.hold("search/base", 3, trial=0)
        driver = study.run("--set", f"tracking.uri={mlflow.url}")
        study.held(driver)
        driver.wait_for(lambda: len(tracked(study, mlflow.url)[1]) == 4)
        with mlflow.down():
            study.hold("search/late", 3)
            time.sleep(OUTAGE_SECONDS)
            study.held(driver)  # training has gone on
        with s3.down():
            study.release()
            time.sleep(OUTAGE_SECONDS)
        driver.finish()
        assert "Cannot write to MLflow" in driver.stderr
        assert "S3 is not answering" in driver.stderr
        assert study.numbers("search/late", 0) == [*range(STEPS)]
        check_finished(study, mlflow.url)
