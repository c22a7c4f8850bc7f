"""JOINED: Each word of a batch of documents, as numbers: the input of `WordTerms`.

Which words and bigrams the reference will hold, and so what ROUGE a sentence or a pair can expect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.base import Component, Encoded
from trainables.encoders.features import find_repeats
from trainables.encoders.vocabulary import Vocabulary, stem_vectors
from trainables.kernels import kernel
from trainables.summarizers.layers import SharedWords, sum_by

WORD_FEATURES = 20


class WordBatch(NamedTuple):
    """Document after document, with no padding. A *stem* is a distinct word of one document."""

    features: np.ndarray  # [words, WORD_FEATURES]
    sentence: np.ndarray  # [words] document · longest + sentence
    stem: np.ndarray  # [words]
    counted: np.ndarray  # [words, 2] whether its word, and its bigram, are new in the sentence
    column: np.ndarray  # [words, 2] their numbers, from 1, among those that several sentences hold; else 0
    stem_row: np.ndarray  # [stems] in the embedding
    stem_document: np.ndarray  # [stems]


def read_words(examples: Sequence[Example], longest: int, vocabulary: Vocabulary, limit: int) -> WordBatch:
    documents, stems = [], 0
    for d, example in enumerate(examples):
        row, idf = vocabulary.look_up(example.stems[: example.words.max(initial=-1) + 1], limit)
        features, sentence, counted, column = _describe(example.words, example.bounds, idf)
        stem = example.words + np.int64(stems)
        documents.append((features, sentence + d * longest, stem, counted, column, row, np.full(len(row), d)))
        stems += len(row)
    return WordBatch(*map(np.concatenate, zip(*documents, strict=True)))


def reference_labels(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each stem is in the reference, and whether the bigram that starts at each word is."""
    stems, bigrams = zip(*(_label(example.words, example.reference) for example in examples), strict=True)
    return np.concatenate(stems), np.concatenate(bigrams)


@kernel
def _label(words: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stems = np.zeros(words.max() + 1 if len(words) else 0, np.float32)
    stems[reference[reference < len(stems)]] = 1
    bigrams = np.zeros(len(words), np.float32)
    for t in range(len(words) - 1):
        if stems[words[t]] and stems[words[t + 1]]:
            for r in range(len(reference) - 1):
                if reference[r] == words[t] and reference[r + 1] == words[t + 1]:
                    bigrams[t] = 1
    return stems, bigrams


@kernel(error_model="numpy")
def _describe(words: np.ndarray, bounds: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, ...]:
    n = len(bounds) - 1
    gram, new_word, count, spread, first, last = find_repeats(words, bounds, 1)
    bigram, new_bigram, _, bigram_spread, bigram_first, bigram_last = find_repeats(words, bounds, 2)
    trigram, _, _, trigram_spread, _, _ = find_repeats(words, bounds, 3)
    fivegram_spread = _spread_of_five(trigram, bounds)
    word_column = np.cumsum(spread > 1) * (spread > 1)
    bigram_column = np.cumsum(bigram_spread > 1) * (bigram_spread > 1)
    log = np.log(np.arange(1, 130))  # log[c] = log(1 + c)
    features, sentence = np.empty((len(words), WORD_FEATURES), np.float32), np.empty(len(words), np.int64)
    counted, column = np.empty((len(words), 2), np.float32), np.empty((len(words), 2), np.int64)
    for s in range(n):
        for t in range(bounds[s], bounds[s + 1]):
            g, b, rarity = gram[t], bigram[t], np.float64(idf[words[t]])
            frequency, place = log[min(count[g] - 1, 128)], t - bounds[s]
            described = (
                4 * rarity - 1, frequency, 3 * rarity * frequency, 4 * spread[g] / n,
                2 / (first[g] + 2), log[min(first[g], 128)] / 2 - 1, (last[g] - first[g]) / n,
                1.0 * (first[g] == s), 1.0 * new_word[t],
                log[min(max(bigram_spread[b] - 1, 0), 128)], 2 * (b > 0) / (bigram_first[b] + 2),
                1.0 * (b > 0 and bigram_first[b] == s), (bigram_last[b] - bigram_first[b]) / n,
                log[min(max(trigram_spread[trigram[t]] - 1, 0), 128)], log[min(fivegram_spread[t], 128)],
                1.0 * (place == 0), log[min(place, 128)] / 2 - 1, 1.0 * (b == 0),
                place / (bounds[s + 1] - bounds[s]), log[min(n, 128)] - 3,
            )  # fmt: skip
            for f in range(WORD_FEATURES):
                features[t, f] = described[f]
            sentence[t], counted[t, 0], counted[t, 1] = s, new_word[t], new_bigram[t]
            column[t, 0], column[t, 1] = word_column[g] * new_word[t], bigram_column[b] * new_bigram[t]
    return features, sentence, counted, column


@kernel
def _spread_of_five(trigram: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many other sentences hold the five words from here on: three trigrams in a row."""
    gram, _, _, spread, _, _ = find_repeats(trigram, bounds, 3)
    return np.maximum(spread[gram] - 1, 0) * (trigram > 0)


_EXPECTATIONS = 7


class Expectations(NamedTuple):
    sentences: Tensor  # [documents, sentences, width] expected matches, and the words' pooled states
    shared: SharedWords  # for the matches that two sentences share
    loss: Tensor  # [documents]; 0 outside training, where the reference is never read


class WordTerms(Component):
    def __init__(
        self, context: Context, sentence_width: int, width: int, vocabulary: int, dropout: float
    ) -> None:
        super().__init__()
        self.width = width + _EXPECTATIONS
        self.vocabulary, self.limit = Vocabulary(context), vocabulary
        self.embedding = nn.Embedding(self.vocabulary.size(vocabulary), width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.dropout = nn.Dropout(dropout)
        self.describe = nn.Linear(WORD_FEATURES, width)
        self.situate = nn.Linear(sentence_width, width, bias=False)
        self.in_sentence = nn.Linear(3 * width, width)
        self.in_document = nn.Linear(2 * width, width)
        self.in_phrase = nn.Linear(2 * width, width)
        self.stem_output = nn.Linear(width, 2)  # is it in the reference; is a second use of it wasted
        self.bigram_output = nn.Linear(width, 1)
        nn.init.constant_(self.stem_output.bias, -2)  # about the base rates
        nn.init.constant_(self.bigram_output.bias, -3)

    def start_from(self, pretrained: str, context: Context) -> None:
        width, revision = self.embedding.embedding_dim, context.revisions.get(pretrained)
        stems, vectors = stem_vectors(pretrained, context.tokenizer, width, revision)
        rows = self.vocabulary.look_up(stems, self.limit)[0]
        self.embedding.weight.data[rows[rows > 0], : vectors.shape[1]] = self.tensor(0.4 * vectors[rows > 0])

    def forward(self, examples: Sequence[Example], encoded: Encoded) -> Expectations:
        documents, longest = encoded.mask.shape
        words = read_words(examples, longest, self.vocabulary, self.limit)
        features, sentence, stem, counted = map(self.tensor, words[:4])
        stem_row, stem_document = self.tensor(words.stem_row), self.tensor(words.stem_document)
        joined = (sentence[1:] == sentence[:-1])[:, None]  # no word sees into another sentence

        embedded = self.dropout(self.embedding(stem_row))
        situation = self.situate(encoded.vectors).flatten(0, 1)
        state = self.describe(features) + embedded.index_select(0, stem) + situation.index_select(0, sentence)
        state = self.in_sentence(torch.cat([_previous(state, joined), state, _next(state, joined)], 1)).relu()
        uses = self.tensor(np.bincount(words.stem, minlength=len(stem_row))).clamp(min=1)[:, None]
        stem_state = sum_by(state, stem, len(stem_row)) * uses.rsqrt()
        stem_state = self.in_document(torch.cat([stem_state, embedded], dim=1)).relu()
        state = state + stem_state.index_select(0, stem)
        state = self.in_phrase(torch.cat([state, _next(state, joined)], dim=1)).relu()
        stem_logits, bigram_logits = self.stem_output(stem_state), self.bigram_output(state).squeeze(1)

        in_reference, wasted = stem_logits.sigmoid().index_select(0, stem).unbind(1)
        matches = torch.stack([in_reference, bigram_logits.sigmoid()], dim=1) * counted
        shape = (documents, longest)
        shared = SharedWords((matches[:, 0] * wasted, matches[:, 1]), words.sentence, words.column, shape)
        loss = features.new_zeros(documents)
        if self.training:
            stem_labels, bigram_labels = map(self.tensor, reference_labels(examples))
            loss = sum_by(_bce(stem_logits[:, 0], stem_labels), stem_document, documents)
            loss = loss + sum_by(
                _bce(bigram_logits, bigram_labels) * counted[:, 1], sentence // longest, documents
            )
        return Expectations(_by_sentence(state, matches, sentence, shape), shared, loss)


def _by_sentence(state: Tensor, matches: Tensor, sentence: Tensor, shape: tuple[int, int]) -> Tensor:
    slots = shape[0] * shape[1]
    length = sum_by(matches.new_ones(len(sentence), 1), sentence, slots)
    expected, pooled = sum_by(matches, sentence, slots), sum_by(state, sentence, slots) / length.clamp(min=1)
    share_of_f1 = 20 * expected / (length + 20)  # a third of the summary, against a third of the reference
    terms = [pooled, expected / 4, 5 * expected / (length + 1), share_of_f1 / 2, length.clamp(max=100) / 20]
    return torch.cat(terms, dim=1).unflatten(0, shape)


def _previous(state: Tensor, joined: Tensor) -> Tensor:
    return functional.pad(state[:-1] * joined, (0, 0, min(1, len(state)), 0))


def _next(state: Tensor, joined: Tensor) -> Tensor:
    return functional.pad(state[1:] * joined, (0, 0, 0, min(1, len(state))))


def _bce(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
