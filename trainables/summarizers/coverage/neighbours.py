"""The training documents that are most like a document, its *neighbours*, and what their references say.

Similar documents have similar references: a company's calls are summed up in the same words every quarter.
A document is never its own neighbour, so it looks the same in training as an unseen one does later.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.kernels import kernel
from trainables.summarizers.coverage.priors import Grams, gram_keys

GRAM_FEATURES = 4  # of a gram
NEIGHBOURHOOD_FEATURES = 4  # of a document
_KEYWORDS = 150  # that stand for a document
_MOST_DOCUMENTS = 20_000
_MOST_REFERENCE_WORDS = 1_500_000
_FILE = "neighbours.safetensors"


class Neighbourhood(NamedTuple):
    """One document's neighbours, the most similar first."""

    similarity: np.ndarray  # [neighbours] above 0
    references: np.ndarray  # their stems' hashes, one reference after another
    lengths: np.ndarray  # [neighbours] of the references

    def describe(self, mean_log_length: float) -> np.ndarray:
        """[NEIGHBOURHOOD_FEATURES] how near the nearest is, and how long their references are."""
        nearest = self.similarity.max(initial=0)
        near, wide = self._weights() @ (np.log1p(self.lengths) - mean_log_length)
        return np.array([4 * nearest - 1, near, wide, 3 * nearest * near], np.float32)

    def gram_features(self, grams: Grams, order: int) -> np.ndarray:
        """[grams, GRAM_FEATURES] how many of the references hold each gram, and how often."""
        by_key = np.argsort(grams.keys)
        keys = gram_keys(self.references, order)
        held, uses = _tally(grams.keys[by_key], keys, self.lengths, order, self._weights())
        near, wide = held
        nearest = self.similarity.max(initial=0)
        described = [2 * near, 6 * nearest * near, 2 * np.log1p(uses[0] - near), np.log1p(30 * wide) / 2]
        features = np.empty((len(by_key), GRAM_FEATURES), np.float32)
        features[by_key] = np.stack(described, axis=1)
        return features

    def _weights(self) -> np.ndarray:
        """[2, neighbours] shares: the first row heeds the nearest few, and the second all."""
        weights = self.similarity ** np.array([[4], [1]])
        return weights / weights.sum(axis=1, keepdims=True)


@kernel
def _tally(
    known: np.ndarray, keys: np.ndarray, lengths: np.ndarray, order: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two of [2, known]: the weighted references that hold each of the sorted keys, and their uses of it."""
    held, uses = np.zeros((2, len(known))), np.zeros((2, len(known)))
    last_seen, start = np.full(len(known), -1), 0
    for reference, length in enumerate(lengths):
        for key in keys[start : start + max(length - order + 1, 0)]:
            gram = np.searchsorted(known, key)
            if gram < len(known) and known[gram] == key:
                for row in range(2):
                    uses[row, gram] += weights[row, reference]
                    held[row, gram] += weights[row, reference] * (last_seen[gram] != reference)
                last_seen[gram] = reference
        start += length
    return held, uses


class Neighbours:
    """An index of training documents by their keywords, with their references."""

    def __init__(self, context: Context, count: int) -> None:
        folder = context.asset("neighbours", 2, _index, inherit=False)
        self._stored = safetensors.numpy.load_file(folder / _FILE)
        self._count = count

    def of(self, example: Example) -> Neighbourhood:
        """The documents with the highest cosine of keywords, leaving out any with the very same words."""
        stored = self._stored
        index = (stored["keyword_bounds"], stored["documents"], stored["weights"])
        keywords = _keywords(example, stored["stems"], stored["idf"])
        similarity = _cosines(*keywords, *index, len(stored["texts"]))
        similarity[stored["texts"] == _text_key(example)] = 0
        bar = np.partition(similarity, -min(self._count, len(similarity)))[-self._count :].min()
        found = np.flatnonzero((similarity >= bar) & (similarity > 0))
        found = found[np.argsort(-similarity[found], kind="stable")[: self._count]]
        starts, ends = stored["reference_bounds"][found], stored["reference_bounds"][found + 1]
        references = [stored["references"][start:end] for start, end in zip(starts, ends, strict=True)]
        return Neighbourhood(
            similarity[found], np.concatenate([np.empty(0, np.uint32), *references]), ends - starts
        )


def _index(train: Split, folder: Path) -> None:
    """Build the inverted index from keywords to training documents, and store those documents' references."""
    held = [example.stems[np.unique(example.words)] for example in _sample(train)]
    stems, frequency = np.unique(np.concatenate(held), return_counts=True)
    shared = frequency >= min(2, frequency.max())
    stems, idf = stems[shared], np.log((len(held) + 1) / frequency[shared], dtype=np.float32)
    keywords, references, texts = [], [], []
    for example in _sample(train):
        keywords.append(_keywords(example, stems, idf))
        references.append(example.stems[example.reference])
        texts.append(_text_key(example))
    rows, weights = map(np.concatenate, zip(*keywords, strict=True))
    documents = np.repeat(np.arange(len(texts), dtype=np.uint16), [len(each) for each, _ in keywords])
    by_row = np.argsort(rows, kind="stable")
    stored = {
        "stems": stems,
        "idf": idf,
        "keyword_bounds": np.searchsorted(rows[by_row], np.arange(len(stems) + 1)),
        "documents": documents[by_row],
        "weights": np.rint(255 * weights[by_row]).astype(np.uint8),
        "texts": np.array(texts),
        "references": np.concatenate(references),
        "reference_bounds": np.cumsum([0, *map(len, references)]),
    }
    safetensors.numpy.save_file(stored, folder / _FILE)


def _sample(train: Split) -> Iterator[Example]:
    words = 0
    for index in np.random.default_rng(0).permutation(len(train))[:_MOST_DOCUMENTS].tolist():
        example = train[index]
        yield example
        words += len(example.reference)
        if words >= _MOST_REFERENCE_WORDS:
            return


def _keywords(example: Example, stems: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `stems` of those with the highest tf-idf, and their weights as a unit vector."""
    uses = np.bincount(example.words)
    own = example.stems[: len(uses)]
    rows = np.searchsorted(stems, own).clip(max=len(stems) - 1)
    weights = idf[rows] ** 1.5 * np.log1p(uses) ** 0.5
    known = np.flatnonzero((stems[rows] == own) & (weights > 0))
    best = known[np.lexsort((rows[known], -weights[known]))[:_KEYWORDS]]
    return rows[best], weights[best] / np.linalg.norm(weights[best])


def _text_key(example: Example) -> np.uint64:
    """A hash of a document's words, which is the same for a copy with shuffled sentences."""
    return example.stems[example.words].sum(dtype=np.uint64)


@kernel
def _cosines(
    rows: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    documents: np.ndarray,
    stored_weights: np.ndarray,
    count: int,
) -> np.ndarray:
    out = np.zeros(count)
    for keyword, row in enumerate(rows):
        for at in range(bounds[row], bounds[row + 1]):
            out[documents[at]] += weights[keyword] * stored_weights[at]
    return out / 255
