"""Cheap, telling numbers about each sentence, each scaled to be of the order of 1."""

import numpy as np

from trainables.corpus.marks import MARKS
from trainables.encoders.repeats import find_repeats
from trainables.encoders.similarities import similarities
from trainables.kernels import kernel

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
