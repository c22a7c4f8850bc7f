"""Summaries chosen with the reference in hand."""

import functools

import numpy as np

from trainables.rouge.numbering import Numbered
from trainables.rouge.scorer import match_counts, rewards
from trainables.rouge.scores import Scores
from trainables.rouge.subsets import best_subset, scored_subsets


def oracle(example: Numbered, k: int) -> np.ndarray:
    """The min(k, n) sentences with the highest reward."""
    return best_subset(len(example), k, functools.partial(rewards, example))


def candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every k-sentence summary (see `scored_subsets`) and its reward."""
    return scored_subsets(len(example), k, functools.partial(rewards, example))


def ranked_candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, best first."""
    subsets, scores = candidates(example, k)
    order = np.argsort(-scores, kind="stable")
    return subsets[order], scores[order]


def greedy_oracle(example: Numbered, k: int) -> list[int]:
    """BertSum's labels: add the sentence that most raises ROUGE-1 + ROUGE-2, until none does."""
    chosen: list[int] = []
    best = 0.0
    while len(chosen) < min(k, len(example)):
        options = [sorted([*chosen, s]) for s in range(len(example)) if s not in chosen]
        gains = Scores(match_counts(example, np.array(options))).f1[:, :2].sum(axis=1)
        if gains.max() <= best:
            break
        chosen, best = options[gains.argmax()], gains.max()
    return chosen
