"""Each kind of system, as the function from documents to picks that a `Model` calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trainables.classifiers.routing import to_lead
from trainables.inference.baselines import baseline_pick
from trainables.inference.devices import one_thread
from trainables.inference.summary import Summary
from trainables.length import Length, fit

if TYPE_CHECKING:
    from trainables.classifiers.base import Classifier
    from trainables.corpus.example import Example
    from trainables.summarizers.base import Summarizer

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
