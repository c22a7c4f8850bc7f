"""Each word of a batch of documents, as numbers: the input of `WordTerms`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trainables.corpus.example import Example
from trainables.encoders.repeats import find_repeats
from trainables.encoders.vocabulary import Vocabulary
from trainables.kernels import kernel

WORD_FEATURES = 20


class Words(NamedTuple):
    """Document after document, with no padding. A *stem* is a distinct word of one document."""

    features: np.ndarray  # [words, WORD_FEATURES]
    sentence: np.ndarray  # [words] document · longest + sentence
    stem: np.ndarray  # [words]
    counted: np.ndarray  # [words, 2] whether its word, and its bigram, are new in the sentence
    column: np.ndarray  # [words, 2] their numbers, from 1, among those that several sentences hold; else 0
    stem_row: np.ndarray  # [stems] in the embedding
    stem_document: np.ndarray  # [stems]


def read_words(examples: Sequence[Example], longest: int, vocabulary: Vocabulary, limit: int) -> Words:
    documents, stems = [], 0
    for d, example in enumerate(examples):
        row, idf = vocabulary.look_up(example.stems[: example.words.max(initial=-1) + 1], limit)
        features, sentence, counted, column = _describe(example.words, example.bounds, idf)
        stem = example.words + np.int64(stems)
        documents.append((features, sentence + d * longest, stem, counted, column, row, np.full(len(row), d)))
        stems += len(row)
    return Words(*map(np.concatenate, zip(*documents, strict=True)))


def reference_labels(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each stem is in the reference, and whether the bigram that starts at each word is."""
    stems, bigrams = zip(*(_label(example.words, example.reference) for example in examples), strict=True)
    return np.concatenate(stems), np.concatenate(bigrams)


@kernel
def _label(words: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stems = np.zeros(words.max() + 1 if len(words) else 0, np.float32)
    stems[reference[reference < len(stems)]] = 1
    bigrams = np.zeros(len(words), np.float32)
    for t in range(len(words) - 1):
        if stems[words[t]] and stems[words[t + 1]]:
            for r in range(len(reference) - 1):
                if reference[r] == words[t] and reference[r + 1] == words[t + 1]:
                    bigrams[t] = 1
    return stems, bigrams


@kernel(error_model="numpy")
def _describe(words: np.ndarray, bounds: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, ...]:
    n = len(bounds) - 1
    gram, new_word, count, spread, first, last = find_repeats(words, bounds, 1)
    bigram, new_bigram, _, bigram_spread, bigram_first, bigram_last = find_repeats(words, bounds, 2)
    trigram, _, _, trigram_spread, _, _ = find_repeats(words, bounds, 3)
    fivegram_spread = _spread_of_five(trigram, bounds)
    word_column = np.cumsum(spread > 1) * (spread > 1)
    bigram_column = np.cumsum(bigram_spread > 1) * (bigram_spread > 1)
    log = np.log(np.arange(1, 130))  # log[c] = log(1 + c)
    features, sentence = np.empty((len(words), WORD_FEATURES), np.float32), np.empty(len(words), np.int64)
    counted, column = np.empty((len(words), 2), np.float32), np.empty((len(words), 2), np.int64)
    for s in range(n):
        for t in range(bounds[s], bounds[s + 1]):
            g, b, rarity = gram[t], bigram[t], np.float64(idf[words[t]])
            frequency, place = log[min(count[g] - 1, 128)], t - bounds[s]
            described = (
                4 * rarity - 1, frequency, 3 * rarity * frequency, 4 * spread[g] / n,
                2 / (first[g] + 2), log[min(first[g], 128)] / 2 - 1, (last[g] - first[g]) / n,
                1.0 * (first[g] == s), 1.0 * new_word[t],
                log[min(max(bigram_spread[b] - 1, 0), 128)], 2 * (b > 0) / (bigram_first[b] + 2),
                1.0 * (b > 0 and bigram_first[b] == s), (bigram_last[b] - bigram_first[b]) / n,
                log[min(max(trigram_spread[trigram[t]] - 1, 0), 128)], log[min(fivegram_spread[t], 128)],
                1.0 * (place == 0), log[min(place, 128)] / 2 - 1, 1.0 * (b == 0),
                place / (bounds[s + 1] - bounds[s]), log[min(n, 128)] - 3,
            )  # fmt: skip
            for f in range(WORD_FEATURES):
                features[t, f] = described[f]
            sentence[t], counted[t, 0], counted[t, 1] = s, new_word[t], new_bigram[t]
            column[t, 0], column[t, 1] = word_column[g] * new_word[t], bigram_column[b] * new_bigram[t]
    return features, sentence, counted, column


@kernel
def _spread_of_five(trigram: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many other sentences hold the five words from here on: three trigrams in a row."""
    gram, _, _, spread, _, _ = find_repeats(trigram, bounds, 3)
    return np.maximum(spread[gram] - 1, 0) * (trigram > 0)
