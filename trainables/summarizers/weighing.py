"""The scores behind a summary, as an explanation shows them. Unlike `base.py`, it needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

PREFERS_WHOLE_SUMMARIES = "the model compares whole summaries, and prefers one without it"  # a `Basis.rule`


class Basis(NamedTuple):
    """How an explanation describes a model's scores.

    Attributes:
        name: The heading of the scores.
        meaning: A sentence that says what one is.
        rule: Why the model may pass over a sentence with a high score.
        stems: Those that the model most expects in the reference: each one's hash and probability.
        tokenizer: Whose stems they are.
    """

    name: str = "Score"
    meaning: str = "A score is the model's liking for a sentence on its own."
    rule: str = "the model does not pick by these scores alone"
    stems: Sequence[tuple[int, float]] = ()
    tokenizer: str = "unicode"


class Weighed(NamedTuple):
    """A summary of one document, with the score that decided on each sentence that was read."""

    indices: np.ndarray
    scores: np.ndarray
    basis: Basis
