"""`evaluate`, `compare --data` and `init_from` score no model on a document that it was trained on."""

import json
import shutil
from dataclasses import replace

import pytest

import leadsum
from orchestrator.evaluation.held_out import Digests
from orchestrator.storage import open_storage
from tests.integration.cli.samples import mean_rouge, records, write_lines
from tests.integration.storage.conftest import (
    s3,  # noqa: F401
    s3_server,  # noqa: F401
)
from tests.stored.conftest import unpack  # noqa: F401
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.store import Corpus

PARAMS = {"encoder": "light", "width": 4, "embedding": 2, "hidden": 4, "epochs": 1, "validations": 1}
STUDY = {"name": "s", "systems": {"m": {"model": "banditsum", "params": PARAMS}}}
RECORDS = [record for best in range(6) for record in records(20, best=best, seed=best)]
NEW = records(30, seed=9)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`a` has a seed, a limit and a field of its own. `b` splits the file otherwise. `c` fine-tunes `a`."""
    root = tmp_path_factory.mktemp("trained")
    own = [
        {"id": r["id"], "article": r["article"], "summary": ["No."], "gist": r["summary"]} for r in RECORDS
    ]
    data, gist = write_lines(root / "own.jsonl", own), {"summary_field": "gist"}
    leadsum.run(
        STUDY | {"seed": 3, "data": gist | {"limit": 100}}, data=data, out=root / "x", in_process=True
    )
    (root / "x").rename(root / "a")
    leadsum.run(STUDY | {"seed": 4, "data": gist}, data=data, out=root / "b", in_process=True)
    tuned = STUDY | {"init_from": str(root / "a/models/m"), "refit": True}
    labelled = [r | {"split": "train" if n < 20 else "validation"} for n, r in enumerate(NEW[:25])]
    labelled += [r | {"split": "test"} for r in NEW[25:]]
    leadsum.run(tuned, data=write_lines(root / "new.jsonl", labelled), out=root / "c", in_process=True)
    for study in "ac":
        shutil.copytree(root / study / "models/m", root / f"copy-of-{study}")
    return root


def split_of(study, name):
    split = Corpus(next(study.glob("stages/prepare/*"))).split(name)
    ids = {split.document(row).id for row in range(len(split))}
    return [record for record in RECORDS + NEW if record["id"] in ids]


def reported(study, system, split="test"):
    return json.loads((study / "results.json").read_text())["systems"][system][split]["rouge1"]


def truth(model, chosen):
    summaries = leadsum.load_model(model).summarize_many([record["article"] for record in chosen])
    return pytest.approx(
        mean_rouge([s.sentences for s in summaries], [r["summary"] for r in chosen])["rouge1"]
    )


def resaved(path, chosen, dateline=()):
    """In another order, with other ids and field names, and as running text."""
    lines = [{"text": " ".join([*dateline, *r["article"]]), "abstract": r["summary"][0]} for r in chosen]
    return write_lines(path, [line | {"id": number} for number, line in enumerate(lines[::-1])])


@pytest.mark.parametrize("split", [None, "test", "validation"])
@pytest.mark.parametrize("model", ["a/models/m", "copy-of-a", "a/models/lead"])
def test_its_own_file_gives_the_study_s_own_split(root, model, split):
    scores = leadsum.evaluate(root / model, data=root / "own.jsonl", split=split)
    system = "lead" if model.endswith("lead") else "m"
    assert scores["rouge1"] == pytest.approx(reported(root / "a", system, split or "test"))
    assert (scores["documents"], scores.get("left_out")) == (10, None)


def test_a_study_a_loaded_model_and_a_registered_one_know_their_documents(root, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{root}/b/mlflow.db")
    expected = reported(root / "b", json.loads((root / "b/results.json").read_text())["recommended"])
    for model in (root / "b", leadsum.load_model(root / "b"), "models:/s/latest"):
        assert leadsum.evaluate(model, data=root / "own.jsonl")["rouge1"] == pytest.approx(expected)


def test_other_references_are_read_for_the_study_s_own_documents(root):
    scores = leadsum.evaluate(root / "a/models/m", data=root / "own.jsonl", summary_field="summary")
    assert (scores["documents"], scores["mean"]) == (10, 0)


@pytest.mark.parametrize(("model", "dateline"), [("a/models/m", ["LONDON, 3 May."]), ("copy-of-a", [])])
def test_another_file_loses_what_was_trained_on(root, tmp_path, command, caplog, model, dateline):
    trained, fresh = split_of(root / "a", "train"), split_of(root / "a", "test") + NEW
    path = resaved(tmp_path / "trained.jsonl", trained, dateline)
    with pytest.raises(leadsum.InputError, match="trained on every document"):
        leadsum.evaluate(root / model, data=path)
    path.write_text(path.read_text() + write_lines(tmp_path / "fresh.jsonl", fresh).read_text())
    scores = json.loads(command("evaluate", root / model, "--data", path, "--json"))
    assert (scores["documents"], scores["left_out"], scores["rouge1"]) == (40, 80, truth(root / model, fresh))
    assert "trained on: 80 documents" in command("evaluate", root / model, "--data", path)
    assert ("no near copies" in caplog.text) == (model == "copy-of-a")
    for lead in ("lead", root / "a/models/lead"):
        assert leadsum.evaluate(lead, data=path)["documents"] == 120


def test_a_file_saved_again_still_gives_the_study_s_test_split(root, tmp_path, caplog):
    model, path = root / "a/models/m", resaved(tmp_path / "again.jsonl", RECORDS)
    assert leadsum.evaluate(model, data=path, split="test")["rouge1"] == pytest.approx(
        leadsum.evaluate(model, data=write_lines(tmp_path / "t.jsonl", split_of(root / "a", "test")))[
            "rouge1"
        ]
    )
    assert leadsum.evaluate(model, data=path)["left_out"] == 80
    assert "include 10 validation documents" in caplog.text


def test_studies_with_other_splits_are_compared_on_what_none_trained_on(root, command):
    sides = [root / "a/models/m", root / "b/models/m", "lead"]
    tested = [r for r in RECORDS if r in split_of(root / "a", "test") + split_of(root / "b", "test")]
    clean = [r for r in tested if r not in split_of(root / "a", "train") + split_of(root / "b", "train")]
    result = leadsum.compare(*sides, data=root / "own.jsonl")
    assert (result["documents"], result["left_out"]) == (len(clean), len(tested) - len(clean))
    assert [side["scores"]["rouge1"] for side in result["systems"]] == [truth(side, clean) for side in sides]
    assert f"{result['left_out']} more left out" in command("compare", *sides, "--data", root / "own.jsonl")


@pytest.mark.parametrize("model", ["c/models/m", "copy-of-c"])
def test_a_refit_and_a_fine_tuned_model_s_origin_count_as_training(root, tmp_path, model):
    assert json.loads((root / "c/results.json").read_text())["recommended"] == "m"
    with pytest.raises(leadsum.InputError, match="A refit trains on validation too"):
        leadsum.evaluate(root / model, data=root / "new.jsonl", split="validation")
    scores = leadsum.evaluate(root / model, data=resaved(tmp_path / "all.jsonl", RECORDS + NEW))
    assert (scores["documents"], scores["left_out"]) == (40 + 5, 80 + 25)


@pytest.mark.parametrize("model", ["a/models/m", "copy-of-a"])
def test_fine_tuning_is_refused_where_the_model_was_trained_on_held_out_documents(root, tmp_path, model):
    tuned = STUDY | {"init_from": str(root / model), "data": {"summary_field": "gist"}}
    trained = split_of(root / "a", "train")
    seen = [sum(record in trained for record in split_of(root / "b", name)) for name in SPLITS[1:]]
    message = rf"{seen[0]} of this study's 12 validation documents .* and {seen[1]} of this study's 12 test"
    with pytest.raises(leadsum.InputError, match=message):
        leadsum.run(tuned | {"seed": 4}, data=root / "own.jsonl", out=tmp_path / "s", in_process=True)
    assert not (tmp_path / "s/stages/search").exists()
    same_splits = {"seed": 3, "data.limit": 100}
    options = {"data": root / "own.jsonl", "out": tmp_path / "s", "until": "prepare", "in_process": True}
    assert list(leadsum.run(tuned, settings=same_splits, **options)["stages"]) == ["prepare"]


def test_fine_tuning_that_has_begun_or_cannot_be_checked_gets_a_warning(root, tmp_path, caplog):
    tuned = STUDY | {"seed": 4, "init_from": str(root / "a/models/m"), "data": {"summary_field": "gist"}}
    options = {"data": root / "own.jsonl", "until": "prepare", "in_process": True}
    (tmp_path / "begun/stages/search/m").mkdir(parents=True)
    (tmp_path / "begun/stages/search/m/trial").touch()
    shutil.copy(root / "b/study.json", tmp_path / "begun")
    leadsum.run(tuned, out=tmp_path / "begun", **options)
    assert "which would inflate the scores" in caplog.text
    alone = shutil.copytree(root / "copy-of-a", tmp_path / "m", ignore=shutil.ignore_patterns("documents.*"))
    leadsum.run(tuned | {"init_from": str(alone)}, out=tmp_path / "s", **options)
    assert "could not be checked" in caplog.text


def test_a_study_on_s3_finds_near_copies(root, tmp_path, s3):  # noqa: F811
    location = f"{s3.new_location()}/a"
    storage, unneeded = open_storage(location), shutil.ignore_patterns("ml*", "search", "report*", "figures")
    shutil.copytree(root / "a", storage.path(""), dirs_exist_ok=True, ignore=unneeded)
    storage.publish("")
    shutil.rmtree(storage.path(""))
    path = resaved(tmp_path / "near.jsonl", RECORDS, ["LONDON, 3 May."])
    assert leadsum.evaluate(f"{location}/models/m", data=path)["left_out"] == 80
    assert leadsum.evaluate(location, data=root / "own.jsonl")["documents"] == 10


@pytest.mark.parametrize(
    ("sample", "model", "refitted"),
    [("format-1", "finished/models/bertsum", False), ("format-2-ensemble", "combined/models/coverage", True)],
)
def test_stored_studies_know_their_documents(unpack, tmp_path, caplog, sample, model, refitted):  # noqa: F811
    stored = unpack(sample)
    model = stored / model
    own = leadsum.evaluate(model, data=stored / "data")
    assert own["rouge1"] == pytest.approx(reported(model.parents[1], model.name))
    assert leadsum.compare(model, "lead", data=stored / "data")["split"] == "test"
    lines = [json.loads(line) for name in SPLITS for line in (stored / f"data/{name}.jsonl").open()]
    path = write_lines(tmp_path / "all.jsonl", [line | {"split": None} for line in lines])
    assert leadsum.evaluate(model, data=path)["left_out"] == (12 if refitted else 8)
    alone = leadsum.evaluate(shutil.copytree(model, tmp_path / "alone"), data=path)
    assert (alone["documents"], alone["unchecked"]) == (16, True)
    assert "could not be checked" in caplog.text


def test_a_model_keeps_one_short_number_for_each_whole_article(root):
    record = json.loads((root / "copy-of-a/documents.json").read_text())
    train = Digests.from_json(record["splits"]["train"])
    assert (train.values.total(), max(train.values) < 100 * 2**16) == (80, True)
    articles = [Document("", r["article"]) for r in split_of(root / "a", "train")]
    assert train.pick(articles) == articles
    assert not train.pick(replace(article, sentences=article.sentences[:-1]) for article in articles)
