"""The stems that a model may know, and their inverse document frequencies.

A model is shared more widely than its corpus, and a hash of a word is as good as the word to anyone with a
dictionary. So a model stores a word or a phrase only if `MIN_DOCUMENTS` training documents use it, each in a
sentence of its own: a copy, a quotation or a footer does not make its words common.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split

MIN_DOCUMENTS = 5
_DOCUMENTS = 50_000  # enough to rank the stems that get an embedding
_FILE = "vocabulary.safetensors"


class Vocabulary:
    """The training set's common stems, ranked by the number of documents that use them."""

    def __init__(self, context: Context) -> None:
        stored = safetensors.numpy.load_file(context.asset("vocabulary", 2, _count_stems) / _FILE)
        self.stems, self._rank, self._idf = stored["stems"], stored["rank"], stored["idf"]

    def size(self, limit: int) -> int:
        """Rows that an embedding of at most `limit` stems needs. Row 0 stands for all others."""
        return min(limit, len(self.stems)) + 1

    def look_up(self, stems: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Each stem's embedding row, and its idf on a scale of 0 to 1."""
        at = np.searchsorted(self.stems, stems).clip(max=len(self.stems) - 1)
        known, rank = self.stems[at] == stems, self._rank[at]
        return np.where(known & (rank < limit), rank + 1, 0), np.where(known, self._idf[at], np.float32(1))


def _count_stems(train: Split, folder: Path) -> None:
    sample = train.sample(_DOCUMENTS)
    stems, frequency = common_keys(sample, lambda example: example.stems[example.words])
    if not len(stems):  # a hash that stands for no word, so that there is something to search
        stems, frequency = np.zeros(1, np.uint32), np.ones(1)
    idf = np.log((len(sample) + 1) / frequency) / np.log(len(sample) + 1)
    rank = np.argsort(np.argsort(-frequency, kind="stable"))
    safetensors.numpy.save_file({"stems": stems, "rank": rank, "idf": idf.astype(np.float32)}, folder / _FILE)


def common_keys(documents: Split, keys_of: Callable[[Example], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys that a model may store, and the number of documents that use each.

    Args:
        documents: From the training set.
        keys_of: Gives a key for each word of a document, such as the hash of its stem.
    """
    found = [
        np.unique(keys_of(example)[np.repeat(is_new, np.diff(example.bounds))])
        for example, is_new in new_sentences(documents)
    ]
    keys, counts = np.unique(np.concatenate(found), return_counts=True)
    return keys[counts >= MIN_DOCUMENTS], counts[counts >= MIN_DOCUMENTS]


def new_sentences(documents: Split) -> Iterator[tuple[Example, np.ndarray]]:
    """Each document, with a mask of its sentences that do not repeat an earlier one of any document."""
    keys = [_sentence_keys(documents[index]) for index in range(len(documents))]
    ends = np.cumsum([len(own) for own in keys])
    is_new = np.zeros(ends[-1], bool)
    is_new[np.unique(np.concatenate(keys), return_index=True)[1]] = True
    for index, mask in enumerate(np.split(is_new, ends[:-1])):
        yield documents[index], mask


def _sentence_keys(example: Example) -> np.ndarray:
    """A hash of each sentence's stems, whatever their order."""
    squares = np.append(np.uint64(0), example.stems[example.words].astype(np.uint64) ** 2)
    return np.diff(squares.cumsum()[example.bounds])
