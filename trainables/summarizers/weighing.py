"""What a model weighed, as an explanation shows it. Needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Basis(NamedTuple):
    """What a summary's scores are, and what else its model weighed."""

    name: str = "Score"
    meaning: str = "A score is the model's liking for a sentence on its own."
    rule: str = "the model does not pick by these scores alone"  # why else it may pass over a high score
    stems: Sequence[tuple[int, float]] = ()  # the likeliest in the reference: each one's hash and chance
    tokenizer: str = "unicode"  # whose stems they are


class Weighed(NamedTuple):
    """A summary of one document, with the score that decided on each sentence that was read."""

    indices: np.ndarray
    scores: np.ndarray
    basis: Basis
