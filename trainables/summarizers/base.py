"""The interface of a summariser, which also keeps to word budgets and chooses a length on validation."""

import functools
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from trainables.base import CorpusSizes, Trainable
from trainables.batching import batches_by_words, document_size
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.length import MOST_PICKS, Length, fill, fit
from trainables.rouge.objective import Objective
from trainables.rouge.oracle import SubsetScorer
from trainables.rouge.scorer import summary_reward
from trainables.summarizers.weighing import Basis, Weighed

# The sample on which a length is chosen has about this many sentences, within these numbers of documents.
_SAMPLE_SENTENCES = 8192
_MOST_DOCUMENTS, _FEWEST_DOCUMENTS = 256, 48
_BATCH = 16


class Pick(NamedTuple):
    """A summary of one document.

    Attributes:
        indices: The picked sentences, ascending.
        affinity: How much the model wants each sentence that it read, on its own.
    """

    indices: np.ndarray
    affinity: np.ndarray


class Summarizer(Trainable):
    """A model that picks sentences. One that ranks them needs only `affinities` and `forward`."""

    basis: ClassVar[Basis] = Basis()  # what an explanation says of its affinities

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Score each sentence on its own.

        Args:
            examples: A batch of documents.

        Returns:
            [documents, sentences] scores, and the mask of the real ones.
        """
        raise NotImplementedError

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        """Choose sentences: by default, those of highest affinity. `summarize` deals with repeats and words.

        Args:
            examples: A batch of documents.
            k: How many sentences to pick from each.
        """
        return [Pick(top_k(affinity, k), affinity) for affinity in unpad(*self.affinities(examples))]

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        """The summaries that are scored and served: those of `pick`, with no repeat, within any word budget.

        Args:
            examples: A batch of documents.
            length: If it sets nothing, the summaries have the model's own number of sentences.

        Returns:
            A pick for each document, which is empty if no sentence fits the budget.
        """
        k = length.sentences or int(self.decoding.get("sentences", self.context.sentences))
        return [
            Pick(fit(indices, affinity, example.sentences, length, self.fills_budget), affinity)
            for example, (indices, affinity) in zip(examples, self.pick(examples, k), strict=True)
        ]

    def weigh(self, examples: Sequence[Example], length: Length) -> list[Weighed]:
        """The summaries of `summarize`, with the scores that explain them: by default, the affinities.

        Args:
            examples: A batch of documents.
            length: As for `summarize`.
        """
        return [Weighed(*pick, self.basis) for pick in self.summarize(examples, length)]

    def calibrate(self, validation: Split) -> None:
        """Where the study leaves the length open, choose the number of sentences that scores best.

        Args:
            validation: The documents to choose on, of which a seeded sample is read.
        """
        length = self.context.length
        if length.is_auto and not (length.words and self.fills_budget):
            self.decoding["sentences"] = self._best_length(validation)

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        """How the model ranks whole summaries: by default, by the sum of their affinities.

        Args:
            examples: A batch of documents.

        Returns:
            For each document, a function from rows of sentence indices to their scores.
        """
        return [_summed(affinity) for affinity in unpad(*self.affinities(examples))]

    @classmethod
    def fitted_settings(cls, length: Length, objective: Objective) -> dict[str, bool]:
        """For the report: whether `calibrate` fits each key of `decoding`, or leaves it at its default.

        Args:
            length: What the study asks for.
            objective: What it maximises.
        """
        return {"sentences": True}

    @classmethod
    def calibration_cost(
        cls, sizes: CorpusSizes, validation: int, predict: float, auto_length: bool
    ) -> float:
        """About three passes over a sample, if the length is to be chosen."""
        sample = max(_FEWEST_DOCUMENTS, _SAMPLE_SENTENCES / sizes.sentences.mean())
        return 3.3 * predict * min(validation, _MOST_DOCUMENTS, sample) if auto_length else 0

    def _best_length(self, validation: Split) -> int:
        """The number of sentences, up to a little over twice K, that scores best on a sample of `validation`.

        One pass gives every length's score for the sentences of highest affinity. A model may pick otherwise,
        so the best of those lengths is only where a climb on the model's real summaries starts.
        """
        k, words = self.context.sentences, self.context.length.words
        affordable = int(_SAMPLE_SENTENCES / validation.sentence_counts.mean())
        sample = validation.sample(min(max(affordable, _FEWEST_DOCUMENTS), _MOST_DOCUMENTS))
        examples = sorted((sample[index] for index in range(len(sample))), key=len)
        batches = list(batches_by_words(examples, lambda e: document_size(len(e.words), len(e)), _BATCH))
        lengths = range(1, min(2 * k + 2, MOST_PICKS, len(examples[-1])) + 1)

        @functools.cache
        def picks(length: int) -> list[Pick]:
            return [pick for batch in batches for pick in self.summarize(batch, Length(length, words))]

        @functools.cache
        def score(length: int) -> float:
            return sum(map(summary_reward, examples, (pick.indices for pick in picks(length))))

        curve = np.zeros(len(lengths))
        for example, pick in zip(examples, picks(k), strict=True):
            ranking = np.argsort(-pick.affinity, kind="stable")
            tops = [ranking[:length] for length in lengths]
            if words is not None:
                tops = [fill(top, example.sentences, Length(words=words)) for top in tops]
            curve += [summary_reward(example, np.sort(top)) for top in tops]
        best = max(lengths[int(curve.argmax())], min(k, lengths[-1]), key=score)
        for step in (-1, 1):
            while best + step in lengths and score(best + step) > score(best):
                best += step
        return best


def top_k(affinity: np.ndarray, k: int) -> np.ndarray:
    """The indices of the `k` highest values of `affinity`, ascending. The earlier sentence wins a tie."""
    return np.sort(np.argsort(-affinity, kind="stable")[:k])


def unpad(values: Tensor, mask: Tensor) -> list[np.ndarray]:
    """Each row of the [documents, sentences] `values` as an array, cut to the real sentences of `mask`."""
    rows = values.detach().cpu().numpy()
    return [row[:count] for row, count in zip(rows, mask.sum(dim=1).tolist(), strict=True)]


def pad(rows: Sequence[np.ndarray], length: int) -> np.ndarray:
    """Stack arrays, cut or filled with zeros to `length` along their first axis."""
    out = np.zeros((len(rows), length, *rows[0].shape[1:]), rows[0].dtype)
    for target, row in zip(out, rows, strict=True):
        target[: len(row)] = row[:length]
    return out


def sum_by(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """[groups, ...] the sum of each group's rows of `values`. `group` has the group of each row."""
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)


def _summed(affinity: np.ndarray) -> SubsetScorer:
    with_unseen = np.append(affinity, 0)  # a truncating encoder gives later sentences no score
    return lambda subsets: with_unseen[np.minimum(subsets, len(affinity))].sum(axis=1)
