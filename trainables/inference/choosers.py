"""JOINED: The picks that need no training. A study scores the same ones that its saved models give.

Each kind of system, as the function from documents to picks that a `Model` calls.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from trainables.classifiers.routing import to_lead
from trainables.inference.devices import one_thread
from trainables.inference.summary import Summary
from trainables.length import WHOLE_DOCUMENT, Length, fill, fit
from trainables.model_folder import describe_model

if TYPE_CHECKING:
    from trainables.classifiers.base import Classifier
    from trainables.corpus.example import Example
    from trainables.summarizers.base import Summarizer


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


Chooser = Callable[[Sequence["Example"], int], list[Summary]]


class LengthChooser:
    """A `Chooser` that also takes a word budget, or chooses the length itself."""

    def __call__(self, examples: Sequence[Example], k: int) -> list[Summary]:
        return self.summarize(examples, Length(k))

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        raise NotImplementedError

    def warm_up(self, examples: Sequence[Example], length: Length) -> None:
        """Take every path that a document can take."""
        self.summarize(examples, length)


@dataclass(frozen=True)
class Custom(LengthChooser):
    """A user's own function. A word budget is filled from its picks, and then by its scores."""

    choose: Chooser
    sentences: int

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        summaries = self.choose(examples, length.sentences or self.sentences)
        if length.words is None:
            return summaries
        fitted = []
        for example, summary in zip(examples, summaries, strict=True):
            scores = [0.0] * len(example) if summary.scores is None else summary.scores
            indices = fit(summary.indices, scores, example.sentences, length)
            fitted.append(replace(summary, indices=indices.tolist()))
        return fitted


@dataclass(frozen=True)
class Random(LengthChooser):
    sentences: int
    seed: int

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        length = length.or_sentences(self.sentences)
        return [Summary(baseline_pick("random", e, length, self.seed).tolist()) for e in examples]


@dataclass(frozen=True)
class Trained(LengthChooser):
    summarizer: Summarizer

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        summaries = []
        weighed = self.summarizer.weigh(examples, length)
        for example, (indices, scores, basis) in zip(examples, weighed, strict=True):
            unread = max(len(example) - len(scores), 0)  # by a truncating encoder
            summaries.append(Summary(indices.tolist(), scores=scores.tolist(), unread=unread, basis=basis))
        return summaries


@dataclass(frozen=True)
class LeadClassifySum(LengthChooser):
    """The thesis's assembly (§4.2.3): the lead where the classifier trusts it, else the late specialist."""

    classifier: Classifier
    late: LengthChooser
    cutoff: float
    sentences: int  # of the lead, where the length is left open

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        probabilities = self.classifier.logits(examples).sigmoid().cpu().numpy()
        leads = to_lead(probabilities, self.cutoff)
        others = [example for example, is_lead in zip(examples, leads, strict=True) if not is_lead]
        specialist = iter(self.late.summarize(others, length) if others else ())
        summaries = []
        for example, is_lead, probability in zip(examples, leads, probabilities.tolist(), strict=True):
            if is_lead:
                indices = baseline_pick("lead", example, length.or_sentences(self.sentences))
                summary, route = Summary(indices.tolist()), "lead"
            else:
                summary, route = next(specialist), "late"
            summaries.append(replace(summary, route=route, probability=probability, cutoff=self.cutoff))
        return summaries

    def warm_up(self, examples: Sequence[Example], length: Length) -> None:
        self.summarize(examples, length)
        self.late.warm_up(examples, length)


@dataclass(frozen=True)
class OnOneThread(LengthChooser):
    chooser: LengthChooser

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        with one_thread:
            return self.chooser.summarize(examples, length)

    def warm_up(self, examples: Sequence[Example], length: Length) -> None:
        with one_thread:
            self.chooser.warm_up(examples, length)
