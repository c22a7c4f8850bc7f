"""What MLflow is given of a corpus's ids, fields and error messages, and of models that hold summaries."""

import json
import shutil

import pytest

import leadsum
from orchestrator.storage.study_folder import open_study
from orchestrator.study.stored import stored_context
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.ui import replay
from trainables.corpus.sample import sample_documents
from trainables.summarizers.banditsum import BanditSum

STUDY = {
    "name": "private",
    "defaults": {"encoder": "light", "steps": 2, "validations": 1},
    "systems": {"kl": {"model": "banditsum", "trials": 2, "params": {"lr": {"grid": [1e-3, 1e-2]}}}},
}
PLANTED = {"zqtitle", "zqdesk", "zqsentence", "zqerror"}


def planted_in(*places):
    files = [file for place in places for file in (place, *place.rglob("*")) if file.is_file()]
    return {word for file in files for word in PLANTED if word.encode() in file.read_bytes()}


def test_no_id_field_or_error_message_reaches_mlflow(tmp_path, monkeypatch):
    rows = [
        {
            "id": f"zqtitle {n}",
            "source": "zqdesk",
            "article": ["A zqsentence.", *d.sentences],
            "summary": d.reference,
        }
        for n, d in enumerate(sample_documents(train=40, validation=0, test=0))
    ]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, rows)))
    forward, errors = BanditSum.forward, [ValueError("Cannot read “zqerror”.")]

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        return forward(*arguments)

    monkeypatch.setattr(BanditSum, "forward", failing_once)
    out = tmp_path / "study"
    leadsum.run(STUDY, data=tmp_path / "corpus.jsonl", out=out, in_process=True)
    assert planted_in(out / "report.html") == PLANTED
    assert {"report.html", "trials.csv", "results.json", "MLmodel"} <= {f.name for f in out.glob("ml*/**/*")}
    assert planted_in(*out.glob("ml*"), out / "shareable") == set()

    for folder in ("mlartifacts", "shareable"):  # as an earlier release left it, on another machine
        shutil.rmtree(out / folder)
    out = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("mlflow.db"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr("orchestrator.tracking.mlflow.ui.serve_ui", lambda *_: None)
    leadsum.ui(out)
    assert list(out.glob("mlartifacts/**/report.html"))
    assert planted_in(*out.glob("ml*")) == set()


@pytest.mark.parametrize(
    ("inherited", "corpus_text", "registered"),
    [(True, False, False), (True, True, True), (False, False, True)],
)
def test_a_model_with_neighbours_is_registered_only_if_the_user_asked(
    copied, storage, caplog, inherited, corpus_text, registered
):
    description = json.loads((copied / "study.json").read_text())
    description["defaults"] = {"defaults.neighbours": 32} if inherited else {}
    description["study"]["tracking"] = {"corpus_text": corpus_text}
    (copied / "study.json").write_text(json.dumps(description))
    for model in (copied / "models").iterdir():
        (model / "assets/neighbours").mkdir(parents=True)
    replay(stored_context(*open_study(copied)), "one", storage, copied)
    assert bool(Destination(storage, None).client().search_model_versions()) == registered
    assert ("--set tracking.corpus_text=true" in caplog.text) != registered
