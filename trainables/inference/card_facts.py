"""What a study tells a model card, beyond the settings that the model's folder holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainables.rouge.objective import MEAN_ROUGE, Objective

Interval = tuple[float, float]  # of 95%


@dataclass(frozen=True, kw_only=True)
class CardScores:
    """The model's F1 scores on one split, from 0 to 100, and its summaries' mean length."""

    split: str
    documents: int
    rouge1: float
    rouge2: float
    rougeLsum: float
    mean: float  # of the study's objective
    words: float
    interval: Interval | None = None  # of the mean


@dataclass(frozen=True, kw_only=True)
class CardGain:
    """The model's score less another system's, on the same documents."""

    split: str
    against: str
    difference: float
    interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class CardMember:
    """A trial whose model is part of an ensemble."""

    stage: str
    trial: int
    weight: float
    score: float  # its own, on validation


@dataclass(frozen=True, kw_only=True)
class CardFacts:
    name: str  # the system's, which is also its folder's
    study: str
    data: str  # the corpus's name; not its path, since a card is published
    documents: Mapping[str, int]  # by split
    scores: Sequence[CardScores] = ()
    gains: Sequence[CardGain] = ()
    objective: Objective = MEAN_ROUGE
    members: Sequence[CardMember] = ()  # of an ensemble
    synthetic: bool = False  # whether the corpus is the embedded sample
    language: str | None = None  # an ISO 639 code
    limits: Sequence[str] = ()  # further sentences for the card's list of limits
