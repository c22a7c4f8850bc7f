"""A model's output on each document of a split: all that later stages need of it."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from trainables.rouge.scores import Scores

VALIDATION_OUTPUTS = "validation.safetensors"  # beside a round's model


@dataclass(frozen=True)
class Outputs:
    """A summariser's `picks`, `counts` and `affinity`, or a classifier's `probability`: a row a document."""

    arrays: dict[str, np.ndarray]

    @property
    def scores(self) -> Scores:
        return Scores(self.arrays["counts"], self.arrays["picks"])

    @property
    def probability(self) -> np.ndarray:
        return self.arrays["probability"]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in self.arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Outputs":
        return cls(safetensors.numpy.load(data))
