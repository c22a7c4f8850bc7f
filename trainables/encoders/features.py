"""Features of sentences and words that need no training: position, length, rarity and repetition.

Each is scaled to be of the order of 1. Most rest on where a document repeats its n-grams (`find_repeats`), or
on the cosines between its sentences' weighted sets of words (`similarities`).
"""

from typing import NamedTuple

import numpy as np

from trainables.corpus.example import MARKS
from trainables.kernels import kernel

_MEASURED = 27  # sentence features, besides the counts of punctuation
SENTENCE_FEATURES = _MEASURED + len(MARKS)
WORD_FEATURES = 20
_LEAD = 3  # sentences
_MOST_LINKS = 100  # a word links a sentence to this many earlier ones that hold it, and to the lead


class Repeats(NamedTuple):
    """Where a document uses its n-grams of one length. The n-gram at a word is the one that starts there."""

    gram: np.ndarray  # [words] its number; 0 where it would run past the end of the sentence
    new_in_sentence: np.ndarray  # [words] whether this is the sentence's first use of it
    occurrences: np.ndarray  # [grams]
    spread: np.ndarray  # [grams] sentences that hold it
    first: np.ndarray  # [grams] the first of them
    last: np.ndarray  # [grams] the last of them


@kernel
def find_repeats(words: np.ndarray, bounds: np.ndarray, n: int) -> Repeats:
    """Number the n-grams within each sentence, from 1, and count them. The arrays are an `Example`'s."""
    size = 16
    while size < 2 * len(words):
        size *= 2
    slots, keys = np.zeros(size, np.int32), np.zeros(len(words) + 1, np.int64)
    gram, new_in_sentence = np.zeros(len(words), np.int32), np.zeros(len(words), np.bool_)
    count, spread, first, last = np.zeros((4, len(words) + 1), np.int32)
    grams = 1
    for s in range(len(bounds) - 1):
        for t in range(bounds[s], bounds[s + 1] - n + 1):
            key = 0
            for offset in range(n):
                key = (key << 21) + words[t + offset]
            slot = ((key * 0x2545F4914F6CDD1D) >> 40) & (size - 1)
            while slots[slot] and keys[slots[slot]] != key:
                slot = (slot + 1) & (size - 1)
            if not slots[slot]:
                slots[slot], keys[grams], first[grams], last[grams] = grams, key, s, -1
                grams += 1
            g = gram[t] = slots[slot]
            new_in_sentence[t] = last[g] != s
            count[g] += 1
            spread[g] += new_in_sentence[t]
            last[g] = s
    return Repeats(gram, new_in_sentence, count[:grams], spread[:grams], first[:grams], last[:grams])


class Similarities(NamedTuple):
    """Cosines between a document's sentences. A sentence is not compared with itself."""

    total: np.ndarray  # [sentences] over all others
    before: np.ndarray  # [sentences] the largest with an earlier one
    after: np.ndarray  # [sentences] the largest with a later one
    to_lead: np.ndarray  # [sentences, _LEAD]
    to_previous: np.ndarray  # [sentences + 1], 0 at both ends


@kernel
def similarities(unigrams: Repeats, bounds: np.ndarray, weights: np.ndarray) -> Similarities:
    """The cosines, in linear time. `weights` has an entry for each word.

    The two maxima leave out the commonest words of sentences that lie far apart.
    """
    n = len(bounds) - 1
    gram, new_in_sentence, _, spread = unigrams[:4]
    total, before, after = np.zeros(n), np.zeros(n), np.zeros(n)
    to_lead, to_previous = np.zeros((n, _LEAD)), np.zeros(n + 1)
    products, norms = np.zeros(n, np.float32), np.full(n, 1e-6, np.float32)
    starts = np.cumsum(spread) - spread
    ends, holders = starts.copy(), np.empty(spread.sum(), np.int32)  # each word's sentences so far
    linked, linked_to = np.empty(n + 1, np.int32), np.full(n, -1, np.int32)
    for s in range(n):
        links = 0
        for t in range(bounds[s], bounds[s + 1]):
            if new_in_sentence[t]:
                g, weight = gram[t], weights[t] ** 2
                norms[s] += weight
                h = starts[g]
                while h < ends[g]:
                    other = holders[h]
                    products[other] += weight
                    linked[links] = other
                    links += linked_to[other] != s
                    linked_to[other] = s
                    h = h + 1 if other < _LEAD else max(h + 1, ends[g] - _MOST_LINKS)
                holders[ends[g]] = s
                ends[g] += 1
        norms[s] = np.sqrt(norms[s])
        for link in range(links):
            other = linked[link]
            cosine = products[other] / (norms[s] * norms[other])
            products[other] = 0
            total[s] += cosine
            total[other] += cosine
            before[s], after[other] = max(before[s], cosine), max(after[other], cosine)
            if other < _LEAD:
                to_lead[s, other] = cosine
            if s < _LEAD:
                to_lead[other, s] = cosine
            if other == s - 1:
                to_previous[s] = cosine
    if n > _MOST_LINKS:
        total = _totals(unigrams, bounds, weights, norms)
    return Similarities(total, before, after, to_lead, to_previous)


@kernel
def _totals(unigrams: Repeats, bounds: np.ndarray, weights: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """The sum of a sentence's cosines is its product with the sum of the others' unit vectors."""
    gram, new_in_sentence, _, spread = unigrams[:4]
    summed, total = np.zeros(len(spread)), np.zeros(len(norms))
    for s in range(len(norms)):
        for t in range(bounds[s], bounds[s + 1]):
            if new_in_sentence[t]:
                summed[gram[t]] += 1 / norms[s]
    for s in range(len(norms)):
        for t in range(bounds[s], bounds[s + 1]):
            if new_in_sentence[t]:
                total[s] += weights[t] ** 2 * (summed[gram[t]] - 1 / norms[s]) / norms[s]
    return total


@kernel(error_model="numpy")
def sentence_features(
    words: np.ndarray, bounds: np.ndarray, marks: np.ndarray, idf: np.ndarray
) -> np.ndarray:
    """[sentences, SENTENCE_FEATURES]. `idf` has an entry for each of `words`."""
    n = len(bounds) - 1
    unigrams = find_repeats(words, bounds, 1)
    gram, new_in_sentence, _, spread, first, _ = unigrams
    bigram, _, _, bigram_spread, bigram_first, _ = find_repeats(words, bounds, 2)
    trigram, _, _, trigram_spread, _, _ = find_repeats(words, bounds, 3)
    total, before, after, to_lead, to_previous = similarities(unigrams, bounds, idf)
    log = np.log(np.arange(1, n + 2)).astype(np.float32)  # log[c] = log(1 + c)
    out = np.zeros((n, SENTENCE_FEATURES), np.float32)
    for s in range(n):
        length = bounds[s + 1] - bounds[s]
        rarity = topical = introduced = novel = in_lead = bigrams = new_bigrams = trigrams = 0.0
        for t in range(bounds[s], bounds[s + 1]):
            g = gram[t]
            weight = idf[t] * log[spread[g] - 1] * new_in_sentence[t]  # rare elsewhere, yet repeated here
            rarity += idf[t]
            topical += weight
            introduced += weight * (first[g] == s)
            novel += first[g] == s
            in_lead += idf[t] * (first[g] < min(s, 3))
            bigrams += bigram_spread[bigram[t]] > 1
            new_bigrams += bigram_spread[bigram[t]] > 1 and bigram_first[bigram[t]] == s
            trigrams += trigram_spread[trigram[t]] > 1
        per_word = 1 / max(length, 1)
        measured = (
            1.0 * (s == 0), 1.0 * (s == 1), 1.0 * (s == 2), 2 / (s + 2), s / n, log[s] / 2 - 1, log[n] - 3.0,
            np.log1p(length) - 3, min(length, 100) / 20 - 1,
            8 * rarity * per_word - 2, 5 * topical * per_word - 1, np.log1p(topical) - 1,
            np.log1p(introduced), 2 * novel * per_word, 10 * in_lead * per_word,
            3 * bigrams * per_word, 4 * new_bigrams * per_word, 3 * trigrams * per_word,
            20 * total[s] / n, np.log1p(total[s]), 3 * before[s], 3 * after[s],
            5.0 * to_lead[s, 0], 5.0 * to_lead[s, min(1, n - 1)], 5.0 * to_lead[s, min(2, n - 1)],
            5.0 * to_previous[s], 5.0 * to_previous[s + 1],
        )  # fmt: skip
        for f in range(_MEASURED):
            out[s, f] = measured[f]
        for m in range(marks.shape[1]):
            out[s, _MEASURED + m] = np.log1p(np.float32(marks[s, m]))
    return out


@kernel(error_model="numpy")
def word_features(words: np.ndarray, bounds: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, ...]:
    """Describe each word of a document. `idf` has an entry for each distinct word.

    Returns:
        features: [words, WORD_FEATURES].
        sentence: [words] the one that holds it.
        counted: [words, 2] whether the word, and the bigram that it starts, are new in that sentence.
        column: [words, 2] their numbers, from 1, among those that several sentences hold; or else 0.
    """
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
