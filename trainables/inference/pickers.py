"""How each kind of system picks sentences: the baselines, a trained summariser, and LeadClassifySum.

A `Model` holds one of these pickers. A study scores its baselines with the same functions, so a saved
baseline gives the picks that were scored. Importing this module loads neither torch nor Numba.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from trainables.classifiers.routing import to_lead
from trainables.inference.summary import Summary
from trainables.length import Length, count_words, fill
from trainables.summarizers.weighing import Basis

if TYPE_CHECKING:
    from trainables.classifiers.base import Classifier
    from trainables.corpus.example import Example
    from trainables.summarizers.base import Summarizer


def baseline_pick(
    kind: Literal["lead", "random"], example: Example, length: Length, seed: int = 0
) -> np.ndarray:
    """Take a document's sentences from the top, or in a random order, until the summary is long enough.

    A sentence that would exceed the word budget is skipped. Unlike a trained model, a baseline may pick a
    sentence that repeats an earlier pick.

    Args:
        kind: Which baseline.
        example: The document.
        length: It must set sentences, words or both, since a baseline cannot choose its own length.
        seed: The random order depends only on this and the text, so a document has one pick in any file.

    Returns:
        Ascending indices. Empty if no sentence fits the word budget.
    """
    order = np.arange(len(example))
    if kind == "random":
        order = np.random.default_rng([seed, zlib.crc32(example.words.data)]).random(len(example)).argsort()
    if length.words is None:
        return np.sort(order[: length.sentences])
    return fill(order.tolist(), example.sentences, length, keep_repeats=True)


class Picker(Protocol):
    """What a `Model` asks of a trained system or of a baseline other than the lead."""

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        """A summary for each document, with its indices and any scores. The `Model` adds the text."""


@dataclass(frozen=True)
class LeadPicker:
    """The lead baseline. It needs only the text, so it is given no `Example`, and no tokenizer is loaded."""

    sentences: int = 3  # how many it picks when it is asked to choose

    def summarize_text(self, sentences: Sequence[str], length: Length, max_sentences: int) -> Summary:
        """Text after `max_sentences` counts as unread only if the summary could have taken more."""
        length, read = length.or_sentences(self.sentences), sentences[:max_sentences]
        indices = fill(range(len(read)), read, length, keep_repeats=True).tolist()
        words = sum(count_words(read[index]) for index in indices)
        is_full = len(indices) == length.sentences or words == length.words
        return Summary(indices, unread=0 if is_full else len(sentences) - len(read))


@dataclass(frozen=True)
class RandomPicker:
    """The random baseline."""

    sentences: int  # how many it picks when it is asked to choose
    seed: int

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        length = length.or_sentences(self.sentences)
        return [Summary(baseline_pick("random", e, length, self.seed).tolist()) for e in examples]


@dataclass(frozen=True)
class LexRankPicker:
    """The LexRank baseline: the most central sentences, without repeats. Of equals, the first."""

    sentences: int = 3  # how many it picks when it is asked to choose

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        from trainables.inference.lexrank import centrality

        basis = Basis("Centrality", "A score is a sentence's PageRank among those like it; 1 is average.")
        length, summaries = length.or_sentences(self.sentences), []
        for example in examples:
            scores = centrality(example)
            indices = fill(np.argsort(-scores, kind="stable").tolist(), example.sentences, length)
            summaries.append(Summary(indices.tolist(), scores=scores.tolist(), basis=basis))
        return summaries


@dataclass(frozen=True)
class TrainedPicker:
    """A trained summariser, or an ensemble of them."""

    summarizer: Summarizer

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Summary]:
        summaries = []
        weighed = self.summarizer.weigh(examples, length)
        for example, (indices, scores, basis) in zip(examples, weighed, strict=True):
            unread = max(len(example) - len(scores), 0)  # by a truncating encoder
            summaries.append(Summary(indices.tolist(), scores=scores.tolist(), unread=unread, basis=basis))
        return summaries


@dataclass(frozen=True)
class RoutedPicker:
    """LeadClassifySum (thesis §4.2.3): the lead where the classifier trusts it, else the late specialist."""

    classifier: Classifier
    late: Picker
    cutoff: float
    sentences: int  # how many the lead picks when it is asked to choose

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
