"""A small encoder for CPUs: sentence features and a bag of words, then convolutions over sentences."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from trainables.context import Arrays, Context, narrowed
from trainables.corpus.example import Example
from trainables.encoders.bags import Bags
from trainables.encoders.base import Encoded, Encoder
from trainables.encoders.features import SENTENCE_FEATURES, sentence_features
from trainables.encoders.vocabulary import Vocabulary
from trainables.settings import Count, Settings, Share, Whole


class _Sentences(NamedTuple):
    """Those of a batch, document after document: arrays of NumPy, and then tensors."""

    features: Any  # [sentences, SENTENCE_FEATURES]
    words: Bags  # of the embedding's rows
    scale: Any  # [sentences, 1] one over the root of its length


class LightEncoder(Encoder):
    """`encoder: light`, the default."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):
        width: Count = 48
        embedding: Count = 24
        vocabulary: Count = 5_000
        convolutions: Whole = 2
        dropout: Share = 0.0

    def __init__(self, config: Config, context: Context) -> None:
        super().__init__(config, context)
        self.width = config.width
        self.vocabulary = Vocabulary(context)
        self.memo = context.memo("light", context.asset_digests("vocabulary"), key=_key)
        self.embedding = nn.Embedding(self.vocabulary.size(config.vocabulary), config.embedding)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.project = nn.Linear(SENTENCE_FEATURES + config.embedding, config.width)
        self.whole = nn.Linear(config.width, config.width)
        self.convolutions = nn.ModuleList(
            nn.Linear(3 * config.width, config.width) for _ in range(config.convolutions)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, examples: Sequence[Example]) -> Encoded:
        features, words, scale = self.tensors(self.collated(examples))
        bags = words.sum(self.embedding.weight) * scale
        hidden = self.project(torch.cat([features, self.dropout(bags)], dim=1)).relu()
        encoded = Encoded.pad(hidden, [len(example) for example in examples])
        encoded = encoded.replace(encoded.vectors + self.whole(encoded.mean())[:, None])
        for convolution in self.convolutions:
            padded = functional.pad(self.dropout(encoded.vectors), (0, 0, 1, 1))
            window = torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=2)
            encoded = encoded.replace(encoded.vectors + convolution(window).relu())
        return encoded

    def collate(self, examples: Sequence[Example]) -> _Sentences:
        documents = self.memo.get(examples, lambda missing: [self._describe(each) for each in missing])
        rows = np.concatenate([each["rows"] for each in documents], dtype=np.int64)
        rows[rows > self.config.vocabulary] = 0
        lengths = np.concatenate([e.bounds[1:] - e.bounds[:-1] for e in examples], dtype=np.int64)
        features = np.concatenate([each["features"] for each in documents])
        scale = 1 / np.sqrt(np.maximum(lengths, 1)[:, None], dtype=np.float32)
        return self.stage(_Sentences(features, Bags.of(rows, lengths, self.embedding.num_embeddings), scale))

    def _describe(self, example: Example) -> Arrays:
        """The rows are those of the whole vocabulary, so that trials share them whatever their limit."""
        rows, idf = self.vocabulary.look_up(example.stems, len(self.vocabulary.stems))
        features = sentence_features(example.words, example.bounds, example.marks, idf[example.words])
        return {"features": features, "rows": narrowed(rows[example.words])}


def _key(example: Example) -> bytes:
    """Of all that this encoder reads, which spares it decoding the text."""
    arrays = np.int64(len(example)), example.bounds, example.marks, example.stems[example.words]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
