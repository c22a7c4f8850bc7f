"""The greedy searches, several references, and the kernels that keep long documents cheap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.rouge.test_scorer import TRUTH, sentences
from trainables.corpus.document import Document
from trainables.corpus.example import analyse
from trainables.encoders.features import find_repeats, similarities
from trainables.rouge.numbering import packed
from trainables.rouge.oracle import (
    all_subsets,
    best_subset,
    candidates,
    free_oracle,
    greedy_oracle,
    greedy_search,
    oracle,
    oracle_is_exact,
)
from trainables.rouge.scorer import lead_counts, match_counts, rewards, summary_counts
from trainables.rouge.scores import ROUGE_NAMES, Scores
from trainables.rouge.texts import score_pairs

REFERENCES = st.lists(sentences(9, 3) | sentences(70, 3), min_size=1, max_size=3)


def example_of(text, references):
    return analyse(Document("0", text, references[0], alternatives=references[1:]), "english")


def truth(summary, references):
    scores = TRUTH.score_multi(["\n".join(reference) for reference in references], "\n".join(summary))
    return np.array([scores[name] for name in ROUGE_NAMES])


def figures(scores):
    return np.stack([scores.precision, scores.recall, scores.f1], axis=-1) / 100


def random_text(rng, count, longest, words):
    return [" ".join(f"w{w}" for w in rng.zipf(1.3, rng.integers(longest + 1)) % words) for _ in range(count)]


@settings(max_examples=100)
@given(sentences(9, 5), REFERENCES, st.integers(1, 3))
def test_several_references_score_as_in_score_multi(text, references, k):
    example, subsets = example_of(text, references), all_subsets(len(text), k)
    expected = np.array([truth([text[i] for i in subset], references) for subset in subsets])
    np.testing.assert_allclose(figures(Scores(match_counts(example, subsets))), expected, atol=1e-9)
    np.testing.assert_allclose(rewards(example, subsets), expected[..., 2].mean(axis=1), atol=1e-9)
    leads = [truth(text[:length], references) for length in (1, 2, 7, 8)]
    np.testing.assert_allclose(
        figures(Scores(lead_counts(example, np.array([1, 2, 7, 8])))), leads, atol=1e-9
    )
    as_text = score_pairs([text[:2]], references[:1], "english", [references[1:]])
    np.testing.assert_allclose(figures(as_text), leads[1:2], atol=1e-9)
    selected = example.select(subsets[-1])
    assert rewards(selected, np.arange(len(selected))[None])[0] == pytest.approx(expected[-1, :, 2].mean())


def test_rows_stack_whatever_the_number_of_references():
    one, two = example_of(["a b"], [["a c"]]), example_of(["a b"], [["a c"], ["a b"]])
    rows = np.stack([summary_counts(one, [0]), summary_counts(two, [0]), summary_counts(two, [])])
    assert Scores(rows).f1.tolist() == [[50, 0, 50], [100, 100, 100], [0, 0, 0]]
    assert match_counts(one, np.array([[0]])).tolist() == [[1, 0, 1, 2, 2, 2, 2]]


@pytest.mark.parametrize("seed", range(8))
def test_sentences_of_several_blocks_score_as_in_rouge_score(seed):
    rng = np.random.default_rng(seed)
    text, reference = (random_text(rng, 3, 200, 4 + 20 * seed) for _ in range(2))
    ours = Scores(match_counts(example_of(text, [reference]), all_subsets(3, 1)))
    np.testing.assert_allclose(figures(ours), [truth([s], [reference]) for s in text], atol=1e-9)


def plain_greedy(example, k, kinds):
    chosen, best = [], 0.0
    while len(chosen) < min(k, len(example)):
        options = [sorted([*chosen, s]) for s in range(len(example)) if s not in chosen]
        scores = Scores(match_counts(example, np.array(options))).f1[:, :kinds].sum(axis=1)
        if scores.max() <= best:
            break
        chosen, best = options[scores.argmax()], scores.max()
    return chosen


@pytest.mark.parametrize("references", [1, 3])
def test_the_greedy_searches_follow_their_definitions(references):
    rng = np.random.default_rng(0)
    for _ in range(200):
        words, k = rng.integers(2, 12), int(rng.integers(1, 7))
        summaries = [random_text(rng, 3, rng.choice([6, 40]), words) for _ in range(references)]
        example = example_of(random_text(rng, 12, 5, words), summaries)
        assert free_oracle(example).tolist() == plain_greedy(example, 100, kinds=3)
        assert greedy_oracle(example, k) == plain_greedy(example, k, kinds=2)

        terms = example.objective.terms()
        found, subsets = np.flatnonzero(greedy_search(packed(example), k, terms, True)), all_subsets(12, k)
        rivals = [np.arange(k), *subsets[np.isin(subsets, found).sum(axis=1) == k - 1]]
        assert rewards(example, found[None])[0] >= rewards(example, np.array(rivals)).max() - 1e-9


def test_the_exact_oracle_is_the_first_of_the_best():
    rng = np.random.default_rng(0)
    for _ in range(200):
        example = example_of(random_text(rng, 9, 6, 8), [random_text(rng, 5, 12, 8)])
        scores = rewards(example, all_subsets(9, 3))
        assert oracle(example, 3).tolist() == all_subsets(9, 3)[scores.round(11).argmax()].tolist()


def test_swaps_undo_a_greedy_mistake():
    example = example_of(["x"] * 300 + ["b c d e", "a b c", "d e f"], [["a b c d e f"]])
    assert not oracle_is_exact(303, 2)
    assert 300 in free_oracle(example)
    assert oracle(example, 2).tolist() == [301, 302]


def test_news_and_single_sentences_are_searched_exhaustively():
    assert oracle_is_exact(100, 3)
    assert oracle_is_exact(5000, 1)


def test_planted_sentences_are_found_among_5000():
    text, planted = [f"w{i} v{i} u{i}" for i in range(5000)], list(range(7, 5000, 210))
    example = example_of(text, [[text[i] for i in planted]])
    assert oracle(example, 24).tolist() == free_oracle(example).tolist() == planted
    assert best_subset(5000, 24, lambda subsets: rewards(example, subsets)).tolist() == planted


def test_candidates_that_are_too_many_give_way_to_the_oracles_neighbours():
    rng = np.random.default_rng(0)
    example = example_of(random_text(rng, 60, 9, 50), [random_text(rng, 6, 20, 50)])
    subsets, scores = candidates(example, 8)
    assert len(np.unique(subsets, axis=0)) == 1 + 8 * 52
    assert (np.diff(subsets) > 0).all()
    assert scores.max() == pytest.approx(rewards(example, oracle(example, 8)[None])[0])


@pytest.mark.parametrize("n", [1, 2, 100, 600])
def test_similarities_are_those_of_the_full_matrix(n):
    rng = np.random.default_rng(n)
    example = example_of([f"w0 {text}" for text in random_text(rng, n, 12, 400)], [[]])
    idf = rng.uniform(0.1, 1, len(example.stems)).astype(np.float32)
    vectors = np.zeros((n, len(idf)))
    vectors[np.arange(n).repeat(np.diff(example.bounds)), example.words] = idf[example.words]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T * (1 - np.eye(n))
    ours = similarities(find_repeats(example.words, example.bounds, 1), example.bounds, idf[example.words])
    np.testing.assert_allclose(ours.total, cosines.sum(axis=1), rtol=1e-3)
    np.testing.assert_allclose(ours.to_lead[:, :n], cosines[:, :3], atol=1e-3)
    np.testing.assert_allclose(ours.to_previous[1:-1], cosines.diagonal(1), atol=1e-3)
    for largest, others in ((ours.before, np.tril(cosines)), (ours.after, np.triu(cosines))):
        shortfall = others.max(axis=1) - largest
        assert shortfall.min() > -1e-3
        assert shortfall.mean() < (1e-4 if n <= 100 else 0.05)
