"""The Summary Ranker (Saravanan et al., 2021, §4.1): an LSTM reads a summary, and the whole document.

A summary scores the cosine of the two readings. It is trained with MatchSum's loss, on random candidates.
"""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.rouge.oracle import SubsetScorer, all_subsets, best_subset, random_subsets
from trainables.rouge.scorer import rewards
from trainables.settings import Count, Params, Weight
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.matchsum import rank_gap_loss
from trainables.summarizers.weighing import PREFERS_WHOLE_SUMMARIES, Basis

_SUBSETS_AT_ONCE = 4096


class SummaryRanker(Summarizer):
    """`model: summary_ranker`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        randomized: bool = True  # new candidates at each step; else a document always has the same
        samples: Count = 20
        margin: Weight = 0.01
        hidden: Count = 64
        shortlist: Count = 12  # a summary is the best subset of the sentences that score best alone

    basis = Basis(
        meaning="A score is that of the sentence as a summary by itself, which only shortlists it.",
        rule=PREFERS_WHOLE_SUMMARIES,
    )

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        self.reader = nn.LSTM(self.encoder.width, self.config.hidden, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        losses, read = [], self._read(batch.examples)
        for example, rng, (sentences, whole) in zip(batch.examples, batch.rngs, read, strict=True):
            if not self.config.randomized:
                rng = np.random.default_rng(zlib.crc32(example.words.tobytes()))
            drawn = random_subsets(len(sentences), self.context.sentences, self.config.samples, rng)
            subsets = np.unique(drawn, axis=0)
            ranked = subsets[np.argsort(-rewards(example, subsets), kind="stable")]
            losses.append(rank_gap_loss(self._match(sentences, whole, ranked), self.config.margin))
        return torch.stack(losses)

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        size = max(self.config.shortlist, k + 2 if k > 3 else k)  # a long summary still has a choice
        picks = []
        for sentences, whole in self._read(examples):
            alone = self._scores(sentences, whole, all_subsets(len(sentences), 1))
            kept = top_k(alone, size)
            score = functools.partial(self._scores, sentences[self.tensor(kept)], whole)
            picks.append(Pick(kept[best_subset(len(kept), k, score)], alone))
        return picks

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(self._scores, *document) for document in self._read(examples)]

    def _read(self, examples: Sequence[Example]) -> list[tuple[Tensor, Tensor]]:
        """Each document's sentence vectors, and the LSTM's state after the last of them."""
        vectors, _, counts = self.encode(examples)
        states = self.reader(vectors)[0]
        return [(v[:n], s[n - 1]) for v, s, n in zip(vectors.unbind(), states.unbind(), counts, strict=True)]

    def _match(self, sentences: Tensor, whole: Tensor, subsets: np.ndarray) -> Tensor:
        summaries = self.reader(sentences[self.tensor(subsets, torch.long)])[0][:, -1]
        return functional.cosine_similarity(summaries, whole[None])

    @torch.no_grad()
    def _scores(self, sentences: Tensor, whole: Tensor, subsets: np.ndarray) -> np.ndarray:
        seen = np.minimum(subsets, len(sentences) - 1)
        parts = np.split(seen, range(_SUBSETS_AT_ONCE, len(seen), _SUBSETS_AT_ONCE))
        scores = torch.cat([self._match(sentences, whole, part) for part in parts]).cpu().numpy()
        return np.where((seen == subsets).all(axis=1), scores, -np.inf)  # a truncating encoder left it out

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        train = (4.5 + 0.3 * sizes.k + 0.01 * sizes.sentences.mean()) * params["hidden"] / 64
        return train, 0.85 * train
