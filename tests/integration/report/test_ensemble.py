"""What is shown of a planned study with an ensemble, a refit and an objective of its own."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

import leadsum
from leadsum.cli.display import print_results
from orchestrator.report.checks import caveats
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.overview import answer, definition
from orchestrator.report.positions import index_slices
from orchestrator.storage.study_folder import open_study
from orchestrator.study.stored import stored_context
from orchestrator.tracking.mlflow.logger import answer_params, answer_text
from tests.integration.report.hostile import SCRIPT, read_table, write_corpus
from trainables.rouge.objective import Objective

PARAMS = {"encoder": "light", "epochs": 2, "validations": 1, "lr": {"loguniform": [3e-3, 1e-2]}}
STUDY = {
    "name": "aimed",
    "words": 14,
    "objective": "rouge1_recall",
    "systems": {"banditsum": {"model": "banditsum", "trials": 2, "params": PARAMS}},
    "ensemble": {},
    "refit": True,
}


@pytest.fixture(scope="module")
def aimed(tmp_path_factory):
    root = tmp_path_factory.mktemp("aimed")
    splits = write_corpus(root / "corpus")
    results = leadsum.run(STUDY, data=root / "corpus", out=root / "study", in_process=True)
    return SimpleNamespace(folder=root / "study", results=results, splits=splits)


def page(study):
    return (study.folder / "report.html").read_text(encoding="utf-8")


def test_scores_and_labels_follow_the_objective(aimed):
    scorer = RougeScorer(["rouge1"], use_stemmer=True)
    lines = (aimed.folder / "predictions/ensemble.jsonl").read_bytes().splitlines()
    recall = 100 * np.mean([
        scorer.score("\n".join(record["highlights"]), "\n".join(json.loads(line)["summary"]))["rouge1"].recall
        for record, line in zip(aimed.splits["test"], lines, strict=True)
    ])  # fmt: skip
    scores, board = (read_table(aimed.folder, name)["ensemble"] for name in ("scores-test", "leaderboard"))
    shown = [scores["ROUGE recall: R-1"], scores["Objective"], board["Test: Score"]]
    assert [*map(float, shown)] == pytest.approx([recall] * 3)
    weights = {"rouge1": 1, "rouge2": 0, "rougeLsum": 0}
    assert aimed.results["objective"] == {
        "name": "ROUGE-1 recall", "weights": weights, "measure": "recall", "words": 14,
    }  # fmt: skip
    card = (aimed.folder / "models/ensemble/README.md").read_text()
    for text in (page(aimed), card, answer_text(aimed.results, None)):
        assert "ROUGE-1 recall" in text
        assert [label for label in ("mean rouge", "rouge f1") if label in text.lower()] == []
    assert answer_params(aimed.results, None)["objective"] == "ROUGE-1 recall"


def test_the_members_are_shown_everywhere_with_the_cross_fitting(aimed, capsys):
    members = aimed.results["systems"]["ensemble"]["params"]["members"]
    saved = json.loads((aimed.folder / "models/ensemble/model.json").read_text())["members"]
    assert [member["weight"] for member in members] == [member["weight"] for member in saved]
    print_results(aimed.results, "study")
    card = (aimed.folder / "models/ensemble/README.md").read_text()
    for text in (page(aimed), card, answer_text(aimed.results, None), capsys.readouterr().out):
        assert "search/banditsum" in text
        assert "cross-fitted" in text


def test_the_ensemble_is_tested_against_the_best_single_system(aimed):
    systems, comparisons = aimed.results["systems"], aimed.results["comparisons"]["test"]
    pair = next(c for c in comparisons if (c["system"], c["against"]) == ("ensemble", "banditsum"))
    expected = systems["ensemble"]["test"]["mean"] - systems["banditsum"]["test"]["mean"]
    assert pair["difference"] == pytest.approx(expected)
    assert "the best single system on validation" in page(aimed)


def test_an_ensemble_that_only_votes_is_shown_no_decoder(aimed):
    assert "decoding." not in (aimed.folder / "tables/chosen.csv").read_text(encoding="utf-8")


def test_a_refit_is_named(aimed):
    opening = f"The saved model of {aimed.results['recommended']} was trained again on train and validation"
    assert any(warning.startswith(opening) for warning in aimed.results["warnings"])


def test_a_lead_that_was_preferred_is_not_said_to_score_best(aimed):
    outputs = StudyOutputs(stored_context(*open_study(aimed.folder)))
    outputs.assembled["note"] = "The gain is within chance."
    headline = answer(ReportContext(outputs, aimed.results | {"recommended": "lead"})).headline
    assert "no model is shown to beat it" in headline
    assert "The gain is within chance." in caveats(outputs)


def test_decisions_are_a_table_of_text(aimed):
    assert "How the study was planned" not in page(aimed)
    decisions = [{"topic": "Length", "choice": "14 words", "reason": SCRIPT}]
    (aimed.folder / "decisions.json").write_text(json.dumps({"format": 1, "decisions": decisions}))
    leadsum.run(STUDY, data=aimed.folder.parent / "corpus", out=aimed.folder, in_process=True)
    assert read_table(aimed.folder, "decisions")["Length"]["Reason"] == SCRIPT
    assert page(aimed).count("<script") == 1  # the page's own


def test_a_weighting_is_spelt_out_once(aimed):
    outputs = StudyOutputs(stored_context(*open_study(aimed.folder)))
    outputs.objective = Objective((1, 3, 0))
    report = ReportContext(outputs, aimed.results)
    assert " weighted ROUGE (95% interval" in answer(report).paragraphs[0]
    assert "0.25 ROUGE-1 + 0.75 ROUGE-2 F1" in definition(report)


def test_a_document_with_an_empty_oracle_is_neither_early_nor_late():
    picks = np.array([[8, 9], [-1, -1], [0, -1], [4, 5]])
    split = SimpleNamespace(oracle=SimpleNamespace(picks=picks), sentence_counts=np.full(4, 10))
    slices = {name: rows.tolist() for name, rows in index_slices(split, 50).items()}
    assert slices == {"Earliest": [2], "Median": [3], "Latest": [0]}
