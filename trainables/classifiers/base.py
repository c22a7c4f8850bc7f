"""The interface of a classifier, and what it is trained to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from torch import Tensor
from torch.nn import functional

from trainables.base import Batch, Trainable
from trainables.classifiers.routing import Trimming, trim
from trainables.corpus.example import Example
from trainables.errors import RunError
from trainables.settings import Range, Share


class Classifier(Trainable):
    """A model that decides whether the lead should be a document's summary. One needs only `logits`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        """What the classifier is trained to predict.

        Attributes:
            target: `proportion`, whether the proportion score reaches the threshold; or `gain`, whether the
                lead beats the specialist.
            threshold: T, which divides early documents from late ones.
            removal: The share of training documents that are dropped around T.
            trimming: Which those are: the `nearest` to T, or each class's nearest (`balanced`).
        """

        target: Literal["proportion", "gain"] = "proportion"
        threshold: Annotated[float, Range(0, 1, open_low=True)] = 0.75
        removal: Share = 0.0
        trimming: Trimming = "nearest"

        def ignored(self) -> dict[str, str]:
            unused = ("threshold", "removal", "trimming") if self.target == "gain" else ()
            return dict.fromkeys(unused, "the target is the gain")

    def logits(self, examples: Sequence[Example]) -> Tensor:
        """The log-odds that the lead should be the summary, one for each document.

        Args:
            examples: A batch of documents.
        """
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        """Each document's weighted binary cross-entropy.

        Args:
            batch: Documents, with a label and a weight for each in `targets`.
        """
        logits = self.logits(batch.examples)
        labels, weights = self.tensor(batch.targets, logits.dtype).unbind(dim=1)
        return functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="none")


def proportion_targets(proportion: np.ndarray, config: Classifier.Config) -> np.ndarray:
    """[documents, 2]: early or late, weighted so that the classes count alike. Removed ones weigh 0."""
    kept = trim(proportion, config.threshold, config.removal, config.trimming)
    early = proportion >= config.threshold
    if not kept.any():
        raise RunError(f"No training document is left at removal {config.removal}.")
    share = early[kept].mean()
    return np.column_stack([early, kept * 0.5 / np.maximum(np.where(early, share, 1 - share), 1e-9)])


def gain_targets(gain: np.ndarray) -> np.ndarray:
    """Whether the lead beats the model, weighted by how much: odds above 1 then mean an expected gain."""
    return np.column_stack([gain > 0, (np.abs(gain) + 1e-6) / (np.abs(gain).mean() + 1e-6)])
