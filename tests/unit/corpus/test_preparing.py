"""Advised lengths, whole documents, unread text and several references in a prepared corpus."""

import hashlib
import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from trainables.corpus import preparing
from trainables.corpus.carving import split_sizes
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.preparation import Preparation, advise_sentences, lead_k_curve
from trainables.corpus.preparing import write_corpus
from trainables.corpus.sample import sample_documents
from trainables.corpus.split import SINCE_FORMAT_2, Unread, unread_warning
from trainables.corpus.store import Corpus
from trainables.errors import InputError
from trainables.rouge.scorer import lead_counts, rewards
from trainables.rouge.scores import ROUGE_NAMES, Scores

TRUTH = RougeScorer(ROUGE_NAMES, use_stemmer=True)


@pytest.fixture
def prepare(tmp_path_factory):
    return lambda documents, **settings: write_corpus(
        documents, tmp_path_factory.mktemp("corpus"), Preparation(**settings)
    )


def quoting(name, quoted, sentences=12, split=None):
    """A document of three words a sentence, whose reference is its last few."""
    text = [f"a{s}{split}{name} b{s}{split}{name} c{s}{split}{name}" for s in range(sentences)]
    return Document(str(name), text, text[-quoted:], split=split)


def files(corpus):
    return {file.relative_to(corpus.folder): file.read_bytes() for file in corpus.folder.glob("*/*")}


def test_an_advised_corpus_is_the_one_prepared_with_that_number(prepare):
    documents = [quoting(i, 4 if s == "train" else 9, 150, s) for s in SPLITS for i in range(3)]
    advised = prepare(documents, sentences="auto", max_sentences="auto")
    fixed = prepare(documents, sentences=4, max_sentences=5000)
    assert (advised.sentences, advised.max_sentences, advised.advised, fixed.advised) == (
        4,
        5000,
        True,
        False,
    )
    assert files(advised) == files(fixed)
    assert advised.parts == fixed.parts
    assert advised.parts["test"]["inexact_oracles"] == 3
    assert advised.split("train").oracle.picks[0].tolist() == [146, 147, 148, 149]
    assert Preparation(sentences="auto", max_sentences="auto").differences(advised) == []
    assert Preparation(sentences="auto", max_sentences=100).differences(fixed) == [
        "sentences",
        "max_sentences",
    ]


def test_documents_that_will_be_held_out_do_not_move_the_advice(prepare):
    documents = [quoting(i, 1, 60) for i in range(10)]
    train = prepare(documents, seed=5).split("train")
    kept = {train.document(i).id for i in range(len(train))}
    documents = [d if d.id in kept else quoting(d.id, 60, 60) for d in documents]
    corpus = prepare(documents, sentences="auto", seed=5)
    assert corpus.sentences == 1 < advise_sentences(corpus.part("all"))


def test_advice_needs_training_documents_but_not_many(prepare):
    assert prepare([quoting(0, 2)], sentences="auto").sentences == 2
    with pytest.raises(InputError, match="no train split"):
        prepare([quoting(0, 2, split=name) for name in SPLITS[1:]], sentences="auto")


def test_advice_stays_within_the_limits(prepare):
    assert prepare([quoting(0, 150, 150)], sentences="auto", max_sentences="auto").sentences == 100
    assert prepare([quoting(0, 12)], sentences="auto", max_sentences=5).sentences == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sentences": 101, "max_sentences": "auto"}, "at most 100 sentences, not 101"),
        ({"sentences": "auto", "max_sentences": 0}, "1 ≤ sentences"),
        ({"max_sentences": "all"}, "whole number or auto, not 'all'"),
    ],
)
def test_settings_past_the_limits_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Preparation(**settings)


@pytest.mark.parametrize("parts", [{"all": 25}, {"train": 14, "test": 3}, {"test": 9}])
def test_split_sizes_are_those_of_the_corpus(prepare, parts):
    documents = [quoting(i, 1, 4, None if p == "all" else p) for p, n in parts.items() for i in range(n)]
    corpus = prepare(documents)
    assert split_sizes(parts) == {name: len(corpus.split(name)) for name in SPLITS}


def test_unread_text_is_counted_in_both_formats(prepare):
    corpus = prepare([quoting(i, 3, n) for i, n in enumerate([4, 5, 6, 15])], max_sentences=5)
    expected = Unread(2, 11, 33, 4, 30, 90)
    assert corpus.unread == Unread(**corpus.parts["all"]["unread"]) == expected
    assert "2 of 4 documents (50%): 11 of 30 sentences, and 37% of the words" in unread_warning(expected, 5)
    for name in SINCE_FORMAT_2:
        (corpus.folder / f"all/{name}.values").unlink()
    (corpus.folder / "corpus.json").write_text(json.dumps(corpus.description | {"format": 1}))
    for opened in (corpus := Corpus(corpus.folder), corpus.part("all")):
        assert opened.unread == expected
    assert sum((corpus.split(name).unread for name in SPLITS), Unread()) == expected
    assert not corpus.part("all").take(np.array([0, 1])).unread


def test_a_fingerprint_hashes_the_settings_and_four_fields(prepare):
    expected = hashlib.sha256(b'3 100 english["x",["A b."],["B."],{}]').hexdigest()[:16]
    assert prepare([Document("x", ["A b."], ["B."])], max_sentences=100).part("all").fingerprint == expected


def truth(document, picks):
    references = ["\n".join(summary) for summary in (document.reference, *document.alternatives)]
    scores = TRUTH.score_multi(references, "\n".join(document.sentences[i] for i in picks if i >= 0))
    return [100 * scores[name].fmeasure for name in ROUGE_NAMES]


def lead_scores(split, k):
    counts = np.concatenate([lead_counts(split[index], np.array([k])) for index in range(len(split))])
    return Scores(counts, np.where(np.arange(k) < split.sentence_counts[:, None], np.arange(k), -1))


@pytest.mark.parametrize("sentences", [2, "auto"])
def test_stored_alternatives_score_as_in_score_multi(prepare, sentences):
    documents = [
        replace(d, alternatives=[["..."], d.sentences[4:5], d.sentences[1:]][:i])
        for i, d in enumerate(sample_documents(0, 5, 0, 0))
    ]
    split = prepare(documents, sentences=sentences).part("train")
    for scores in (split.lead, split.oracle, lead_scores(split, 30)):
        np.testing.assert_allclose(scores.f1, [*map(truth, documents, scores.picks)])
    for index, document in enumerate(documents):
        assert split.document(index).alternatives == (document.alternatives or ())
        assert 100 * rewards(split[index], np.array([[4]]))[0] == pytest.approx(np.mean(truth(document, [4])))
    curve = [np.mean([truth(d, range(k)) for d in documents]) for k in (1, 2, 3)]
    np.testing.assert_allclose(lead_k_curve(split)[:3], curve)


def test_a_long_job_shows_progress(prepare, monkeypatch, caplog):
    monkeypatch.setattr(preparing, "_PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "leadsum"):
        prepare([quoting(i, 1, 3) for i in range(300)])
    assert caplog.messages == ["Prepared 256 documents so far", "Prepared 300 documents so far"]
