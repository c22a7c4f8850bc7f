"""A small encoder for CPUs: sentence features and a bag of words, then convolutions over sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.base import Encoded, Encoder
from trainables.encoders.features import SENTENCE_FEATURES, sentence_features
from trainables.encoders.vocabulary import Vocabulary
from trainables.settings import Count, Settings, Share, Whole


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
        self.embedding = nn.Embedding(self.vocabulary.size(config.vocabulary), config.embedding)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.project = nn.Linear(SENTENCE_FEATURES + config.embedding, config.width)
        self.whole = nn.Linear(config.width, config.width)
        self.convolutions = nn.ModuleList(
            nn.Linear(3 * config.width, config.width) for _ in range(config.convolutions)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, examples: Sequence[Example]) -> Encoded:
        features, rows, lengths = self._read(examples)
        bags = functional.embedding_bag(rows, self.embedding.weight, lengths.cumsum(0) - lengths, mode="sum")
        bags = bags * lengths.clamp(min=1).rsqrt()[:, None]
        hidden = self.project(torch.cat([features, self.dropout(bags)], dim=1)).relu()
        encoded = Encoded.pad(hidden, [len(example) for example in examples])
        encoded = encoded.replace(encoded.vectors + self.whole(encoded.mean())[:, None])
        for convolution in self.convolutions:
            padded = functional.pad(self.dropout(encoded.vectors), (0, 0, 1, 1))
            window = torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=2)
            encoded = encoded.replace(encoded.vectors + convolution(window).relu())
        return encoded

    def _read(self, examples: Sequence[Example]) -> list[Tensor]:
        """Each sentence's features, each word's row in the embedding, and each sentence's length."""
        features, rows, lengths = [], [], []
        for example in examples:
            row, idf = self.vocabulary.look_up(example.stems, self.config.vocabulary)
            words, bounds = example.words, example.bounds
            features.append(sentence_features(words, bounds, example.marks, idf[words]))
            rows.append(row[words])
            lengths.append(bounds[1:] - bounds[:-1])
        return [self.tensor(np.concatenate(arrays)) for arrays in (features, rows, lengths)]
