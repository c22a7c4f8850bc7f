"""Batches for inference, sized by their words, so that long documents take no more memory than short ones."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BATCH_WORDS = 65_536  # padding included; 32 news articles fit
_SENTENCE_WORDS = 16  # a short sentence has as large a vector as any, so it counts as this many words


def document_size(words: int, sentences: int) -> int:
    """How many of a batch's `BATCH_WORDS` a document with this many words and sentences takes."""
    return max(words, _SENTENCE_WORDS * sentences)


def batches_by_words(items: Iterable[T], size: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Consecutive items, at most `most` to a batch, and at most BATCH_WORDS when padded to the largest.

    An item that is larger than that has a batch to itself. A batch of `most` is yielded before the next item
    is asked for, since that may be waiting on a pipe.
    """
    batch: list[T] = []
    largest = 0
    for item in items:
        words = size(item)
        if batch and (len(batch) + 1) * max(largest, words) > BATCH_WORDS:
            yield batch
            batch, largest = [], 0
        batch.append(item)
        largest = max(largest, words)
        if len(batch) == most:
            yield batch
            batch, largest = [], 0
    if batch:
        yield batch
