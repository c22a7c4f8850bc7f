import json
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.numpy

from tests.integration.stages.material import SMALL, computed, read_lines, trials_of, write_corpus
from tests.planted import planted_documents, routing_documents
from trainables.corpus.sample import sample_documents
from trainables.errors import RunError

SCRIPTED = {
    "name": "scripted",
    "plugins": [str(Path(__file__).with_name("scripted.py"))],
    "systems": {"s": {"model": "scripted", "params": {"epochs": 3, "script": {"grid": list("ABCD")}}}},
}


def test_replacing_the_test_split_changes_no_choice(run, tmp_path, corpus):
    kept = sample_documents(train=96, validation=40, test=0)
    other = (replace(d, split="test") for d in planted_documents(0, 0, 25))
    changed = write_corpus(tmp_path / "changed", [*kept, *other])
    first, second = run(SMALL, corpus, tmp_path / "a"), run(SMALL, changed, tmp_path / "b")
    assert first["systems"]["lead"]["test"] != second["systems"]["lead"]["test"]
    assert (first["chosen"], first["recommended"]) == (second["chosen"], second["recommended"])
    for name, system in first["systems"].items():
        assert system | {"test": None} == second["systems"][name] | {"test": None}
    for weights in (tmp_path / "a/models").rglob("weights.safetensors"):
        assert weights.read_bytes() == (tmp_path / "b" / weights.relative_to(tmp_path / "a")).read_bytes()
    assert computed(run(SMALL, changed, tmp_path / "a")) == {"prepare", "test", "report"}


def test_until_assemble_scores_no_test_document(run, tmp_path, corpus):
    early = run(SMALL, corpus, until="assemble")
    assert {system["test"] for system in early["systems"].values()} == {None}
    assert not list((tmp_path / "study").rglob("predictions"))
    whole = run(SMALL, corpus)
    assert computed(whole) == {"test", "report"}
    assert whole["chosen"] == early["chosen"]


@pytest.mark.parametrize("target", ["proportion", "gain"])
def test_routing_is_chosen_where_a_cue_makes_it_pay(run, tmp_path, target):
    data = write_corpus(tmp_path / "data", routing_documents(384, 60, 60))
    study = {
        "name": "cue",
        "defaults": {"lr": 0.01, "batch_size": 8},
        "systems": {"base": {"model": "banditsum", "params": {"steps": 2}}},
        "assembly": {
            "base": "base",
            "late": {"model": "banditsum", "params": {"regularizer": "kl"}},
            "classifier": {"params": {"target": target}},
        },
    }
    results = run(study, data)
    test = {name: system["test"]["mean"] for name, system in results["systems"].items()}
    assert (results["chosen"]["routing"], results["recommended"]) == ("routed", "lead_classify_sum")
    assert test["lead_classify_sum"] > max(test["lead"], test["late"], test["base"]) + 20
    routes = [line["route"] for line in read_lines(tmp_path / "study/predictions/lead_classify_sum.jsonl")]
    truth = ["lead" if line["kind"] == "early" else "late" for line in read_lines(data / "test.jsonl")]
    assert sum(a == b for a, b in zip(routes, truth, strict=True)) >= 54


def test_the_lead_wins_where_nothing_beats_it(run, tmp_path):
    documents = (replace(d, reference=d.sentences[:3]) for d in planted_documents(32, 10, 10))
    results = run(SMALL, write_corpus(tmp_path / "data", documents))
    assert (results["chosen"]["routing"], results["recommended"]) == ("lead", "lead")
    assert (tmp_path / "study/models/lead_classify_sum/model.json").exists()


def test_the_best_round_wins_and_a_crash_or_nan_fails_one_trial(run, tmp_path):
    results = run(SCRIPTED, write_corpus(tmp_path / "data", planted_documents(8, 20, 4)))
    trials = trials_of(tmp_path / "study", "search/s")
    assert [trial["state"] for trial in trials] == ["complete", "complete", "failed", "failed"]
    assert "ZeroDivisionError: as the script says" in trials[2]["error"]
    assert "nan" in trials[3]["error"]
    assert results["stages"]["search/s"]["failed"] == 2
    assert results["systems"]["s"]["params"]["script"] == "A"
    assert results["systems"]["s"]["validation"]["mean"] == trials[0]["history"][1]["score"]
    assert safetensors.numpy.load_file(tmp_path / "study/models/s/weights.safetensors")["epoch"] == 1
    assert not list((tmp_path / "study").rglob("checkpoints"))


def test_a_search_with_no_survivor_stops_the_study(run, tmp_path):
    data = write_corpus(tmp_path / "data", planted_documents(8, 20, 4))
    with pytest.raises(RunError, match=r"Every trial of search/s failed.*as the script says"):
        run(SCRIPTED, data, settings={"systems.s.params.script": "C"})
    assert json.loads((tmp_path / "study/status.json").read_text())["state"] == "failed"
