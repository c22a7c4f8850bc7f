"""The interface between a model and the training loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.encoders.base import Component, Encoded, Encoder
from trainables.registry import ENCODERS
from trainables.settings import Settings


class Batch(NamedTuple):
    examples: Sequence[Example]
    rngs: Sequence[np.random.Generator]  # a document's draws are the same on any worker
    targets: np.ndarray | None = None  # for classifiers: [documents, 2], a label and a weight


class Trainable(Component):
    """`forward` gives each document's loss; the loop averages them over the global batch."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):
        encoder: str = "light"
        precision: Literal["auto", "fp32", "bf16"] = "auto"  # auto is bf16 on GPUs that have it

    inputs: ClassVar[tuple[str, ...]] = ()  # the roles of the trained models that this one is built on

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__()
        self.params = params
        self.config: Any = self.Config.from_params(params)
        self.context = context
        self.decoding: dict[str, float] = {}  # what `calibrate` chose; saved with the model
        self.encoder = self.build_encoder()

    def build_encoder(self) -> Encoder:
        encoder = ENCODERS[self.config.encoder]
        return encoder(encoder.Config.from_params(self.params), self.context)

    def encode(self, examples: Sequence[Example], encoder: Encoder | None = None) -> Encoded:
        """Only the encoder runs in mixed precision: it does the heavy work, and the losses want exactness."""
        device = next(self.parameters()).device.type
        fast = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        mixed = self.config.precision == "bf16" or (self.config.precision == "auto" and fast)
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            encoded = (encoder or self.encoder)(examples)
        return encoded._replace(vectors=encoded.vectors.float())

    def forward(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    @property
    def provisional_epochs(self) -> int:
        """The first epochs, after which the model is not yet what was asked for, and so is not validated."""
        return 0

    def begin_epoch(self, epoch: int, train: Split) -> None:
        """A chance to change between phases of training. Every worker gets the same `train`."""

    def calibrate(self, validation: Split) -> None:
        """Choose the settings that need no training, into `self.decoding`, before each validation.

        Every worker gets the same `validation`, and must come to the same choice.
        """

    def diagnostics(self, validation: Split) -> dict[str, float]:
        """Further figures for the training curve."""
        return {}
