"""What each sentence shares with the reference, laid out so that a subset costs a few popcounts.

A *gram* is a word or a bigram of the reference. One that occurs c times there owns c adjacent bits, and a
sentence that holds it h times sets the first min(h, c) of them. With the bits that earlier sentences have
used up cleared from the top, `popcount(sentence & free)` is the clipped number of new matches.
"""

from typing import NamedTuple

import numpy as np
from numba import njit


class Tables(NamedTuple):
    lengths: np.ndarray  # [sentences] words
    reference_length: int
    shared_words: int  # grams below this are words, the rest are bigrams
    quota: np.ndarray  # [grams] occurrences in the reference
    first_bit: np.ndarray  # [grams] word bits fill the first `blocks` blocks, bigram bits the next
    counts: np.ndarray  # [sentences, grams] occurrences in the sentence, at most the quota
    bits: np.ndarray  # [sentences, 2 * blocks]
    matches: np.ndarray  # the grams of every sentence, repeated as in `counts`
    match_bounds: np.ndarray  # [sentences + 1] into `matches`
    joins: np.ndarray  # [sentences, sentences] the gram made where one follows the other, or -1
    lcs: np.ndarray  # [sentences, blocks] see `lcs_masks`
    places: np.ndarray  # [shared_words, blocks] where each word stands in the reference
    reused: np.ndarray  # the words that a sentence matches more often than it holds them
    reused_bounds: np.ndarray  # [sentences + 1] into `reused`


@njit(cache=True, nogil=True, inline="always")
def popcount(bits: np.uint64) -> np.int64:
    """LLVM turns this idiom into one instruction."""
    bits = bits - ((bits >> np.uint64(1)) & np.uint64(0x5555555555555555))
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@njit(cache=True, nogil=True, inline="always")
def bit(position: int) -> np.uint64:
    return np.uint64(1) << np.uint64(position & 63)


@njit(cache=True, nogil=True)
def build_tables(words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, lcs: np.ndarray) -> Tables:
    sentences, blocks = lcs.shape
    word_gram, bigram_gram, quota, shared = _number_grams(words, reference)
    first_bit = np.cumsum(quota) - quota
    first_bit[shared:] += 64 * blocks - quota[:shared].sum()
    counts = np.zeros((sentences, len(quota)), np.int32)
    bits = np.zeros((sentences, 2 * blocks), np.uint64)
    matches = np.empty(2 * len(words), np.int32)
    match_bounds = np.zeros(sentences + 1, np.int32)
    found = 0
    for s in range(sentences):
        previous = -1
        for t in range(bounds[s], bounds[s + 1]):
            word = word_gram[words[t]]
            for gram in (word, bigram_gram[previous, word]):
                if gram >= 0 and counts[s, gram] < quota[gram]:
                    position = first_bit[gram] + counts[s, gram]
                    bits[s, position >> 6] |= bit(position)
                    counts[s, gram] += 1
                    matches[found] = gram
                    found += 1
            previous = word
        match_bounds[s + 1] = found
    joins = _joins(word_gram[words], bounds, bigram_gram)
    places, reused, reused_bounds = _reused_words(word_gram[reference], shared, counts, lcs)
    return Tables(
        np.diff(bounds), len(reference), shared, quota, first_bit, counts, bits,
        matches, match_bounds, joins, lcs, places, reused, reused_bounds,
    )  # fmt: skip


@njit(cache=True, nogil=True)
def _number_grams(words: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Number the reference's words that the document holds, then its bigrams of them. -1 is no gram."""
    distinct = max(words.max() if len(words) else 0, reference.max() if len(reference) else 0) + 1
    in_document = np.zeros(distinct, np.bool_)
    in_document[words] = True
    word_gram = np.full(distinct, -1, np.int32)
    quota = np.zeros(2 * len(reference), np.int64)
    grams = 0
    for word in reference:
        if in_document[word]:
            if word_gram[word] < 0:
                word_gram[word] = grams
                grams += 1
            quota[word_gram[word]] += 1
    shared = grams
    bigram_gram = np.full((shared + 1, shared + 1), -1, np.int32)  # index -1 finds the spare row or column
    for r in range(len(reference) - 1):
        first, second = word_gram[reference[r]], word_gram[reference[r + 1]]
        if first >= 0 and second >= 0:
            if bigram_gram[first, second] < 0:
                bigram_gram[first, second] = grams
                grams += 1
            quota[bigram_gram[first, second]] += 1
    return word_gram, bigram_gram, quota[:grams], shared


@njit(cache=True, nogil=True)
def _joins(grams: np.ndarray, bounds: np.ndarray, bigram_gram: np.ndarray) -> np.ndarray:
    sentences = len(bounds) - 1
    joins = np.full((sentences, sentences), -1, np.int32)
    for a in range(sentences):
        if bounds[a] < bounds[a + 1] and grams[bounds[a + 1] - 1] >= 0:
            for b in range(sentences):
                if bounds[b] < bounds[b + 1]:
                    joins[a, b] = bigram_gram[grams[bounds[a + 1] - 1], grams[bounds[b]]]
    return joins


@njit(cache=True, nogil=True)
def _reused_words(
    reference_grams: np.ndarray, shared: int, counts: np.ndarray, lcs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One word of a sentence can lie on its LCS with several reference sentences, yet counts only once."""
    sentences, blocks = lcs.shape
    places = np.zeros((shared, blocks), np.uint64)
    for r, gram in enumerate(reference_grams):
        if gram >= 0:
            places[gram, r >> 6] |= bit(r)
    reused = np.empty(sentences * shared, np.int32)
    bounds = np.zeros(sentences + 1, np.int32)
    found = 0
    for s in range(sentences):
        for gram in range(shared):
            matched = 0
            for block in range(blocks):
                matched += popcount(lcs[s, block] & places[gram, block])
            if matched > counts[s, gram]:
                reused[found] = gram
                found += 1
        bounds[s + 1] = found
    return places, reused[:found], bounds
