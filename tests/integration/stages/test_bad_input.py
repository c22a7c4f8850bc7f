"""Each gets one message and status 2, before anything is trained."""

import json

import pytest

from leadsum.cli import main
from tests.integration.stages.material import SMALL
from trainables.errors import InputError

REFUSED = [
    (["lapotp"], "Did you mean 'laptop'?"),
    (["nowhere.yaml"], "Cannot read the study file"),
    (["laptop"], "needs a corpus: pass --data"),
    (["--data", "nothing/*.csv"], "matches no file"),
    (["--data", "CORPUS", "--text-field", "body"], "'body'"),
    (["--set", "seeed=1"], "Did you mean 'seed'?"),
    (["--set", "trials"], "--set needs KEY=VALUE"),
    (["--set", "systems.banditsum_k.trials=2"], "Did you mean 'banditsum_kl'?"),
    (["--set", "systems.banditsum.trials=0"], "systems.banditsum.trials: input should be greater than 0"),
    (["--set", "systems.banditsum.params.beta=0.1"], "has no effect: there is no regularizer"),
    (["--set", "assembly.classifier.params.removal=20"], "must be at least 0 and below 1, but got 20"),
    (["--set", "resources.workers=1000"], "needs 1000 ×"),
    (["--set", "resources.workers=2", "--in-process"], "--in-process runs one worker"),
    (["--set", "tracking.uri=ftp://host"], "tracking URI"),
    (["--set", "plugins=[absent.py]"], "Cannot read the plug-in"),
    (["--set", "defaults.encoder=bilstm", "--set", "defaults.glove=absent.txt"], "absent.txt does not exist"),
    (["--set", "imports.other.predictions=absent.txt"], "absent.txt"),
    (["--until", "asemble"], "Did you mean 'assemble'?"),
]


@pytest.mark.parametrize(("arguments", "message"), REFUSED, ids=[" ".join(case[0]) for case in REFUSED])
def test_refused(arguments, message, run, corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(SystemExit) as stopped:
        main(["-q", "run", *(str(corpus) if argument == "CORPUS" else argument for argument in arguments)])
    printed = capsys.readouterr()
    assert (stopped.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert message in printed.err
    assert not list(tmp_path.glob("runs/*/stages/search"))


def test_a_folder_with_other_files_is_left_alone(run, corpus, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/results.json").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        run(SMALL, corpus, tmp_path / "mine")
    assert [(file.name, file.read_text()) for file in (tmp_path / "mine").iterdir()] == [
        ("results.json", "mine")
    ]


def test_another_study_s_folder_is_left_alone(run, corpus):
    run(SMALL, corpus, until="prepare")
    with pytest.raises(InputError, match="belongs to the study 'small'"):
        run("demo", corpus)


def test_a_study_inside_its_data_is_refused(run, corpus):
    with pytest.raises(InputError, match="must lie outside the data"):
        run(SMALL, corpus, corpus / "study")


def test_a_newer_format_is_refused(run, corpus, tmp_path):
    run(SMALL, corpus, until="prepare")
    description = tmp_path / "study/study.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="has format 99"):
        run(SMALL, corpus)


def test_documents_without_text_or_summary_are_skipped_and_named(run, corpus, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.handle(record))
    blanks = '{"id": "mute", "article": [], "highlights": ["A."]}\n'
    blanks += '{"id": "bare", "article": ["A."], "highlights": []}\n'
    (tmp_path / "all.jsonl").write_text((corpus / "train.jsonl").read_text() + blanks)
    results = run(SMALL, tmp_path / "all.jsonl")
    assert results["data"]["skipped"] == 2
    assert results["data"]["documents"] == {"train": 76, "validation": 10, "test": 10}
    assert "mute (no text), bare (no summary)" in caplog.text
    assert "The test split has only 10 documents, so the intervals are wide." in results["warnings"]
