"""ROUGE of summaries that are given as text, and the longest common subsequences (LCS) behind ROUGE-Lsum.

The table of an LCS has a row for each word of a sentence, and a column for each word of a reference sentence.
Along a row it rises by 0 or 1, so a row is a set of bits, and the next row follows from it by one addition.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from trainables.errors import InputError
from trainables.kernels import kernel
from trainables.rouge.numbering import number_words
from trainables.rouge.scores import COUNTS, Scores
from trainables.rouge.tables import bit, keep_best
from trainables.rouge.tokenizers import Tokenizer, choose_tokenizer, get_tokenizer, join

_CHUNK = 256  # pairs that are tokenised in one call
_SAMPLE = 200  # references from which the tokeniser is chosen


def score_pairs(
    predictions: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    tokenizer: str = "auto",
    alternatives: Sequence[Sequence[Sequence[str]]] = (),
) -> Scores:
    """Score each prediction against its reference, or against the best of several for each type of ROUGE.

    Args:
        predictions: Summaries, each a list of sentences.
        references: One for each prediction, in the same order.
        tokenizer: `english`, `unicode`, or `auto` to choose from the references.
        alternatives: For each prediction, its further references. Empty if none has any.
    """
    if len(predictions) != len(references):
        raise InputError(f"There are {len(predictions)} predictions but {len(references)} references.")
    words = get_tokenizer(tokenizer_for(references) if tokenizer == "auto" else tokenizer)
    best = np.empty((len(predictions), COUNTS), np.int32)
    keep_best(best, _count_texts(zip(predictions, references, strict=True), words), True)
    if alternatives:
        for row, (prediction, others) in enumerate(zip(predictions, alternatives, strict=True)):
            for counts in _count_texts(((prediction, other) for other in others), words):
                keep_best(best[row : row + 1], counts[None], not best[row, 4])
    return Scores(best)


def tokenizer_for(references: Sequence[Sequence[str]]) -> str:
    """The name of the tokeniser that suits these references, so that every system is scored with the same."""
    spread = references[:: max(1, len(references) // _SAMPLE)]
    return choose_tokenizer(itertools.chain.from_iterable(spread))


def _count_texts(pairs: Iterator[tuple[Sequence[str], Sequence[str]]], words: Tokenizer) -> np.ndarray:
    counts = [np.empty((0, 5), np.int32)]
    while chunk := list(itertools.islice(pairs, _CHUNK)):
        summaries = list(itertools.chain.from_iterable(chunk))
        hashes = words.hashes(join(list(itertools.chain.from_iterable(summaries))))
        counts.append(_count_pairs(hashes, np.array(list(map(len, summaries))).reshape(-1, 2)))
    return np.concatenate(counts)


@kernel
def _count_pairs(hashes: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """[pairs, 5]: the matched words, bigrams and LCS words, the summary's length and the reference's.

    `hashes` holds a summary, its reference, the next summary and so on; `sentences` is [pairs, 2].
    """
    stops = np.flatnonzero(hashes == 0) + 1
    counts = np.zeros((len(sentences), 5), np.int32)
    start = seen = 0
    for pair in range(len(sentences)):
        seen += sentences[pair, 0] + sentences[pair, 1]
        stop = stops[seen - 1] if seen else 0
        words, bounds, stems, reference, reference_bounds = number_words(
            hashes[start:stop], sentences[pair, 0]
        )
        masks = lcs_masks(words, bounds, reference, reference_bounds)
        _count_pair(words, reference, masks, len(stems), counts[pair])
        start = stop
    return counts


@kernel
def _count_pair(
    words: np.ndarray, reference: np.ndarray, masks: np.ndarray, distinct: int, out: np.ndarray
) -> None:
    held, wanted, on_lcs = np.zeros((3, distinct), np.int32)
    following, latest = np.full(len(words), -1), np.full(distinct, -1)  # a chain through each word's places
    for t in range(len(words)):
        held[words[t]] += 1
        if t + 1 < len(words):
            following[t], latest[words[t]] = latest[words[t]], t
    used = np.zeros(len(words), np.bool_)
    for r in range(len(reference)):
        union = np.uint64(0)
        for s in range(len(masks)):
            union |= masks[s, r >> 6]
        wanted[reference[r]] += 1
        on_lcs[reference[r]] += (union >> np.uint64(r & 63)) & np.uint64(1) != 0
        t = latest[reference[r]] if r + 1 < len(reference) else -1
        while t >= 0 and (used[t] or words[t + 1] != reference[r + 1]):
            t = following[t]
        if t >= 0:
            used[t] = True
            out[1] += 1
    for word in range(distinct):
        out[0] += min(held[word], wanted[word])
        out[2] += min(held[word], on_lcs[word])
    out[3], out[4] = len(words), len(reference)


@kernel
def lcs_masks(
    words: np.ndarray, bounds: np.ndarray, reference: np.ndarray, reference_bounds: np.ndarray
) -> np.ndarray:
    """[sentences, blocks] uint64: bit r is set if reference word r lies on an LCS with the sentence."""
    masks = np.zeros((len(bounds) - 1, (len(reference) + 63) // 64), np.uint64)
    if len(words) == 0 or len(reference) == 0:
        return masks
    widest = (_longest(reference_bounds) + 63) // 64
    places = np.zeros((widest, max(words.max(), reference.max()) + 1), np.uint64)
    rises = np.empty((widest, _longest(bounds)), np.uint64)
    carries = np.empty(_longest(bounds), np.uint64)
    for r in range(len(reference_bounds) - 1):
        start, stop = reference_bounds[r], reference_bounds[r + 1]
        for i in range(stop - start):
            places[i >> 6, reference[start + i]] |= bit(i)
        _mark_lcs(words, bounds, places[: (stop - start + 63) // 64], rises, carries, start, masks)
        for i in range(stop - start):
            places[i >> 6, reference[start + i]] = 0
    return masks


@kernel
def _mark_lcs(
    words: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    rises: np.ndarray,
    carries: np.ndarray,
    start: int,
    masks: np.ndarray,
) -> None:
    """Every sentence against the reference sentence that begins at `start`, and has its words at `places`."""
    shift = np.uint64(start & 63)
    for s in range(len(bounds) - 1):
        first, length = bounds[s], bounds[s + 1] - bounds[s]
        for block in range(len(places)):
            flat = ~np.uint64(0)  # the columns at which the row does not rise
            for j in range(length):
                equal = places[block, words[first + j]]
                carry = carries[j] if block else np.uint64(0)
                total = flat + (flat & equal)
                carries[j] = (total < flat) | (total + carry < total)
                flat = (total + carry) | (flat & ~equal)
                rises[block, j] = ~flat

        # Walk back as rouge-score does, since the union depends on how ties break: along a row to the next
        # equal word or rise, and from there to the row above.
        j = length - 1
        for block in range(len(places) - 1, -1, -1):
            ahead, marked = ~np.uint64(0), np.uint64(0)
            while j >= 0:
                equal = places[block, words[first + j]]
                ahead = _up_to_highest((equal | rises[block, j]) & ahead)
                if not ahead:
                    break
                match = equal & (ahead ^ (ahead >> np.uint64(1)))
                marked |= match
                ahead ^= match
                j -= 1
            masks[s, (start >> 6) + block] |= marked << shift
            if shift and marked >> (np.uint64(64) - shift):
                masks[s, (start >> 6) + block + 1] |= marked >> (np.uint64(64) - shift)


@kernel
def _longest(bounds: np.ndarray) -> int:
    longest = 0
    for s in range(len(bounds) - 1):
        longest = max(longest, bounds[s + 1] - bounds[s])
    return longest


@kernel(inline="always")
def _up_to_highest(bits: np.uint64) -> np.uint64:
    """The highest bit that is set, and every bit below it."""
    bits |= bits >> np.uint64(1)
    bits |= bits >> np.uint64(2)
    bits |= bits >> np.uint64(4)
    bits |= bits >> np.uint64(8)
    bits |= bits >> np.uint64(16)
    return bits | (bits >> np.uint64(32))
