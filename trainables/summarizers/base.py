"""JOINED: The interface of a summariser.

Choosing on validation how many sentences a summariser should pick.
"""

import functools
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from trainables.base import Trainable
from trainables.batching import batches_by_words, document_size
from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.length import MOST_PICKS, Length, fill, fit
from trainables.rouge.oracle import SubsetScorer
from trainables.rouge.scorer import rewards
from trainables.summarizers.weighing import Basis, Weighed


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
        context = self.context
        if context.length.is_auto and not (context.length.words and self.fills_budget):
            self.decoding["sentences"] = best_length(
                self.summarize, validation, context.sentences, context.length.words
            )

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        """How the model ranks whole summaries: by default, by the sum of their affinities.

        Args:
            examples: A batch of documents.

        Returns:
            For each document, a function from rows of sentence indices to their scores.
        """
        return [_summed(affinity) for affinity in unpad(*self.affinities(examples))]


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


def _summed(affinity: np.ndarray) -> SubsetScorer:
    with_unseen = np.append(affinity, 0)  # a truncating encoder gives later sentences no score
    return lambda subsets: with_unseen[np.minimum(subsets, len(affinity))].sum(axis=1)


_MOST_DOCUMENTS, _FEWEST_DOCUMENTS = 256, 48
_SENTENCES = 8192  # in the sample, which therefore has fewer documents where they are long
_BATCH = 16


def best_length(
    summarize: Callable[[Sequence[Example], Length], list["Pick"]],
    validation: Split,
    k: int,
    words: int | None,
) -> int:
    """The number of sentences, up to a little over twice `k`, that scores best on a sample of `validation`.

    One pass gives every length's score for the sentences of highest affinity. A model may pick otherwise,
    so the best of those lengths is only where a climb on the model's real summaries starts.
    """
    affordable = int(_SENTENCES / validation.sentence_counts.mean())
    sample = validation.sample(min(max(affordable, _FEWEST_DOCUMENTS), _MOST_DOCUMENTS))
    examples = sorted((sample[index] for index in range(len(sample))), key=len)
    batches = list(batches_by_words(examples, lambda e: document_size(len(e.words), len(e)), _BATCH))
    lengths = range(1, min(2 * k + 2, MOST_PICKS, len(examples[-1])) + 1)

    @functools.cache
    def picks(length: int) -> list["Pick"]:
        return [pick for batch in batches for pick in summarize(batch, Length(length, words))]

    @functools.cache
    def score(length: int) -> float:
        return sum(_reward(e, pick.indices) for e, pick in zip(examples, picks(length), strict=True))

    curve = np.zeros(len(lengths))
    for example, pick in zip(examples, picks(k), strict=True):
        ranking = np.argsort(-pick.affinity, kind="stable")
        tops = [ranking[:length] for length in lengths]
        if words is not None:
            tops = [fill(top, example.sentences, Length(words=words)) for top in tops]
        curve += [_reward(example, np.sort(top)) for top in tops]
    best = max(lengths[int(curve.argmax())], min(k, lengths[-1]), key=score)
    for step in (-1, 1):
        while best + step in lengths and score(best + step) > score(best):
            best += step
    return best


def _reward(example: Example, indices: np.ndarray) -> float:
    if len(indices) == 0:
        return 0.0
    return float(rewards(example, indices[None])[0])
