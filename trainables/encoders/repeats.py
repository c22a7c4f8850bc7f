"""Where a document repeats itself: the statistics behind the sentence and word features."""

from typing import NamedTuple

import numpy as np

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
