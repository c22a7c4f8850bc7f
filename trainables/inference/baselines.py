"""The picks that need no training. A study scores the same ones that its saved models give."""

from __future__ import annotations

import zlib
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from trainables.inference.summary import Summary
from trainables.length import WHOLE_DOCUMENT, Length, fill
from trainables.model_folder import describe_model

if TYPE_CHECKING:
    from trainables.corpus.example import Example


def baseline_pick(
    kind: Literal["lead", "random"], example: Example, length: Length, seed: int = 0
) -> np.ndarray:
    """The lead's pick or the random one. Both may hold a repeat, and pass over what a budget has no room for.

    Args:
        kind: Which baseline.
        example: The document.
        length: Sentences, words or both. A baseline cannot choose: see `Length.or_sentences`.
        seed: Of the random pick. So is the text, so that a document gets the same pick in any file.

    Returns:
        Ascending indices. Empty if no sentence fits the word budget.
    """
    order = np.arange(len(example))
    if kind == "random":
        order = np.random.default_rng([seed, zlib.crc32(example.words.data)]).random(len(example)).argsort()
    if length.words is None:
        return np.sort(order[: length.sentences])
    return fill(order.tolist(), example.sentences, length, keep_repeats=True)


def lead_pick(sentences: Sequence[str], length: Length) -> list[int]:
    """The lead of `baseline_pick`, from the text alone."""
    return fill(range(len(sentences)), sentences, length, keep_repeats=True).tolist()


def lead(examples: Sequence[Sized], k: int) -> list[Summary]:
    """The first `k` sentences of each of `examples`: `Model(lead)` is the lead baseline."""
    return [Summary(list(range(min(k, len(example))))) for example in examples]


def random_pick(example: Example, k: int, seed: int) -> np.ndarray:
    """The random baseline's `k` sentences of `example`, which follow from `seed` and the text."""
    return baseline_pick("random", example, Length(k), seed).astype(np.int16)


def save_lead(folder: Path, sentences: int = 3) -> None:
    """Write a model into `folder` that picks the first `sentences` sentences."""
    describe_model(folder, "lead", sentences, WHOLE_DOCUMENT, "auto")
