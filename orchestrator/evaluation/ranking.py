"""How a model ranks whole summaries (Saravanan et al., 2021, Table 1 and Figure 3).

The pool is built from the reference, so this is a diagnostic and never a way to summarise.
"""

import zlib

import numpy as np

from orchestrator.storage.results import RankingResult
from trainables.corpus.example import Example
from trainables.rouge.oracle import SubsetScorer, ranked_candidates

TOP = 20
TOP_KS = (1, 3, 5, 10, 20)


def candidate_pool(ranked: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The true top 20, and one candidate from each of the equal ranges into which the other ranks are cut."""
    if len(ranked) <= size:
        return ranked
    edges = np.linspace(TOP, len(ranked), size - TOP + 1).astype(int)
    return np.concatenate([ranked[:TOP], ranked[rng.integers(edges[:-1], edges[1:])]])


def rank_pool(example: Example, k: int, scorer: SubsetScorer, size: int, seed: int) -> np.ndarray:
    """[TOP] the model's rank, from 0, for each of the true top 20; all -1 if there is nothing else."""
    rng = np.random.default_rng([seed, zlib.crc32(example.words.tobytes())])
    pool = candidate_pool(ranked_candidates(example, k)[0], size, rng)
    if len(pool) <= TOP:
        return np.full(TOP, -1, np.int16)
    order = rng.permutation(len(pool))  # or else ties would fall in the true order
    ranks = np.empty(len(pool), np.int16)
    ranks[order[np.argsort(-scorer(pool[order]), kind="stable")]] = np.arange(len(pool))
    return ranks[:TOP]


def ranking_table(ranks: np.ndarray) -> RankingResult:
    """From [documents, TOP] ranks: Table 1's two figures for each k, and Figure 3's curve."""
    ranks = ranks[ranks[:, 0] >= 0]
    if not len(ranks):
        return {"documents": 0}
    found = {k: (ranks[:, :k] < TOP).sum(axis=1) for k in TOP_KS}
    return {
        "documents": len(ranks),
        "found": {str(k): float(counts.mean()) for k, counts in found.items()},
        "at_least_one": {str(k): 100 * float((counts > 0).mean()) for k, counts in found.items()},
        "first_choice": (100 * (ranks == 0).mean(axis=0)).tolist(),  # how often it is the true 1st, 2nd, …
    }
