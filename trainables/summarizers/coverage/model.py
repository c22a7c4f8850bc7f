"""The coverage model as a summariser: its training targets, its loss, and its summaries."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Generic, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Arrays, Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.length import Length
from trainables.rouge.objective import Objective
from trainables.rouge.oracle import SubsetScorer, free_oracle
from trainables.settings import Count, Params, Share, Weight, Whole
from trainables.summarizers.base import Pick, Summarizer, unpad
from trainables.summarizers.coverage.decoder import Decoder, Forecast, calibrate, tuning_order
from trainables.summarizers.coverage.inputs import Array, Featurizer, GramDocument, Inputs, beginning
from trainables.summarizers.coverage.network import BIGRAM_LEVELS, STEM_LEVELS, Logits, Network
from trainables.summarizers.coverage.priors import find_grams, fold_of, reference_uses, sample_by_words
from trainables.summarizers.weighing import Weighed

_CALIBRATION_WORDS = 1_000_000
_CALIBRATION_BATCH = 8
_ENOUGH_REFERENCE_WORDS = 200_000  # to train one network on; with fewer, networks differ much by chance
_MOST_MEMBERS = 3
_MOST_USES = 255  # of a gram that its targets tell apart, which is above every level


class Targets(NamedTuple, Generic[Array]):
    """What the network is taught to predict of a batch: document after document, as in `Inputs`."""

    stems: Array  # [stems, STEM_LEVELS] whether the reference holds it at least so many times
    stem_weights: Array  # the same shape; 0 at the levels that no summary can reach
    stem_document: Array  # [stems]
    bigrams: Array
    bigram_weights: Array
    bigram_document: Array
    sentences: Array  # [documents, longest] whether the greedy oracle picks it
    log_length: Array  # [documents] of the reference


class Collated(NamedTuple):
    """A batch as the networks read it. Its tensors are on the host, in pinned memory if bound for a GPU."""

    counts: list[int]  # the sentences that are read of each document
    inputs: Inputs[Tensor]
    targets: Targets[Tensor] | None  # in training


class Coverage(Summarizer):
    """Predicts what the reference will say, and picks the sentences with the highest expected ROUGE."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        word_width: Count = 32
        word_documents: Count = 100  # that must hold a stem for it to get an embedding
        word_dropout: Share = 0.2
        members: Count | None = None  # networks to average; by default more where references are few
        recurrent: bool = True
        refinements: Whole = 0  # further exchanges between words, stems and sentences
        priors: bool = True
        neighbours: Whole = 0  # similar training documents whose references the model consults
        bigram_loss: Weight = 1.0
        affinity_loss: Weight = 5.0
        length_loss: Weight = 10.0

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        config = self.config
        self.reader = Featurizer(context, config.word_documents, config.priors, config.neighbours)
        members = config.members or _usual_members(self.reader.priors.reference_words)
        sizes = (self.reader.embedded + 1, self.reader.widths, self.encoder.width, config.word_width)
        self.networks = nn.ModuleList(
            Network(*sizes, config.word_dropout, config.recurrent, config.refinements) for _ in range(members)
        )
        self.decoding = asdict(Decoder.for_objective(context.objective))  # until it is calibrated
        self._target_cache = context.target_cache("coverage")

    @property
    def decoder(self) -> Decoder:
        """With the settings that `calibrate` chose, or else the default ones."""
        return Decoder(**self.decoding)

    def collate(self, examples: Sequence[Example]) -> Collated:
        return self._collate(examples, [len(example) for example in examples], training=True)

    def forward(self, batch: Batch) -> Tensor:
        collated, members, mask = self._predict(batch.examples, training=True)
        targets = self.tensors(collated.targets)
        return torch.stack([self._loss(logits, targets, mask) for logits in members]).mean(dim=0)

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        _, members, mask = self._predict(examples)
        return _mean(members).sentences.sigmoid(), mask

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return self.summarize(examples, Length(k))

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        decoder, fills = self.decoder, self.fills_budget
        return [Pick(decoder.decode(each, length, fills), each.affinity) for each in self.forecasts(examples)]

    def weigh(self, examples: Sequence[Example], length: Length) -> list[Weighed]:
        decoder = self.decoder
        return [
            decoder.weigh(example, forecast, length, self.fills_budget, self.context.tokenizer)
            for example, forecast in zip(examples, self.forecasts(examples), strict=True)
        ]

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(self.decoder.values, each) for each in self.forecasts(examples)]

    def calibrate(self, validation: Split) -> None:
        examples = sorted(sample_by_words(validation, _CALIBRATION_WORDS), key=len)
        forecasts = []
        for start in range(0, len(examples), _CALIBRATION_BATCH):
            forecasts += self.forecasts(examples[start : start + _CALIBRATION_BATCH])
        self.decoding = asdict(calibrate(examples, forecasts, self.context.length))

    @torch.no_grad()
    def forecasts(self, examples: Sequence[Example]) -> list[Forecast]:
        """What the model expects of each document's reference, from which a `Decoder` makes summaries.

        Args:
            examples: A batch of documents. Their references are not read.
        """
        collated, members, mask = self._predict(examples)
        texts, logits = list(map(GramDocument.of, examples, collated.counts)), _mean(members)
        stems = _by_document(logits.stems, [len(text.stems.uses) for text in texts])
        bigrams = _by_document(logits.bigrams, [len(text.bigrams.uses) for text in texts])
        affinities = unpad(logits.sentences.sigmoid(), mask)
        lengths = (logits.length + self.reader.priors.log_reference_length).clamp(0, 12).exp().tolist()
        return [Forecast.of(*each) for each in zip(texts, stems, bigrams, affinities, lengths, strict=True)]

    def _predict(
        self, examples: Sequence[Example], training: bool = False
    ) -> tuple[Collated, list[Logits], Tensor]:
        """Run the networks, in training and afterwards: the batch, each one's logits, the sentences' mask."""
        encoded = self.encode(examples)
        # What was collated ahead is of whole documents, and an encoder may truncate them.
        if training and encoded.counts == [len(example) for example in examples]:
            collated = self.collated(examples)
        else:
            collated = self._collate(examples, encoded.counts, training)
        inputs = self.tensors(collated.inputs)
        return collated, [network(inputs, encoded) for network in self.networks], encoded.mask

    def _collate(self, examples: Sequence[Example], counts: list[int], training: bool) -> Collated:
        folds = [fold_of(example) if training else None for example in examples]
        inputs = self.stage(self.reader.read(examples, counts, folds))
        if not training:
            return Collated(counts, inputs, None)
        read = list(map(beginning, examples, counts))
        documents = self._target_cache.get(read, lambda missing: [_count_matches(each) for each in missing])
        return Collated(counts, inputs, self.stage(_targets(documents, max(counts))))

    def _loss(self, logits: Logits, targets: Targets[Tensor], mask: Tensor) -> Tensor:
        config = self.config
        stems = _cross_entropy(logits.stems, targets.stems, targets.stem_weights)
        bigrams = _cross_entropy(logits.bigrams, targets.bigrams, targets.bigram_weights)
        length = targets.log_length - self.reader.priors.log_reference_length
        loss = config.affinity_loss * _cross_entropy(logits.sentences, targets.sentences, mask.float())
        loss = loss + config.length_loss * (logits.length - length).square()
        loss = loss.index_add(0, targets.stem_document, stems)
        loss = loss.index_add(0, targets.bigram_document, config.bigram_loss * bigrams)
        # F1 divides by the summary's length plus the reference's, so a long reference's matches count less.
        return loss * 2 * (-length).sigmoid()

    @classmethod
    def fitted_settings(cls, length: Length, objective: Objective) -> dict[str, bool]:
        return {name: name in ("scale", *tuning_order(length, objective)) for name in asdict(Decoder())}

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        network = (1.2 + 5 * sizes.words / 1000) * (params["word_width"] / 32) ** 0.85
        network *= 1 + 0.2 * params["refinements"]
        members = params["members"] or _usual_members(sizes.train * sizes.reference_words)
        network *= 0.3 + 0.7 * members  # they share the features
        neighbours = 1 if params["neighbours"] else 0
        train = 0.8 * (network + neighbours)  # most steps find their documents in the cache
        return train, 0.4 * network + neighbours + decoding_cost(sizes)

    @classmethod
    def calibration_cost(
        cls, sizes: CorpusSizes, validation: int, predict: float, auto_length: bool
    ) -> float:
        return (predict + 12 * decoding_cost(sizes)) * min(validation, _CALIBRATION_WORDS / sizes.words)


def decoding_cost(sizes: CorpusSizes) -> float:
    """The milliseconds that one core takes to make a summary from a forecast, and to score it."""
    return 0.1 + 0.3 * sizes.words / 1000 * (1 + sizes.reference_words / 100)


def _usual_members(reference_words: float) -> int:
    """How many networks are averaged by default, where the training references hold this many words."""
    return min(math.ceil(_ENOUGH_REFERENCE_WORDS / reference_words), _MOST_MEMBERS)


def read_targets(texts: Sequence[GramDocument]) -> Targets[np.ndarray]:
    """The targets of a batch. With several references, those of the grams and the length are their means."""
    examples = [text.example for text in texts]
    return _targets([_count_matches(example) for example in examples], max(map(len, examples)))


def _count_matches(example: Example) -> Arrays:
    """What is cached of a document's references. Its grams' first row of counts is the document's own."""
    references = [example.reference, *(other.words for other in example.alternatives)]
    arrays = {"oracle": free_oracle(example)}
    arrays["log_length"] = np.log1p([*map(len, references)], dtype=np.float32).mean(keepdims=True)
    for order in (1, 2):
        grams = find_grams(example, order)
        taken = [reference_uses(example, grams, order, reference) for reference in references]
        arrays[f"uses{order}"] = np.minimum([grams.uses, *taken], _MOST_USES).astype(np.uint8)
    return arrays


def _targets(documents: list[Arrays], longest: int) -> Targets[np.ndarray]:
    sentences = np.zeros((len(documents), longest), np.float32)
    for row, each in zip(sentences, documents, strict=True):
        row[each["oracle"]] = 1
    return Targets(
        *_by_level([each["uses1"] for each in documents], STEM_LEVELS),
        *_by_level([each["uses2"] for each in documents], BIGRAM_LEVELS),
        sentences,
        np.concatenate([each["log_length"] for each in documents]),
    )


def _by_level(uses: list[np.ndarray], levels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    reaches, matters = _level_tables(levels)
    reached = [reaches.take(each[1:], axis=0) for each in uses]
    return (
        np.concatenate([each[0] if len(each) == 1 else each.mean(axis=0) for each in reached]),
        matters.take(np.concatenate([each[0] for each in uses]), axis=0),
        np.arange(len(uses)).repeat([each.shape[1] for each in uses]),
    )


@functools.cache
def _level_tables(levels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Two of [uses, levels]: whether so many uses reach each level, and whether they make it matter."""
    uses = np.arange(_MOST_USES + 1)[:, None]
    matters = uses > [0, *levels[:-1]]  # gains are interpolated up to the next level
    return (uses >= levels).astype(np.float32), matters.astype(np.float32)


def _mean(members: Sequence[Logits]) -> Logits:
    return Logits(*(torch.stack(each).mean(dim=0) for each in zip(*members, strict=True)))


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").sum(dim=1)


def _by_document(logits: Tensor, counts: Sequence[int]) -> list[np.ndarray]:
    return np.split(logits.sigmoid().cpu().numpy(), np.cumsum(counts)[:-1])
