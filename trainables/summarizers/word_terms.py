"""The subset ranker's view of single words: which words and bigrams the reference will hold.

From those probabilities follow the ROUGE matches that a sentence can expect, and those that a pair of
sentences would count twice.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.base import Component, Encoded, to_device
from trainables.encoders.features import WORD_FEATURES, word_features
from trainables.encoders.vocabulary import Vocabulary
from trainables.kernels import kernel
from trainables.summarizers.base import sum_by

_EXPECTATIONS = 7  # figures about a sentence's expected matches


class _WordBatch(NamedTuple):
    """Document after document, with no padding. A *stem* is a distinct word of one document."""

    features: np.ndarray  # [words, WORD_FEATURES]
    sentence: np.ndarray  # [words] document · longest + sentence
    stem: np.ndarray  # [words]
    counted: np.ndarray  # [words, 2] whether its word, and its bigram, are new in the sentence
    column: np.ndarray  # [words, 2] their numbers, from 1, among those that several sentences hold; else 0
    stem_row: np.ndarray  # [stems] in the embedding
    stem_document: np.ndarray  # [stems]


class SharedWords(NamedTuple):
    """The expected matches that two sentences share: the second term of inclusion–exclusion.

    `sentence` and `column` are those of `_WordBatch`.
    """

    matches: tuple[Tensor, Tensor]  # [words] the expected match of each word, and of its bigram
    sentence: np.ndarray
    column: np.ndarray
    shape: tuple[int, int]  # documents, sentences

    def among(self, document: int, kept: np.ndarray) -> "SharedWords":
        """Only the `kept` sentences of one document, which are ascending."""
        slots = document * self.shape[1] + kept
        starts, stops = np.searchsorted(self.sentence, slots), np.searchsorted(self.sentence, slots + 1)
        words = np.concatenate(list(map(np.arange, starts, stops)))
        columns = [np.searchsorted(np.union1d(column, 0), column) for column in self.column[words].T]
        indices = to_device(words, self.matches[0].device)
        matches = (self.matches[0].index_select(0, indices), self.matches[1].index_select(0, indices))
        sentence = np.arange(len(kept)).repeat(stops - starts)
        return SharedWords(matches, sentence, np.stack(columns, axis=1), (1, len(kept)))

    def overlaps(self) -> Tensor:
        """[documents, sentences, sentences, 2]: the expected words, and bigrams, that both would match."""
        kinds = []
        for matches, column in zip(self.matches, self.column.T, strict=True):
            columns = int(column.max(initial=0)) + 1
            cell = to_device(self.sentence * columns + column, matches.device)
            cells = math.prod(self.shape) * columns
            weighted, held = (
                sum_by(values, cell, cells).view(*self.shape, columns)
                for values in (matches, to_device(column > 0, matches.device, torch.float32))
            )
            overlap = weighted @ held.mT
            kinds.append((overlap + overlap.mT) / 2)
        return torch.stack(kinds, dim=3)


class WordTerms(Component):
    """A small network over words, with a loss of its own.

    Args:
        context: The model's.
        sentence_width: Of the encoder's vectors.
        width: Of a word's state.
        vocabulary: The most stems that get an embedding.
        dropout: On the embeddings.
    """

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
        """Start the embeddings from the input embeddings of the Hugging Face encoder `pretrained`."""
        from trainables.encoders.pretrained import stem_vectors  # transformers is slow to import

        width, revision = self.embedding.embedding_dim, context.revisions.get(pretrained)
        stems, vectors = stem_vectors(pretrained, context.tokenizer, width, revision)
        rows = self.vocabulary.look_up(stems, self.limit)[0]
        self.embedding.weight.data[rows[rows > 0], : vectors.shape[1]] = self.tensor(0.4 * vectors[rows > 0])

    def forward(self, examples: Sequence[Example], encoded: Encoded) -> tuple[Tensor, SharedWords, Tensor]:
        """Read a batch. Outside training the references are never read, and the loss is 0.

        Returns:
            [documents, sentences, width] each sentence's expected matches and its words' pooled states; the
            matches that sentences share; and each document's loss.
        """
        documents, longest = encoded.mask.shape
        words = _read_words(examples, longest, self.vocabulary, self.limit)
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
            stem_labels, bigram_labels = map(self.tensor, _reference_labels(examples))
            loss = sum_by(_bce(stem_logits[:, 0], stem_labels), stem_document, documents)
            bigram_losses = _bce(bigram_logits, bigram_labels) * counted[:, 1]
            loss = loss + sum_by(bigram_losses, sentence // longest, documents)
        return _by_sentence(state, matches, sentence, shape), shared, loss


def _read_words(examples: Sequence[Example], longest: int, vocabulary: Vocabulary, limit: int) -> _WordBatch:
    documents, stems = [], 0
    for d, example in enumerate(examples):
        row, idf = vocabulary.look_up(example.stems[: example.words.max(initial=-1) + 1], limit)
        features, sentence, counted, column = word_features(example.words, example.bounds, idf)
        stem = example.words + np.int64(stems)
        documents.append((features, sentence + d * longest, stem, counted, column, row, np.full(len(row), d)))
        stems += len(row)
    return _WordBatch(*map(np.concatenate, zip(*documents, strict=True)))


def _reference_labels(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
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
