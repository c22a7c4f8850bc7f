"""What MLflow holds after a whole study."""

import json
import sys

import pytest
import requests

from tests import services
from tests.integration.faults.resumption import tracked
from tests.integration.faults.studies import small_study
from trainables.corpus.sample import sample_documents
from trainables.inference.loading import load_summarizer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished():
    with small_study() as study:
        study.run("--in-process").finish()
        yield study


def test_the_runs_nest_and_the_parent_has_the_choices(finished):
    client, runs = tracked(finished)
    named, results = {run.info.run_name: run for run in runs}, finished.storage.read_json("results.json")
    parent, stage, trial = (named[name] for name in ("small", "search/base", "#0 base (search)"))
    assert trial.data.tags["mlflow.parentRunId"] == stage.info.run_id
    assert stage.data.tags["mlflow.parentRunId"] == parent.info.run_id
    for name in ("late_threshold", "threshold", "removal", "cutoff", "routing"):
        assert parent.data.params[name] == str(results["chosen"][name])
    assert trial.data.tags.keys() >= {"data.fingerprint.train", "code.digest", "code.version"}
    assert {file.path for file in client.list_artifacts(parent.info.run_id)} >= {
        "report.html",
        "results.json",
    }


def test_the_served_lead_classify_sum_picks_what_summarize_picks(finished):
    is_recommended = finished.storage.read_json("results.json")["recommended"] == "lead_classify_sum"
    name, (port,) = "small" if is_recommended else "small-lead_classify_sum", services.free_ports(1)
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", f"models:/{name}/1"]
    command += ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    env = finished.env | {"MLFLOW_TRACKING_URI": f"sqlite:///{finished.out}/mlflow.db"}
    server = finished.launch(*command, env=env, cwd=finished.folder)
    server.wait_for(lambda: services.answers(f"http://127.0.0.1:{port}/ping"))

    texts = [" ".join(document.sentences) for document in sample_documents(1, 0, 0, 30)]
    answer = requests.post(
        f"http://127.0.0.1:{port}/invocations", json={"inputs": {"text": texts}}, timeout=600
    )
    model = load_summarizer(finished.storage.path("models/lead_classify_sum"))
    expected = [
        {"summary": s.sentences, "indices": s.indices, "route": s.route} for s in map(model.summarize, texts)
    ]
    assert json.loads(answer.text) == {"predictions": expected}
    assert "late" in {row["route"] for row in expected}
