"""A study whose length is automatic or a word budget, and the baselines beside it."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

import leadsum
from orchestrator.stages.baselines import oracle_within
from tests.integration.stages.material import SMALL, computed, read_lines, write_corpus
from tests.planted import planted_documents
from trainables.corpus.example import analyse
from trainables.corpus.sample import sample_documents
from trainables.length import Length
from trainables.rouge.scorer import rewards

PLAIN = {"name": "plain", "defaults": {"epochs": 1}, "systems": {"banditsum": {"model": "banditsum"}}}
ROUTED = {
    "name": "routed",
    "defaults": {"epochs": 1},
    "systems": {"coverage": {"model": "coverage"}, "banditsum": {"model": "banditsum"}},
    "assembly": {"late": {"model": "coverage"}},
}


def lead_score(records, k):
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
    scores = [scorer.score("\n".join(r["highlights"]), "\n".join(r["article"][:k])) for r in records]
    return 100 * np.mean([[score.fmeasure for score in own.values()] for own in scores])


def assert_saved_models_give_the_predictions(study, data):
    for model in (study / "models").iterdir():
        summaries = [summary.indices for summary in leadsum.summarize(model, data / "test.jsonl")]
        predictions = read_lines(study / f"predictions/{model.name}.jsonl")
        assert summaries == [line["indices"] for line in predictions], model.name


def test_lead_k_is_chosen_on_validation_and_can_be_recommended(run, tmp_path):
    lengths = {"train": 2, "validation": 5, "test": 1}
    documents = (replace(d, reference=d.sentences[: lengths[d.split]]) for d in planted_documents(16, 8, 8))
    data = write_corpus(tmp_path / "data", documents)
    results = run(PLAIN, data)
    assert (results["lead_k"], results["recommended"]) == (5, "lead_k")
    for split in ("validation", "test"):
        expected = lead_score(read_lines(data / f"{split}.jsonl"), 5)
        assert results["systems"]["lead_k"][split]["mean"] == pytest.approx(expected)
    assert ("banditsum", "lead_k") in {(c["system"], c["against"]) for c in results["comparisons"]["test"]}
    assert results["lengths"]["test"]["systems"]["lead_k"] == {"sentences": 5, "words": 30}
    assert results["lengths"]["test"]["references"] == {"sentences": 1, "words": 6}
    assert_saved_models_give_the_predictions(tmp_path / "study", data)


def test_a_study_s_own_systems_may_be_called_lead_k_and_lexrank(run, corpus):
    results = run(PLAIN | {"systems": {n: {"model": "banditsum"} for n in ("lead_k", "lexrank")}}, corpus)
    assert results["systems"]["lexrank"]["params"]["encoder"] == "light"
    assert results["lead_k"] is None
    assert results["systems"]["lead_k"]["params"]["encoder"] == "light"


def test_an_automatic_length_follows_the_references(run, tmp_path):
    documents = (
        replace(d, reference=d.sentences[2:14]) for d in planted_documents(24, 8, 8, sentences=(30, 40))
    )
    data = write_corpus(tmp_path / "data", documents)
    results = run(ROUTED, data, settings={"sentences": "auto", "max_sentences": "auto"})
    lengths = results["lengths"]["test"]["systems"]
    assert results["data"]["sentences"] == 12
    assert lengths["lead"]["sentences"] == 3
    assert lengths["oracle"]["sentences"] == 12
    assert min(lengths[name]["sentences"] for name in ("coverage", "banditsum", "lead_classify_sum")) > 6
    assert_saved_models_give_the_predictions(tmp_path / "study", data)


def test_a_word_budget_caps_every_system(run, tmp_path, corpus):
    results = run(ROUTED, corpus, settings={"words": 40})
    for name in results["systems"]:
        predictions = read_lines(tmp_path / f"study/predictions/{name}.jsonl")
        words = [len(" ".join(line["summary"]).split()) for line in predictions]
        assert max(words) <= 40, name
        assert np.mean(words) > 10, name
    assert_saved_models_give_the_predictions(tmp_path / "study", corpus)
    assert "search/coverage" in computed(run(ROUTED, corpus, settings={"words": 41}, until="search/coverage"))


def test_a_budget_that_no_sentence_fits_is_named(run, tmp_path):
    results = run(PLAIN, write_corpus(tmp_path / "data", planted_documents(8, 4, 4)), settings={"words": 5})
    assert any("No sentence fits 5 words in 4 test documents" in warning for warning in results["warnings"])


def test_unread_text_is_counted(run, tmp_path, caplog):
    data = write_corpus(tmp_path / "data", planted_documents(8, 4, 4, sentences=(10, 10)))
    results = run(PLAIN, data, settings={"max_sentences": 6})
    assert results["data"]["unread"] == {"documents": 16, "sentences": 64, "words": 384, "share": 40}
    (warning,) = [warning for warning in results["warnings"] if "40%" in warning]
    assert warning in caplog.text


def test_the_oracle_within_a_budget_fits_it_and_is_near_the_best():
    gaps = []
    for document in sample_documents(train=12, validation=0, test=0):
        example = analyse(document, "english", 9)
        costs = np.array([len(sentence.split()) for sentence in example.sentences])
        subsets = (list(s) for k in range(1, 5) for s in itertools.combinations(range(len(example)), k))
        best = max(rewards(example, np.array([s]))[0] for s in subsets if costs[s].sum() <= 35)
        picked = oracle_within(example, Length(words=35))
        assert costs[picked].sum() <= 35
        gaps.append(best - rewards(example, picked[None])[0])
    assert np.mean(gaps) < 0.02


def test_a_study_scores_against_the_best_of_several_references(run, tmp_path):
    (tmp_path / "data").mkdir()
    for d in planted_documents(16, 8, 8):
        record = {
            "id": d.id,
            "article": d.sentences,
            "references": ["Nothing alike.", " ".join(d.sentences[:3])],
        }
        with (tmp_path / f"data/{d.split}.jsonl").open("a") as file:
            file.write(json.dumps(record) + "\n")
    results = run(SMALL, tmp_path / "data")
    assert results["systems"]["lead"]["test"]["mean"] == pytest.approx(100)
    study = tmp_path / "study"
    again = leadsum.evaluate(
        predictions=study / "predictions/banditsum.jsonl", references=study / "references.jsonl"
    )
    assert again["mean"] == pytest.approx(results["systems"]["banditsum"]["test"]["mean"])
