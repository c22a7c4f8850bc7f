"""JOINED: Attention between the sentences of a document.

The expected matches that two sentences share: the second term of inclusion–exclusion.

MatchSum's ranking losses, for one document whose candidates are sorted best first.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.encoders.base import Component

WINDOW = 256  # sentences that attend to each other, so that the cost of a long document is linear


class InterSentence(nn.Module):
    """Transformer layers over a document's sentence vectors, a window at a time."""

    def __init__(self, width: int, layers: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        layer = functools.partial(nn.TransformerEncoderLayer, batch_first=True, norm_first=True)
        heads = math.gcd(width, heads)
        self.layers = nn.ModuleList(layer(width, heads, feedforward, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        if mask.shape[1] <= WINDOW:
            return self._attend(vectors, ~mask)
        padding = ~mask
        padding[:, ::WINDOW] = False  # a window past a document's end still needs something to attend to
        windows = map(self._attend, vectors.split(WINDOW, dim=1), padding.split(WINDOW, dim=1))
        return torch.cat(list(windows), dim=1)

    def _attend(self, vectors: Tensor, padding: Tensor) -> Tensor:
        for layer in self.layers:
            vectors = layer(vectors, src_key_padding_mask=padding)
        return self.norm(vectors)


class SharedWords(NamedTuple):
    """The words of a batch, document after document. See `Words` for `sentence` and `column`."""

    matches: tuple[Tensor, Tensor]  # [words] the expected match of each word, and of its bigram
    sentence: np.ndarray
    column: np.ndarray
    shape: tuple[int, int]  # documents, sentences

    def among(self, document: int, kept: np.ndarray, model: Component) -> "SharedWords":
        """Only the `kept` sentences of one document, which are ascending."""
        slots = document * self.shape[1] + kept
        starts, stops = np.searchsorted(self.sentence, slots), np.searchsorted(self.sentence, slots + 1)
        words = np.concatenate(list(map(np.arange, starts, stops)))
        columns = [np.searchsorted(np.union1d(column, 0), column) for column in self.column[words].T]
        indices = model.tensor(words)
        matches = (self.matches[0].index_select(0, indices), self.matches[1].index_select(0, indices))
        sentence = np.arange(len(kept)).repeat(stops - starts)
        return SharedWords(matches, sentence, np.stack(columns, axis=1), (1, len(kept)))

    def overlaps(self, model: Component) -> Tensor:
        """[documents, sentences, sentences, 2]: Σ of the probabilities of the words, and bigrams, of both."""
        kinds = []
        for matches, column in zip(self.matches, self.column.T, strict=True):
            columns = int(column.max(initial=0)) + 1
            cell, cells = model.tensor(self.sentence * columns + column), math.prod(self.shape) * columns
            weighted, held = (
                sum_by(values, cell, cells).view(*self.shape, columns)
                for values in (matches, model.tensor(column > 0, torch.float32))
            )
            overlap = weighted @ held.mT
            kinds.append((overlap + overlap.mT) / 2)
        return torch.stack(kinds, dim=3)


def sum_by(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)


def rank_gap_loss(scores: Tensor, margin: float) -> Tensor:
    """A candidate should beat one g ranks below it by g · margin. Each gap's mean hinge, summed."""
    loss = scores.sum() * 0
    for gap in range(1, len(scores)):
        loss = loss + (scores[gap:] - scores[:-gap] + gap * margin).relu().mean()
    return loss


def reference_loss(scores: Tensor, reference_score: Tensor) -> Tensor:
    """No candidate should beat the reference."""
    return (scores - reference_score).relu().mean()
