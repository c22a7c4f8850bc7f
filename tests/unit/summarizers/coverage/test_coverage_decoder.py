"""The decoder, against brute force and against ROUGE itself."""

import itertools
from collections import Counter

import numpy as np
import pytest

from tests.bench import example
from trainables.length import Length
from trainables.rouge.scorer import match_counts
from trainables.summarizers.coverage.decoder import Decoder, Forecast, gains
from trainables.summarizers.coverage.inputs import GramDocument
from trainables.summarizers.coverage.model import read_targets

DECODER = Decoder(scale=1.25, fixed_scale=0.8, alpha=2.0, bigram_weight=1.5)


def forecast_of(sentences, seed=0, reference_length=5.0):
    rng, text = np.random.default_rng(seed), GramDocument.of(example(sentences), len(sentences))
    stems = rng.random((len(text.stems.uses), 10), np.float32) ** 3
    bigrams = rng.random((len(text.bigrams.uses), 3), np.float32) ** 4
    return Forecast.of(text, stems, bigrams, rng.random(len(sentences), np.float32) ** 3, reference_length)


def random_forecast(seed, sentences=9, reference_length=5.0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(list("abcdefghijklmn"), rng.integers(2, 9))) for _ in range(sentences)]
    return forecast_of(texts, seed, reference_length)


def size(forecast, subset):
    return sum(forecast.bounds[s + 1] - forecast.bounds[s] for s in subset)


def worth(forecast, subset):
    """By the formula, with no running state."""
    table = np.concatenate([1.9 * forecast.stem_gains, DECODER.bigram_weight * forecast.bigram_gains])
    uses = Counter(
        g for s in subset for g in forecast.grams[forecast.bounds[s] : forecast.bounds[s + 1]].flat
    )
    matches = sum(table[forecast.first_gain[gram] :][:count].sum() for gram, count in uses.items())
    return matches + DECODER.alpha * forecast.affinity[list(subset)].sum()


def value(forecast, subset, scale):
    return worth(forecast, subset) / (size(forecast, subset) + scale * forecast.reference_length)


def subsets(forecast, sizes):
    return [subset for k in sizes for subset in itertools.combinations(forecast.distinct.tolist(), k)]


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_a_short_summary_of_k_sentences_is_the_best_there_is(k):
    for seed in range(12):
        forecast = random_forecast(seed)
        every = subsets(forecast, [k])
        expected = [value(forecast, subset, DECODER.fixed_scale) for subset in every]
        np.testing.assert_allclose(DECODER.values(forecast, np.array(every)), expected, rtol=1e-5)
        assert tuple(DECODER.decode(forecast, Length(k))) == every[np.argmax(expected)]


def test_a_short_summary_of_free_length_is_the_best_there_is():
    lengths = set()
    for seed in range(15):
        forecast = random_forecast(seed, 8, reference_length=1.0 + seed / 3)
        best = max(subsets(forecast, range(1, 9)), key=lambda s: value(forecast, s, DECODER.scale))
        assert tuple(DECODER.decode(forecast, Length())) == best
        lengths.add(len(best))
    assert len(lengths) > 1


@pytest.mark.parametrize("words", [1, 6, 11])
def test_under_recall_a_small_budget_gets_the_most_matches_that_fit(words):
    for seed in range(15):
        forecast = random_forecast(seed)
        fitting = [s for s in subsets(forecast, range(6)) if size(forecast, s) <= words]
        assert tuple(DECODER.decode(forecast, Length(words=words), fills_budget=True)) == max(
            fitting, key=lambda s: worth(forecast, s)
        )


@pytest.mark.parametrize("words", [1, 6, 11, 20, 1000])
def test_under_f1_a_budget_gets_the_best_summary_that_fits_and_no_padding(words):
    for seed in range(15):
        forecast = random_forecast(seed, 8, reference_length=1.0 + seed / 3)
        fitting = [s for s in subsets(forecast, range(9)) if size(forecast, s) <= words]
        best = max(fitting, key=lambda s: value(forecast, s, DECODER.scale))
        assert tuple(DECODER.decode(forecast, Length(words=words))) == best


def test_under_f1_both_caps_hold():
    for seed, k, words in itertools.product(range(10), [None, 2, 6], [5, 20, 70]):
        forecast = random_forecast(seed, 30, reference_length=40.0)
        picked = DECODER.decode(forecast, Length(k, words))
        assert 0 < forecast.costs[picked].sum() <= words
        assert len(picked) <= (k or 30)


@pytest.mark.parametrize("length", [Length(), Length(3), Length(words=12)], ids=str)
def test_a_gain_is_what_the_formula_gives(length):
    for seed in range(10):
        forecast, scale = random_forecast(seed), DECODER.fixed_scale if length.sentences else DECODER.scale
        picked, found, _ = DECODER.weigh(
            example(["a b c d e f g h i j k l m n"]), forecast, length, False, "unicode"
        )
        own, price = set(picked), value(forecast, picked, scale)
        added = [worth(forecast, own | {s}) - worth(forecast, own - {s}) for s in range(9)]
        np.testing.assert_allclose(found, added - price * np.diff(forecast.bounds), atol=1e-4)


def test_long_summaries_are_near_the_best():
    for seed in range(5):
        forecast = random_forecast(seed, 11)
        best = max(value(forecast, subset, DECODER.fixed_scale) for subset in subsets(forecast, [7]))
        picked = DECODER.decode(forecast, Length(7))
        assert len(set(picked)) == 7
        assert value(forecast, picked, DECODER.fixed_scale) >= 0.99 * best


def test_under_recall_both_caps_hold_and_nothing_more_would_fit():
    for seed, k, words in itertools.product(range(10), [None, 2, 6], [5, 20, 70]):
        forecast = random_forecast(seed, 30)
        picked = DECODER.decode(forecast, Length(k, words), fills_budget=True)
        left = words - forecast.costs[picked].sum()
        assert left >= 0
        assert len(picked) <= (k or 30)
        assert len(picked) == k or forecast.costs[np.setdiff1d(forecast.distinct, picked)].min() > left


def test_copies_are_never_picked_and_punctuation_only_for_want_of_words():
    forecast = forecast_of(["Red fox.", "* * *", "red  fox", "Blue owl."])
    assert set(DECODER.decode(forecast, Length(2))) in ({0, 3}, {2, 3})
    assert set(DECODER.decode(forecast, Length(4))) in ({0, 1, 3}, {1, 2, 3})
    assert DECODER.decode(forecast_of(["!!!"]), Length()).tolist() == [0]


def test_gains_are_interpolated_and_never_rise():
    found = gains(
        np.array([[0.8, 0.6, 0.2], [0.3, 0.5, 0.1]], np.float32), np.array([1, 2, 4]), np.array([5, 2])
    )
    np.testing.assert_allclose(found, [0.8, 0.6, 0.4, 0.2, 0.2 * 16 / 25, 0.3, 0.3], rtol=1e-6)


def test_a_perfect_forecast_expects_the_matches_that_rouge_counts():
    document = example(
        ["the fox saw the owl", "a fox saw the fox", "dim owl"], ["the fox saw", "the owl ran"]
    )
    text = GramDocument.of(document, 3)
    truth = read_targets([text])
    forecast = Forecast.of(text, truth.stems, truth.bigrams, np.zeros(3, np.float32), 6.0)
    every = np.array([[0], [1], [2]])
    stems, bigrams, _, length, reference = match_counts(document, every)[:, :5].T
    expected = (1.9 * stems + bigrams) / (length + reference)
    np.testing.assert_allclose(Decoder().values(forecast, every), expected, rtol=1e-6)
