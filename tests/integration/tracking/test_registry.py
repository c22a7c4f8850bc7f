import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import mlflow
import pandas as pd
import pytest
import requests

from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.moved import make_servable
from tests import services
from tests.documents import lines, pdf
from tests.integration.tracking.records import STUDY, stored, tracking
from tests.lead_model import save_lead
from trainables.inference.loading import load_summarizer

ARTICLE = "Dr. Müller opened the bridge. It cost €4.5 million. Traffic began at noon. Tolls start in May."


def register(storage, sentences):
    folder = storage.path("models/lead")
    storage.delete("models")
    save_lead(folder, sentences=sentences)
    with tracking(storage) as tracker:
        tracker.sync(STUDY)
        tracker.register_model("study", "demo lead", folder)
    assert tracker.complete
    return folder


def test_each_distinct_model_is_registered_once(storage, client):
    for sentences in (3, 3, 2):
        register(storage, sentences)
    assert len(client.search_model_versions()) == 2
    files = {Path(name).name: name for name in storage.list("mlartifacts")}
    assert not [name for name in files if name.endswith(".pkl")]
    assert "input_example.json" in files
    requirements = storage.read(files["requirements.txt"]).decode()
    assert "numpy==" in requirements
    assert not any(word in requirements for word in ("leadsum", "ray==", "+cpu"))
    assert "torch" not in requirements  # the lead does not import it


def test_a_model_has_its_name_its_scores_and_its_version_and_a_new_card_changes_nothing(storage, client):
    save_lead(folder := storage.path("models/modèle.1"), sentences=3)
    for card, scores in [("A", {"study": {"validation/mean": 30}}), ("B", {"test": {"test/mean": 29}})] * 2:
        (folder / "README.md").write_text(card)
        with tracking(storage) as tracker:
            tracker.register_model("study", "café-新闻.v2", folder, {"lr": 1}, scores)
        assert tracker.complete
    (model,) = client.search_logged_models([stored(client)["study"].info.experiment_id])
    assert (model.name, model.params) == ("modèle_1", {"lr": "1"})
    assert sorted((each.key, each.value) for each in model.metrics) == [
        ("test/mean", 29),
        ("validation/mean", 30),
    ]
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "café-新闻.v2", "version": "1"}]
    assert len(client.search_model_versions()) == 1


def test_a_model_that_wins_again_is_the_latest_version_again(storage, client):
    for sentences in (3, 2, 3):
        register(storage, sentences)
    sources = {int(version.version): version.source for version in client.search_model_versions()}
    assert sources[3] == sources[1] != sources[2]


def test_a_study_that_moves_under_a_teams_database_gets_a_version_that_loads(
    storage, empty_database, tmp_path
):
    uri = f"sqlite:///{shutil.copyfile(empty_database, tmp_path / 'team.db')}"
    save_lead(storage.path("models/lead"), sentences=2)
    for name in ("first", "second"):
        storage = open_storage(storage.path("").rename(tmp_path / name))
        with tracking(storage, uri) as tracker:
            tracker.register_model("study", "demo", storage.path("models/lead"))
    source = Destination(storage, uri).client().get_model_version("demo", "2").source
    assert source.startswith((tmp_path / "second").as_uri())
    assert Path(source.removeprefix("file://"), "MLmodel").is_file()


def test_a_copied_folder_loads_and_takes_every_form_that_the_server_takes(storage, tmp_path):
    save_lead(storage.path("models/lead"), sentences=2)
    make_servable(storage, "models/lead")
    model = mlflow.pyfunc.load_model(shutil.copytree(storage.path("models/lead"), tmp_path / "copy"))
    for texts in ([ARTICLE], [ARTICLE, "It rained."]):
        rows = [{"text": text} for text in texts]
        for given in ({"text": texts}, rows, pd.DataFrame(rows)):
            assert list(model.predict(given)["indices"]) == [[0, 1], [0]][: len(texts)]
    assert list(model.predict({"text": ARTICLE}, {"sentences": 1})["indices"]) == [[0]]


@pytest.fixture
def served(storage, tmp_path):
    """The model's folder, and a function that posts to `mlflow models serve`, run outside the checkout.

    The study has moved since, and nothing of leadsum's has opened it.
    """
    register(storage, sentences=3)
    storage.write("study.json", b"{}")
    moved = storage.path("").rename(tmp_path / "moved 100% β")
    folder = moved / "models/lead"
    (port,) = services.free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/demo lead/1"]
    command += ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{quote(str(moved))}/mlflow.db",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    server = services.Server(
        command, url=url, probe=lambda: services.get(f"{url}/ping"), folder=tmp_path, env=environment
    )
    with server.running():
        yield folder, lambda **body: requests.post(f"{url}/invocations", json=body, timeout=120)


def test_the_served_model_answers_like_the_folder(served):
    folder, post = served
    for sentences, params in [(None, {}), (2, {"sentences": 2})]:
        expected = load_summarizer(folder).summarize(ARTICLE, sentences)
        answer = post(inputs={"text": [ARTICLE, ARTICLE]}, params=params).json()
        row = {"summary": expected.sentences, "indices": expected.indices, "route": expected.route}
        assert answer == {"predictions": [row, row]}
    for params, indices in [({"words": 9}, [0, 1]), ({"words": 9, "sentences": 1}, [0])]:
        (row,) = post(inputs={"text": [ARTICLE]}, params=params).json()["predictions"]
        assert row["indices"] == indices
    nothing_fits = post(inputs={"text": [ARTICLE]}, params={"words": 1}).json()
    assert nothing_fits == {"predictions": [{"summary": [], "indices": [], "route": None}]}
    report = base64.b64encode(pdf(lines("It rained."), lines("It cleared."))).decode()
    notes, path = "data:text/markdown;base64,SXQgKnJhaW5lZCou", str(folder / "MLmodel")
    rows = post(inputs={"text": [f"data:application/pdf;base64,{report}", notes, path]}).json()["predictions"]
    assert [row["summary"] for row in rows] == [["It rained.", "It cleared."], ["It rained."], [path]]
    assert [row["pages"] for row in rows] == [[1, 2], None, None]
    for body, message in [
        ({"inputs": {"text": ["data:application/pdf;base64,JVBERi0="]}}, "Row 0: This PDF is damaged"),
        ({"inputs": {"text": ["data:application/pdf;base64,?"]}}, "is not base64"),
        ({"inputs": {"text": [ARTICLE]}, "params": {"words": -1}}, "`words` must be positive"),
        ({"inputs": {"article": [ARTICLE]}}, "missing inputs ['text']"),
        ({"inputs": {"text": [ARTICLE, " "]}}, "row 1 holds"),
        ({"inputs": {"text": [ARTICLE]}, "params": {"sentences": -1}}, "must be positive"),
    ]:
        response = post(**body)
        assert response.status_code == 400
        assert message in response.json()["message"]


def test_mlflow_runs_a_registered_model_with_the_code_that_it_carries(storage, client, tmp_path):
    """A model that another release registered imports modules that this one may not have."""
    register(storage, sentences=2)
    code = (
        "import mlflow, sys; mlflow.pyfunc.load_model(sys.argv[1]); print(sys.modules['trainables'].__file__)"
    )
    source = client.get_model_version("demo lead", "1").source
    used = subprocess.check_output([sys.executable, "-c", code, source], cwd=tmp_path, text=True)
    assert Path(used.strip()).is_relative_to(storage.path("mlartifacts"))
