"""The interface between a model and the training loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.devices import has_bf16
from trainables.encoders.base import Component, Encoded, Encoder
from trainables.registry import ENCODERS
from trainables.settings import Params, Settings


class Batch(NamedTuple):
    """The documents of one forward pass in training.

    Attributes:
        examples: The documents.
        rngs: A generator for each. Draw from these, and a document's samples are the same on any worker.
        targets: For classifiers, [documents, 2]: a label and a weight.
    """

    examples: Sequence[Example]
    rngs: Sequence[np.random.Generator]
    targets: np.ndarray | None = None


class CorpusSizes(Protocol):
    """What a model's cost depends on. It is known before the corpus has been prepared."""

    @property
    def train(self) -> int: ...  # documents
    @property
    def sentences(self) -> np.ndarray: ...  # of each document in a sample
    @property
    def words(self) -> float: ...  # of a document, on average
    @property
    def reference_words(self) -> float: ...
    @property
    def k(self) -> int: ...  # sentences in a summary


class Trainable(Component):
    """A model that the trainer can train. A plug-in extends `Summarizer` or `Classifier`, which extend this.

    A checkpoint holds `state_dict()` and `decoding`, so keep whatever training changes in one of them.

    Args:
        params: The trial's parameters. The model, its encoder and the trainer each take their own.
        context: The corpus's settings, the training documents, and a place for what is derived from them.

    Attributes:
        inputs: The roles of the trained models that this one is built on; see `Context.inputs`.
        input_models: For each role that only one model can fill, the name of that model.
        config: An instance of the model's `Config`, filled from `params`.
        encoder: The encoder that `config` names. Call it through `encode`.
        decoding: What `calibrate` chose. It is saved with the model.
    """

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):
        """The model's settings, which a study can set or search. A model extends it with its own.

        Attributes:
            encoder: A name in the registry of encoders.
            precision: Of the encoder. `auto` is bf16 on GPUs that have it, and otherwise fp32.
        """

        encoder: str = "light"
        precision: Literal["auto", "fp32", "bf16"] = "auto"

    inputs: ClassVar[tuple[str, ...]] = ()
    input_models: ClassVar[Mapping[str, str]] = {}

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__()
        self.params = params
        self.config: Any = self.Config.from_params(params)
        self.context = context
        self.decoding: dict[str, float] = {}
        self.fills_budget = context.objective.measure == "recall"  # since more words never lower recall
        self.encoder = self.build_encoder()

    def build_encoder(self) -> Encoder:
        """A new encoder of the kind that the parameters name. Call it again for a second one."""
        encoder = ENCODERS[self.config.encoder]
        return encoder(encoder.Config.from_params(self.params), self.context)

    def encode(self, examples: Sequence[Example], encoder: Encoder | None = None) -> Encoded:
        """Run the encoder. Only it uses mixed precision: it does the heavy work, and losses want exactness.

        Args:
            examples: A batch of documents. Pass `batch.examples` itself, to use what was prefetched.
            encoder: By default, the model's own.

        Returns:
            The sentences' vectors, in fp32.
        """
        with self.mixed_precision():
            encoded = (encoder or self.encoder)(examples)
        return encoded._replace(vectors=encoded.vectors.float())

    def mixed_precision(self, on_cpu: bool = False) -> torch.autocast:
        """The context that an encoder runs in, by the setting `precision`.

        Args:
            on_cpu: Whether `auto` also takes bf16 on a CPU that has it. Only large matrices gain there.
        """
        device, precision = next(self.parameters()).device.type, self.config.precision
        fast = (on_cpu or device != "cpu") and has_bf16(device)
        return torch.autocast(device, torch.bfloat16, precision == "bf16" or (precision == "auto" and fast))

    def forward(self, batch: Batch) -> Tensor:
        """The training loss. On a GPU, reading a tensor here (`.item()`, `.tolist()`, `if`) stalls the step.

        Args:
            batch: Some documents of the global batch.

        Returns:
            [documents]: each one's loss, which the trainer averages over the global batch.
        """
        raise NotImplementedError

    def collators(self) -> list[Component]:
        """The components that `forward` hands its whole batch to, whose `collate` may so run a step ahead."""
        return [self, self.encoder]

    @property
    def provisional_epochs(self) -> int:
        """The first epochs, after which the model is not yet what was asked for, and so is not validated."""
        return 0

    def begin_epoch(self, epoch: int, train: Split) -> None:
        """A chance to change between phases of training. A run that resumes within an epoch skips the call.

        Args:
            epoch: Counted from 0.
            train: All the training documents, the same on every worker.
        """

    def calibrate(self, validation: Split) -> None:
        """Choose the settings that need no training, into `self.decoding`, before each validation.

        Args:
            validation: The same documents on every worker, and all workers must come to the same choice.
        """

    def diagnostics(self, validation: Split) -> dict[str, float]:
        """Further metrics for the training curve, after each validation.

        Args:
            validation: The validation documents.
        """
        return {}

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        """The milliseconds that one core takes to train on a document and to predict it, besides the encoder.

        A time limit and the dry run plan with this. The built-in models' formulas have a term for each loop
        of their code, and were fitted to CPU time on corpora of 7 to 200 sentences a document.

        Args:
            params: Every setting that has an effect, defaults included.
            sizes: Of the corpus.
        """
        return 0.1, 0.1

    @classmethod
    def encoder_passes(cls, sizes: CorpusSizes) -> float:
        """How much text the encoder reads for a document, in multiples of that document.

        Args:
            sizes: Of the corpus.
        """
        return 1

    @classmethod
    def calibration_cost(
        cls, sizes: CorpusSizes, validation: int, predict: float, auto_length: bool
    ) -> float:
        """The milliseconds that one call of `calibrate` takes.

        Args:
            sizes: Of the corpus.
            validation: The number of validation documents.
            predict: The milliseconds to predict one, encoder included.
            auto_length: Whether the number of sentences is left to the model.
        """
        return 0
