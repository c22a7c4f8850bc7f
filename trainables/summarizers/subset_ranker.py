"""The subset ranker: trained on every triplet of a document, and decoded exactly."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import Batch, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.rouge.scorer import rewards
from trainables.rouge.subsets import (
    SHORTLIST,
    SubsetScorer,
    random_subsets,
    shortlist_size,
)
from trainables.settings import Count, ModelName, Params, Positive, Share, Weight, Whole
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.inter_sentence import InterSentence
from trainables.summarizers.overlaps import SharedWords
from trainables.summarizers.subset_losses import listed_loss, target_marginals, triplet_loss
from trainables.summarizers.subset_search import TermsAmong, decode, score, training_pool, training_shortlist
from trainables.summarizers.triplet_targets import TripletTargets
from trainables.summarizers.weighing import Basis
from trainables.summarizers.word_terms import WordTerms

_PAIR_WIDTH = 12
_COLD = 1e-9  # a temperature that leaves only the best


class _Read(NamedTuple):
    states: Tensor  # [documents, sentences, width]
    mask: Tensor
    seen: list[Example]  # as much of each document as the encoder read
    shared: SharedWords | None
    word_loss: Tensor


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

    basis = Basis(
        meaning="A score is a sentence's chance of being among the best three; 0 if it is not shortlisted.",
        rule="the model compares whole summaries, and prefers one without it",
    )

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.temperature = _COLD if config.candidates == "best" else config.temperature
        # They are cached, since a GPU would otherwise wait for them in each epoch.
        self.triplet_targets = TripletTargets(context, self.temperature)
        self.words = None
        if config.word_terms:
            self.words = WordTerms(
                context, width, config.word_width, config.word_vocabulary, config.word_dropout
            )
            if context.fresh and config.word_vectors:
                self.words.start_from(config.word_vectors, context)
            width += self.words.width
        self.project = nn.Linear(width, config.hidden)
        self.layers = InterSentence(config.hidden, config.layers, 4, 2 * config.hidden, 0.0)
        self.alone = nn.Linear(config.hidden + width, 1)
        if config.pair_terms:
            self.partner = nn.Linear(config.hidden + width, 3 * _PAIR_WIDTH)
            self.relation = nn.Linear(4 if config.word_terms else 2, _PAIR_WIDTH, bias=False)
            self.together = nn.Linear(_PAIR_WIDTH, 1, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        read, k = self._read(batch.examples), self.context.sentences
        if read.mask.shape[1] <= shortlist_size(k):
            terms = self._terms(read.states, np.arange(read.mask.shape[1]), read.shared)
            if terms.is_cuda and k == 3 and self.config.candidates != "sampled":
                marginals = self.triplet_targets.get(read.seen, read.mask.shape[1])
                loss = triplet_loss(terms, read.mask, self.tensor(marginals))
            else:
                loss = self._loss(terms, read.mask, read.seen, batch.rngs)
        else:
            losses = []
            for d, (example, rng) in enumerate(zip(read.seen, batch.rngs, strict=True)):
                kept = training_shortlist(example, k, rng)
                terms, mask = self._terms_among(read, d, kept), read.mask.new_ones(1, len(kept))
                losses.append(self._loss(terms, mask, [example.select(kept)], [rng]))
            loss = torch.cat(losses)
        return loss + self.config.word_loss * read.word_loss

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return [decode(terms_among, n, k) for terms_among, n in self._documents(examples)]

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(score, *document) for document in self._documents(examples)]

    def _loss(
        self, terms: Tensor, mask: Tensor, examples: list[Example], rngs: Sequence[np.random.Generator]
    ) -> Tensor:
        config, k = self.config, self.context.sentences
        listed, targets = [], []
        for example, rng in zip(examples, rngs, strict=True):
            if config.candidates == "sampled":
                subsets = np.unique(random_subsets(len(example), k, config.samples, rng), axis=0)
            else:
                subsets = training_pool(example, k, rng)
            listed.append(subsets)
            targets.append(
                target_marginals(subsets, rewards(example, subsets), self.temperature, mask.shape[1])
            )
        marginals = self.tensor(np.stack(targets))
        if k == 3 and config.candidates != "sampled":
            return triplet_loss(terms, mask, marginals)
        indices = [self.tensor(subsets, torch.long) for subsets in listed]
        return torch.stack([*map(listed_loss, terms.unbind(), indices, marginals)])

    def _read(self, examples: Sequence[Example]) -> _Read:
        inputs, mask, counts = encoded = self.encode(examples)
        seen = [e if n == len(e) else e.select(range(n)) for e, n in zip(examples, counts, strict=True)]
        shared, word_loss = None, inputs.new_zeros(len(mask))
        if self.words:
            expected, shared, word_loss = self.words(seen, encoded)
            inputs = torch.cat([inputs, expected], dim=2)
        states = torch.cat([self.layers(self.project(inputs), mask), inputs], dim=2)
        return _Read(states, mask, seen, shared, word_loss)

    def _terms(self, states: Tensor, positions: np.ndarray, shared: SharedWords | None) -> Tensor:
        """[documents, sentences, sentences]: sentences' terms on the diagonal, pairs' terms off it."""
        terms = torch.diag_embed(self.alone(states).squeeze(2))
        if not self.config.pair_terms:
            return terms
        distance = self.tensor(np.abs(np.subtract.outer(positions, positions)), torch.float32)
        relations = torch.stack([distance == 1, 2 / (distance + 1)], dim=2).expand(len(states), -1, -1, -1)
        if shared:
            relations = torch.cat([relations, shared.overlaps(self)], dim=3)
        return terms + self._pair_terms(states, relations) * (distance > 0)

    def _terms_among(self, read: _Read, document: int, kept: np.ndarray) -> Tensor:
        states = read.states[document, self.tensor(kept)][None]
        return self._terms(states, kept, read.shared.among(document, kept, self) if read.shared else None)

    def _pair_terms(self, states: Tensor, relations: Tensor) -> Tensor:
        own, left, right = self.partner(states).chunk(3, dim=2)
        hidden = (self.relation(relations) + own[:, :, None] + own[:, None, :]).relu()
        product = left @ right.mT / _PAIR_WIDTH
        return self.together(hidden).squeeze(3) + product + product.mT - relations[..., 2:].sum(dim=3) / 2

    @torch.no_grad()
    def _documents(self, examples: Sequence[Example]) -> list[tuple[TermsAmong, int]]:
        """Each document's terms, and its number of sentences. A batch of short ones is computed at once."""
        read = self._read(examples)
        documents, longest = read.mask.shape
        whole = None
        if longest <= SHORTLIST:
            whole = self._terms(read.states, np.arange(longest), read.shared).cpu().numpy()

        @torch.no_grad()
        def terms_among(document: int, kept: np.ndarray) -> np.ndarray:
            if whole is not None:
                return np.ascontiguousarray(whole[document][np.ix_(kept, kept)])
            return self._terms_among(read, document, kept)[0].cpu().numpy()

        return [(functools.partial(terms_among, d), len(read.seen[d])) for d in range(documents)]
