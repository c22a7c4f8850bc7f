"""The leaderboard, the chosen settings and the warnings, against what the stages stored."""

import csv
import json
import re
import statistics

import numpy as np
import pytest

import leadsum
from orchestrator.report import routing
from orchestrator.report.checks import caveats, one_class_warnings
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.results import leaderboard
from orchestrator.storage.study_folder import open_study
from orchestrator.study.stored import stored_context
from tests.integration.report.hostile import read_table, write_corpus


@pytest.fixture
def outputs(study):
    """Read afresh, so that a test may edit what the stages recorded."""
    return StudyOutputs(stored_context(*open_study(study.folder)))


def ledger(study, stage, trial):
    (path,) = study.folder.glob(f"stages/{stage}/*/ledger/{trial:04}-ended.json")
    return json.loads(path.read_text())["trial"]


def test_the_page_opens_on_the_usable_systems_in_the_order_of_validation(study):
    systems, rows = study.results["systems"], read_table(study.folder, "leaderboard")
    usable = [name for name in systems if name not in ("oracle", "oracle_classifier", "other")]
    order = sorted(usable, key=lambda name: -systems[name]["validation"]["mean"])
    assert [*rows] == [entry["system"] for entry in study.results["leaderboard"]] == order
    page = (study.folder / "report.html").read_text(encoding="utf-8")
    assert page.index("<figure") == page.index('<figure id="table-leaderboard"')
    low, high = study.results["intervals"]["test"]["late"]
    assert float(rows["late"]["Test: ±"]) == pytest.approx((high - low) / 2)


def test_length_training_time_and_speed(study):
    entry = next(entry for entry in study.results["leaderboard"] if entry["system"] == "_bertsum")
    lines = (study.folder / "predictions/_bertsum.jsonl").read_bytes().splitlines()
    words = [len(" ".join(json.loads(line)["summary"]).split()) for line in lines]
    history = ledger(study, "search/_bertsum", 0)["history"]
    assert entry["words"] == pytest.approx(np.mean(words))
    assert entry["train_seconds"] == pytest.approx(sum(metrics["train_seconds"] for metrics in history))
    seconds = statistics.median(metrics["predict_seconds"] for metrics in history)
    assert entry["documents_per_second"] == pytest.approx(30 / seconds)


def test_a_speed_that_was_not_measured_is_left_out(study, outputs):
    for metrics in outputs.history("late"):
        del metrics["predict_seconds"]
    rows = leaderboard(outputs, study.results["intervals"], study.results["lengths"])
    timed = {row["system"] for row in rows if row["documents_per_second"]}
    assert timed == {"banditsum_kl", "_bertsum"}


def test_one_table_holds_every_choice(study):
    with (study.folder / "tables/chosen.csv").open(encoding="utf-8", newline="") as file:
        found = {(row["For"], row["Setting"]): row["Value"] for row in csv.DictReader(file)}
    saved = ledger(study, "train/banditsum_kl", 0)["params"]  # the saved model's
    assert [float(found["banditsum_kl", name]) for name in ("beta", "lr")] == [saved["beta"], saved["lr"]]
    for name in ("cutoff", "late_threshold", "removal"):
        assert float(found["lead_classify_sum", name]) == study.results["chosen"][name]


def test_every_name_on_the_leaderboard_has_its_folder(study):
    page = (study.folder / "report.html").read_text(encoding="utf-8").replace("<wbr>", "")
    folders = re.findall('<code class="folder">(.*?)</code>', page)
    assert folders == [f"models/{entry['system']}" for entry in study.results["leaderboard"]]
    assert all((study.folder / folder / "model.json").is_file() for folder in folders)


def test_only_what_was_fitted_is_said_to_be(tmp_path):
    write_corpus(tmp_path / "corpus")
    params = {"epochs": 1, "validations": 1, "members": 1}
    study = {"name": "free", "sentences": "auto", "systems": {"own": {"model": "coverage", "params": params}}}
    leadsum.run(study, data=tmp_path / "corpus", out=tmp_path / "study", in_process=True)
    with (tmp_path / "study/tables/chosen.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["For"] == "own"]
    unfitted = {row["Setting"]: float(row["Value"]) for row in rows if row["How"] != "Fitted on validation"}
    assert len(rows) == 5
    assert unfitted == {"decoding.fixed_scale": 1, "decoding.stem_weight": 1.9}


def test_every_searched_parameter_has_a_plot(study):
    plots = {path.stem for path in study.folder.glob("figures/parameter-*.svg")}
    assert plots == {"parameter-1-beta", "parameter-1-lr", "parameter-4-removal"}


def test_a_routed_score_that_differs_from_the_searchs_has_its_reason(study):
    for name, row in read_table(study.folder, "search-scores").items():
        history = ledger(study, "search/classifier", int(row["Classifier"].rpartition(".")[2]))["history"]
        searched = max(metrics["score"] for metrics in history)
        routed = study.results["systems"][name]["validation"]["mean"]
        assert [float(row["Mean ROUGE: Search"]), float(row["Mean ROUGE: Routed"])] == [searched, routed]
        assert ("cutoff is fixed" in row["Why they differ"]) == (searched != pytest.approx(routed))


def test_a_classifier_that_saw_one_class_is_warned_of(study, outputs):
    assert "classifier.0" not in one_class_warnings(outputs)
    for kept in outputs.context.done["search/classifier"].result["kept"]:
        kept["params"]["threshold"] = 1.5  # which no proportion score reaches
    assert any("saw only one class: the lead is the right route for none" in w for w in caveats(outputs))
    blocks = routing.classifiers_section(ReportContext(outputs, study.results))
    texts = [block.text for block in blocks if block.kind == "text" and block.warning]
    assert len(texts) == 4
    assert "trimmed validation and test documents" in texts[-1]


def test_a_shortened_model_is_warned_of_once(outputs):
    assert not any("time limit" in warning for warning in caveats(outputs))
    for name, factor in (("_bertsum", 4), ("late", 2)):
        last = outputs.history(name)[-1]
        last["planned_steps"] = factor * last["steps"]
    (warning,) = (warning for warning in caveats(outputs) if "time limit" in warning)
    assert "_bertsum (to 25% of its steps), late (to 50% of its steps)" in warning
