"""BanditSum (Dong et al., 2018), with the thesis's auxiliary losses (§3.1, §3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from trainables.base import Batch, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.errors import InputError
from trainables.registry import REGULARIZERS
from trainables.rouge.scorer import rewards, sentence_rewards
from trainables.settings import Count, Share, Weight
from trainables.summarizers.base import Summarizer, pad, top_k, unpad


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

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__(params, context)
        hidden = self.config.hidden
        self.decoder = nn.Sequential(nn.Linear(self.encoder.width, hidden), nn.Tanh(), nn.Linear(hidden, 1))

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        encoded = self.encode(examples)
        return self.decoder(encoded.vectors).squeeze(2).double().sigmoid(), encoded.mask

    def forward(self, batch: Batch) -> Tensor:
        affinity, mask = self.affinities(batch.examples)
        affinity = affinity.clamp(1e-6, 1 - 1e-6)
        if not self.config.policy_gradient:
            return self._regularizer(batch, affinity, mask)
        draws, advantages = self._explore(batch, unpad(affinity, mask))
        loss = policy_loss(log_probability(affinity, mask, draws, self.config.epsilon), advantages)
        if self.config.regularizer == "none":
            return loss
        return loss + self.config.beta * self._regularizer(batch, affinity, mask)  # equation 3.5

    def _explore(self, batch: Batch, affinities: list[np.ndarray]) -> tuple[Tensor, Tensor]:
        config, k = self.config, self.context.sentences
        draws = np.zeros((len(affinities), config.samples, k), np.int64)
        advantages = np.empty((len(affinities), config.samples))
        for d, (example, rng, affinity) in enumerate(
            zip(batch.examples, batch.rngs, affinities, strict=True)
        ):
            drawn = draw(affinity.copy(), rng.random((config.samples, min(k, len(affinity)))), config.epsilon)
            reward = rewards(example, np.concatenate([np.sort(drawn), top_k(affinity, k)[None]]))
            draws[d, :, : drawn.shape[1]] = drawn
            advantages[d] = reward[:-1] - (reward[-1] if config.baseline == "greedy" else reward[:-1].mean())
        return self.tensor(draws), self.tensor(advantages)

    def _regularizer(self, batch: Batch, affinity: Tensor, mask: Tensor) -> Tensor:
        scores = self.tensor(pad([sentence_rewards(example) for example in batch.examples], mask.shape[1]))
        return REGULARIZERS[self.config.regularizer](affinity, mask, scores * mask)


@njit(cache=True, nogil=True, error_model="numpy")
def draw(affinity: np.ndarray, uniforms: np.ndarray, epsilon: float) -> np.ndarray:
    """A row of sentences without replacement for each row of uniforms, by inverting the q below."""
    n = len(affinity)
    drawn, taken = np.empty(uniforms.shape, np.int64), np.empty(n, np.bool_)
    for sample in range(len(uniforms)):
        taken[:] = False
        left = affinity.sum()
        for step in range(uniforms.shape[1]):
            rest, choice, even, scale = uniforms[sample, step], 0, epsilon / (n - step), (1 - epsilon) / left
            for sentence in range(n):
                if not taken[sentence]:
                    choice = sentence
                    rest -= even + scale * affinity[sentence]
                    if rest < 0:
                        break
            drawn[sample, step], taken[choice] = choice, True
            left -= affinity[choice]
    return drawn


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
