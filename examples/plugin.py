"""A plug-in that adds one component of each kind. A study uses them by the names given here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from trainables.base import Batch
from trainables.classifiers.base import Classifier
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.base import Encoded, Encoder
from trainables.registry import ENCODERS, MODELS, REGULARIZERS
from trainables.rouge.scorer import sentence_rewards
from trainables.settings import Count, Settings
from trainables.summarizers.base import Summarizer, pad


@ENCODERS.register("hashed_words")
class HashedWords(Encoder):
    """A sentence is the mean of its words' embeddings, plus one for its position."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):  # a study can set, or search, each field
        width: Count = 32
        buckets: Count = 4096

    def __init__(self, config: Config, context: Context) -> None:
        super().__init__(config, context)
        self.width = config.width
        self.words = nn.EmbeddingBag(config.buckets, config.width)
        self.positions = nn.Embedding(10, config.width)
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.05)

    def forward(self, examples: Sequence[Example]) -> Encoded:
        hashes = np.concatenate([example.stems[example.words] for example in examples]).astype(np.int64)
        lengths = np.concatenate([np.diff(example.bounds) for example in examples])
        positions = np.concatenate([np.arange(len(example)).clip(max=9) for example in examples])
        bags = self.words(self.tensor(hashes % self.config.buckets), self.tensor(lengths.cumsum() - lengths))
        vectors = bags + self.positions(self.tensor(positions))
        return Encoded.pad(vectors, [len(example) for example in examples])


@MODELS.register("rouge_regressor")
class RougeRegressor(Summarizer):
    """Predicts each sentence's own ROUGE. The summary is the K highest."""

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__(params, context)
        self.output = nn.Linear(self.encoder.width, 1)

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        encoded = self.encode(examples)
        return self.output(encoded.vectors).squeeze(2).sigmoid(), encoded.mask

    def forward(self, batch: Batch) -> Tensor:
        """A loss for each document."""
        predicted, mask = self.affinities(batch.examples)
        rewards = pad([sentence_rewards(example) for example in batch.examples], mask.shape[1])
        return ((predicted - self.tensor(rewards, predicted.dtype)) ** 2 * mask).sum(dim=1)


@REGULARIZERS.register("lead_share")
def lead_share(affinity: Tensor, mask: Tensor, sentence_rewards: Tensor) -> Tensor:
    """An auxiliary loss for BanditSum: the share of its affinity that goes to the first three sentences."""
    affinity = affinity * mask
    return affinity[:, :3].sum(dim=1) / affinity.sum(dim=1)


@MODELS.register("opening_classifier")
class OpeningClassifier(Classifier):
    """Judges the lead by how the first sentence differs from the average one."""

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__(params, context)
        self.output = nn.Linear(self.encoder.width, 1)

    def logits(self, examples: Sequence[Example]) -> Tensor:
        encoded = self.encode(examples)
        return self.output(encoded.vectors[:, 0] - encoded.mean()).squeeze(1)
