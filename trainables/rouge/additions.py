"""The match counts of a summary with each further sentence, in one pass over the document."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.bits import popcount
from trainables.rouge.tables import Tables


@kernel
def count_additions(tables: Tables, chosen: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, [sentences, 5], for the sentences under the mask `chosen` together with each other one.

    The row of a sentence that is chosen already holds the counts of the summary as it is.
    """
    lengths, reference_length, shared, quota = tables[:4]
    matches, match_bounds, edges, bigram_gram, lcs, places = tables[7:13]
    left, union, following, length = _summary(tables, chosen)
    on_lcs = np.zeros(shared, np.int64)  # per word, the summary's matches for ROUGE-L
    words = bigrams = common = 0
    for gram in range(len(quota)):
        matched = quota[gram] - max(left[gram], 0)
        if gram >= shared:
            bigrams += matched
            continue
        for block in range(len(union)):
            on_lcs[gram] += popcount(union[block] & places[gram, block])
        on_lcs[gram] = min(on_lcs[gram], matched)
        words += matched
        common += on_lcs[gram]

    added = np.zeros(len(quota), np.int64)  # by the sentence in hand
    previous = -1
    for s in range(len(lengths)):
        out[s, 0], out[s, 1], out[s, 2] = words, bigrams, common
        out[s, 3], out[s, 4] = length, reference_length
        if not lengths[s]:
            continue
        if chosen[s]:
            previous = s
            continue
        out[s, 3] += lengths[s]
        for m in range(match_bounds[s], match_bounds[s + 1]):
            gram = matches[m]
            out[s, int(gram >= shared)] += added[gram] < left[gram]
            added[gram] += 1

        # Between two sentences, it makes a bigram with each, and parts the bigram that they made.
        before, after = edges[previous, 1], edges[following[s], 0]
        joins = (bigram_gram[before, edges[s, 0]], bigram_gram[edges[s, 1], after])
        for gram in joins:
            if gram >= 0:
                out[s, 1] += added[gram] < left[gram]
                added[gram] += 1
        parted = bigram_gram[before, after]
        if parted >= 0:
            out[s, 1] -= added[parted] <= left[parted]
        for gram in joins:
            if gram >= 0:
                added[gram] = 0

        for m in range(match_bounds[s], match_bounds[s + 1]):
            gram = matches[m]
            if gram < shared and added[gram] and on_lcs[gram] < quota[gram]:
                reached = 0
                for block in range(len(union)):
                    reached += popcount((union[block] | lcs[s, block]) & places[gram, block])
                out[s, 2] += min(reached, quota[gram] - left[gram] + added[gram]) - on_lcs[gram]
            added[gram] = 0


@kernel
def _summary(tables: Tables, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """What is left of each quota (below 0 if overdrawn), the LCS words, what follows where, the length."""
    lengths, _, _, quota = tables[:4]
    matches, match_bounds, edges, bigram_gram, lcs = tables[7:12]
    left, union = quota.copy(), np.zeros(lcs.shape[1], np.uint64)
    following = np.empty(len(lengths), np.int64)  # the summary's next sentence that has words, or -1
    length, later = 0, -1
    for s in range(len(lengths) - 1, -1, -1):
        following[s] = later
        if chosen[s] and lengths[s]:
            for m in range(match_bounds[s], match_bounds[s + 1]):
                left[matches[m]] -= 1
            join = bigram_gram[edges[s, 1], edges[later, 0]]
            if join >= 0:
                left[join] -= 1
            for block in range(len(union)):
                union[block] |= lcs[s, block]
            length, later = length + lengths[s], s
    return left, union, following, length
