"""Searching the K-sentence subsets of a document, for the oracle and for models that score subsets."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

EXHAUSTIVE_LIMIT = 200_000  # above the 161,700 triplets of 100 sentences
SHORTLIST = 100  # sentences that a search of a longer document keeps
BEAM_WIDTH = 256  # for summaries of up to four sentences
_TIE = 1e-12

SubsetScorer = Callable[[np.ndarray], np.ndarray]  # [subsets, size] ascending indices -> [subsets]


def is_exhaustive(n: int, k: int) -> bool:
    return math.comb(n, min(k, n)) <= EXHAUSTIVE_LIMIT


def shortlist_size(k: int) -> int:
    return max(SHORTLIST, 2 * k)


@functools.lru_cache(maxsize=256)
def all_subsets(n: int, k: int) -> np.ndarray:
    """Every subset of min(k, n) sentences, in lexicographic order. Shared: do not write to it."""
    k = min(k, n)
    flat = itertools.chain.from_iterable(itertools.combinations(range(n), k))
    return np.fromiter(flat, np.int16, math.comb(n, k) * k).reshape(math.comb(n, k), k)


def random_subsets(n: int, k: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` uniform draws, with replacement, from the subsets of min(k, n) sentences."""
    return np.sort(rng.random((count, n)).argsort(axis=1)[:, :k], axis=1).astype(np.int16)


def scored_subsets(n: int, k: int, score: SubsetScorer) -> tuple[np.ndarray, np.ndarray]:
    """All subsets where that is affordable, else those that a beam search ends on; and their scores."""
    if is_exhaustive(n, k):
        subsets = all_subsets(n, k)
    else:
        kept = _shortlist(n, k, score)
        subsets = kept[_beam(len(kept), k, lambda among_kept: score(kept[among_kept]))]
    return subsets, score(subsets)


def best_subset(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """Ties go to the lowest indices."""
    subsets, scores = scored_subsets(n, k, score)
    return subsets[np.argmax(scores >= scores.max() - _TIE)]


def _shortlist(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """The lead, and the sentences that score best alone."""
    best = np.argsort(-score(all_subsets(n, 1)), kind="stable")[: shortlist_size(k)]
    return np.union1d(np.arange(k), best).astype(np.int16)


def _beam(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """Grow subsets a sentence at a time. The lead always stays in the beam, so no result is below it."""
    subsets = all_subsets(n, 1)
    width = min(BEAM_WIDTH, max(1, BEAM_WIDTH * 4**3 // k**3))  # each subset in the beam costs about n · k³
    for size in range(1, k):
        best = subsets[np.argsort(-score(subsets), kind="stable")[:width]]
        beam = np.vstack([np.arange(size), best])
        grown = np.sort(np.column_stack([beam.repeat(n, axis=0), np.tile(np.arange(n), len(beam))]), axis=1)
        subsets = np.unique(grown[(np.diff(grown, axis=1) > 0).all(axis=1)], axis=0).astype(np.int16)
    return subsets
