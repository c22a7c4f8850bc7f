"""BertSum (Liu and Lapata, 2019): sentence labelling, with trigram blocking.

An inter-sentence Transformer reads the encoder's vectors, and learns which sentences the greedy oracle picks.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.rouge.oracle import greedy_oracle, is_exhaustive, ranked_candidates
from trainables.settings import Count, Params, Share, Whole
from trainables.summarizers.base import Pick, Summarizer, top_k, unpad
from trainables.summarizers.weighing import Basis

_WINDOW = 256  # sentences that attend to each other, so that the cost of a long document is linear


class BertSum(Summarizer):
    """`model: bertsum`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        layers: Whole = 2
        heads: Count = 8
        feedforward: Count = 2048
        layer_dropout: Share = 0.1
        trigram_blocking: bool = True

    basis = Basis(rule="it shares three words in a row with a sentence that scores higher")

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.layers = InterSentence(
            width, config.layers, config.heads, config.feedforward, config.layer_dropout
        )
        self.output = nn.Linear(width, 1)

    def _logits(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        vectors, mask, _ = self.encode(examples)
        vectors = vectors + self.tensor(_sinusoids(*vectors.shape[1:]))
        return self.output(self.layers(vectors, mask)).squeeze(2), mask

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        logits, mask = self._logits(examples)
        return logits.sigmoid(), mask

    def forward(self, batch: Batch) -> Tensor:
        logits, mask = self._logits(batch.examples)
        labels = np.zeros(mask.shape, np.float32)
        for row, example in zip(labels, batch.examples, strict=True):
            row[[s for s in greedy_oracle(example, self.context.sentences) if s < len(row)]] = 1
        return labelling_loss(logits, mask, self.tensor(labels))

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        picks = super().pick(examples, k)
        if not self.config.trigram_blocking:
            return picks
        return [
            Pick(block_trigrams(e, p.affinity, k), p.affinity) for e, p in zip(examples, picks, strict=True)
        ]

    def diagnostics(self, validation: Split) -> dict[str, float]:
        """The ranking paper's Figure 2: how many of the true top 20 the top K + 2 sentences can make.

        The true top 20 are known only for documents whose summaries are few enough to be listed.
        """
        k, sample, found = self.context.sentences, validation.sample(300), []
        for example in (sample[i] for i in range(len(sample))):
            if not is_exhaustive(len(example), k):
                continue
            shortlist = top_k(unpad(*self.affinities([example]))[0], k + 2)
            found.append(np.isin(ranked_candidates(example, k)[0][:20], shortlist).all(axis=1).sum())
        return {"candidate_quality": float(np.mean(found))} if found else {}

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        feedforward = 0.06 * sizes.sentences.mean() * params["feedforward"] / 2048
        attention = 0.0005 * np.square(sizes.sentences, dtype=float).mean()
        train = 1.2 + params["layers"] * (feedforward + attention)
        return train, 0.3 * train


class InterSentence(nn.Module):
    """Transformer layers over a document's sentence vectors, a window at a time."""

    def __init__(self, width: int, layers: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        layer = functools.partial(nn.TransformerEncoderLayer, batch_first=True, norm_first=True)
        heads = math.gcd(width, heads)
        self.layers = nn.ModuleList(layer(width, heads, feedforward, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        if mask.shape[1] <= _WINDOW:
            return self._attend(vectors, ~mask)
        padding = ~mask
        padding[:, ::_WINDOW] = False  # a window past a document's end still needs something to attend to
        windows = map(self._attend, vectors.split(_WINDOW, dim=1), padding.split(_WINDOW, dim=1))
        return torch.cat(list(windows), dim=1)

    def _attend(self, vectors: Tensor, padding: Tensor) -> Tensor:
        for layer in self.layers:
            vectors = layer(vectors, src_key_padding_mask=padding)
        return self.norm(vectors)


def _sinusoids(length: int, width: int) -> np.ndarray:
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


def labelling_loss(logits: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
    """Binary cross-entropy, summed over sentences."""
    return (functional.binary_cross_entropy_with_logits(logits, labels, reduction="none") * mask).sum(dim=1)


def block_trigrams(example: Example, affinity: np.ndarray, k: int) -> np.ndarray:
    """The best sentences that repeat no trigram of a better one; blocked ones fill what is left."""
    chosen: list[int] = []
    blocked: list[int] = []
    seen: set[tuple[int, int, int]] = set()
    for s in np.argsort(-affinity, kind="stable").tolist():
        words = example.words[example.bounds[s] : example.bounds[s + 1]].tolist()
        trigrams = set(zip(words, words[1:], words[2:], strict=False))
        if trigrams & seen:
            blocked.append(s)
        else:
            chosen.append(s)
            seen |= trigrams
        if len(chosen) == k:
            break
    return np.sort((chosen + blocked)[:k])
