"""JOINED: Where a document repeats itself: the statistics behind the sentence and word features.

How alike a document's sentences are: cosines between their sets of words, each word weighted.

Cheap, telling numbers about each sentence, each scaled to be of the order of 1.
"""

from typing import NamedTuple

import numpy as np

from trainables.corpus.example import MARKS
from trainables.kernels import kernel


class Repeats(NamedTuple):
    """Of the n-grams of one length. The n-gram at a word is the one that starts there."""

    gram: np.ndarray  # [words] its number; 0 where it would run past the end of the sentence
    new_in_sentence: np.ndarray  # [words] whether this is the sentence's first use of it
    occurrences: np.ndarray  # [grams]
    spread: np.ndarray  # [grams] sentences that hold it
    first: np.ndarray  # [grams] the first of them
    last: np.ndarray  # [grams] the last of them


@kernel
def find_repeats(words: np.ndarray, bounds: np.ndarray, n: int) -> Repeats:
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


_LEAD = 3
_REACH = 100  # a word links a sentence to this many earlier ones that hold it, and to the lead


class Similarities(NamedTuple):
    """A sentence is not compared with itself."""

    total: np.ndarray  # [sentences] over all others
    before: np.ndarray  # [sentences] the largest with an earlier one
    after: np.ndarray  # [sentences] the largest with a later one
    to_lead: np.ndarray  # [sentences, _LEAD]
    to_previous: np.ndarray  # [sentences + 1], 0 at both ends


@kernel
def similarities(unigrams: Repeats, bounds: np.ndarray, weights: np.ndarray) -> Similarities:
    """In linear time. The two maxima leave out the commonest words of sentences that lie far apart."""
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
                    h = h + 1 if other < _LEAD else max(h + 1, ends[g] - _REACH)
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
    if n > _REACH:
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


_MEASURED = 27
SENTENCE_FEATURES = _MEASURED + len(MARKS)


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
