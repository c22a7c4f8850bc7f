"""What each sentence shares with a reference, laid out so that scoring a subset costs a few popcounts.

A *gram* is a word or a bigram of the reference. One that occurs c times there owns c adjacent bits, and a
sentence that holds it h times sets the first min(h, c) of them. With the bits that earlier sentences have
used up cleared from the top, `popcount(sentence & free)` is the clipped number of new matches. Bits are held
in 64-bit *blocks*.

The arithmetic that kernels do on bits and on rows of match counts follows the tables.
"""

from typing import NamedTuple

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.numbering import Packed
from trainables.rouge.objective import Terms


class Tables(NamedTuple):
    """A document against one reference."""

    lengths: np.ndarray  # [sentences] words
    reference_length: int
    shared_words: int  # grams below this are words, the rest are bigrams
    quota: np.ndarray  # [grams] occurrences in the reference
    first_bit: np.ndarray  # [grams] word bits fill the first `blocks` blocks, bigram bits the next
    owned: np.ndarray  # [shared_words, blocks] each word's bits
    bits: np.ndarray  # [sentences, 2 * blocks]
    matches: np.ndarray  # the grams of every sentence, each repeated at most as often as its quota
    match_bounds: np.ndarray  # [sentences + 1] into `matches`
    edges: np.ndarray  # [sentences + 1, 2] the grams of the first and the last word, or -1; a spare row of -1
    bigram_gram: np.ndarray  # [shared_words + 1, shared_words + 1] the gram that two words make, or -1
    lcs: np.ndarray  # [sentences, blocks] see `lcs_masks`
    places: np.ndarray  # [shared_words, blocks] where each word stands in the reference
    reused: np.ndarray  # the words that a sentence matches more often than it holds them
    reused_bounds: np.ndarray  # [sentences + 1] into `reused`


@kernel
def reference_tables(document: Packed) -> list[Tables]:
    """The tables of each reference of a document."""
    words, bounds, references, ends, lcs = document
    tables, start, block = [], 0, 0
    for end in ends:
        blocks = (end - start + 63) // 64
        own = lcs[:, block : block + blocks].copy()
        tables.append(_build_tables(words, bounds, references[start:end], own))
        start, block = end, block + blocks
    return tables


@kernel
def _build_tables(words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, lcs: np.ndarray) -> Tables:
    sentences, blocks = lcs.shape
    word_gram, bigram_gram, quota, shared = _number_grams(words, reference)
    first_bit, owned, places = _lay_out(word_gram, reference, quota, shared, blocks)
    lengths, edges = np.empty(sentences, np.int32), np.full((sentences + 1, 2), -1, np.int32)
    bits = np.zeros((sentences, 2 * blocks), np.uint64)
    matches, match_bounds = np.empty(2 * len(words), np.int32), np.zeros(sentences + 1, np.int32)
    reused, reused_bounds = np.empty(len(words), np.int32), np.zeros(sentences + 1, np.int32)
    held = np.zeros(len(quota), np.int32)  # by the sentence in hand
    found = repeated = 0
    for s in range(sentences):
        previous = -1
        for t in range(bounds[s], bounds[s + 1]):
            word = word_gram[words[t]]
            for gram in (word, bigram_gram[previous, word]):
                if gram >= 0 and held[gram] < quota[gram]:
                    position = first_bit[gram] + held[gram]
                    bits[s, position >> 6] |= bit(position)
                    held[gram] += 1
                    matches[found] = gram
                    found += 1
            previous = word
        for m in range(match_bounds[s], found):
            gram = matches[m]
            if gram < shared and 0 < held[gram] < quota[gram]:
                on_lcs = 0  # one word can lie on the LCS with several reference sentences, yet counts once
                for block in range(blocks):
                    on_lcs += popcount(lcs[s, block] & places[gram, block])
                if on_lcs > held[gram]:
                    reused[repeated] = gram
                    repeated += 1
            held[gram] = 0
        lengths[s], match_bounds[s + 1], reused_bounds[s + 1] = bounds[s + 1] - bounds[s], found, repeated
        if lengths[s]:
            edges[s, 0], edges[s, 1] = word_gram[words[bounds[s]]], previous
    return Tables(
        lengths, len(reference), shared, quota, first_bit, owned, bits,
        matches, match_bounds, edges, bigram_gram, lcs, places, reused, reused_bounds,
    )  # fmt: skip


@kernel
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


@kernel
def _lay_out(
    word_gram: np.ndarray, reference: np.ndarray, quota: np.ndarray, shared: int, blocks: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`first_bit`, `owned` and `places` of the tables."""
    first_bit, position = np.empty(len(quota), np.int64), 0
    owned, places = np.zeros((shared, blocks), np.uint64), np.zeros((shared, blocks), np.uint64)
    for gram in range(len(quota)):
        if gram == shared:
            position = 64 * blocks
        first_bit[gram] = position
        position += quota[gram]
    for gram in range(shared):
        for position in range(first_bit[gram], first_bit[gram] + quota[gram]):
            owned[gram, position >> 6] |= bit(position)
    for r, word in enumerate(reference):
        if word_gram[word] >= 0:
            places[word_gram[word], r >> 6] |= bit(r)
    return first_bit, owned, places


@kernel(inline="always")
def popcount(bits: np.uint64) -> np.int64:
    """The number of bits that are set. LLVM turns this idiom into one instruction."""
    bits = bits - ((bits >> np.uint64(1)) & np.uint64(0x5555555555555555))
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel(inline="always")
def bit(position: int) -> np.uint64:
    """The bit that stands for `position` in its block, which is block `position >> 6`."""
    return np.uint64(1) << np.uint64(position & 63)


@kernel
def keep_best(best: np.ndarray, counts: np.ndarray, first: bool) -> None:
    """Take into `best` each type of ROUGE for which one more reference, with these `counts`, scores higher.

    Args:
        best: [summaries, COUNTS], against the references so far.
        counts: [summaries, 5], against the next.
        first: Whether there was none so far.
    """
    for row in range(len(best)):
        length = best[row, 3] = counts[row, 3]
        for kind in range(3):
            new, old = (counts[row, kind], counts[row, 4]), (best[row, kind], best[row, 4 + kind])
            if first or _f_measure(kind, length, *new) > _f_measure(kind, length, *old):
                best[row, kind], best[row, 4 + kind] = new


@kernel
def _f_measure(kind: int, length: int, matches: int, reference_length: int) -> float:
    """Rounded as in rouge-score, so that references which tie are chosen between alike."""
    if not matches:
        return 0.0
    fewer = int(kind == 1)
    precision, recall = matches / (length - fewer), matches / (reference_length - fewer)
    return 2 * precision * recall / (precision + recall)


@kernel(inline="always")
def weighted_sum(counts: np.ndarray, row: int, terms: Terms) -> float:
    """The weighted sum of a row's three scores, each from 0 to 100. See `Objective.terms`."""
    total, own = 0.0, terms[3]
    for kind in range(3):
        fewer = int(kind == 1)  # a text has one bigram fewer than it has words
        grams = own * max(counts[row, 3] - fewer, 0) + max(counts[row, 4 + kind] - fewer, 0)
        total += terms[kind] * (100 * (1 + own) * counts[row, kind] / max(grams, 1))
    return total


@kernel
def weighted_sums(counts: np.ndarray, terms: Terms) -> np.ndarray:
    """The `weighted_sum` of every row."""
    sums = np.empty(len(counts))
    for row in range(len(counts)):
        sums[row] = weighted_sum(counts, row, terms)
    return sums
