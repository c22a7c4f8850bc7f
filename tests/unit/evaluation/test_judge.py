from dataclasses import replace

import pytest

from tests.integration.stages.conftest import run  # noqa: F401
from tests.integration.stages.material import write_corpus
from tests.planted import planted_documents
from trainables.errors import RunError
from trainables.rouge.scorer import summary_counts

STUDY = {"name": "judged", "defaults": {"epochs": 1}, "systems": {"banditsum": {"model": "banditsum"}}}
CYRILLIC = str.maketrans("abdfgiklmnoprtuvz", "абдфгиклмнопртувз")


def test_every_system_is_judged_in_any_script(run, tmp_path):  # noqa: F811
    documents = (
        replace(
            d,
            sentences=[s.translate(CYRILLIC) for s in d.sentences],
            reference=[d.sentences[1].translate(CYRILLIC)],
        )
        for d in planted_documents(8, 4, 5)
    )
    results = run(STUDY, write_corpus(tmp_path / "data", documents))
    assert results["data"]["tokenizer"] == "unicode"
    assert results["systems"]["lead"]["test"]["rouge2"] > 0
    assert (results["judge"]["split"], results["judge"]["summaries"]) == ("test", 5 * len(results["systems"]))


def test_a_study_stops_when_rouge_score_disagrees(run, tmp_path, monkeypatch):  # noqa: F811
    def one_word_too_long(example, indices):
        counts = summary_counts(example, indices)
        counts[3] += 1
        return counts

    monkeypatch.setattr("trainables.corpus.split.summary_counts", one_word_too_long)
    with pytest.raises(RunError, match="rouge-score disagree on lead's summary of the test document"):
        run(STUDY, write_corpus(tmp_path / "data", planted_documents(8, 4, 4)))
    assert not (tmp_path / "study/results.json").exists()
