"""What a study maximises: a weighting of ROUGE-1, -2 and -Lsum, as F1 or as recall."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainables.errors import InputError

Measure = Literal["f1", "recall"]
Terms = tuple[float, float, float, float]  # see `Objective.terms`

_LABELS = ("ROUGE-1", "ROUGE-2", "ROUGE-Lsum")
_EQUAL = (1 / 3, 1 / 3, 1 / 3)


@dataclass(frozen=True)
class Objective:
    """The score of a summary. By default it is the mean of the three F1 scores.

    Attributes:
        weights: Of ROUGE-1, ROUGE-2 and ROUGE-Lsum. They are scaled so that they add up to 1.
        measure: `f1` or `recall`.
        words: The word budget that recall is measured under, which its rewards and oracles keep to.
    """

    weights: tuple[float, ...] = _EQUAL
    measure: Measure = "f1"
    words: int | None = None

    def __post_init__(self) -> None:
        weights = tuple(map(float, self.weights))
        if len(weights) != 3 or not all(0 <= weight < math.inf for weight in weights) or not any(weights):
            raise InputError(f"An objective needs three weights, none negative and not all 0: got {weights}.")
        if self.measure not in ("f1", "recall"):
            raise InputError(f"An objective's measure is f1 or recall, but got {self.measure!r}.")
        if len(set(weights)) == 1 or not math.isclose(sum(weights), 1):
            shares = [weight / max(weights) for weight in weights]
            weights = tuple(share / sum(shares) for share in shares)
        object.__setattr__(self, "weights", weights)

    @property
    def is_default(self) -> bool:
        """Whether this is the mean of the three F1 scores."""
        return self.weights == _EQUAL and self.measure == "f1"

    def describe(self) -> str:
        """Such as "mean ROUGE", "ROUGE-2 recall" or "0.25 ROUGE-1 + 0.75 ROUGE-2 F1"."""
        if self.is_default:
            return "mean ROUGE"
        measure = "F1" if self.measure == "f1" else "recall"
        if self.weights == _EQUAL:
            return f"mean ROUGE {measure}"
        named = {label: weight for label, weight in zip(_LABELS, self.weights, strict=True) if weight}
        if len(named) == 1:
            return f"{next(iter(named))} {measure}"
        return " + ".join(f"{weight:.2g} {label}" for label, weight in named.items()) + f" {measure}"

    def terms(self) -> Terms:
        """For kernels: the weights, adding up to 3, and how much the summary's own length counts, 1 or 0."""
        first, second, third = self.weights
        return 3 * first, 3 * second, 3 * third, float(self.measure == "f1")

    def to_array(self) -> np.ndarray:
        """The form in which it is stored and hashed."""
        return np.array([*self.weights, self.measure == "recall", self.words or 0], np.float64)

    @classmethod
    def from_array(cls, stored: np.ndarray) -> "Objective":
        """The reverse of `to_array`, whose result `stored` is."""
        *weights, is_recall, words = stored.tolist()
        return cls(tuple(weights), "recall" if is_recall else "f1", int(words) or None)


MEAN_ROUGE = Objective()
