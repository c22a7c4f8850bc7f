"""BanditSum (Dong et al., 2018), with the thesis's auxiliary losses (§3.1, §3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import Batch, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.errors import InputError
from trainables.registry import REGULARIZERS
from trainables.rouge.numbering import packed
from trainables.rouge.scorer import rewards as subset_rewards
from trainables.rouge.scorer import sentence_rewards
from trainables.settings import Count, Params, Share, Weight
from trainables.summarizers.base import Summarizer, top_k
from trainables.summarizers.sampling import explore

_PADDING = -1.0  # no affinity is negative


class BanditSum(Summarizer):
    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        regularizer: str = "none"  # or a name in REGULARIZERS
        beta: Weight = 0.0095
        policy_gradient: bool = True  # without it, the regulariser is the whole loss
        samples: Count = 20  # B
        epsilon: Share = 0.1
        baseline: Literal["greedy", "mean"] = "greedy"
        hidden: Count = 100

        def __post_init__(self) -> None:
            if self.regularizer != "none":
                REGULARIZERS[self.regularizer]  # raises if it is unknown
            elif not self.policy_gradient:
                raise InputError("With policy_gradient off there is no loss: set a regularizer, such as kl.")

        def ignored(self) -> dict[str, str]:
            if not self.policy_gradient:
                return dict.fromkeys(("beta", "samples", "epsilon", "baseline"), "policy_gradient is off")
            return {"beta": "there is no regularizer"} if self.regularizer == "none" else {}

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        hidden = self.config.hidden
        self.decoder = nn.Sequential(nn.Linear(self.encoder.width, hidden), nn.Tanh(), nn.Linear(hidden, 1))

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        encoded = self.encode(examples)
        return self.decoder(encoded.vectors).squeeze(2).double().sigmoid(), encoded.mask

    def forward(self, batch: Batch) -> Tensor:
        affinity, mask = self.affinities(batch.examples)
        affinity = affinity.clamp(1e-6, 1 - 1e-6)
        config = self.config
        # The rewards are computed on the host, so this copy is the step's one wait for a GPU.
        on_host = affinity.detach().masked_fill(~mask, _PADDING).cpu().numpy()
        draws, advantages, scores = self._explore(batch, on_host, (on_host != _PADDING).sum(axis=1).tolist())
        if not config.policy_gradient:
            return REGULARIZERS[config.regularizer](affinity, mask, scores)
        loss = policy_loss(log_probability(affinity, mask, draws, config.epsilon), advantages)
        if config.regularizer == "none":
            return loss
        return loss + config.beta * REGULARIZERS[config.regularizer](affinity, mask, scores)  # equation 3.5

    def _explore(
        self, batch: Batch, affinities: np.ndarray, counts: list[int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The samples, their rewards less the baseline's, and each sentence's own reward."""
        config, k = self.config, self.context.sentences
        draws = np.zeros((len(counts), config.samples, k), np.int64)
        rewards, scores = np.empty((len(counts), config.samples + 1)), np.zeros(affinities.shape)
        for d, (example, rng, n) in enumerate(zip(batch.examples, batch.rngs, counts, strict=True)):
            uniforms, filled = rng.random((config.samples, min(k, n))), (draws[d], rewards[d], scores[d])
            explore(*packed(example), affinities[d, :n], uniforms, config.epsilon, *filled)
            if not example.objective.is_default:  # the kernel's rewards are the default objective's
                subsets = np.vstack([np.sort(draws[d, :, : min(k, n)]), top_k(affinities[d, :n], k)])
                rewards[d], scores[d, :n] = subset_rewards(example, subsets), sentence_rewards(example)[:n]
        sampled, greedy = rewards[:, :-1], rewards[:, -1:]
        baseline = greedy if config.baseline == "greedy" else sampled.mean(axis=1, keepdims=True)
        return self.tensor(draws), self.tensor(sampled - baseline), self.tensor(scores)


def log_probability(affinity: Tensor, mask: Tensor, draws: Tensor, epsilon: float) -> Tensor:
    """[documents, samples]. With m sentences left, a draw has q = ε/m + (1 − ε)·π / Σ_left π."""
    drawn = affinity.gather(1, draws.flatten(1)).view(draws.shape)
    left = (affinity * mask).sum(dim=1)[:, None, None] - (drawn.cumsum(dim=2) - drawn)
    m = mask.sum(dim=1)[:, None, None] - torch.arange(draws.shape[2], device=draws.device)
    q = epsilon / m.clamp(min=1) + (1 - epsilon) * drawn / torch.where(m > 0, left, 1)
    return torch.where(m > 0, q, 1).log().sum(dim=2)  # a short document runs out of sentences


def policy_loss(log_probabilities: Tensor, advantages: Tensor) -> Tensor:
    """REINFORCE, equation 3.2."""
    return -(log_probabilities * advantages).mean(dim=1)
