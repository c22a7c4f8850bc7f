"""The coverage model with a pretrained encoder that is fine-tuned into it, word by word.

It has the network of a trained coverage model, its *base*. The encoder's state of each word is projected and
added to the network's own. With a warm start it has the base's weights and a projection of 0, so even a short
training is about as good as the base. Without one, it does not inherit what the base has overfitted.

The encoder costs tens of times as much a word as all the rest. So of a long document it reads only a
*shortlist*: the sentences that the unchanged base rates highest. Any sentence can still be picked.
"""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from trainables.base import CorpusSizes, Trainable
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.base import Component, Encoder
from trainables.errors import InputError
from trainables.formats import file_digest
from trainables.model_folder import WEIGHTS
from trainables.registry import ENCODERS
from trainables.saved import load_trainable
from trainables.settings import Count, Params, Weight
from trainables.summarizers.base import Summarizer
from trainables.summarizers.coverage.model import Collated, Coverage
from trainables.summarizers.coverage.network import Logits

_PRETRAINED_LR = 5e-5  # where none is set: the network's own rate would wipe out what the encoder knows


class PretrainedCoverage(Coverage):
    """`model: pretrained_coverage`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        encoder: Literal["transformer"] = "transformer"
        shortlist_words: Count | None = 200  # that the encoder reads of a document; with None, all
        warm_start: bool = True
        bigram_loss: Weight = 1.0
        affinity_loss: Weight = 5.0
        length_loss: Weight = 10.0

        def ignored(self) -> dict[str, str]:
            return dict.fromkeys(("pooling", "overflow"), "this model reads words, not sentence vectors")

    inputs = ("base",)
    input_models: ClassVar[Mapping[str, str]] = {"base": "coverage"}
    encoder: Any  # a `TransformerEncoder`, whose module is slow to import

    def __init__(self, params: Params, context: Context) -> None:
        Summarizer.__init__(self, params, context)  # the base brings all that `Coverage` would build
        base = _load_base(context)
        self._base = [base]  # in a list, so that it stays on the CPU, and is neither trained nor saved twice
        self.reader, self._target_cache = base.reader, context.target_cache("coverage")
        self.decoding = dict(base.decoding)  # until it is calibrated
        own = Coverage(base.params, base.context)
        self.light, self.networks = own.encoder, own.networks
        self.project = nn.Linear(self.encoder.width, len(own.networks) * base.config.word_width)
        if self.config.warm_start:
            own.load_state_dict(base.state_dict())
            nn.init.zeros_(self.project.weight)
            nn.init.zeros_(self.project.bias)
        self.encoder.position.requires_grad_(False)  # it belongs to the sentences' vectors

    def build_encoder(self) -> Encoder:
        kind = ENCODERS[self.config.encoder]
        config = kind.Config.from_params(self.params)
        return kind(replace(config, pretrained_lr=config.pretrained_lr or _PRETRAINED_LR), self.context)

    def collators(self) -> list[Component]:
        return [self, self.light]

    def collate(self, examples: Sequence[Example], training: bool = True) -> Any:
        collated = self._collate(examples, [len(example) for example in examples], training)
        return collated, self.encoder.pack_words(examples, self._shortlists(examples, collated))

    def _predict(
        self, examples: Sequence[Example], training: bool = False
    ) -> tuple[Collated, list[Logits], Tensor]:
        collated, packed = self.collated(examples) if training else self.collate(examples, training=False)
        with self.mixed_precision(on_cpu=True):
            states = self.encoder.read(packed)
        words = self.project(states).chunk(len(self.networks), dim=1)
        inputs, encoded = self.tensors(collated.inputs), self.light(examples)
        members = [network(inputs, encoded, own) for network, own in zip(self.networks, words, strict=True)]
        return collated, members, encoded.mask

    @torch.no_grad()
    def _shortlists(self, examples: Sequence[Example], collated: Collated) -> list[np.ndarray]:
        """The base reads the same inputs as the model, so in training its priors hide the reference too."""
        base, words = self._base[0], self.config.shortlist_words
        if words is None or all(len(example.words) <= words for example in examples):
            return [np.arange(len(example)) for example in examples]
        encoded = base.encoder(list(examples))
        ratings = torch.stack([network(collated.inputs, encoded).sentences for network in base.networks])
        return [
            shortlist(rating[: len(example)], np.diff(example.bounds), words)
            for example, rating in zip(examples, ratings.mean(dim=0).numpy(), strict=True)
        ]

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        usual = {"word_width": 48, "refinements": 1, "members": 1, "neighbours": 0}
        train, predict = Coverage.estimated_cost(usual, sizes)
        return train + predict, 2 * predict  # the base runs too


def shortlist(ratings: np.ndarray, lengths: np.ndarray, words: int) -> np.ndarray:
    """The best-rated sentences, until they hold this many words, in the order of the document."""
    order = np.argsort(-ratings, kind="stable")
    before = lengths[order].cumsum() - lengths[order]
    return np.sort(order[before < words])


def _load_base(context: Context) -> Coverage:
    """It is saved with the model. One that is fine-tuned on another corpus keeps the base that it has."""
    recipe = None if context.train is None else file_digest(context.inputs["base/best"] / WEIGHTS)

    def store(_: Split, folder: Path) -> None:
        shutil.copytree(context.inputs["base/best"], folder, dirs_exist_ok=True)

    cache = None if context.train is None else context.folder
    base = load_trainable(context.asset("base", recipe, store), cache)
    if type(base) is not Coverage or base.config.encoder != "light":
        raise InputError("The base of pretrained_coverage must be a coverage system with the light encoder.")
    return base
