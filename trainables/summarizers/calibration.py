"""Choosing on validation how many sentences a summariser should pick."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from trainables.batching import batches_by_words, document_size
from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.length import MOST_PICKS, Length, fill
from trainables.rouge.scorer import rewards

if TYPE_CHECKING:
    from trainables.summarizers.base import Pick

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
