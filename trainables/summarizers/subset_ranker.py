"""The subset ranker: trained on every triplet of a document, and decoded exactly."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import Batch, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.rouge.scorer import rewards, sentence_rewards
from trainables.rouge.subsets import SubsetScorer, all_subsets, best_subset, is_exhaustive, random_subsets
from trainables.settings import Count, ModelName, Positive, Share, Weight, Whole
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.bertsum import InterSentence
from trainables.summarizers.subset_losses import listed_loss, subset_scores, target_marginals, triplet_loss
from trainables.summarizers.word_terms import WordTerms

_POOL = 512  # subsets a step where K > 3, or where there are too many triplets
_PAIR_WIDTH = 12
_COLD = 1e-9  # a temperature that leaves only the best


class SubsetRanker(Summarizer):
    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        temperature: Positive = 0.03
        candidates: Literal["all", "sampled", "best"] = "all"
        samples: Count = 20
        hidden: Count = 64
        layers: Whole = 1  # of attention between sentences
        pair_terms: bool = True
        word_terms: bool = True
        word_width: Count = 32
        word_vocabulary: Count = 12_000
        word_dropout: Share = 0.1
        word_loss: Weight = 0.02
        word_vectors: ModelName | None = None  # whose input embeddings the words start from

        def ignored(self) -> dict[str, str]:
            unused = {} if self.candidates == "sampled" else {"samples": "candidates are not sampled"}
            if self.candidates == "best":
                unused["temperature"] = "only the best candidate is a target"
            of_words = ("word_width", "word_vocabulary", "word_dropout", "word_loss", "word_vectors")
            return unused | dict.fromkeys(() if self.word_terms else of_words, "word_terms is off")

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.words = None
        if config.word_terms:
            self.words = WordTerms(
                context, width, config.word_width, config.word_vocabulary, config.word_dropout
            )
            if context.fresh and config.word_vectors:
                self.words.start_from(config.word_vectors, context.tokenizer)
            width += self.words.width
        self.project = nn.Linear(width, config.hidden)
        self.layers = InterSentence(config.hidden, config.layers, 4, 2 * config.hidden, 0.0)
        self.alone = nn.Linear(config.hidden + width, 1)
        if config.pair_terms:
            self.partner = nn.Linear(config.hidden + width, 3 * _PAIR_WIDTH)
            self.relation = nn.Linear(4 if config.word_terms else 2, _PAIR_WIDTH, bias=False)
            self.together = nn.Linear(_PAIR_WIDTH, 1, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        config, k = self.config, self.context.sentences
        terms, mask, counts, word_loss = self._terms(batch.examples)
        temperature = _COLD if config.candidates == "best" else config.temperature
        listed, targets = [], []
        for example, rng, n in zip(batch.examples, batch.rngs, counts, strict=True):
            listed.append(subsets := self._candidates(example, n, k, rng))
            targets.append(target_marginals(subsets, rewards(example, subsets), temperature, mask.shape[1]))
        marginals = self.tensor(np.stack(targets))
        if k == 3 and config.candidates != "sampled":
            loss = triplet_loss(terms, mask, marginals)
        else:
            indices = [self.tensor(subsets, torch.long) for subsets in listed]
            loss = torch.stack([*map(listed_loss, terms.unbind(), indices, marginals)])
        return loss + config.word_loss * word_loss

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return [
            Pick(best_subset(len(terms), k, functools.partial(subset_scores, terms)), _affinity(terms))
            for terms in self._unpadded_terms(examples)
        ]

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(subset_scores, terms) for terms in self._unpadded_terms(examples)]

    def _candidates(self, example: Example, n: int, k: int, rng: np.random.Generator) -> np.ndarray:
        if self.config.candidates == "sampled":
            return np.unique(random_subsets(n, k, self.config.samples, rng), axis=0)
        if k <= 3 and is_exhaustive(n, k):
            return all_subsets(n, k)
        # Gumbel top-k draws, from uniform to nearly greedy on the sentences' own rewards.
        greed = np.linspace(0, 60, _POOL)[:, None]
        keys = greed * sentence_rewards(example)[:n] + rng.gumbel(size=(_POOL, n))
        return np.unique(np.sort(np.argsort(-keys)[:, :k]), axis=0).astype(np.int16)

    def _terms(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor, list[int], Tensor]:
        """[documents, sentences, sentences]: sentences' terms on the diagonal, pairs' terms off it."""
        inputs, mask, counts = encoded = self.encode(examples)
        distance = self.tensor(np.abs(np.subtract.outer(*[np.arange(mask.shape[1])] * 2)), torch.float32)
        relations = torch.stack([distance == 1, 2 / (distance + 1)], dim=2).expand(len(mask), -1, -1, -1)
        word_loss = inputs.new_zeros(len(mask))
        if self.words:
            seen = [e if n == len(e) else e.select(range(n)) for e, n in zip(examples, counts, strict=True)]
            expected, overlaps, word_loss = self.words(seen, encoded)
            inputs, relations = torch.cat([inputs, expected], dim=2), torch.cat([relations, overlaps], dim=3)
        states = torch.cat([self.layers(self.project(inputs), mask), inputs], dim=2)
        terms = torch.diag_embed(self.alone(states).squeeze(2))
        if self.config.pair_terms:
            terms = terms + self._pair_terms(states, relations) * (distance > 0)
        return terms, mask, counts, word_loss

    def _pair_terms(self, states: Tensor, relations: Tensor) -> Tensor:
        own, left, right = self.partner(states).chunk(3, dim=2)
        hidden = (self.relation(relations) + own[:, :, None] + own[:, None, :]).relu()
        product = left @ right.mT / _PAIR_WIDTH
        return self.together(hidden).squeeze(3) + product + product.mT - relations[..., 2:].sum(dim=3) / 2

    def _unpadded_terms(self, examples: Sequence[Example]) -> list[np.ndarray]:
        terms, _, counts, _ = self._terms(examples)
        return [matrix[:n, :n].copy() for matrix, n in zip(terms.detach().cpu().numpy(), counts, strict=True)]


def _affinity(terms: np.ndarray) -> np.ndarray:
    """The model's probability that each sentence is in a three-sentence summary."""
    if len(terms) <= 3:
        return np.ones(len(terms))
    edges = terms + np.add.outer(terms.diagonal(), terms.diagonal()).astype(np.float64) / 2
    np.fill_diagonal(edges, -np.inf)
    weights = np.exp(edges - edges.max())
    triangles = ((weights @ weights) * weights).sum(axis=1)
    return 3 * triangles / max(triangles.sum(), 1e-300)
