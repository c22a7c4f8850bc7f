"""The embedded sample, the planted routing corpus and the perturbations."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.planted import KEY_CUE, planted_documents, routing_documents
from trainables.corpus.perturbations import perturb
from trainables.corpus.sample import sample_documents
from trainables.errors import InputError


def test_the_sample_follows_from_its_seed_whatever_the_other_sizes():
    small = list(sample_documents(0, 2, 3, 4))
    assert Counter(document.split for document in small) == {"train": 2, "validation": 3, "test": 4}
    assert len({document.id for document in small}) == 9
    assert small[5:] == list(sample_documents(0, 7, 0, 4))[7:]
    assert small != list(sample_documents(1, 2, 3, 4))


def test_the_sample_has_both_kinds_of_story_and_no_perfect_extract(bench):
    documents = list(sample_documents(0, 300, 0, 0))
    split = bench.split(documents)
    assert {document.fields["source"] for document in documents} == {"wire", "daily", "weekly"}
    assert (split.sentence_counts.min(), split.sentence_counts.max()) in [(8, 20), (8, 19)]
    assert 0.3 < np.mean(split.proportion >= 0.75) < 0.5
    assert split.lead.mean.mean() + 10 < split.oracle.mean.mean() < 50


def test_on_the_routing_corpus_the_cue_says_where_the_summary_is(bench):
    documents = list(routing_documents(40, 0, 0))
    for document, best in zip(documents, bench.split(documents).oracle.picks.tolist(), strict=True):
        marked = [s for s, text in enumerate(document.sentences) if text.startswith(KEY_CUE)]
        assert len(marked) == 3
        assert best == ([0, 1, 2] if document.sentences[0].startswith("Bulletin") else marked)


@pytest.fixture(scope="module")
def documents():
    return list(planted_documents(30, 0, 0))


def test_reordering_keeps_the_sentences_and_the_reference(bench, documents):
    split = bench.split(documents)
    orders = (perturb(split, name, 0) for name in ("original", "reverse", "random"))
    for document, original, reverse, shuffled in zip(documents, *orders, strict=True):
        assert original.sentences == document.sentences == reverse.sentences[::-1] != shuffled.sentences
        assert sorted(shuffled.sentences) == sorted(document.sentences)
        assert shuffled.reference == document.reference


def test_a_shuffle_follows_from_the_seed_and_the_id(bench, documents):
    def shuffled(documents, seed=0):
        return [document.sentences for document in perturb(bench.split(documents), "random", seed)]

    assert shuffled(documents[:4]) == shuffled(documents[3::-1])[::-1]
    assert shuffled(documents[:1]) != shuffled(documents[:1], seed=1)
    assert shuffled(documents[:1]) != shuffled([replace(documents[0], id="another")])


@pytest.mark.parametrize(("name", "expected"), [("insert_lead", {0}), ("insert_lead3", {0, 1, 2})])
def test_an_inserted_sentence_comes_from_another_document(bench, documents, name, expected):
    places, corpus = set(), {sentence for document in documents for sentence in document.sentences}
    for document, changed in zip(documents, perturb(bench.split(documents), name, 0), strict=True):
        (place,) = (s for s, text in enumerate(changed.sentences) if text not in document.sentences)
        assert changed.sentences.pop(place) in corpus
        assert changed.sentences == document.sentences
        places.add(place)
    assert places == expected


@pytest.mark.parametrize(("name", "message"), [("revers", "Did you mean 'reverse'"), ("insert_lead", "two")])
def test_an_impossible_perturbation_is_refused(bench, documents, name, message):
    with pytest.raises(InputError, match=message):
        list(perturb(bench.split(documents[:1]), name, 0))
