"""Which words a model may store."""

import random
from collections import Counter

import pytest

from tests.planted import WORDS
from trainables.corpus.document import Document
from trainables.encoders.vocabulary import MIN_DOCUMENTS, common_keys


def stored_counts(bench, texts):
    split = bench.split(Document(str(n), text, ["none"], {}, None) for n, text in enumerate(texts))
    return sorted(common_keys(split, lambda example: example.stems[example.words])[1].tolist())


def test_a_sentence_that_many_documents_repeat_counts_once(bench):
    assert stored_counts(bench, [["Sent from my phone.", f"Note {n}."] for n in range(20)]) == [20]


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_are_those_of_sets_of_words(bench, seed):
    rng = random.Random(seed)
    pool = [" ".join(sorted(rng.sample(WORDS[:40], 4))) for _ in range(50)]
    texts, seen, counts = [rng.sample(pool, 3) for _ in range(30)], set(), Counter()
    for text in texts:
        counts.update({word for sentence in set(text) - seen for word in sentence.split()})
        seen.update(text)
    assert stored_counts(bench, texts) == sorted(n for n in counts.values() if n >= MIN_DOCUMENTS)


@pytest.mark.parametrize("name", ["banditsum", "coverage"])
def test_a_corpus_with_no_common_word_still_gives_a_model(bench, name):
    split = bench.split([Document("only", ["One two.", "Three four."], ["One."], {}, None)], k=1)
    (pick,) = bench.model(name, split, k=1).eval().pick([split[0]], 1)
    assert len(pick.indices) == 1
