"""The exported numbers, against values worked from the predictions with `rouge-score`."""

import functools
import json

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from orchestrator.report.positions import pick_shares
from orchestrator.report.routing import reliability
from tests.integration.report.hostile import DESKS, read_table


@pytest.fixture(scope="module")
def worked(study):
    """For a system: [documents, 3] precision, recall and F1 on test, and its picks."""
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)

    @functools.cache
    def of(system):
        lines = (study.folder / "predictions" / f"{system}.jsonl").read_bytes().splitlines()
        predictions = [json.loads(line) for line in lines]
        scores = [
            [*scorer.score("\n".join(record["highlights"]), "\n".join(prediction["summary"])).values()]
            for record, prediction in zip(study.splits["test"], predictions, strict=True)
        ]
        return 100 * np.mean(scores, axis=1), [prediction["indices"] for prediction in predictions]

    return of


def numbers(row, *columns):
    return pytest.approx([float(row[column]) for column in columns], abs=1e-4)


def proportions(worked):
    lead, oracle = worked("lead")[0][:, 2], worked("oracle")[0][:, 2]
    return np.round(lead / np.where(oracle > 0, oracle, np.nan), 9)


def test_main_scores(study, worked):
    row = read_table(study.folder, "scores-test")["banditsum_kl"]
    scores, picks = worked("banditsum_kl")
    assert [*scores.mean(axis=0)] == numbers(row, "Precision", "Recall", "ROUGE F1: Mean")
    assert [100 * np.mean(np.array(picks) < 3)] == numbers(row, "Lead overlap %")
    a, b = study.results["systems"]["banditsum_kl"]["seeds"]["test"]
    assert [2, (a + b) / 2, abs(a - b) / 2**0.5] == numbers(row, "Seeds: n", "Seeds: Mean", "Seeds: SD")


def test_breakdown(study, worked):
    row = read_table(study.folder, "breakdown-1")["oracle"]
    mask = np.array([record["desk"] == DESKS[3] for record in study.splits["test"]])
    lead, oracle = (worked(name)[0][mask, 2].mean() for name in ("lead", "oracle"))
    assert [oracle, oracle - lead] == numbers(row, f"{DESKS[3]} (5): Mean", f"{DESKS[3]} (5): Gain")


def test_an_imported_system_is_compared_on_the_documents_in_common(study, worked):
    table = read_table(study.folder, "imported-1")
    for name, same_as in {"other": "lead", "lead": "lead", "late": "late"}.items():
        assert [8, worked(same_as)[0][:8, 2].mean()] == numbers(table[name], "Documents", "ROUGE F1: Mean")


def test_extremes_of_the_extractive_index(study, worked):
    scores, picks = worked("oracle")
    index = [sum(own) / (3 * len(r["article"])) for own, r in zip(picks, study.splits["test"], strict=True)]
    order = sorted(range(20), key=index.__getitem__)
    row = read_table(study.folder, "extremes-test")["oracle"]
    assert [scores[order[:6], 2].mean(), scores[order[-6:], 2].mean()] == numbers(row, "Earliest", "Latest")


def test_the_late_side_leaves_out_undefined_proportions(study, worked):
    late = proportions(worked) < study.results["chosen"]["late_threshold"]
    assert np.isnan(proportions(worked)).any()
    row = read_table(study.folder, "side-late")["late"]
    assert [worked("late")[0][late, 2].mean()] == numbers(row, "ROUGE F1: Mean")


def test_classifier_accuracy(study, worked):
    label = study.results["systems"]["lead_classify_sum_thesis"]["params"]["classifier"]
    lines = (study.folder / "predictions" / "lead_classify_sum_thesis.jsonl").read_bytes().splitlines()
    to_lead = np.array([json.loads(line)["route"] == "lead" for line in lines])
    defined = ~np.isnan(proportions(worked))
    early = proportions(worked)[defined] >= 0.75
    expected = [100 * np.mean(to_lead[defined] == early), 100 * early.mean(), 19]
    row = read_table(study.folder, "classifiers-whole-test")[label]
    assert expected == numbers(row, "Accuracy", "Lead right %", "Documents")
    trimmed = read_table(study.folder, "classifiers-trimmed-test").values()
    assert [row["Trimmed test: Documents"] for row in trimmed] == ["19", "9"]


def test_the_perturbations_deviation_has_ddof_0(study):
    scores = [*study.results["perturbations"]["_bertsum"].values()]
    row = read_table(study.folder, "perturbations")["_bertsum"]
    assert [np.mean(scores), np.std(scores, ddof=0)] == numbers(row, "Mean", "SD")


def test_pick_shares_ignore_padding():
    assert pick_shares(np.array([[0, 1], [0, -1], [0, 7], [1, 2]]), 4).tolist() == [75, 50, 25, 0]


def test_reliability():
    shares, predicted, true = reliability(np.arange(20)[::-1] / 20, np.arange(20) < 3)
    assert shares.tolist() == [0.1] * 10
    assert predicted[[0, -1]] == pytest.approx([0.025, 0.925])
    assert true.tolist() == [0] * 8 + [0.5, 1]
    assert reliability(np.empty(0), np.empty(0, bool)).shape == (3, 0)
