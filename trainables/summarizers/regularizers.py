"""Auxiliary losses on BanditSum's affinities. Each takes [documents, sentences] and gives [documents]."""

import torch
from torch import Tensor


def kl_divergence(affinity: Tensor, mask: Tensor, sentence_rewards: Tensor) -> Tensor:
    """KL(P_R ‖ P_M), equations 3.3 and 3.4. It is 0 where every sentence scores 0."""
    target = sentence_rewards / sentence_rewards.sum(dim=1, keepdim=True).clamp(min=1e-12)
    return (torch.xlogy(target, target) - target * _log_distribution(affinity, mask)).sum(dim=1)


def negative_entropy(affinity: Tensor, mask: Tensor, sentence_rewards: Tensor) -> Tensor:
    log_p = _log_distribution(affinity, mask)
    return (log_p.exp() * log_p).sum(dim=1)


def _log_distribution(affinity: Tensor, mask: Tensor) -> Tensor:
    """log P_M, and 0 in the padding."""
    return torch.where(mask, affinity / (affinity * mask).sum(dim=1, keepdim=True), 1).log()
