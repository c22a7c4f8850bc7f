import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from trainables.corpus.document import Document
from trainables.corpus.example import analyse
from trainables.rouge.oracle import all_subsets, greedy_oracle, is_exhaustive, oracle
from trainables.rouge.scorer import match_counts, rewards
from trainables.rouge.scores import ROUGE_NAMES, Scores
from trainables.rouge.tokenizers import choose_tokenizer

TRUTH = RougeScorer(ROUGE_NAMES, use_stemmer=True)
# Few words, so that repeats, clipping, bigrams across joins and ties in the LCS all come up.
WORDS = st.sampled_from(
    ["the", "The", "a", "dogs", "dog", "running", "runs", "café", "3.5", "...", "\0", "İ"]
)


def sentences(longest, most):
    return st.lists(st.lists(WORDS, max_size=longest).map(" ".join), min_size=1, max_size=most)


def truth(text, reference, subset):
    scores = TRUTH.score("\n".join(reference), "\n".join(text[i] for i in subset))
    return np.array([scores[name] for name in ROUGE_NAMES])  # precision, recall, F1


def example_of(text, reference, tokenizer="english"):
    return analyse(Document("0", text, reference), tokenizer)


@settings(max_examples=300)
@given(sentences(9, 6), sentences(9, 4) | sentences(70, 4), st.integers(1, 4))
def test_every_subset_scores_as_in_rouge_score(text, reference, k):
    example, subsets = example_of(text, reference), all_subsets(len(text), k)
    expected = np.array([truth(text, reference, subset) for subset in subsets])
    scores = Scores(match_counts(example, subsets))
    ours = np.stack([scores.precision, scores.recall, scores.f1], axis=-1)
    np.testing.assert_allclose(ours / 100, expected, atol=1e-9)
    np.testing.assert_allclose(rewards(example, subsets), expected[..., 2].mean(axis=1), atol=1e-9)


@given(st.lists(st.text().map(lambda s: s.replace("\n", " ")), min_size=2, max_size=4))
def test_any_text_is_tokenised_as_in_rouge_score(text):
    reference = [text[0], "fox " + text[1][::2]]
    expected = truth(text, reference, range(len(text)))[:, 2].mean()
    assert rewards(example_of(text, reference), np.arange(len(text))[None])[0] == pytest.approx(expected)


def test_real_articles_score_as_in_rouge_score(shared_data):
    from trainables.corpus.readers import read_corpus

    rng = np.random.default_rng(0)
    for document in itertools.islice(read_corpus(next(shared_data.glob("cnndm/validation*"))), 40):
        example = analyse(document, "english", 100)
        subsets = all_subsets(len(example), 3)
        ours = rewards(example, subsets)
        for row in [ours.argmax(), *rng.integers(len(subsets), size=5)]:
            expected = truth(document.sentences, document.reference, subsets[row])[:, 2].mean()
            assert ours[row] == pytest.approx(expected, abs=1e-9)


def test_the_oracle_beats_a_greedy_pick():
    example = example_of(["b c d e", "a b c", "d e f", "x"], ["a b c d e f"])
    assert oracle(example, 2).tolist() == [1, 2]
    assert 0 in greedy_oracle(example, 2)


def test_ties_go_to_the_lowest_indices():
    assert oracle(example_of(["x", "fox", "y", "fox", "z"], ["fox"]), 2).tolist() == [0, 1]


def test_greedy_labels_stop_when_no_sentence_helps():
    assert greedy_oracle(example_of(["x y", "red fox", "z w"], ["red fox"]), 3) == [1]


def test_the_beam_finds_planted_sentences_where_enumeration_is_too_dear():
    text, planted = [f"w{i} v{i} u{i}" for i in range(100)], [3, 20, 41, 77, 98, 99]
    assert not is_exhaustive(100, 6)
    assert oracle(example_of(text, [text[i] for i in planted]), 6).tolist() == planted


def test_a_sentence_of_3000_words_is_scored():
    long = " ".join(f"w{i % 700}" for i in range(3000))
    assert rewards(example_of([long], [long]), np.array([[0]]))[0] == pytest.approx(1)


def test_an_index_outside_the_document_is_refused():
    with pytest.raises(IndexError):
        rewards(example_of(["a"], ["a"]), np.array([[1]]))


@pytest.mark.parametrize("text", ["Кошка спит на окне.", "猫在窗户上睡觉。", "बिल्ली खिड़की पर सो रही है।"])
def test_other_scripts_match_themselves(text):
    example = example_of([text], [text], choose_tokenizer([text]))
    assert rewards(example, np.array([[0]]))[0] == pytest.approx(1)


def test_unicode_words_keep_their_marks_and_chinese_is_read_by_character():
    assert len(example_of(["बिल्ली सो रही", "猫在睡", "Größe ändern"], [], "unicode").words) == 3 + 3 + 2


def test_accents_alone_do_not_make_english_another_language():
    assert choose_tokenizer(["The café of the naïve owner is shut."]) == "english"
    assert choose_tokenizer(["Die Kapitänin hat ihr Schiff an die Mole gesteuert."]) == "unicode"
