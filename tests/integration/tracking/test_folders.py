"""`ui`, `report` and `run` on a folder that is damaged or read-only."""

import json
import re
import shutil
import subprocess

import pytest

import leadsum
from tests import CHECKOUT, services
from tests.integration.tracking.studies import TINY, command, results_of, serving_ui


@pytest.fixture
def read_only(copied):
    subprocess.run(["chmod", "-R", "a-w", copied], check=True)
    yield copied
    subprocess.run(["chmod", "-R", "u+w", copied], check=True)


def beta_at(address):
    base, run_id = re.fullmatch(
        r"(.*)/#/experiments/\d+/runs/(\w+)\?workflowType=machine_learning", address
    ).groups()
    assert services.get(f"{base}/get-artifact?path=report.html&run_uuid={run_id}")
    run = json.loads(services.get(f"{base}/api/2.0/mlflow/runs/get?run_id={run_id}"))["run"]
    return next(float(param["value"]) for param in run["data"]["params"] if param["key"] == "beta")


def test_report_says_that_a_folder_is_read_only(read_only):
    ended = subprocess.run(command("report", read_only), capture_output=True, text=True, cwd=CHECKOUT)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
    assert "read-only" in ended.stderr


@pytest.mark.slow
def test_ui_shows_a_read_only_folder(read_only, tmp_path):
    with serving_ui(read_only, tmp_path / "errors") as address:
        assert beta_at(address) == results_of(read_only)["chosen"]["beta"]
    assert "is read-only" in (tmp_path / "errors").read_text()


@pytest.mark.slow
def test_ui_builds_a_damaged_database_again(copied, tmp_path):
    (copied / "mlflow.db").write_bytes((copied / "mlflow.db").read_bytes()[:100_000])
    with serving_ui(copied, tmp_path / "errors") as address:
        assert beta_at(address) == results_of(copied)["chosen"]["beta"]
    assert "set aside as mlflow.db.damaged-1" in (tmp_path / "errors").read_text()


@pytest.mark.parametrize("kept", [0, 50])
@pytest.mark.parametrize(
    "call",
    [leadsum.status, leadsum.report, leadsum.ui, lambda out: leadsum.run(TINY, out=out, in_process=True)],
)
def test_a_truncated_description_is_named(finished_folder, tmp_path, call, kept):
    (tmp_path / "study.json").write_bytes((finished_folder / "study.json").read_bytes()[:kept])
    with pytest.raises(leadsum.InputError, match=r"study\.json is damaged"):
        call(tmp_path)


@pytest.mark.slow
def test_the_advice_for_a_damaged_description_trains_nothing(finished_folder, tmp_path):
    leadsum.run(TINY, out=tmp_path / "new", until="prepare", in_process=True)
    shutil.copytree(finished_folder / "stages", tmp_path / "new/stages", dirs_exist_ok=True)
    stages = leadsum.run(TINY, out=tmp_path / "new", in_process=True)["stages"]
    assert all(stage["cached"] for stage in stages.values())
