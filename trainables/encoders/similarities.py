"""How alike a document's sentences are: cosines between their sets of words, each word weighted."""

from typing import NamedTuple

import numpy as np

from trainables.encoders.repeats import Repeats
from trainables.kernels import kernel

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
