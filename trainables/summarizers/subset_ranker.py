"""The subset ranker: trained on every triplet of a document, and decoded exactly.

A subset scores Σ_i term[i, i] + Σ_{i<j} term[i, j], so a document's `terms` are one symmetric matrix, with
the sentences' terms on the diagonal and the pairs' terms off it. The loss is the cross-entropy between
softmax(reward / temperature) and the softmax of those scores, both over subsets.

A long document has too many pairs, so there the terms are computed only among a *shortlist* of its sentences.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Arrays, Context, FeatureCache
from trainables.corpus.example import Example
from trainables.kernels import kernel
from trainables.rouge.oracle import (
    SHORTLIST,
    SubsetScorer,
    all_subsets,
    best_subset,
    is_exhaustive,
    oracle,
    random_subsets,
    shortlist_size,
)
from trainables.rouge.scorer import rewards, sentence_rewards
from trainables.settings import Count, ModelName, Params, Positive, Share, Weight, Whole
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.bertsum import InterSentence
from trainables.summarizers.weighing import PREFERS_WHOLE_SUMMARIES, Basis
from trainables.summarizers.word_terms import SharedWords, WordTerms

_PAIR_WIDTH = 12
_COLD = 1e-9  # a temperature that leaves only the best
_POOL = 512  # subsets a step where K > 3

_TermsAmong = Callable[[np.ndarray], np.ndarray]  # some sentences of a document, ascending -> their terms


class _Read(NamedTuple):
    """What the network makes of a batch, before any terms are computed."""

    states: Tensor  # [documents, sentences, width]
    mask: Tensor
    seen: list[Example]  # as much of each document as the encoder read
    shared: SharedWords | None
    word_loss: Tensor


class SubsetRanker(Summarizer):
    """`model: subset_ranker`."""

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
        rule=PREFERS_WHOLE_SUMMARIES,
    )

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.temperature = _COLD if config.candidates == "best" else config.temperature
        self.words = None
        if config.word_terms:
            sizes = width, config.word_width, config.word_vocabulary
            self.words = WordTerms(context, *sizes, config.word_dropout)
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
                marginals = self.triplet_targets(read.seen, read.mask.shape[1])
                loss = triplet_loss(terms, read.mask, self.tensor(marginals))
            else:
                loss = self._loss(terms, read.mask, read.seen, batch.rngs)
        else:
            losses = []
            for d, (example, rng) in enumerate(zip(read.seen, batch.rngs, strict=True)):
                kept = _training_shortlist(example, k, rng)
                terms, mask = self._terms_among(read, d, kept), read.mask.new_ones(1, len(kept))
                losses.append(self._loss(terms, mask, [example.select(kept)], [rng]))
            loss = torch.cat(losses)
        return loss + self.config.word_loss * read.word_loss

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return [_decode(terms_among, n, k) for terms_among, n in self._documents(examples)]

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(_scores, *document) for document in self._documents(examples)]

    def _loss(
        self, terms: Tensor, mask: Tensor, examples: list[Example], rngs: Sequence[np.random.Generator]
    ) -> Tensor:
        """Over every triplet where K is 3, and otherwise over a list of each document's subsets."""
        config, k = self.config, self.context.sentences
        listed, targets = [], []
        for example, rng in zip(examples, rngs, strict=True):
            if config.candidates == "sampled":
                subsets = np.unique(random_subsets(len(example), k, config.samples, rng), axis=0)
            else:
                subsets = _training_pool(example, k, rng)
            listed.append(subsets)
            scores = rewards(example, subsets)
            targets.append(target_marginals(subsets, scores, self.temperature, mask.shape[1]))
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
            relations = torch.cat([relations, shared.overlaps()], dim=3)
        return terms + self._pair_terms(states, relations) * (distance > 0)

    def _terms_among(self, read: _Read, document: int, kept: np.ndarray) -> Tensor:
        states = read.states[document, self.tensor(kept)][None]
        return self._terms(states, kept, read.shared.among(document, kept) if read.shared else None)

    def _pair_terms(self, states: Tensor, relations: Tensor) -> Tensor:
        own, left, right = self.partner(states).chunk(3, dim=2)
        hidden = (self.relation(relations) + own[:, :, None] + own[:, None, :]).relu()
        product = left @ right.mT / _PAIR_WIDTH
        return self.together(hidden).squeeze(3) + product + product.mT - relations[..., 2:].sum(dim=3) / 2

    @torch.no_grad()
    def _documents(self, examples: Sequence[Example]) -> list[tuple[_TermsAmong, int]]:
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

    def triplet_targets(self, examples: Sequence[Example], size: int) -> np.ndarray:
        """[documents, size, size]: `target_marginals` over all triplets, cached so that no GPU waits."""

        def compute(example: Example) -> Arrays:
            subsets = all_subsets(len(example), 3)
            marginals = target_marginals(subsets, rewards(example, subsets), self.temperature, len(example))
            return {"upper": marginals[np.triu_indices(len(example))].astype(np.float32)}

        targets = np.zeros((len(examples), size, size))
        stored = self._target_cache.get(examples, lambda missing: [compute(example) for example in missing])
        for own, example, arrays in zip(targets, examples, stored, strict=True):
            own[np.triu_indices(len(example))] = arrays["upper"]
        return targets

    @functools.cached_property
    def _target_cache(self) -> FeatureCache:
        return self.context.target_cache("triplets", self.temperature)

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        k, whole = sizes.k, sizes.sentences.astype(float)
        kept = np.minimum(sizes.sentences, shortlist_size(k)).tolist()
        words = 2.5 * sizes.words / 1000 * params.get("word_width", 0) / 32
        network = 2 + words + params["layers"] * 0.0001 * np.mean(whole**2)
        pairs = 0.0004 * np.mean(whole * kept)
        listed = np.mean([math.comb(n, min(k, n)) if is_exhaustive(n, k) else 0 for n in kept])
        beam = np.mean([0 if is_exhaustive(n, k) else 0.35 * n for n in kept])
        if params["candidates"] == "sampled":
            targets = 0.5
        elif k <= 3:
            targets = 0.00007 * float(listed) * (2 + sizes.reference_words / 200)
        else:
            targets = 0.15 * float(np.mean(kept))
        return network + pairs + targets, 0.5 * network + pairs + 0.00002 * listed + beam


def _training_shortlist(example: Example, k: int, rng: np.random.Generator) -> np.ndarray:
    """The oracle's sentences, and a uniform draw from the others."""
    if len(example) <= shortlist_size(k):
        return np.arange(len(example))
    keys = rng.random(len(example))
    keys[oracle(example, k)] = 1
    return top_k(keys, shortlist_size(k))


def _training_pool(example: Example, k: int, rng: np.random.Generator) -> np.ndarray:
    """Every subset of up to three sentences; a sample of larger ones."""
    n = len(example)
    if k <= 3 and is_exhaustive(n, k):
        return all_subsets(n, k)
    # Gumbel top-k draws, from uniform to nearly greedy on the sentences' own rewards.
    greed = np.linspace(0, 60, _POOL)[:, None]
    keys = greed * sentence_rewards(example) + rng.gumbel(size=(_POOL, n))
    return np.unique(np.sort(np.argsort(-keys)[:, :k]), axis=0).astype(np.int16)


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
    """The loss over every triplet, in O(n²) memory: log Z − E_target[score]. It is 0 below 4 sentences."""
    terms = terms.double()
    loss = _triplet_log_partition(terms, mask) - (terms * marginals).sum(dim=(1, 2))
    return torch.where(mask.sum(dim=1) > 3, loss, 0)


def _triplet_log_partition(terms: Tensor, mask: Tensor) -> Tensor:
    """Share each sentence's term between its two edges, and Z is the total weight of a graph's triangles."""
    alone = terms.diagonal(dim1=1, dim2=2)
    edges = terms + (alone[:, :, None] + alone[:, None, :]) / 2
    loops = torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
    real = mask[:, :, None] & mask[:, None, :] & ~loops
    edges = edges.masked_fill(~real, -1e30)
    top = edges.detach().amax(dim=(1, 2))
    weights = (edges - top[:, None, None]).exp() * real
    return (((weights @ weights) * weights).sum(dim=(1, 2)) / 6).clamp(min=1e-300).log() + 3 * top


def listed_loss(terms: Tensor, subsets: Tensor, marginals: Tensor) -> Tensor:
    """The loss over the listed subsets of one document."""
    scores = terms[subsets[:, :, None], subsets[:, None, :]].triu().sum(dim=(1, 2))
    return scores.logsumexp(dim=0) - (terms * marginals).sum()


def _decode(terms_among: _TermsAmong, n: int, k: int) -> Pick:
    """The best subset of the shortlist. Sentences outside it have an affinity of 0."""
    kept = np.arange(n) if n <= shortlist_size(k) else top_k(_merits(terms_among, n, k), shortlist_size(k))
    terms, affinity = terms_among(kept), np.zeros(n)
    affinity[kept] = _affinity(terms)
    return Pick(kept[best_subset(len(kept), k, functools.partial(subset_scores, terms))], affinity)


def _merits(terms_among: _TermsAmong, n: int, k: int) -> np.ndarray:
    """What each sentence adds to k − 1 others, drawn from all over the document."""
    merits, groups = np.empty(n), math.ceil(n / SHORTLIST)
    for first in range(groups):
        terms = terms_among(np.arange(first, n, groups))
        with_another = (terms.sum(axis=1) - terms.diagonal()) / (len(terms) - 1)
        merits[first::groups] = terms.diagonal() + (k - 1) * with_another
    return merits


def _affinity(terms: np.ndarray) -> np.ndarray:
    """The model's probability that each sentence is in a three-sentence summary."""
    if len(terms) <= 3:
        return np.ones(len(terms))
    edges = terms + np.add.outer(terms.diagonal(), terms.diagonal()).astype(np.float64) / 2
    np.fill_diagonal(edges, -np.inf)
    weights = np.exp(edges - edges.max())
    matrix = torch.from_numpy(weights)  # NumPy's threads would ignore torch's limit
    paths = matrix @ matrix
    triangles = (paths.numpy() * weights).sum(axis=1)
    return 3 * triangles / max(triangles.sum(), 1e-300)


def _scores(terms_among: _TermsAmong, n: int, subsets: np.ndarray) -> np.ndarray:
    """Any subsets' scores, a few at a time. One with a sentence that was not encoded scores -inf."""
    if n <= SHORTLIST:
        return subset_scores(terms_among(np.arange(n)), subsets)
    scores, seen = np.full(len(subsets), -np.inf), np.flatnonzero(subsets[:, -1] < n)
    at_once = max(1, SHORTLIST // subsets.shape[1])
    for start in range(0, len(seen), at_once):
        rows = seen[start : start + at_once]
        kept = np.unique(subsets[rows]).astype(np.int64)
        scores[rows] = subset_scores(terms_among(kept), np.searchsorted(kept, subsets[rows]).astype(np.int16))
    return scores


@kernel
def subset_scores(terms: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Each subset's score. One with a sentence that a truncating encoder left out scores -inf."""
    scores = np.full(len(subsets), -np.inf)
    for row in range(len(subsets)):
        if subsets[row, -1] < len(terms):
            score = 0.0
            for a in range(subsets.shape[1]):
                for b in range(a, subsets.shape[1]):
                    score += terms[subsets[row, a], subsets[row, b]]
            scores[row] = score
    return scores
