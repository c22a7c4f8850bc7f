"""The subset ranker's choice of sentences and subsets, in NumPy.

`terms` is a symmetric matrix, with sentences' terms on the diagonal and pairs' terms off it. Pairs are too
many in a long document, so there they are computed only among a *shortlist* of its sentences.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
import torch

from trainables.corpus.example import Example
from trainables.rouge.oracle import oracle
from trainables.rouge.scorer import sentence_rewards
from trainables.rouge.subsets import SHORTLIST, all_subsets, best_subset, is_exhaustive, shortlist_size
from trainables.summarizers.base import Pick, top_k
from trainables.summarizers.subset_losses import subset_scores

_POOL = 512  # subsets a step where K > 3
TermsAmong = Callable[[np.ndarray], np.ndarray]  # some sentences of a document, ascending -> their terms


def training_shortlist(example: Example, k: int, rng: np.random.Generator) -> np.ndarray:
    """The oracle's sentences, and a uniform draw from the others."""
    if len(example) <= shortlist_size(k):
        return np.arange(len(example))
    keys = rng.random(len(example))
    keys[oracle(example, k)] = 1
    return top_k(keys, shortlist_size(k))


def training_pool(example: Example, k: int, rng: np.random.Generator) -> np.ndarray:
    """Every subset of up to three sentences; a sample of larger ones."""
    n = len(example)
    if k <= 3 and is_exhaustive(n, k):
        return all_subsets(n, k)
    # Gumbel top-k draws, from uniform to nearly greedy on the sentences' own rewards.
    greed = np.linspace(0, 60, _POOL)[:, None]
    keys = greed * sentence_rewards(example) + rng.gumbel(size=(_POOL, n))
    return np.unique(np.sort(np.argsort(-keys)[:, :k]), axis=0).astype(np.int16)


def decode(terms_among: TermsAmong, n: int, k: int) -> Pick:
    """The best subset of the shortlist. Sentences outside it have an affinity of 0."""
    kept = np.arange(n) if n <= shortlist_size(k) else top_k(_merits(terms_among, n, k), shortlist_size(k))
    terms, affinity = terms_among(kept), np.zeros(n)
    affinity[kept] = _affinity(terms)
    return Pick(kept[best_subset(len(kept), k, functools.partial(subset_scores, terms))], affinity)


def score(terms_among: TermsAmong, n: int, subsets: np.ndarray) -> np.ndarray:
    """Any subsets' scores, a few at a time. One with a sentence that was not encoded scores -inf."""
    if n <= SHORTLIST:
        return subset_scores(terms_among(np.arange(n)), subsets)
    scores, seen = np.full(len(subsets), -np.inf), np.flatnonzero(subsets[:, -1] < n)
    at_once = max(1, SHORTLIST // subsets.shape[1])
    for start in range(0, len(seen), at_once):
        rows = seen[start : start + at_once]
        kept = np.unique(subsets[rows]).astype(np.int64)
        scores[rows] = subset_scores(terms_among(kept), np.searchsorted(kept, subsets[rows]).astype(np.int16))
    return scores


def _merits(terms_among: TermsAmong, n: int, k: int) -> np.ndarray:
    """What each sentence adds to k − 1 others, drawn from all over the document."""
    merits, groups = np.empty(n), math.ceil(n / SHORTLIST)
    for first in range(groups):
        terms = terms_among(np.arange(first, n, groups))
        with_another = (terms.sum(axis=1) - terms.diagonal()) / (len(terms) - 1)
        merits[first::groups] = terms.diagonal() + (k - 1) * with_another
    return merits


def _affinity(terms: np.ndarray) -> np.ndarray:
    """The model's probability that each sentence is in a three-sentence summary."""
    if len(terms) <= 3:
        return np.ones(len(terms))
    edges = terms + np.add.outer(terms.diagonal(), terms.diagonal()).astype(np.float64) / 2
    np.fill_diagonal(edges, -np.inf)
    weights = np.exp(edges - edges.max())
    matrix = torch.from_numpy(weights)  # NumPy's threads would ignore torch's limit
    paths = matrix @ matrix
    triangles = (paths.numpy() * weights).sum(axis=1)
    return 3 * triangles / max(triangles.sum(), 1e-300)
