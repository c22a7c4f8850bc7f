"""Cross-entropy between softmax(reward / temperature) and a model's softmax, both over subsets.

A subset scores Σ_i term[i, i] + Σ_{i<j} term[i, j], so `terms` is one symmetric matrix a document.
"""

import numpy as np
import torch
from torch import Tensor

from trainables.kernels import kernel


@kernel
def target_marginals(subsets: np.ndarray, rewards: np.ndarray, temperature: float, size: int) -> np.ndarray:
    """[size, size], upper triangle: the target's probability that a summary holds both i and j."""
    marginals, best, total = np.zeros((size, size)), rewards.max(), 0.0
    for row in range(len(subsets)):
        exponent = (rewards[row] - best) / temperature
        if exponent > -20:  # the rest weigh less than 2e-9 each
            weight = np.exp(exponent)
            total += weight
            for a in range(subsets.shape[1]):
                for b in range(a, subsets.shape[1]):
                    marginals[subsets[row, a], subsets[row, b]] += weight
    return marginals / total


def triplet_loss(terms: Tensor, mask: Tensor, marginals: Tensor) -> Tensor:
    """Over every triplet, in O(n²) memory: log Z − E_target[score]. Under 4 sentences leave no choice."""
    terms = terms.double()
    loss = triplet_log_partition(terms, mask) - (terms * marginals).sum(dim=(1, 2))
    return torch.where(mask.sum(dim=1) > 3, loss, 0)


def triplet_log_partition(terms: Tensor, mask: Tensor) -> Tensor:
    """Share each sentence's term between its two edges, and Z is the total weight of a graph's triangles."""
    alone = terms.diagonal(dim1=1, dim2=2)
    edges = terms + (alone[:, :, None] + alone[:, None, :]) / 2
    real = (
        mask[:, :, None] & mask[:, None, :] & ~torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
    )
    edges = edges.masked_fill(~real, -1e30)
    top = edges.detach().amax(dim=(1, 2))
    weights = (edges - top[:, None, None]).exp() * real
    return (((weights @ weights) * weights).sum(dim=(1, 2)) / 6).clamp(min=1e-300).log() + 3 * top


def listed_loss(terms: Tensor, subsets: Tensor, marginals: Tensor) -> Tensor:
    """Over the listed subsets of one document."""
    scores = terms[subsets[:, :, None], subsets[:, None, :]].triu().sum(dim=(1, 2))
    return scores.logsumexp(dim=0) - (terms * marginals).sum()


@kernel
def subset_scores(terms: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """A subset with a sentence beyond a truncating encoder's sight scores -inf."""
    scores = np.full(len(subsets), -np.inf)
    for row in range(len(subsets)):
        if subsets[row, -1] < len(terms):
            score = 0.0
            for a in range(subsets.shape[1]):
                for b in range(a, subsets.shape[1]):
                    score += terms[subsets[row, a], subsets[row, b]]
            scores[row] = score
    return scores
