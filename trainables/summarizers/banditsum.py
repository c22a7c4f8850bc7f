"""BanditSum (Dong et al., 2018), with the thesis's auxiliary losses (§3.1, §3.3).

A document is a contextual bandit. The model gives each sentence an affinity, summaries are sampled from
those, and REINFORCE raises the probability of the samples whose ROUGE beats a baseline's. An auxiliary loss,
such as the KL divergence from the sentences' own ROUGE, works against the bias towards the lead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.errors import InputError
from trainables.kernels import kernel
from trainables.registry import REGULARIZERS
from trainables.rouge.numbering import Packed, packed
from trainables.rouge.scorer import rewards, score_references, sentence_rewards
from trainables.rouge.tables import reference_tables
from trainables.settings import Count, Params, Share, Weight
from trainables.summarizers.base import Summarizer, top_k

_PADDING = -1.0  # no affinity is negative


class BanditSum(Summarizer):
    """`model: banditsum`."""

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
        draws, advantages, scores = self._sample(batch, on_host)
        if not config.policy_gradient:
            return REGULARIZERS[config.regularizer](affinity, mask, scores)
        loss = policy_loss(log_probability(affinity, mask, draws, config.epsilon), advantages)
        if config.regularizer == "none":
            return loss
        return loss + config.beta * REGULARIZERS[config.regularizer](affinity, mask, scores)  # equation 3.5

    def _sample(self, batch: Batch, affinities: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """The samples, their rewards less the baseline's, and each sentence's own reward."""
        config, k = self.config, self.context.sentences
        counts = (affinities != _PADDING).sum(axis=1).tolist()
        draws = np.zeros((len(counts), config.samples, k), np.int64)
        earned, scores = np.empty((len(counts), config.samples + 1)), np.zeros(affinities.shape)
        for d, (example, rng, n) in enumerate(zip(batch.examples, batch.rngs, counts, strict=True)):
            uniforms, filled = rng.random((config.samples, min(k, n))), (draws[d], earned[d], scores[d])
            _explore(packed(example), affinities[d, :n], uniforms, config.epsilon, *filled)
            if not example.objective.is_default:  # the kernel's rewards are the default objective's
                subsets = np.vstack([np.sort(draws[d, :, : min(k, n)]), top_k(affinities[d, :n], k)])
                earned[d], scores[d, :n] = rewards(example, subsets), sentence_rewards(example)[:n]
        sampled, greedy = earned[:, :-1], earned[:, -1:]
        baseline = greedy if config.baseline == "greedy" else sampled.mean(axis=1, keepdims=True)
        return self.tensor(draws), self.tensor(sampled - baseline), self.tensor(scores)

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        return 0.3 + 0.002 * params.get("samples", 0) * sizes.k, 0.2 + 0.2 * sizes.words / 1000


def log_probability(affinity: Tensor, mask: Tensor, draws: Tensor, epsilon: float) -> Tensor:
    """[documents, samples]: the log-probability of each sampled summary.

    With m sentences left, one of affinity π is drawn with q = ε/m + (1 − ε)·π / Σ_left π.
    """
    drawn = affinity.gather(1, draws.flatten(1)).view(draws.shape)
    left = (affinity * mask).sum(dim=1)[:, None, None] - (drawn.cumsum(dim=2) - drawn)
    m = mask.sum(dim=1)[:, None, None] - torch.arange(draws.shape[2], device=draws.device)
    q = epsilon / m.clamp(min=1) + (1 - epsilon) * drawn / torch.where(m > 0, left, 1)
    return torch.where(m > 0, q, 1).log().sum(dim=2)  # a short document runs out of sentences


def policy_loss(log_probabilities: Tensor, advantages: Tensor) -> Tensor:
    """REINFORCE, equation 3.2."""
    return -(log_probabilities * advantages).mean(dim=1)


def kl_divergence(affinity: Tensor, mask: Tensor, sentence_rewards: Tensor) -> Tensor:
    """KL(P_R ‖ P_M), equations 3.3 and 3.4. It is 0 where every sentence scores 0."""
    target = sentence_rewards / sentence_rewards.sum(dim=1, keepdim=True).clamp(min=1e-12)
    return (torch.xlogy(target, target) - target * _log_distribution(affinity, mask)).sum(dim=1)


def negative_entropy(affinity: Tensor, mask: Tensor, sentence_rewards: Tensor) -> Tensor:
    """−H(P_M), which is lowest where the affinities are even."""
    log_p = _log_distribution(affinity, mask)
    return (log_p.exp() * log_p).sum(dim=1)


def _log_distribution(affinity: Tensor, mask: Tensor) -> Tensor:
    """log P_M, and 0 in the padding."""
    return torch.where(mask, affinity / (affinity * mask).sum(dim=1, keepdim=True), 1).log()


@kernel
def _explore(
    document: Packed,
    affinity: np.ndarray,
    uniforms: np.ndarray,
    epsilon: float,
    draws: np.ndarray,
    rewards: np.ndarray,
    sentence_rewards: np.ndarray,
) -> None:
    """Sample summaries of one document, and compute all the rewards that its loss needs.

    It fills `draws`, `rewards` (of each sample, and last of the greedy summary) and `sentence_rewards`.
    """
    samples, k = uniforms.shape
    drawn, subsets = draw(affinity, uniforms, epsilon), np.empty((samples + 1, k), np.int16)
    for row in range(samples):
        for i in range(k):
            draws[row, i] = subsets[row, i] = drawn[row, i]
    _fill_with_highest(subsets[samples], affinity)
    for row in range(samples + 1):  # an insertion sort, since the library's allocates for each row
        for i in range(1, k):
            for j in range(i, 0, -1):
                if subsets[row, j] < subsets[row, j - 1]:
                    subsets[row, j], subsets[row, j - 1] = subsets[row, j - 1], subsets[row, j]
    tables = reference_tables(document)
    score_references(tables, subsets, rewards)
    score_references(tables, np.arange(len(affinity), dtype=np.int16).reshape(-1, 1), sentence_rewards)


@kernel(error_model="numpy")
def draw(affinity: np.ndarray, uniforms: np.ndarray, epsilon: float) -> np.ndarray:
    """Sentences without replacement, a row for each row of uniforms, by the q of `log_probability`."""
    n, total = len(affinity), affinity.sum()
    drawn, taken = np.empty(uniforms.shape, np.int64), np.empty(n, np.bool_)
    for sample in range(len(uniforms)):
        taken[:] = False
        left = total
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


@kernel
def _fill_with_highest(picks: np.ndarray, affinity: np.ndarray) -> None:
    """Fill `picks` with the best sentences, the earlier of equals. For a few, this is quicker than a sort."""
    taken = np.zeros(len(affinity), np.bool_)
    for i in range(len(picks)):
        best = -1
        for sentence in range(len(affinity)):
            if not taken[sentence] and (best < 0 or affinity[sentence] > affinity[best]):
                best = sentence
        picks[i], taken[best] = best, True
